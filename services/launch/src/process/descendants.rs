//! Every process below this one, also those whose parents have gone or that called `setsid`.
//!
//! As a child subreaper, this process becomes the parent of each orphan below it. So while any
//! descendant runs, it has a child, and a child stays in `/proc` until it is reaped here. A scan
//! that finds no child therefore proves that none is left.

use std::collections::{HashMap, HashSet};
use std::io;
use std::time::Duration;

use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, getpid, getsid};
use procfs::process::Stat;
use rustix::process::pidfd_send_signal;
use tokio::time::{Instant, sleep};

use super::{ProcessKey, table};

const POLL: Duration = Duration::from_millis(10);
/// Only a process that is another user's, or is stuck in the kernel, outlasts this.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Descendants {
    /// The children from before [`Self::adopt`], as a shell's `exec` can leave them.
    earlier: HashSet<ProcessKey>,
}

impl Descendants {
    /// Makes this process the parent of every orphan below it from now on.
    pub fn adopt() -> io::Result<Self> {
        set_child_subreaper(true)?;
        let earlier = Self { earlier: HashSet::new() }.scan()?;
        Ok(Self { earlier: earlier.iter().map(key).collect() })
    }

    pub fn contains(&self, pid: i32) -> io::Result<bool> {
        Ok(self.scan()?.iter().any(|process| process.pid == pid))
    }

    /// Waits up to `limit` for all to exit, and says whether they have.
    pub async fn wait(&self, limit: Duration) -> io::Result<bool> {
        Ok(self.repeat(limit, |_| Ok(())).await?.is_empty())
    }

    /// Sends each SIGTERM once.
    pub fn terminate(&self) -> io::Result<()> {
        // A suspended process acts on SIGTERM only once it is continued.
        let signals = [rustix::process::Signal::TERM, rustix::process::Signal::CONT];
        self.scan()?.iter().try_for_each(|process| send(process, &signals))
    }

    /// Sends SIGKILL until all have gone. Returns the pids of those that it could not end.
    pub async fn kill(&self) -> io::Result<Vec<i32>> {
        let own_session = getsid(None)?.as_raw();
        let kill = |process: &Stat| {
            // Another session holds only descendants. One signal to the group also reaches a
            // process that forks and exits faster than a scan. An unreaped child keeps the number.
            if process.session != own_session && process.ppid == getpid().as_raw() {
                let _ = killpg(Pid::from_raw(process.pgrp), Signal::SIGKILL);
            }
            send(process, &[rustix::process::Signal::KILL])
        };
        self.repeat(KILL_TIMEOUT, kill).await
    }

    /// Acts on each descendant and reaps the dead, until none is left or the time is up.
    async fn repeat(
        &self,
        limit: Duration,
        act: impl Fn(&Stat) -> io::Result<()>,
    ) -> io::Result<Vec<i32>> {
        let deadline = Instant::now() + limit;
        loop {
            let found = self.scan()?;
            if found.is_empty() || Instant::now() > deadline {
                return Ok(found.iter().map(|process| process.pid).collect());
            }
            found.iter().try_for_each(&act)?;
            sleep(POLL).await;
            for child in found.iter().filter(|process| process.ppid == getpid().as_raw()) {
                let _ = waitpid(Pid::from_raw(child.pid), Some(WaitPidFlag::WNOHANG));
            }
        }
    }

    /// With the zombies, and each parent before its children.
    fn scan(&self) -> io::Result<Vec<Stat>> {
        let mut children = HashMap::<_, Vec<_>>::new();
        for pid in table::pids()? {
            if let Some(process) = table::stat(pid)?.filter(|it| !self.earlier.contains(&key(it))) {
                children.entry(process.ppid).or_default().push(process);
            }
        }
        let mut found = children.remove(&getpid().as_raw()).unwrap_or_default();
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            found.extend(children.remove(&parent.pid).unwrap_or_default());
            next += 1;
        }
        Ok(found)
    }
}

fn key(process: &Stat) -> ProcessKey {
    (process.pid, process.starttime)
}

/// A process that has gone or refuses shows in the next scan.
fn send(process: &Stat, signals: &[rustix::process::Signal]) -> io::Result<()> {
    if let Some(pidfd) = table::pidfd(process)? {
        for signal in signals {
            let _ = pidfd_send_signal(&pidfd, *signal);
        }
    }
    Ok(())
}
