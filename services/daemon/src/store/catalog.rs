//! The finished recordings. Each is a folder, since a rename never replaces one that has files.

use std::{
    fs::{self, File},
    io::{self, BufReader, ErrorKind, Seek, Write},
    time::SystemTime,
};

use carlad_api::v1::{self, ErrorReason};
use carlad_recording::{Ending, Reader};
use nix::errno::Errno;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    folder::Folder,
    permissions::{PRIVATE_FILE, READABLE_FILE},
    work::{WorkArea, WorkFile},
};
use crate::{
    Error, Result,
    names::{id_in, page},
};

pub(super) const MAX_ID_BYTES: usize = 128;
const DATA: &str = "recording.log";
const METADATA: &str = "about.json";

#[derive(Debug)]
pub(super) struct Catalog(Folder);

#[derive(Debug, Serialize, Deserialize)]
struct Metadata {
    created: SystemTime,
    size_bytes: u64,
    sha256: String,
    map: String,
    duration_seconds: f64,
    cut_off: bool,
}

/// A recording that is being written in the work area, and is not listed yet.
#[derive(Debug)]
pub(super) struct Draft {
    work_file: WorkFile,
    folder: Folder,
    file: File,
    digest: Sha256,
    size: u64,
}

/// A recording that is checked and on disk, and lacks only its name.
#[derive(Debug)]
pub(super) struct Verified {
    work_file: WorkFile,
    metadata: Metadata,
}

/// The ID in a recording's name. It becomes a file name, so it is plain.
pub(crate) fn id_of(name: &str) -> Result<String> {
    let id = id_in("recordings", name);
    let plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    if plain && id.len() <= MAX_ID_BYTES && id.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(id.into());
    }
    Err(Error::invalid(format!(
        "{id:?} is no recording name: use 1 to {MAX_ID_BYTES} letters, digits, '.', '-' and '_', \
         starting with a letter or digit"
    )))
}

pub(crate) fn name_of(id: &str) -> String {
    format!("recordings/{id}")
}

pub(super) fn taken(id: &str) -> Error {
    let message = format!("the store has another recording {id:?}; delete it, or use another name");
    Error::new(ErrorReason::RecordingExists, message)
}

impl Catalog {
    pub(super) fn new(folder: Folder) -> Self {
        Self(folder)
    }

    pub(super) fn open(&self, id: &str) -> Result<(v1::Recording, File)> {
        let opened = self.0.child(id).and_then(|folder| {
            let metadata: Metadata =
                serde_json::from_reader(BufReader::new(folder.read(METADATA)?))?;
            Ok((metadata.view(id), folder.read(DATA)?))
        });
        opened.map_err(|error| failure("read", id, &error))
    }

    pub(super) fn find(&self, id: &str) -> Result<Option<v1::Recording>> {
        match self.open(id) {
            Err(error) if error.reason() == ErrorReason::RecordingNotFound => Ok(None),
            opened => Ok(Some(opened?.0)),
        }
    }

    /// The recording if it has this content, or `None` if the name is free.
    pub(super) fn find_same(&self, id: &str, sha256: &str) -> Result<Option<v1::Recording>> {
        let Some(found) = self.find(id)? else { return Ok(None) };
        if found.sha256 != sha256 {
            return Err(taken(id));
        }
        // Whoever put it there may not have got this far.
        self.0.sync().map_err(|error| failure("save", id, &error))?;
        Ok(Some(found))
    }

    pub(super) fn list(
        &self,
        request: &v1::ListRecordingsRequest,
    ) -> Result<v1::ListRecordingsResponse> {
        let mut ids = self.0.names().map_err(|error| Error::storage("list recordings", &error))?;
        ids.sort_unstable();
        let (ids, next_page_token) =
            page(ids, Clone::clone, request.page_size, &request.page_token);
        let readable = ids.iter().filter_map(|id| {
            self.find(id).inspect_err(|error| tracing::warn!(%error, "not listed")).ok()?
        });
        Ok(v1::ListRecordingsResponse { recordings: readable.collect(), next_page_token })
    }

    /// Returns once the recording would survive a power cut.
    pub(super) fn add(&self, id: &str, verified: &Verified) -> Result<v1::Recording> {
        match fs::rename(verified.work_file.entry(), self.0.entry(id)).and_then(|()| self.0.sync())
        {
            Ok(()) => Ok(verified.metadata.view(id)),
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists
                ) =>
            {
                self.find_same(id, &verified.metadata.sha256)?.ok_or_else(|| taken(id))
            }
            Err(error) => Err(failure("save", id, &error)),
        }
    }

    pub(super) fn remove(&self, id: &str, trash: WorkFile) -> Result<()> {
        (fs::rename(self.0.entry(id), trash.entry()).and_then(|()| self.0.sync()))
            .map_err(|error| failure("delete", id, &error))
    }
}

fn failure(verb: &str, id: &str, error: &io::Error) -> Error {
    match error.raw_os_error().map(Errno::from_raw) {
        Some(Errno::ENOENT) if verb != "save" => Error::new(
            ErrorReason::RecordingNotFound,
            format!("the store has no recording {id:?}; upload it, or list the recordings"),
        ),
        Some(Errno::ELOOP | Errno::ENOTDIR) => Error::new(
            ErrorReason::NotAllowed,
            format!("{id:?} is a link or a stray file in the store, and no recording; delete it"),
        ),
        _ => Error::storage(format_args!("{verb} the recording {id:?}"), error),
    }
}

impl Metadata {
    fn view(&self, id: &str) -> v1::Recording {
        v1::Recording {
            name: name_of(id),
            create_time: Some(self.created.into()),
            size_bytes: self.size_bytes,
            sha256: self.sha256.clone(),
            map: self.map.clone(),
            duration_seconds: self.duration_seconds,
            cut_off: self.cut_off,
        }
    }
}

impl Draft {
    pub(super) fn begin(work: &WorkArea) -> Result<Self> {
        let (work_file, folder) = work.create_folder().map_err(cannot_write)?;
        let file = folder.create(DATA, READABLE_FILE).map_err(cannot_write)?;
        Ok(Self { work_file, folder, file, digest: Sha256::new(), size: 0 })
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    pub(super) fn sha256(&self) -> String {
        hex::encode(self.digest.clone().finalize())
    }

    /// Refuses a file that no query could read.
    pub(super) fn verify(mut self) -> Result<Verified> {
        self.file.rewind().map_err(cannot_write)?;
        let info = carlad_recording::info(Reader::new(&self.file)?)?;
        let metadata = Metadata {
            created: SystemTime::now(),
            size_bytes: self.size,
            sha256: self.sha256(),
            map: info.header.map,
            duration_seconds: info.duration,
            cut_off: info.ending != Ending::Whole,
        };
        self.persist(&metadata).map_err(cannot_write)?;
        Ok(Verified { work_file: self.work_file, metadata })
    }

    fn persist(&self, metadata: &Metadata) -> io::Result<()> {
        let mut file = self.folder.create(METADATA, PRIVATE_FILE)?;
        file.write_all(&serde_json::to_vec(metadata)?)?;
        file.sync_all()?;
        self.file.sync_all()?;
        self.folder.sync()
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.digest.update(&bytes[..count]);
        self.size += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

pub(super) fn cannot_write(error: io::Error) -> Error {
    Error::storage("write the recording", &error)
}
