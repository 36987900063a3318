//! The local files that these commands read and write.

use std::{
    fs::{File, Permissions},
    io::{self, Seek},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

pub fn open(path: &Path) -> Result<File> {
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    if file.metadata()?.is_dir() {
        bail!("{} is a folder; name a recording in it", path.display());
    }
    Ok(file)
}

/// The file's length and SHA-256. It is left at its start.
pub fn checksum(mut file: &File) -> io::Result<(u64, String)> {
    let mut digest = Sha256::new();
    let size = io::copy(&mut io::BufReader::with_capacity(1 << 20, file), &mut digest)?;
    file.rewind()?;
    Ok((size, hex::encode(digest.finalize())))
}

/// A file that appears under its name whole or not at all.
#[derive(Debug)]
pub struct NewFile {
    temporary: NamedTempFile,
    path: PathBuf,
}

impl NewFile {
    pub fn begin(path: &Path) -> Result<Self> {
        // A rename would put a plain file in the place of a device or a pipe.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            bail!("{} is no plain file; give --out a file's name", path.display());
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let temporary = (tempfile::Builder::new().prefix(".carlad-"))
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(&path))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { temporary, path })
    }

    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    pub fn finish(self) -> Result<()> {
        let Self { temporary, path } = self;
        (temporary.as_file().sync_all().and_then(|()| Ok(temporary.persist(&path).map(drop)?)))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}
