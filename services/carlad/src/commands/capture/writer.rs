//! Puts a dataset's writes on the disk, so that it is whole after each checkpoint.

use std::{
    fmt,
    fs::{self, File, Permissions, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::{FileExt, PermissionsExt},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use carlad_api::v1::FileWrite;

pub const MANIFEST: &str = "manifest.json";
const BAG: &str = "dataset.mcap";
const FRAMES: &str = "frames.jsonl";
const TEMPORARY: &str = ".carlad-";

#[derive(Debug)]
pub struct DatasetWriter {
    out: PathBuf,
    /// Whether `out` is the MCAP file itself, with the manifest beside it.
    pub one_file: bool,
    /// Set if it goes on with the files of an earlier run.
    pub earlier_manifest: Option<String>,
    /// The closing writes of the last checkpoint. No other file changes after its own frame.
    closing: Vec<FileWrite>,
    /// The files made since then.
    created: Vec<PathBuf>,
    /// On `out`, once that is there.
    lock: Option<File>,
}

impl DatasetWriter {
    pub fn folder(out: &Path) -> Result<Self> {
        Self::new(out, false, false)
    }

    /// Makes nothing until the first checkpoint. With `resume`, `out` may hold a dataset.
    pub fn new(out: &Path, one_file: bool, resume: bool) -> Result<Self> {
        let (earlier_manifest, closing, created, lock) = Default::default();
        let mut writer =
            Self { out: out.into(), one_file, earlier_manifest, closing, created, lock };
        let manifest = writer.local_path(MANIFEST)?;
        if resume {
            writer.lock()?;
            writer.remove_temporaries(manifest.exists());
        }
        if resume && manifest.exists() {
            let text = fs::read_to_string(&manifest)
                .with_context(|| format!("cannot read {}", manifest.display()))?;
            ensure!(
                !text.is_empty(),
                "{} is empty; capture into another folder",
                manifest.display()
            );
            writer.check_present(&manifest, &text)?;
            writer.earlier_manifest = Some(text);
        } else {
            writer.check_free(&manifest)?;
        }
        check_writable(&if out.is_file() { out.with_file_name(".") } else { out.into() })?;
        Ok(writer)
    }

    /// The daemon takes a complete manifest's word that nothing is left to do.
    fn check_present(&self, manifest: &Path, text: &str) -> Result<()> {
        let said: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
        let is_bag = self.one_file || said["format"] == "mcap";
        let data = self.local_path(if is_bag { BAG } else { FRAMES })?;
        ensure!(
            said["complete"] != true || data.exists(),
            "{} is gone; put it back, or remove {} to capture anew",
            data.display(),
            if self.one_file { manifest } else { &self.out }.display()
        );
        Ok(())
    }

    fn check_free(&self, manifest: &Path) -> Result<()> {
        let advice = if manifest.exists() { ", or --resume to go on with its capture" } else { "" };
        if self.one_file {
            for path in [&self.out, manifest] {
                ensure!(
                    path.symlink_metadata().is_err(),
                    "{} exists; give another --out{advice}",
                    path.display()
                );
            }
            return Ok(());
        }
        let free = match fs::read_dir(&self.out) {
            Ok(mut entries) => entries.next().is_none(),
            Err(error) if error.kind() == ErrorKind::NotFound => true,
            Err(error) => {
                return Err(error).with_context(|| format!("cannot use {self} as a folder"));
            }
        };
        ensure!(free, "{self} is not empty; give a new or empty folder{advice}");
        Ok(())
    }

    /// A file system without locks is no reason to refuse.
    fn lock(&mut self) -> Result<()> {
        if self.lock.is_none() {
            self.lock = File::open(&self.out).ok();
            let is_taken = matches!(
                self.lock.as_ref().map(File::try_lock),
                Some(Err(TryLockError::WouldBlock))
            );
            ensure!(!is_taken, "another command is writing {self}; wait for it, or end it");
        }
        Ok(())
    }

    /// Those that a killed command left in its folder. Any other folder may have another command's.
    fn remove_temporaries(&self, has_manifest: bool) {
        let entries = fs::read_dir(&self.out).into_iter().flatten().flatten();
        let (temporaries, others): (Vec<_>, Vec<_>) =
            entries.partition(|entry| entry.file_name().to_string_lossy().starts_with(TEMPORARY));
        for entry in temporaries.iter().filter(|_| has_manifest || others.is_empty()) {
            let _ = fs::remove_file(entry.path());
        }
    }

    /// Writes one frame and its checkpoint, or else goes back to the checkpoint before.
    pub fn commit(&mut self, writes: &[FileWrite], closing: Vec<FileWrite>) -> Result<()> {
        self.created.clear();
        // The first manifest comes before all else, so that whatever a killed command leaves can be resumed.
        let first =
            closing.iter().filter(|write| self.closing.is_empty() && write.path == MANIFEST);
        let order =
            Vec::from_iter(first.map(|it| (it, true)).chain(writes.iter().map(|it| (it, false))));
        let mut order = order.into_iter().chain(closing.iter().map(|it| (it, true)));
        match order.try_for_each(|(write, is_closing)| self.apply(write, is_closing)) {
            Ok(()) => self.closing = closing,
            Err(error) => {
                return Err(match self.roll_back() {
                    Ok(()) => error,
                    Err(second) => error.context(format!("its end is damaged ({second:#})")),
                });
            }
        }
        self.lock()
    }

    fn apply(&mut self, write: &FileWrite, is_closing: bool) -> Result<()> {
        let whole = is_closing && replaces(write);
        let path = self.local_path(&write.path)?;
        let ours = self.closing.iter().any(|closing| closing.path == write.path);
        let made = if ours || self.created.contains(&path) {
            Ok(())
        } else if self.earlier_manifest.is_some() && (write.offset > 0 || path.exists()) {
            self.take_over(&path, write, is_closing)
        } else {
            self.begin(&path, whole)
        };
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

    /// A file of the earlier run is continued, or else belongs to a frame that was not finished.
    fn take_over(&mut self, path: &Path, write: &FileWrite, is_closing: bool) -> io::Result<()> {
        if path.metadata()?.len() < write.offset {
            return Err(io::Error::other(
                "it is shorter than its manifest says; capture into another folder",
            ));
        }
        if !is_closing && write.offset == 0 {
            File::create(path)?;
            self.created.push(path.into());
        }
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
            (true, BAG) => self.out.clone(),
            (true, MANIFEST) => self.out.with_extension(path),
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
        let mut temporary = (tempfile::Builder::new().prefix(TEMPORARY))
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
