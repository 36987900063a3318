//! The user that a simulator runs as.

use std::ffi::{CString, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io, thread};

use nix::unistd::{self, Gid, Uid};
use rustix::fs::{Access, AtFlags, CWD, accessat};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct User {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    /// Supplementary groups, such as `video` and `render`, which open the GPU.
    pub groups: Vec<u32>,
    pub home: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum UserError {
    #[error("there is no user {0:?}: create it, or name another")]
    Unknown(String),
    #[error("cannot look up user {name:?}: {error}")]
    Lookup { name: String, error: io::Error },
}

impl User {
    /// Finds a user by name or by number.
    pub fn lookup(name: &str) -> Result<Self, UserError> {
        let failed = |error: io::Error| UserError::Lookup { name: name.to_owned(), error };
        let found = match name.parse() {
            Ok(uid) => unistd::User::from_uid(Uid::from_raw(uid)),
            Err(_) => unistd::User::from_name(name),
        };
        let user = found
            .map_err(|errno| failed(errno.into()))?
            .ok_or_else(|| UserError::Unknown(name.to_owned()))?;
        let login = CString::new(user.name.as_str()).map_err(|error| failed(error.into()))?;
        let groups =
            unistd::getgrouplist(&login, user.gid).map_err(|errno| failed(errno.into()))?;
        let groups = groups.into_iter().map(Gid::as_raw).collect();
        Ok(Self {
            name: user.name,
            uid: user.uid.as_raw(),
            gid: user.gid.as_raw(),
            groups,
            home: user.dir,
        })
    }

    pub fn is_current(&self) -> bool {
        self.uid == unistd::geteuid().as_raw()
    }

    pub(super) fn login_vars(&self) -> [(OsString, OsString); 3] {
        [
            ("HOME".into(), self.home.clone().into()),
            ("USER".into(), self.name.clone().into()),
            ("LOGNAME".into(), self.name.clone().into()),
        ]
    }

    /// Opens a file with this user's rights, so that the kernel judges modes and ACLs. Needs root.
    pub fn try_open(&self, path: &Path) -> io::Result<()> {
        self.with_rights(|| fs::File::open(path).map(drop))
    }

    /// [`may_execute`] with this user's rights. Needs root.
    pub(crate) fn may_execute(&self, path: &Path) -> bool {
        self.with_rights(|| Ok(may_execute(path))).unwrap_or_else(|_| may_execute(path))
    }

    fn with_rights<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        let groups: Vec<_> =
            self.groups.iter().map(|&gid| rustix::process::Gid::from_raw(gid)).collect();
        with_file_ids(self.uid, self.gid, || {
            rustix::thread::set_thread_groups(&groups)?;
            work()
        })
    }
}

/// For a folder, whether it may be entered. Asks the kernel, which also knows of ACLs and `noexec` mounts.
pub(crate) fn may_execute(path: &Path) -> bool {
    accessat(CWD, path, Access::EXEC_OK, AtFlags::EACCESS).is_ok()
}

/// Reads a process's private entries in `/proc`. Root in a container usually lacks
/// `CAP_SYS_PTRACE`, and is let in only under the file ids of the process's owner.
pub(super) fn inspect<T: Send>(
    pid: i32,
    read: impl Fn(&Path) -> io::Result<T> + Sync,
) -> io::Result<T> {
    let dir = PathBuf::from(format!("/proc/{pid}"));
    match read(&dir) {
        Err(error)
            if error.kind() == io::ErrorKind::PermissionDenied && unistd::geteuid().is_root() =>
        {
            let owner = dir.metadata()?;
            with_file_ids(owner.uid(), owner.gid(), || read(&dir))
        }
        result => result,
    }
}

/// File ids belong to a thread, so a thread of its own keeps them from the rest of the process.
fn with_file_ids<T: Send>(
    uid: u32,
    gid: u32,
    work: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().spawn_scoped(scope, || {
            unistd::setfsgid(Gid::from_raw(gid));
            unistd::setfsuid(Uid::from_raw(uid));
            work()
        })?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
