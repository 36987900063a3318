//! One daemon's temporary files, on the store's volume so that they can be renamed into it.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use nix::{
    fcntl::{AT_FDCWD, AtFlags},
    unistd::linkat,
};

use super::{
    folder::{Folder, descriptor_path},
    permissions::{PRIVATE_FOLDER, READABLE_FILE, UNLISTED_FOLDER, secret_name},
};
use crate::names::fresh_id;

const PREFIX: &str = "daemon-";
pub(super) const LOCK: &str = "lock";

#[derive(Debug)]
pub(super) struct WorkArea {
    folder: Arc<Folder>,
    /// Held while this daemon runs, so that others leave the folder alone.
    _lock: File,
}

/// A file or folder that is removed when this is dropped, or by the next start after a crash.
#[derive(Debug)]
pub(crate) struct WorkFile {
    folder: Arc<Folder>,
    name: String,
    path: PathBuf,
}

impl WorkArea {
    /// Removes the areas of dead daemons from `all`, and makes a new one.
    pub(super) fn open(all: &Folder) -> io::Result<Self> {
        for name in all.names()?.iter().filter(|name| name.starts_with(PREFIX)) {
            if let Err(error) = remove_if_abandoned(all, name) {
                tracing::warn!(path = %all.path().join(name).display(), %error, "cannot remove an abandoned work folder");
            }
        }
        let folder = all.ensure(&format!("{PREFIX}{}", fresh_id()), UNLISTED_FOLDER)?;
        let lock = folder.lock_file(LOCK)?;
        lock.try_lock()?;
        Ok(Self { folder: Arc::new(folder), _lock: lock })
    }

    /// A name that nothing has yet, and that only a simulator is ever told.
    pub(super) fn reserve(&self) -> WorkFile {
        let name = format!("{}.log", secret_name());
        WorkFile { path: self.folder.path().join(&name), folder: self.folder.clone(), name }
    }

    pub(super) fn create(&self) -> io::Result<(WorkFile, File)> {
        let work_file = self.reserve();
        let file = self.folder.create(&work_file.name, READABLE_FILE)?;
        Ok((work_file, file))
    }

    pub(super) fn create_folder(&self) -> io::Result<(WorkFile, Folder)> {
        let work_file = self.reserve();
        let folder = self.folder.ensure(&work_file.name, PRIVATE_FOLDER)?;
        Ok((work_file, folder))
    }

    /// Gives an open file a second name.
    pub(super) fn link(&self, file: &File) -> io::Result<WorkFile> {
        let work_file = self.reserve();
        let source = descriptor_path(file);
        linkat(AT_FDCWD, &source, AT_FDCWD, &work_file.entry(), AtFlags::AT_SYMLINK_FOLLOW)?;
        Ok(work_file)
    }
}

fn remove_if_abandoned(all: &Folder, name: &str) -> io::Result<()> {
    // The lock is closed before the removal, as NFS cannot remove a folder with an open file.
    let abandoned = all.child(name)?.lock_file(LOCK)?.try_lock().is_ok();
    if abandoned { fs::remove_dir_all(all.entry(name)) } else { Ok(()) }
}

impl WorkFile {
    /// Absolute, and in UTF-8.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn entry(&self) -> PathBuf {
        self.folder.entry(&self.name)
    }
}

impl Drop for WorkFile {
    fn drop(&mut self) {
        // What cannot be removed now is removed by the next start.
        let _ = fs::remove_file(self.entry()).or_else(|_| fs::remove_dir_all(self.entry()));
    }
}
