//! An open folder, through which no symbolic link is followed.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io,
    os::{
        fd::AsRawFd,
        unix::fs::{DirBuilderExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
};

use nix::{fcntl::OFlag, sys::statvfs::fstatvfs};

use super::permissions::{PRIVATE_FILE, UNLISTED_FOLDER, undo_umask, warn_if_refused};

#[derive(Debug)]
pub(super) struct Folder {
    handle: File,
    path: PathBuf,
}

impl Folder {
    /// Makes the folder if need be. This path is the operator's, so links in it are followed.
    pub(super) fn root(path: &Path) -> io::Result<Self> {
        let is_new = !path.is_dir();
        if is_new {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            DirBuilder::new().recursive(true).mode(UNLISTED_FOLDER).create(path)?;
        }
        let path = path.canonicalize()?;
        let root = Self { handle: File::open(&path)?, path };
        if is_new {
            warn_if_refused(&root, undo_umask(&root.handle, UNLISTED_FOLDER));
        }
        Ok(root)
    }

    pub(super) fn handle(&self) -> &File {
        &self.handle
    }

    /// The path for other processes and for messages.
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// An entry's path for this process, which stays in this folder whatever is swapped above it.
    pub(super) fn entry(&self, name: &str) -> PathBuf {
        descriptor_path(&self.handle).join(name)
    }

    pub(super) fn child(&self, name: &str) -> io::Result<Self> {
        let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW;
        let handle =
            File::options().read(true).custom_flags(flags.bits()).open(self.entry(name))?;
        Ok(Self { handle, path: self.path.join(name) })
    }

    /// The child folder, made with this mode if it is missing.
    pub(super) fn ensure(&self, name: &str, mode: u32) -> io::Result<Self> {
        match DirBuilder::new().mode(mode).create(self.entry(name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => self.child(name),
            made => {
                let child = made.and_then(|()| self.child(name))?;
                warn_if_refused(&child, undo_umask(&child.handle, mode));
                Ok(child)
            }
        }
    }

    pub(super) fn read(&self, name: &str) -> io::Result<File> {
        self.plain_file(name, File::options().read(true))
    }

    pub(super) fn create(&self, name: &str, mode: u32) -> io::Result<File> {
        let file = self
            .plain_file(name, File::options().read(true).write(true).create_new(true).mode(mode))?;
        warn_if_refused(self, undo_umask(&file, mode));
        Ok(file)
    }

    /// Opens or makes a file to lock. NFS locks only what is open for writing.
    pub(super) fn lock_file(&self, name: &str) -> io::Result<File> {
        self.plain_file(
            name,
            File::options().read(true).write(true).create(true).mode(PRIVATE_FILE),
        )
    }

    fn plain_file(&self, name: &str, options: &mut OpenOptions) -> io::Result<File> {
        // Opening a pipe would wait for its other end.
        let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
        let file = options.custom_flags(flags.bits()).open(self.entry(name))?;
        if file.metadata()?.is_file() {
            return Ok(file);
        }
        Err(io::Error::other(format!("{} is no plain file", self.path.join(name).display())))
    }

    pub(super) fn names(&self) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(descriptor_path(&self.handle))?;
        let names = entries.map(|entry| Ok(entry?.file_name().into_string().ok()));
        names.filter_map(Result::transpose).collect()
    }

    pub(super) fn free_bytes(&self) -> io::Result<u64> {
        let volume = fstatvfs(&self.handle)?;
        Ok(volume.blocks_available().saturating_mul(volume.fragment_size()))
    }

    /// Makes the folder's entries survive a power cut.
    pub(super) fn sync(&self) -> io::Result<()> {
        self.handle.sync_all()
    }
}

pub(super) fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
