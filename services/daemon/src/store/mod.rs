//! The recording store: a folder that several daemons may share.
//!
//! ```text
//! FORMAT                     the version of this layout
//! files/ID/recording.log     a recording; its folder arrives and leaves by one rename
//! files/ID/about.json        its checksum and summary
//! work/daemon-ID/            one daemon's uploads and copies, swept once its lock is free
//! takes/ID.log               what a simulator is recording
//! ```
//!
//! A simulator may write to its one file in `takes`, and to no folder.

mod answers;
mod errors;
mod folder;
pub mod query;
pub(crate) mod recorder;
mod shelf;
mod transfer;
mod work;

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
    sync::Arc,
};

use carlad_api::v1::{self, ErrorReason};
use carlad_launch::User;

pub(crate) use self::{answers::Batch, work::WorkFile};
use self::{folder::Folder, recorder::Recorders, shelf::Shelf, work::WorkArea};
use crate::{Config, Error, Result, journal::Journal, lease::Leases, server::Servers};

const FORMAT_FILE: &str = "FORMAT";
const FORMAT_VERSION: &str = "1";

#[derive(Debug)]
pub(crate) struct Store {
    pub recorders: Recorders,
    files: Arc<Files>,
}

/// The store on disk. Everything in here blocks.
#[derive(Debug)]
struct Files {
    root: Folder,
    shelf: Shelf,
    work: WorkArea,
    takes: Folder,
    run_as: Option<User>,
}

impl Store {
    /// Opens the store, removes what dead daemons left half-done, and takes over the recorders.
    pub(crate) fn recover(
        config: &Config,
        journal: Arc<Journal>,
        servers: &Arc<Servers>,
        leases: &Leases,
    ) -> Result<Self> {
        let path =
            config.recordings_dir.clone().unwrap_or_else(|| config.state_dir.join("recordings"));
        let files = Files::open(&path, servers.launcher().run_as().cloned()).map_err(|error| {
            Error::storage(format_args!("open the recording store {}", path.display()), &error)
        })?;
        if let Err(error) = files.check_reach() {
            tracing::warn!("{error}");
        }
        let files = Arc::new(files);
        Ok(Self { recorders: Recorders::recover(files.clone(), journal, servers, leases)?, files })
    }

    pub(crate) async fn get(&self, name: &str) -> Result<v1::Recording> {
        Ok(self.read(name).await?.0)
    }

    async fn read(&self, name: &str) -> Result<(v1::Recording, File)> {
        let id = shelf::id_of(name)?;
        self.files.off_thread(move |files| files.shelf.open(&id)).await
    }

    pub(crate) async fn list(
        &self,
        request: v1::ListRecordingsRequest,
    ) -> Result<v1::ListRecordingsResponse> {
        self.files.off_thread(move |files| files.shelf.list(&request)).await
    }

    pub(crate) async fn delete(&self, name: &str) -> Result<()> {
        let id = shelf::id_of(name)?;
        self.files.off_thread(move |files| files.shelf.remove(&id, files.work.reserve())).await
    }

    /// A recording under a path of its own that simulators can read, which a delete leaves alone.
    pub(crate) async fn check_out(&self, name: &str) -> Result<WorkFile> {
        let (_, file) = self.read(name).await?;
        let link = move |files: &Files| {
            files.check_reach()?;
            files.work.link(&file).map_err(|error| Error::storage("link the recording", &error))
        };
        self.files.off_thread(link).await
    }

    /// An empty file that simulators can read.
    pub(crate) fn scratch(&self) -> Result<(WorkFile, File)> {
        self.files.check_reach()?;
        self.files.work.create().map_err(|error| Error::storage("copy the recording", &error))
    }
}

impl Files {
    fn open(path: &Path, run_as: Option<User>) -> io::Result<Self> {
        let root = Folder::root(path)?;
        if root.path().to_str().is_none() {
            return Err(io::Error::other("CARLA takes only paths in UTF-8; choose another folder"));
        }
        // Daemons start one at a time, so that none sweeps a folder which another has yet to lock.
        let mut format = root.lock_file(FORMAT_FILE)?;
        format.lock()?;
        check_format(&mut format)?;
        let files = Self {
            shelf: Shelf::new(root.ensure("files", 0o755)?),
            work: WorkArea::open(&root.ensure("work", 0o755)?)?,
            takes: root.ensure("takes", 0o711)?,
            run_as: run_as.filter(|user| !user.is_current()),
            root,
        };
        files.root.sync()?;
        format.unlock()?;
        Ok(files)
    }

    /// CARLA would only say that it finds no file.
    fn check_reach(&self) -> Result<()> {
        let Some(user) = &self.run_as else { return Ok(()) };
        let root = self.root.path();
        user.try_open(&root.join(FORMAT_FILE)).map_err(|error| {
            let message = format!(
                "simulators run as {}, who cannot reach the recording store {}: {error}; let that \
                 user into the folders above it, or set recordings_dir to one such as \
                 /var/lib/carlad/recordings",
                user.name,
                root.display()
            );
            Error::new(ErrorReason::StorageFailed, message)
        })
    }

    async fn off_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let files = self.clone();
        tokio::task::spawn_blocking(move || work(&files)).await?
    }
}

fn check_format(file: &mut File) -> io::Result<()> {
    let mut version = String::new();
    Read::take(&mut *file, 64).read_to_string(&mut version)?;
    match version.trim() {
        FORMAT_VERSION => Ok(()),
        "" => {
            file.set_permissions(mode(0o644))?;
            writeln!(file, "{FORMAT_VERSION}")?;
            file.sync_all()
        }
        other => Err(io::Error::other(format!(
            "it has format {other:?}, and this carlad reads format {FORMAT_VERSION}; use the newer \
             carlad that wrote it"
        ))),
    }
}

/// Modes are set outright, since the daemon's umask must not lock the simulator out.
fn mode(bits: u32) -> fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(bits)
}
