//! Keeps a second driver out of a folder. The tasks of an engine take no lock.

use std::fs::{File, TryLockError};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};
use std::{io, thread};

use super::{Folder, disk};
use crate::error::cannot;
use crate::{Error, Result};

/// For the processes of a driver that has just been killed.
const MAX_WAIT: Duration = Duration::from_secs(2);
const INTERVAL: Duration = Duration::from_millis(20);

/// Held for as long as any process has its file open.
#[derive(Debug)]
pub struct Lock(File);

impl Folder {
    /// Makes the folder if need be. Blocks for a moment if the lock is taken.
    pub fn lock(&self) -> Result<Lock> {
        disk::make_folders(&self.0)?;
        let (path, began) = (self.0.join("driver.lock"), Instant::now());
        let file = File::options().read(true).append(true).create(true).open(&path);
        let file = file.map_err(cannot("write", &path))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Lock(file)),
                Err(TryLockError::Error(error)) => return Err(cannot("lock", &path)(error)),
                Err(TryLockError::WouldBlock) if began.elapsed() < MAX_WAIT => {
                    thread::sleep(INTERVAL)
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(Error::Refused(format!(
                        "another 'carlad batch' is working on {}; wait for it, or end it",
                        self.0.display()
                    )));
                }
            }
        }
    }
}

impl Lock {
    /// The lock's file, which is empty. As a child's standard input it keeps the folder locked until
    /// the child's processes are gone too.
    pub fn share(&self) -> io::Result<File> {
        self.0.try_clone()
    }

    /// While this is open, each new child inherits the lock.
    pub(crate) fn share_with_children(&self) -> io::Result<OwnedFd> {
        Ok(rustix::io::dup(&self.0)?)
    }
}
