//! A process group: CARLA's launcher script and the simulator that it runs as a child.
//!
//! The kernel gives a group's number to no new process while the group has a member, zombies
//! included. So a leader that we spawned is left unreaped until the whole group has gone.

mod child;
mod descendants;
mod file_limit;
mod search;
mod spawn;
pub(crate) mod table;
mod user;

use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{fmt, fs, io, thread};

use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, getpgid};
use procfs::process::Stat;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

pub use self::descendants::Descendants;
pub use self::file_limit::{raise_file_limit, use_original_file_limit};
pub use self::search::rpc_port_of;
pub use self::spawn::{SpawnError, SpawnOptions};
pub(crate) use self::user::may_execute;
pub use self::user::{User, UserError};
use crate::ports::try_bind;

const MARK_VARIABLE: &str = "CARLAD_GROUP";
/// Freeing video memory is slow, but only a process stuck in the driver takes this long.
const KILL_DEADLINE: Duration = Duration::from_secs(60);

/// A pid and a start time, which together name one process.
type ProcessKey = (i32, u64);

/// Names one group for good, across pid reuse and reboots.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// The leader's pid, which is also the group's number.
    pub pid: i32,
    /// When the leader started, in clock ticks since boot.
    pub start_time: u64,
    pub boot_id: String,
    /// A random value in the members' environment, which tells them once the leader has gone.
    pub mark: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// A launcher script reports its child's death by signal N as 128 + N.
    Code(i32),
    Signal(i32),
    /// An adopted process's status goes to its parent, which may have taken it first.
    Unknown,
}

/// What it took to stop a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopped {
    AlreadyGone,
    Terminated,
    Killed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortOwner {
    Nobody,
    Group,
    Stranger,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Resident memory, summed over the members.
    pub memory_bytes: u64,
    /// User and system time of the members and of the children that they have waited for.
    pub cpu_time: Duration,
}

/// A group that we spawned or adopted. Dropping it leaves the group running, unless it was
/// spawned to die with its parent.
#[derive(Debug)]
pub struct ProcessGroup {
    identity: Identity,
    /// The process whose end is the group's: the leader, or else its oldest survivor.
    main: (Stat, OwnedFd),
    is_child: bool,
    _lifeline: Option<OwnedFd>,
    /// The members last seen. Any one of them vouches for the rest.
    known: Arc<Mutex<HashSet<ProcessKey>>>,
    exit: OnceLock<Exit>,
    reaped: OnceLock<()>,
}

impl ProcessGroup {
    fn new(
        identity: Identity,
        main: (Stat, OwnedFd),
        is_child: bool,
        lifeline: Option<OwnedFd>,
    ) -> Self {
        let known = Arc::new(Mutex::new(HashSet::from([(main.0.pid, main.0.starttime)])));
        Self {
            identity,
            main,
            is_child,
            _lifeline: lifeline,
            known,
            exit: OnceLock::new(),
            reaped: OnceLock::new(),
        }
    }

    /// Takes over the group that an earlier process recorded. `None` if nothing of it runs.
    pub fn adopt(identity: &Identity) -> io::Result<Option<Self>> {
        // Group 0 and group 1 mean "mine" and "everyone" to kill(2).
        if identity.pid <= 1 || identity.boot_id != boot_id()? {
            return Ok(None);
        }
        let mut known = HashSet::new();
        let mut running = members(identity, &mut known)?;
        running.sort_by_key(|member| (member.pid != identity.pid, member.starttime));
        for member in running {
            if let Some(pidfd) = table::pidfd(&member)? {
                let mut group = Self::new(identity.clone(), (member, pidfd), false, None);
                group.known = Arc::new(Mutex::new(known));
                return Ok(Some(group));
            }
        }
        Ok(None)
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Waits for the leader to exit, or for its oldest survivor in a group adopted without one.
    /// Other members may live on, so follow it with [`stop`](Self::stop). Safe to cancel and repeat.
    pub async fn wait(&self) -> Exit {
        while let Err(error) = async { table::exited(self.main.1.try_clone()?).await }.await {
            tracing::warn!(pid = self.identity.pid, %error, "cannot watch the process; trying again");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        self.exit_status()
    }

    /// Sends SIGTERM twice, as Unreal takes the first as a request and the second as an order,
    /// and then SIGKILL, with `grace` between. Returns once every member has gone. Safe to repeat.
    pub async fn stop(&self, grace: Duration) -> io::Result<Stopped> {
        let steps = [
            (Signal::SIGTERM, grace, Stopped::Terminated),
            (Signal::SIGTERM, grace, Stopped::Terminated),
            (Signal::SIGKILL, KILL_DEADLINE, Stopped::Killed),
        ];
        let mut outcome = Stopped::AlreadyGone;
        for (signal, limit, result) in steps {
            if self.scan().await?.is_empty() {
                break;
            }
            outcome = result;
            // A suspended process acts on SIGTERM only once it is continued.
            for signal in [signal, Signal::SIGCONT] {
                match killpg(self.pgid(), signal) {
                    Ok(()) | Err(Errno::ESRCH) => {}
                    Err(errno) => return Err(errno.into()),
                }
            }
            timeout(limit, self.emptied()).await.unwrap_or(Ok(()))?;
        }
        if let Some(member) = self.scan().await?.first() {
            let text = format!(
                "process {} outlived SIGKILL, so it is stuck in the kernel: check the GPU driver",
                member.pid
            );
            return Err(io::Error::new(io::ErrorKind::TimedOut, text));
        }
        self.exit_status();
        if self.is_child {
            // As PID 1 of a container we also inherit the members that the launcher left.
            self.reaped.get_or_init(|| reap(self.pgid(), WaitPidFlag::WNOHANG));
        }
        Ok(outcome)
    }

    /// What the group uses now; nothing once it has gone. Blocks while it reads `/proc`.
    pub fn usage(&self) -> Usage {
        let members = self.members().unwrap_or_default();
        let ticks: u64 = members
            .iter()
            .map(|stat| stat.utime + stat.stime + (stat.cutime + stat.cstime).unsigned_abs())
            .sum();
        Usage {
            memory_bytes: members.iter().map(|stat| stat.rss * procfs::page_size()).sum(),
            cpu_time: Duration::from_millis(ticks * 1000 / procfs::ticks_per_second()),
        }
    }

    /// The running members. Blocks while it reads `/proc`.
    pub fn pids(&self) -> Vec<i32> {
        self.members().unwrap_or_default().iter().map(|member| member.pid).collect()
    }

    /// Who listens on a TCP port, found without connecting to it. Blocks while it reads `/proc`.
    pub fn port_owner(&self, port: u16) -> io::Result<PortOwner> {
        // A boot polls this, and the kernel takes milliseconds over its socket table.
        if try_bind(port).is_ok() {
            return Ok(PortOwner::Nobody);
        }
        let mut foreign = table::listeners(port)?;
        if foreign.is_empty() {
            return Ok(PortOwner::Nobody);
        }
        let mut exiting = false;
        for member in self.members()? {
            let own = table::sockets(member.pid);
            // An exiting process gives up its memory, then its entries here, and last its sockets.
            if table::stat(member.pid)?.is_none_or(|now| now.vsize == 0) {
                exiting = true;
            } else {
                let own = own?;
                foreign.retain(|inode| !own.contains(inode));
            }
        }
        if foreign.is_empty() {
            return Ok(PortOwner::Group);
        }
        // A listener of ours that closed during the search belongs to no other program.
        let still_there = table::listeners(port)?.iter().any(|inode| foreign.contains(inode));
        Ok(if still_there && !exiting { PortOwner::Stranger } else { PortOwner::Nobody })
    }

    fn pgid(&self) -> Pid {
        Pid::from_raw(self.identity.pid)
    }

    fn members(&self) -> io::Result<Vec<Stat>> {
        members(&self.identity, &mut self.known.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// [`Self::members`], off the runtime's threads.
    async fn scan(&self) -> io::Result<Vec<Stat>> {
        let (identity, known) = (self.identity.clone(), self.known.clone());
        let scan =
            move || members(&identity, &mut known.lock().unwrap_or_else(PoisonError::into_inner));
        tokio::task::spawn_blocking(scan).await?
    }

    async fn emptied(&self) -> io::Result<()> {
        while let Some(member) = self.scan().await?.pop() {
            if let Some(pidfd) = table::pidfd(&member)? {
                table::exited(pidfd).await?;
            }
        }
        Ok(())
    }

    /// Only for a main process that has exited.
    fn exit_status(&self) -> Exit {
        *self.exit.get_or_init(|| {
            if self.is_child {
                return match waitid(
                    Id::Pid(self.pgid()),
                    WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT | WaitPidFlag::WNOHANG,
                ) {
                    Ok(WaitStatus::Exited(_, code)) => Exit::Code(code),
                    Ok(WaitStatus::Signaled(_, signal, _)) => Exit::Signal(signal as i32),
                    _ => Exit::Unknown,
                };
            }
            // A zombie shows its status, but as zero to a reader who may not trace it.
            let zombie = table::stat(self.main.0.pid)
                .ok()
                .flatten()
                .filter(|now| now.starttime == self.main.0.starttime);
            let status = zombie
                .and_then(|zombie| zombie.exit_code)
                .filter(|raw| *raw != 0)
                .map(ExitStatus::from_raw);
            status
                .and_then(|status| {
                    status.code().map(Exit::Code).or(status.signal().map(Exit::Signal))
                })
                .unwrap_or(Exit::Unknown)
        })
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if self.is_child && self.reaped.get().is_none() {
            let pgid = self.pgid();
            // Without a thread the worst outcome is a zombie until we exit.
            let _ = thread::Builder::new()
                .name("reaper".into())
                .spawn(move || reap(pgid, WaitPidFlag::empty()));
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
            Self::Unknown => f.write_str("an unknown status"),
        }
    }
}

fn reap(pgid: Pid, flags: WaitPidFlag) {
    while matches!(
        waitid(Id::PGid(pgid), WaitPidFlag::WEXITED | flags),
        Ok(WaitStatus::Exited(..) | WaitStatus::Signaled(..))
    ) {}
}

/// The running members of the group, or none if its number now belongs to another.
fn members(identity: &Identity, known: &mut HashSet<ProcessKey>) -> io::Result<Vec<Stat>> {
    let mut found = Vec::new();
    // One system call per process is much cheaper than reading its stat file.
    for pid in table::pids()?
        .filter(|&pid| getpgid(Some(Pid::from_raw(pid))) == Ok(Pid::from_raw(identity.pid)))
    {
        found.extend(table::stat(pid)?.filter(|stat| stat.pgrp == identity.pid));
    }
    let key = |stat: &Stat| (stat.pid, stat.starttime);
    let ours = match found.iter().find(|stat| stat.pid == identity.pid) {
        Some(leader) => leader.starttime == identity.start_time,
        None => found.iter().any(|stat| {
            known.contains(&key(stat)) || mark_of(stat.pid).as_ref() == Some(&identity.mark)
        }),
    };
    if !ours {
        return Ok(Vec::new());
    }
    *known = found.iter().map(key).collect();
    found.retain(table::is_running);
    Ok(found)
}

fn mark_of(pid: i32) -> Option<String> {
    let variables = user::inspect(pid, |dir| fs::read(dir.join("environ"))).ok()?;
    let prefix = format!("{MARK_VARIABLE}=");
    let mut entries = variables.split(|byte| *byte == 0);
    String::from_utf8(entries.find_map(|entry| entry.strip_prefix(prefix.as_bytes()))?.into()).ok()
}

fn boot_id() -> io::Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().to_owned())
}
