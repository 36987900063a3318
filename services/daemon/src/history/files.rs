//! The history's folder.
//!
//! `ID.log` is an entry's log. `ID.ok.BYTES.pb` or `ID.failed.BYTES.pb` is the entry, as a
//! `HistoryEntry` in protobuf's encoding. The name has the disk that both take, so that keeping
//! the bounds costs one listing.

use std::{
    collections::HashSet,
    fmt,
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

const BLOCK: u64 = 4096;
const ID_DIGITS: usize = 16;
/// A file of no entry that is this old was left by a writer that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

#[derive(Debug)]
pub(super) struct Folder(PathBuf);

/// An entry, as its file's name describes it.
#[derive(Debug)]
pub(super) struct Stored {
    pub id: String,
    pub failed: bool,
    pub bytes: u64,
}

/// The time in microseconds, and three random digits against another writer.
pub(super) fn fresh_id() -> String {
    format!("{}{:03x}", time_digits(SystemTime::now()), fastrand::u16(..0x1000))
}

fn time_digits(time: SystemTime) -> String {
    format!("{:013x}", time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros())
}

fn split_id(name: &str) -> Option<(&str, &str)> {
    let is_id = |id: &str| id.len() == ID_DIGITS && id.bytes().all(|it| it.is_ascii_hexdigit());
    name.split_once('.').filter(|(id, _)| is_id(id))
}

impl Stored {
    fn parse(name: &str) -> Option<Self> {
        let (id, rest) = split_id(name)?;
        let (verdict, bytes) = rest.strip_suffix(".pb")?.split_once('.')?;
        Some(Self { id: id.into(), failed: verdict == "failed", bytes: bytes.parse().ok()? })
    }
}

impl Folder {
    pub(super) fn new(path: PathBuf) -> Self {
        Self(std::path::absolute(&path).unwrap_or(path))
    }

    pub(super) fn entry_path(&self, Stored { id, failed, bytes }: &Stored) -> PathBuf {
        self.0.join(format!("{id}.{}.{bytes}.pb", if *failed { "failed" } else { "ok" }))
    }

    pub(super) fn log_path(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.log"))
    }

    /// The entry appears whole, and after its log.
    pub(super) fn write(
        &self,
        id: String,
        failed: bool,
        entry: &[u8],
        log: Option<&[u8]>,
    ) -> io::Result<Stored> {
        self.make()?;
        let blocks = |bytes: &[u8]| (bytes.len() as u64).next_multiple_of(BLOCK);
        let stored = Stored { id, failed, bytes: blocks(entry) + log.map_or(0, blocks) };
        let (log_path, part) =
            (self.log_path(&stored.id), self.0.join(format!("{}.part", stored.id)));
        let written = (log.map_or(Ok(()), |log| write_private(&log_path, log)))
            .and_then(|()| write_private(&part, entry))
            .and_then(|()| fs::rename(&part, self.entry_path(&stored)));
        if written.is_err() {
            let _ = [log_path, part].map(fs::remove_file);
        }
        written.map(|()| stored)
    }

    fn make(&self) -> io::Result<()> {
        // The parent may become a state folder, through which a simulator's user must pass.
        let mut builder = DirBuilder::new();
        builder.recursive(true).mode(0o711).create(self.0.parent().unwrap_or(&self.0))?;
        builder.mode(0o700).create(&self.0)
    }

    /// The oldest first.
    pub(super) fn list(&self) -> io::Result<Vec<Stored>> {
        let mut all: Vec<_> = self.names()?.iter().filter_map(|it| Stored::parse(it)).collect();
        all.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(all)
    }

    /// Another writer may have been first.
    pub(super) fn remove(&self, stored: &Stored) {
        let _ = [self.entry_path(stored), self.log_path(&stored.id)].map(fs::remove_file);
    }

    pub(super) fn remove_abandoned(&self) -> io::Result<()> {
        let (names, limit) = (self.names()?, time_digits(SystemTime::now() - ABANDONED_AFTER));
        let whole: HashSet<_> = names.iter().filter_map(|it| Some(Stored::parse(it)?.id)).collect();
        for name in &names {
            if let Some((id, "log" | "part")) = split_id(name)
                && *id < *limit
                && !whole.contains(id)
            {
                let _ = fs::remove_file(self.0.join(name));
            }
        }
        Ok(())
    }

    fn names(&self) -> io::Result<Vec<String>> {
        let files = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files?,
        };
        files.map(|file| Ok(file?.file_name().to_string_lossy().into_owned())).collect()
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    File::options().write(true).create_new(true).mode(0o600).open(path)?.write_all(bytes)
}
