//! The files of an export. They are written in a hidden folder, and appear only when all are there.

use std::{
    fmt,
    fs::{self, File, TryLockError},
    io::{self, BufWriter, ErrorKind, Write},
    path::{Path, PathBuf},
};

use serde::Serialize;

use crate::{Error, Result};

/// Inside the export's folder, which may be a volume of its own. The next export removes one that a
/// killed export left.
const PARTIAL: &str = ".carlad-partial";

pub(super) struct Output {
    out: PathBuf,
    partial: PathBuf,
    /// Whether `out` was made for this export.
    is_new: bool,
    _lock: File,
}

impl Output {
    pub(super) fn begin(out: &Path) -> Result<Self> {
        let is_new = !out.exists();
        let lock =
            fs::create_dir_all(out).and_then(|()| File::open(out)).map_err(Error::of_file(out))?;
        // A file system without locks is no reason to refuse.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::unfit(
                out,
                "is being written by another command; give another folder",
            ));
        }
        let mut entries = fs::read_dir(out).map_err(Error::of_file(out))?;
        if entries.any(|entry| !entry.is_ok_and(|entry| entry.file_name() == PARTIAL)) {
            return Err(Error::unfit(out, "is not empty; give a new or empty folder"));
        }
        let output = Self { out: out.into(), partial: out.join(PARTIAL), is_new, _lock: lock };
        let _ = fs::remove_dir_all(&output.partial);
        fs::create_dir(&output.partial).map_err(Error::of_file(out))?;
        Ok(output)
    }

    pub(super) fn finish(self) -> Result<()> {
        let entries = fs::read_dir(&self.partial).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let rename =
            |entry: fs::DirEntry| fs::rename(entry.path(), self.out.join(entry.file_name()));
        entries
            .and_then(|all| all.into_iter().try_for_each(rename))
            .map_err(Error::of_file(&self.out))
    }

    pub(super) fn folder(&self, path: &str) -> Result<()> {
        fs::create_dir_all(self.partial.join(path)).map_err(Error::of_file(&self.out.join(path)))
    }

    pub(super) fn write(&self, path: &str, data: impl AsRef<[u8]>) -> Result<()> {
        self.make(path, |at| File::create_new(at)?.write_all(data.as_ref()))
    }

    /// A hard link to `source`, or where there can be none a copy.
    pub(super) fn link(&self, source: &Path, path: &str) -> Result<()> {
        self.make(path, |at| match fs::hard_link(source, at) {
            Err(error)
                if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists) =>
            {
                fs::copy(source, at).map(drop)
            }
            outcome => outcome,
        })
    }

    /// [`Self::link`] to a file of this export.
    pub(super) fn link_own(&self, source: &str, path: &str) -> Result<()> {
        self.link(&self.partial.join(source), path)
    }

    pub(super) fn text(&self, path: &str) -> Result<Text> {
        let file =
            self.make(path, |at| File::options().read(true).write(true).create_new(true).open(at))?;
        Ok(Text { shown: self.out.join(path), file: BufWriter::with_capacity(1 << 16, file) })
    }

    /// A file that is not part of the export, for what has to come later in one that is.
    pub(super) fn scratch(&self) -> Result<Text> {
        let text = self.text(PARTIAL)?;
        fs::remove_file(self.partial.join(PARTIAL)).map_err(Error::of_file(&self.out))?;
        Ok(text)
    }

    /// Makes the file's folder if it is missing.
    fn make<T>(&self, path: &str, make: impl Fn(&Path) -> io::Result<T>) -> Result<T> {
        let at = self.partial.join(path);
        let made = make(&at).or_else(|error| match (error.kind(), at.parent()) {
            (ErrorKind::NotFound, Some(folder)) => {
                fs::create_dir_all(folder).and_then(|()| make(&at))
            }
            _ => Err(error),
        });
        made.map_err(|source| Error::File { path: self.out.join(path), source })
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.partial);
        if self.is_new {
            // This fails after a success, as the folder is not empty.
            let _ = fs::remove_dir(&self.out);
        }
    }
}

/// A file that is written piece by piece, with `write!`. It must be finished.
pub(super) struct Text {
    shown: PathBuf,
    file: BufWriter<File>,
}

impl Text {
    pub(super) fn write_fmt(&mut self, text: fmt::Arguments<'_>) -> Result<()> {
        self.file.write_fmt(text).map_err(Error::of_file(&self.shown))
    }

    pub(super) fn append(&mut self, mut other: Self) -> Result<()> {
        let copied = io::Seek::rewind(&mut other.file)
            .and_then(|()| io::copy(other.file.get_mut(), &mut self.file));
        copied.map(drop).map_err(Error::of_file(&self.shown))
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.file.flush().map_err(Error::of_file(&self.shown))
    }
}

/// A JSON array that is written an element at a time.
pub(super) struct Array {
    text: Text,
    pub len: u64,
}

impl Array {
    pub(super) fn new(mut text: Text) -> Result<Self> {
        write!(text, "[")?;
        Ok(Self { text, len: 0 })
    }

    pub(super) fn push(&mut self, element: &impl Serialize) -> Result<()> {
        writeln!(self.text, "{}", if self.len == 0 { "" } else { "," })?;
        self.len += 1;
        let Text { shown, file } = &mut self.text;
        serde_json::to_writer(file, element).map_err(|error| Error::of_file(shown)(error.into()))
    }

    /// The file, for what follows the array.
    pub(super) fn close(mut self) -> Result<Text> {
        write!(self.text, "\n]")?;
        Ok(self.text)
    }
}
