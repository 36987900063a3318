//! Local scripts that hold actors in a world, and clean them up when interrupted.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::str::FromStr;
use std::time::Duration;
use std::{fs, io};

use rustix::process::{Signal, pidfd_send_signal};
use tokio::time::{Instant, timeout_at};

use crate::process::table;

const SCRIPTS: [&str; 3] = ["vehicles.py", "walkers.py", "sensors.py"];

/// A script's file name and the arguments that it must have, written as `traffic.py --loop`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HolderPattern {
    script: String,
    args: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} is not a holder pattern: give a script's file name, without a folder, and then its arguments"
)]
pub struct HolderPatternError(String);

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    pub pid: i32,
    pub argv: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holders {
    pub stopped: Vec<Holder>,
    /// Still running at the deadline, or not ours to signal.
    pub stayed: Vec<Holder>,
}

impl FromStr for HolderPattern {
    type Err = HolderPatternError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut words = text.split_whitespace().map(str::to_owned);
        let script = words
            .next()
            .filter(|script| !script.contains('/'))
            .ok_or_else(|| HolderPatternError(text.to_owned()))?;
        Ok(Self { script, args: words.collect() })
    }
}

impl HolderPattern {
    fn matches(&self, argv: &[String]) -> bool {
        script_and_args(argv).split_first().is_some_and(|(script, args)| {
            file_name(script) == self.script && self.args.iter().all(|wanted| args.contains(wanted))
        })
    }
}

/// Sends SIGINT to the holder scripts connected to the RPC address `server`, and waits for them.
/// Never SIGKILL, which would leave their actors behind.
pub async fn interrupt_holders(
    server: SocketAddr,
    extra: &[HolderPattern],
    deadline: Duration,
) -> io::Result<Holders> {
    let built_in = SCRIPTS.map(|script| HolderPattern {
        script: script.into(),
        args: vec!["spawn".into(), "--hold".into()],
    });
    let patterns = [&built_in[..], extra].concat();
    let found = tokio::task::spawn_blocking(move || find(server, &patterns)).await??;
    let signalled: Vec<_> = found
        .iter()
        .map(|(_, pidfd)| {
            matches!(pidfd_send_signal(pidfd, Signal::INT), Ok(()) | Err(rustix::io::Errno::SRCH))
        })
        .collect();
    let deadline = Instant::now() + deadline;
    let mut waits = Vec::new();
    for ((holder, pidfd), signalled) in found.into_iter().zip(signalled) {
        // Waits for all at once, so that one that stays does not use up the others' time.
        waits.push((
            holder,
            signalled.then(|| tokio::spawn(timeout_at(deadline, table::exited(pidfd)))),
        ));
    }
    let mut holders = Holders::default();
    for (holder, wait) in waits {
        let stopped = match wait {
            Some(wait) => wait.await?.ok().transpose()?.is_some(),
            None => false,
        };
        if stopped { &mut holders.stopped } else { &mut holders.stayed }.push(holder);
    }
    Ok(holders)
}

fn find(server: SocketAddr, patterns: &[HolderPattern]) -> io::Result<Vec<(Holder, OwnedFd)>> {
    let connections = connections_to(server)?;
    let mut found = Vec::new();
    for pid in table::pids()? {
        let Some(stat) = table::stat(pid)? else { continue };
        let cmdline = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        let argv: Vec<_> =
            String::from_utf8_lossy(&cmdline).split_terminator('\0').map(str::to_owned).collect();
        if patterns.iter().any(|pattern| pattern.matches(&argv))
            && table::sockets(pid)
                .is_ok_and(|own| own.iter().any(|inode| connections.contains(inode)))
            && let Some(pidfd) = table::pidfd(&stat)?
        {
            found.push((Holder { pid, argv }, pidfd));
        }
    }
    Ok(found)
}

/// The inodes of the client ends. A server on this host answers on all of the host's addresses.
fn connections_to(server: SocketAddr) -> io::Result<HashSet<u64>> {
    let mut rows = procfs::net::tcp().map_err(io::Error::other)?;
    // The table is absent where IPv6 is off.
    rows.extend(procfs::net::tcp6().unwrap_or_default());
    let reaches_server = |row: &&procfs::net::TcpNetEntry| {
        let (from, to) =
            (row.local_address.ip().to_canonical(), row.remote_address.ip().to_canonical());
        let both_local = server.ip().is_loopback() && (to.is_loopback() || to == from);
        row.remote_address.port() == server.port()
            && (to == server.ip().to_canonical() || both_local)
    };
    Ok(rows.iter().filter(reaches_server).map(|row| row.inode).collect())
}

/// The command line without a Python interpreter and its options.
fn script_and_args(argv: &[String]) -> &[String] {
    let Some((_, mut rest)) =
        argv.split_first().filter(|(program, _)| file_name(program).starts_with("python"))
    else {
        return argv;
    };
    while let Some((option, after)) = rest.split_first().filter(|(word, _)| word.starts_with('-')) {
        rest = match option.find(['c', 'm', 'W', 'X']).map(|at| &option[at..]) {
            Some("W" | "X") => after.get(1..).unwrap_or_default(),
            Some(code) if code.starts_with(['c', 'm']) => return &[],
            _ => after,
        };
    }
    rest
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_script_itself_matches() {
        let pattern: HolderPattern = "vehicles.py spawn --hold".parse().unwrap();
        let matches =
            |line: &str| pattern.matches(&line.split('|').map(str::to_owned).collect::<Vec<_>>());
        assert!(matches("python3|vehicles.py|spawn|--hold"));
        assert!(matches(
            "/usr/bin/python3.11|-u|-X|dev|-Wonce|/my scripts/vehicles.py|--port|2000|spawn|-n|5|--hold"
        ));
        assert!(matches("./vehicles.py|spawn|--hold"));
        assert!(!matches("python3|vehicles.py|spawn"));
        assert!(!matches("python3|my_vehicles.py|spawn|--hold"));
        assert!(!matches("bash|-c|python3 vehicles.py spawn --hold"));
        assert!(!matches("timeout|60|python3|vehicles.py|spawn|--hold"));
        assert!(!matches("python3|-uc|vehicles.py|spawn|--hold"));
        assert!(!matches("python3|runner.py|vehicles.py|spawn|--hold"));
        assert!(" ".parse::<HolderPattern>().is_err());
    }
}
