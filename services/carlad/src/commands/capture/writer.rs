//! Puts a dataset's writes on the disk, so that it is whole after each checkpoint.

use std::{
    fmt,
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{FileExt, PermissionsExt},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use carlad_api::v1::FileWrite;

#[derive(Debug)]
pub struct DatasetWriter {
    out: PathBuf,
    /// Whether `out` is the MCAP file itself, with the manifest beside it.
    one_file: bool,
    /// The closing writes of the last checkpoint. No other file changes after its own frame.
    closing: Vec<FileWrite>,
    /// The files made since then.
    created: Vec<PathBuf>,
}

impl DatasetWriter {
    /// Makes nothing until the first checkpoint.
    pub fn folder(out: &Path) -> Result<Self> {
        let free = match fs::read_dir(out) {
            Ok(mut entries) => entries.next().is_none(),
            Err(error) if error.kind() == ErrorKind::NotFound => true,
            Err(error) => {
                return Err(error)
                    .with_context(|| format!("cannot use {} as a folder", out.display()));
            }
        };
        ensure!(free, "{} is not empty; give a new or empty folder", out.display());
        check_writable(out)?;
        Ok(Self::at(out, false))
    }

    pub fn mcap_file(out: &Path) -> Result<Self> {
        let writer = Self::at(out, true);
        for path in [writer.local_path("dataset.mcap")?, writer.local_path("manifest.json")?] {
            let shown = path.display();
            ensure!(path.symlink_metadata().is_err(), "{shown} exists; give another --out");
        }
        check_writable(out)?;
        Ok(writer)
    }

    fn at(out: &Path, one_file: bool) -> Self {
        Self { out: out.into(), one_file, closing: Vec::new(), created: Vec::new() }
    }

    /// Writes one frame and its checkpoint, or else goes back to the checkpoint before.
    pub fn commit(&mut self, writes: &[FileWrite], closing: Vec<FileWrite>) -> Result<()> {
        self.created.clear();
        let outcome = writes.iter().try_for_each(|write| self.apply(write, false));
        match outcome.and_then(|()| closing.iter().try_for_each(|write| self.apply(write, true))) {
            Ok(()) => self.closing = closing,
            Err(error) => {
                return Err(match self.roll_back() {
                    Ok(()) => error,
                    Err(second) => error.context(format!("its end is damaged ({second:#})")),
                });
            }
        }
        Ok(())
    }

    fn apply(&mut self, write: &FileWrite, is_closing: bool) -> Result<()> {
        let whole = is_closing && replaces(write);
        let path = self.local_path(&write.path)?;
        let ours = self.closing.iter().any(|closing| closing.path == write.path);
        let made =
            if ours || self.created.contains(&path) { Ok(()) } else { self.begin(&path, whole) };
        made.and_then(|()| if is_closing { close(&path, write) } else { put(&path, write) })
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Fails rather than take over a file that is already there.
    /// A file that comes whole is not made here: a reader would find it empty.
    fn begin(&mut self, path: &Path, whole: bool) -> io::Result<()> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        if !whole {
            File::create_new(path)?;
        } else if path.symlink_metadata().is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.created.push(path.into());
        Ok(())
    }

    /// Needs no free space: each trailer goes back into the space that it had, and the manifest,
    /// which is replaced last, is still the old one. A file before it was replaced only if there
    /// was room for two of it.
    fn roll_back(&mut self) -> Result<()> {
        self.created.drain(..).filter(|path| path.exists()).try_for_each(fs::remove_file)?;
        for write in &self.closing {
            let path = self.local_path(&write.path)?;
            if !replaces(write) || fs::read(&path)? != write.data {
                close(&path, write)?;
            }
        }
        Ok(())
    }

    fn local_path(&self, path: &str) -> Result<PathBuf> {
        let inside = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        Ok(match (self.one_file, path) {
            (true, "dataset.mcap") => self.out.clone(),
            (true, "manifest.json") => self.out.with_extension(path),
            (false, _) if inside && !path.is_empty() => self.out.join(path),
            _ => bail!("the daemon sent a file {path:?}, which lies outside {self}"),
        })
    }
}

impl fmt::Display for DatasetWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.out.display().fmt(f)
    }
}

/// Checked before the capture starts, as a capture clears the world.
fn check_writable(out: &Path) -> Result<()> {
    let whole = std::path::absolute(out)?;
    let nearest = whole.ancestors().find(|path| path.exists()).unwrap_or(&whole);
    let probe = tempfile::tempfile_in(nearest).map(drop);
    probe.with_context(|| format!("cannot write in {}; give another --out", nearest.display()))
}

/// Does not truncate, so the disk space of the old trailer stays allocated for a rollback.
fn put(path: &Path, write: &FileWrite) -> io::Result<()> {
    File::options().write(true).open(path)?.write_all_at(&write.data, write.offset)
}

fn close(path: &Path, write: &FileWrite) -> io::Result<()> {
    if replaces(write) {
        let mut temporary = (tempfile::Builder::new().prefix(".carlad-"))
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.with_file_name("."))?;
        temporary.as_file_mut().write_all(&write.data)?;
        return Ok(temporary.persist(path).map(drop)?);
    }
    let file = File::options().write(true).open(path)?;
    file.set_len(write.offset + write.data.len() as u64)?;
    file.write_all_at(&write.data, write.offset)
}

fn replaces(write: &FileWrite) -> bool {
    write.offset == 0 && !write.data.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(path: &str, offset: u64, data: &'static str) -> FileWrite {
        FileWrite { path: path.into(), offset, data: data.into() }
    }

    #[test]
    fn a_path_that_leaves_the_folder_is_refused_and_its_frame_undone() {
        let parent = tempfile::tempdir().unwrap();
        let (out, outside) = (parent.path().join("out"), parent.path().join("outside"));
        let mut writer = DatasetWriter::folder(&out).unwrap();
        let closing = vec![write("log", 3, "END"), write("manifest.json", 0, "1")];
        writer.commit(&[write("log", 0, "one")], closing).unwrap();

        for path in ["../outside", "a/../../outside", outside.to_str().unwrap(), ""] {
            let writes = [write("log", 3, "two and more"), write("2", 0, "x"), write(path, 0, "x")];
            let error = writer.commit(&writes, Vec::new()).unwrap_err();
            assert!(error.to_string().contains("lies outside"), "{error}");
            assert_eq!(fs::read_to_string(out.join("log")).unwrap(), "oneEND");
            assert!(!outside.exists() && !out.join("2").exists());
        }
    }

    #[test]
    fn a_reader_never_finds_the_manifest_empty() {
        let parent = tempfile::tempdir().unwrap();
        for run in 0..200 {
            let out = parent.path().join(run.to_string());
            let (mut writer, manifest) =
                (DatasetWriter::folder(&out).unwrap(), out.join("manifest.json"));
            let writer = std::thread::spawn(move || {
                writer.commit(&[], vec![write("manifest.json", 0, "whole")])
            });
            while !manifest.exists() && !writer.is_finished() {}
            assert_eq!(fs::read_to_string(manifest).unwrap(), "whole");
            writer.join().unwrap().unwrap();
        }
    }

    #[test]
    fn a_file_that_appears_after_the_check_is_not_overwritten() {
        let out = tempfile::tempdir().unwrap();
        let mut writer = DatasetWriter::folder(out.path()).unwrap();
        fs::write(out.path().join("manifest.json"), "theirs").unwrap();
        writer.commit(&[], vec![write("manifest.json", 0, "ours")]).unwrap_err();
        assert_eq!(fs::read_to_string(out.path().join("manifest.json")).unwrap(), "theirs");
    }
}
