//! A child's output on disk, within a size bound.
//!
//! The child appends to the file by itself, so that it can outlive us. When the file grows too
//! large, its middle is punched out: offsets stay as they were, and the boot messages at the head
//! and the latest lines at the tail are kept.

mod reader;
mod watcher;

use std::fs::{File, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::fs::{FallocateFlags, SeekFrom, fallocate, seek};
use rustix::io::Errno;
use tokio::sync::watch;

pub use self::reader::{Entries, Entry, Follower, Start};

/// The unit of a punched hole: a multiple of the usual block sizes, so that all of it is freed.
const BLOCK: u64 = 64 * 1024;
const MIN_LIMIT: u64 = 8 * BLOCK;

/// Keeps a file within its bound while any clone lives. When the last one goes, followers end.
#[derive(Clone, Debug)]
pub struct OutputLog(Arc<Owner>);

#[derive(Debug)]
struct Owner {
    store: Arc<Store>,
    _watch: watcher::Watch,
}

#[derive(Debug)]
struct Store {
    file: File,
    limit: u64,
    dropped: Mutex<Dropped>,
    /// Signals each write. The value says whether the log is closed.
    changed: watch::Sender<bool>,
}

#[derive(Clone, Debug)]
struct Dropped {
    /// In offsets of the whole output.
    gap: Range<u64>,
    /// How much of the gap was truncated rather than punched, which moves the tail in the file.
    cut: u64,
}

impl OutputLog {
    /// Opens or creates a log that takes at most `limit` bytes of disk, 512 KiB at the least.
    pub fn open(path: impl AsRef<Path>, limit: u64) -> io::Result<Self> {
        let (path, limit) = (path.as_ref(), limit.max(MIN_LIMIT));
        let file = open_for_append(path)?;
        let head = limit / 8 / BLOCK * BLOCK;
        let gap = earlier_gap(&file).unwrap_or(head..head);
        let store = Arc::new(Store {
            file,
            limit,
            dropped: Mutex::new(Dropped { gap, cut: 0 }),
            changed: watch::Sender::new(false),
        });
        let watch = watcher::watch(path, &store)?;
        store.trim()?;
        Ok(Self(Arc::new(Owner { store, _watch: watch })))
    }

    /// What the log holds now.
    pub fn entries(&self, start: Start) -> Entries {
        Entries::new(self.0.store.clone(), start)
    }

    /// The lines that can be read now, as [`diagnose`](crate::diagnose) takes them.
    pub fn lines(&self) -> impl Iterator<Item = String> + use<> {
        self.entries(Start::Beginning).map_while(Result::ok).filter_map(|entry| match entry {
            Entry::Line(line) => Some(line),
            Entry::Skipped(_) => None,
        })
    }

    /// What the log holds now, and then what is written until it is closed.
    pub fn follow(&self, start: Start) -> Follower {
        Follower::new(self.0.store.clone(), start)
    }

    /// Says that the writer has gone: followers end once they have read everything.
    pub fn close(&self) {
        self.0.store.changed.send_replace(true);
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.store.changed.send_replace(true);
    }
}

impl Store {
    fn dropped(&self) -> MutexGuard<'_, Dropped> {
        self.dropped.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Trims at half the limit, leaving the rest for what is written meanwhile: a flood into the
    /// page cache adds a megabyte each millisecond.
    fn trim(&self) -> io::Result<()> {
        let mut dropped = self.dropped();
        let len = self.file.metadata()?.len() + dropped.cut;
        let Range { start: head, end: tail } = dropped.gap;
        if head + len.saturating_sub(tail) <= self.limit / 2 {
            return Ok(());
        }
        let new_tail = (len.saturating_sub(self.limit / 4) / BLOCK * BLOCK).max(tail + BLOCK);
        match fallocate(
            &self.file,
            FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
            tail,
            new_tail - tail,
        ) {
            Ok(()) => dropped.gap.end = new_tail,
            Err(Errno::OPNOTSUPP | Errno::NOSYS) => self.truncate(&mut dropped)?,
            Err(errno) => return Err(errno.into()),
        }
        Ok(())
    }

    /// Drops all but the head, for a file system that has no holes.
    fn truncate(&self, dropped: &mut Dropped) -> io::Result<()> {
        let (head, len) = (dropped.gap.start, self.file.metadata()?.len() + dropped.cut);
        self.file.set_len(head)?;
        *dropped = Dropped { gap: head..len, cut: len - head };
        Ok(())
    }

    /// The length of the whole output, with what was dropped.
    fn len(&self) -> io::Result<u64> {
        let dropped = self.dropped();
        Ok(self.file.metadata()?.len() + dropped.cut)
    }

    /// Up to `max` bytes from the first offset at or after `offset` that is kept, and that offset.
    fn read(&self, offset: u64, max: u64) -> io::Result<(u64, Vec<u8>)> {
        let dropped = self.dropped();
        let Dropped { gap, cut } = &*dropped;
        let (offset, position, max) = if offset < gap.start {
            (offset, offset, max.min(gap.start - offset))
        } else {
            (offset.max(gap.end), offset.max(gap.end) - cut, max)
        };
        let mut bytes = vec![0; max as usize];
        let count = self.file.read_at(&mut bytes, position)?;
        bytes.truncate(count);
        Ok((offset, bytes))
    }
}

pub(crate) fn open_for_append(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)
}

/// The hole that an earlier process left in the file.
fn earlier_gap(file: &File) -> Option<Range<u64>> {
    let start = seek(file, SeekFrom::Hole(0)).ok()?;
    Some(start..seek(file, SeekFrom::Data(start)).ok()?).filter(|gap| !gap.is_empty())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn truncation_keeps_the_head_and_counts_the_rest() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let log = OutputLog::open(file.path(), MIN_LIMIT).unwrap();
        let mut writer = open_for_append(file.path()).unwrap();
        for _ in 0..2 {
            writer.write_all("1234567\n".repeat(2 * BLOCK as usize / 8).as_bytes()).unwrap();
            log.0.store.truncate(&mut log.0.store.dropped()).unwrap();
        }
        writer.write_all(b"cut short\nlast\n").unwrap();

        let entries: Vec<_> = log.entries(Start::Beginning).map(Result::unwrap).collect();
        assert_eq!(
            entries[BLOCK as usize / 8..],
            [Entry::Skipped(3 * BLOCK + 10), Entry::Line("last".into())]
        );
    }
}
