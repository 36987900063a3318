//! The recording store: a folder that several daemons may share.
//!
//! ```text
//! FORMAT                     the version of this layout
//! files/ID/recording.log     a recording; its folder arrives and leaves by one rename
//! files/ID/about.json        its checksum and summary
//! work/daemon-ID/            one daemon's uploads and copies, removed once its lock is free
//! takes/ID.log               what a simulator is recording
//! ```
//!
//! A simulator may write to its one file in `takes`, and to no folder. [`permissions`] says how
//! other users are kept out.

mod catalog;
mod cursor_cache;
mod errors;
mod folder;
mod permissions;
pub mod query;
mod query_stream;
mod state_folder;
mod takes;
mod transfer;
mod work;
mod workers;

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
    sync::Arc,
};

use carlad_api::v1::{self, ErrorReason};
use carlad_launch::User;

use self::{
    catalog::Catalog,
    folder::Folder,
    permissions::{PRIVATE_FOLDER, UNLISTED_FOLDER},
    query_stream::{CACHE_BYTES, Queries},
    work::WorkArea,
    workers::Workers,
};
pub(crate) use self::{
    catalog::{id_of, name_of},
    permissions::secret_name,
    query_stream::Batch,
    state_folder::make_state_folder,
    takes::SavedTake,
    work::WorkFile,
};
use crate::{Config, Error, Result};

const FORMAT_FILE: &str = "FORMAT";
const FORMAT_VERSION: &str = "1";
/// The size of a query's batch and a download's chunk. The transport holds a few of them for a
/// caller that has stopped reading.
const MESSAGE_BYTES: usize = 64 << 10;
const READ_THREADS: usize = 4;

#[derive(Debug)]
pub(crate) struct Store {
    files: Arc<Files>,
    queries: Arc<Queries>,
    /// For short reads, which so never wait behind a query of a long file.
    reads: Arc<Workers>,
}

/// The store on disk. Everything in here blocks.
#[derive(Debug)]
struct Files {
    root: Folder,
    catalog: Catalog,
    work: WorkArea,
    takes: Folder,
    run_as: Option<User>,
}

impl Store {
    /// Opens the store, and removes what dead daemons left half-done.
    pub(crate) fn open(config: &Config, run_as: Option<&User>) -> Result<Self> {
        let path =
            config.recordings_dir.clone().unwrap_or_else(|| config.state_dir.join("recordings"));
        let files = Files::open(&path, run_as.cloned()).map_err(|error| {
            Error::storage(format_args!("open the recording store {}", path.display()), &error)
        })?;
        if let Err(error) = files.check_run_as_access() {
            tracing::warn!("{error}");
        }
        let files = Arc::new(files);
        Ok(Self {
            files,
            queries: Queries::new(CACHE_BYTES),
            reads: Arc::new(Workers::new(READ_THREADS)),
        })
    }

    pub(crate) async fn get(&self, name: &str) -> Result<v1::Recording> {
        Ok(self.read(name).await?.0)
    }

    async fn read(&self, name: &str) -> Result<(v1::Recording, File)> {
        let (id, files) = (id_of(name)?, self.files.clone());
        self.reads.acquire().await.run(move || files.catalog.open(&id)).await
    }

    pub(crate) async fn list(
        &self,
        request: v1::ListRecordingsRequest,
    ) -> Result<v1::ListRecordingsResponse> {
        self.files.run_blocking(move |files| files.catalog.list(&request)).await
    }

    pub(crate) async fn delete(&self, name: &str) -> Result<()> {
        let id = id_of(name)?;
        self.files.run_blocking(move |files| files.catalog.remove(&id, files.work.reserve())).await
    }

    /// A recording under a path of its own that simulators can read, which a delete leaves alone.
    pub(crate) async fn check_out(&self, name: &str) -> Result<WorkFile> {
        let (_, file) = self.read(name).await?;
        let link = move |files: &Files| {
            files.check_run_as_access()?;
            files.work.link(&file).map_err(|error| Error::storage("link the recording", &error))
        };
        self.files.run_blocking(link).await
    }

    /// An empty file that simulators can read.
    pub(crate) fn scratch(&self) -> Result<(WorkFile, File)> {
        self.files.check_run_as_access()?;
        self.files.work.create().map_err(|error| Error::storage("copy the recording", &error))
    }
}

impl Files {
    fn open(path: &Path, run_as: Option<User>) -> io::Result<Self> {
        let root = Folder::root(path)?;
        if root.path().to_str().is_none() {
            return Err(io::Error::other("CARLA takes only paths in UTF-8; choose another folder"));
        }
        // Daemons start one at a time, so that none removes a folder which another has yet to lock.
        let mut format = root.lock_file(FORMAT_FILE)?;
        format.lock()?;
        check_format(&mut format)?;
        permissions::tighten_store(&root);
        let files = Self {
            catalog: Catalog::new(root.ensure("files", PRIVATE_FOLDER)?),
            work: WorkArea::open(&root.ensure("work", UNLISTED_FOLDER)?)?,
            takes: root.ensure("takes", UNLISTED_FOLDER)?,
            run_as: run_as.filter(|user| !user.is_current()),
            root,
        };
        files.root.sync()?;
        format.unlock()?;
        Ok(files)
    }

    /// CARLA would only say that it finds no file.
    fn check_run_as_access(&self) -> Result<()> {
        let Some(user) = &self.run_as else { return Ok(()) };
        let root = self.root.path();
        let (probe, _) = self.work.create().map_err(catalog::cannot_write)?;
        user.try_open(probe.path()).map_err(|error| {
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

    async fn run_blocking<T: Send + 'static>(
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
            writeln!(file, "{FORMAT_VERSION}")?;
            file.sync_all()
        }
        other => Err(io::Error::other(format!(
            "it has format {other:?}, and this carlad reads format {FORMAT_VERSION}; use the newer \
             carlad that wrote it"
        ))),
    }
}
