//! Whether another process's threads are done with what they have read.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::poll;
use crate::process::table;

/// The nanoseconds on a CPU after which a thread is taken to be at other work. Storing a world
/// state of a thousand actors takes a small part of that.
const BUSY_NANOSECONDS: u64 = 2_000_000;

/// The threads of one process that may read a stream.
#[derive(Debug)]
pub(super) struct Threads {
    pid: i32,
    /// Their folders in `/proc`.
    folders: Vec<PathBuf>,
}

impl Threads {
    /// Those that the socket's process has now, or `None` if this user cannot see that process.
    /// A client starts its threads before it subscribes, and the main thread is not one of them.
    pub(super) fn of_socket(inode: u64) -> io::Result<Option<Self>> {
        let holds = |pid: &i32| table::sockets(*pid).is_ok_and(|own| own.contains(&inode));
        let holders = table::pids()?.filter(holds).filter_map(|pid| table::stat(pid).ok()?);
        // Forked children have the socket too.
        let Some(owner) = holders.min_by_key(|stat| stat.starttime) else { return Ok(None) };
        let main = owner.pid.to_string();
        let tasks = fs::read_dir(format!("/proc/{main}/task"))?.flatten();
        let others = tasks.filter(|task| task.file_name() != *main);
        Ok(Some(Self { pid: owner.pid, folders: others.map(|task| task.path()).collect() }))
    }

    /// The inodes of the sockets that their process and this one have.
    pub(super) fn their_sockets_and_ours(&self) -> io::Result<Vec<u64>> {
        let ours = table::sockets(std::process::id().cast_signed())?;
        Ok(table::sockets(self.pid)?.into_iter().chain(ours).collect())
    }

    /// Waits until each has been seen asleep or has run for long. Returns false if that takes too
    /// long. It goes round twice, as the 0.9.15 client may pass a message to a second thread.
    pub(super) fn settle(&self) -> bool {
        let mut busy = Vec::new();
        (0..2).all(|_| {
            let awake =
                self.folders.iter().filter(|thread| !busy.contains(thread) && is_awake(thread));
            let mut awake: Vec<_> = awake.map(|thread| (thread, cpu_time(thread))).collect();
            let settled = poll(|| {
                awake.retain(|(thread, before)| {
                    let is_busy = cpu_time(thread) >= before + BUSY_NANOSECONDS;
                    busy.extend(is_busy.then_some(*thread));
                    !is_busy && is_awake(thread)
                });
                Ok(awake.is_empty())
            });
            settled.unwrap_or(false)
        })
    }
}

/// Running, waiting for a CPU, or waiting for a page of memory.
fn is_awake(thread: &Path) -> bool {
    let mut start = [0; 64];
    let read = fs::File::open(thread.join("stat")).and_then(|mut file| file.read(&mut start));
    // The state follows the name, which is in brackets and may hold any character.
    let start = &start[..read.unwrap_or(0)];
    let state = start.iter().rposition(|byte| *byte == b')').and_then(|at| start.get(at + 2));
    matches!(state, Some(b'R' | b'D'))
}

fn cpu_time(thread: &Path) -> u64 {
    let text = fs::read_to_string(thread.join("schedstat")).unwrap_or_default();
    text.split(' ').next().and_then(|time| time.parse().ok()).unwrap_or(0)
}
