//! Processes and their sockets, as `/proc` shows them.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;

use procfs::process::{Process, Stat};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::user::inspect;

pub(crate) fn pids() -> io::Result<impl Iterator<Item = i32>> {
    Ok(fs::read_dir("/proc")?
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok()))
}

/// `None` if there is no such process. Other errors must not pass for that: a lack of
/// descriptors would make a running simulator look stopped.
pub(crate) fn stat(pid: i32) -> io::Result<Option<Stat>> {
    match Process::new(pid).and_then(|process| process.stat()) {
        Ok(stat) => Ok(Some(stat)),
        Err(procfs::ProcError::Io(error, _)) if error.raw_os_error() != Some(libc::ESRCH) => {
            Err(error)
        }
        Err(_) => Ok(None),
    }
}

/// A zombie holds nothing, unless it is a main thread that left others running.
pub(super) fn is_running(stat: &Stat) -> bool {
    !matches!(stat.state, 'Z' | 'X') || stat.num_threads > 1
}

/// A handle on exactly the process that `seen` describes, if its pid has not been given up since.
pub(crate) fn pidfd(seen: &Stat) -> io::Result<Option<OwnedFd>> {
    let Some(pid) = Pid::from_raw(seen.pid) else { return Ok(None) };
    match pidfd_open(pid, PidfdFlags::empty()) {
        Ok(fd) => Ok(stat(seen.pid)?.filter(|now| now.starttime == seen.starttime).map(|_| fd)),
        // Which of these a process that was just reaped gives depends on the kernel.
        Err(rustix::io::Errno::SRCH | rustix::io::Errno::INVAL | rustix::io::Errno::NOENT) => {
            Ok(None)
        }
        Err(errno) => Err(errno.into()),
    }
}

/// Resolves when the process has exited, reaped or not.
#[allow(unsafe_code)]
pub(crate) async fn exited(pidfd: OwnedFd) -> io::Result<()> {
    // SAFETY: an `OwnedFd` stays open and the same for as long as it is owned.
    let pidfd = unsafe { AsyncFd::register_with_interest(pidfd, Interest::READABLE) }?;
    pidfd.readable().await.map(drop)
}

/// The inodes of a process's sockets; none once it has gone.
pub(crate) fn sockets(pid: i32) -> io::Result<Vec<u64>> {
    let gone = |error: &io::Error| {
        error.kind() == io::ErrorKind::NotFound || error.raw_os_error() == Some(libc::ESRCH)
    };
    let listed = inspect(pid, |dir| {
        let mut inodes = Vec::new();
        for entry in fs::read_dir(dir.join("fd"))? {
            match fs::read_link(entry?.path()) {
                Ok(target) => inodes.extend(socket_inode(&target.to_string_lossy())),
                Err(error) if gone(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(inodes)
    });
    listed.or_else(|error| if gone(&error) { Ok(Vec::new()) } else { Err(error) })
}

fn socket_inode(target: &str) -> Option<u64> {
    target.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

/// A TCP socket that listens.
#[derive(Clone, Copy, Debug)]
pub(super) struct Listener {
    pub port: u16,
    pub uid: u32,
    pub inode: u64,
}

/// The inodes of the TCP sockets that listen on a port.
pub(super) fn listeners(port: u16) -> io::Result<Vec<u64>> {
    Ok(all_listeners()?.iter().filter(|it| it.port == port).map(|it| it.inode).collect())
}

pub(super) fn all_listeners() -> io::Result<Vec<Listener>> {
    const LISTEN: &str = "0A";
    let mut found = Vec::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"] {
        let file = match File::open(table) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            file => file?,
        };
        for row in BufReader::new(file).lines().skip(1) {
            let row = row?;
            // Listeners come first, so a busy host's connections are never read.
            let [_, local, _, LISTEN, _, _, _, uid, _, inode, ..] =
                row.split_whitespace().collect::<Vec<_>>()[..]
            else {
                break;
            };
            let parse = || {
                let port = u16::from_str_radix(local.rsplit(':').next()?, 16).ok()?;
                Some(Listener { port, uid: uid.parse().ok()?, inode: inode.parse().ok()? })
            };
            found.extend(parse());
        }
    }
    Ok(found)
}
