//! The user's command. It stays in our process group, so that it keeps the terminal and job control.

use std::{
    env,
    ffi::{OsStr, OsString},
    io,
    os::unix::ffi::OsStrExt,
    path::Path,
    process::{ExitCode, ExitStatus},
    time::Duration,
};

use anyhow::Result;
use carlad_api::v1::Endpoint;
use nix::{
    sys::{
        prctl::set_pdeathsig,
        signal::{Signal, kill},
    },
    unistd::Pid,
};
use procfs::process::{Process, Stat, all_processes};
use tokio::{
    process::Command,
    time::{sleep, timeout},
};

use crate::commands::leasing::HeldLease;

/// From SIGTERM to SIGKILL: time enough to save a checkpoint.
const KILL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error("cannot run {program:?}: {error}; check its name, its permissions and PATH")]
pub struct CannotRun {
    program: OsString,
    error: io::Error,
}

impl CannotRun {
    /// The status that a shell gives for the same failure.
    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(if self.error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
    }
}

pub fn check_exists(program: &OsStr) -> Result<(), CannotRun> {
    let exists = if program.as_bytes().contains(&b'/') {
        Path::new(program).exists()
    } else {
        env::var_os("PATH")
            .is_none_or(|path| env::split_paths(&path).any(|dir| dir.join(program).is_file()))
    };
    let error = io::Error::new(io::ErrorKind::NotFound, "there is no such program");
    if exists { Ok(()) } else { Err(CannotRun { program: program.into(), error }) }
}

pub struct Child {
    process: tokio::process::Child,
    /// The command and the descendants that it was seen with. Their parents may be gone by now.
    tree: Vec<Stat>,
}

impl Child {
    /// Must be called on the main thread, as the command is killed when the calling thread ends.
    pub fn spawn(args: &[OsString], held: &HeldLease, attempt: u32) -> Result<Self, CannotRun> {
        let HeldLease { lease, daemon, .. } = held;
        let endpoint = lease.endpoint.clone().unwrap_or_default();
        let mut command = Command::new(&args[0]);
        command.args(args[1..].iter().map(|arg| replace_placeholders(arg, &endpoint))).envs([
            ("CARLA_HOST", endpoint.host.clone()),
            ("CARLA_PORT", endpoint.rpc_port.to_string()),
            ("CARLA_TM_PORT", endpoint.traffic_manager_port.to_string()),
            ("CARLAD_ADDR", daemon.address.clone()),
            ("CARLAD_SERVER", lease.server.clone()),
            ("CARLAD_LEASE", lease.name.clone()),
            ("CARLAD_ATTEMPT", attempt.to_string()),
        ]);
        command.envs(lease.ros.iter().flat_map(|ros| &ros.environment).map(with_callers_own));
        command.envs(daemon.tls_server_name.iter().map(|name| ("CARLAD_TLS_SERVER_NAME", name)));
        if daemon.tls_ca.is_none() {
            command.env_remove("CARLAD_TLS_CA").env_remove("CARLAD_TLS_CERT");
            command.env_remove("CARLAD_TLS_KEY");
        }
        carlad_launch::use_original_file_limit(&mut command);
        kill_on_parent_death(&mut command);
        let process =
            command.spawn().map_err(|error| CannotRun { program: args[0].clone(), error })?;
        let tree = Vec::from_iter(process.id().and_then(|pid| stat(pid as i32)));
        Ok(Self { process, tree })
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.process.wait().await
    }

    pub fn signal(&self, signal: Signal) {
        // It has an id only until it is reaped, so the id cannot be another process's.
        if let Some(pid) = self.process.id() {
            let _ = kill(Pid::from_raw(pid as i32), signal);
        }
    }

    /// Records the descendants, which cannot be found once their parents have exited.
    pub fn scan_tree(&mut self) -> Result<()> {
        self.tree.retain(is_running);
        add_descendants(&mut self.tree)
    }

    /// Ends the command and its descendants, such as the workers of a training script.
    pub async fn end(&mut self) -> Result<()> {
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            self.scan_tree()?;
            for member in &self.tree {
                let _ = kill(Pid::from_raw(member.pid), signal);
            }
            let all_gone = async {
                while self.tree.iter().any(is_running) {
                    sleep(Duration::from_millis(20)).await;
                }
            };
            if timeout(KILL_TIMEOUT, all_gone).await.is_ok() {
                break;
            }
        }
        self.wait().await?;
        Ok(())
    }
}

fn replace_placeholders(arg: &OsStr, endpoint: &Endpoint) -> OsString {
    let Some(text) = arg.to_str() else { return arg.into() };
    text.replace("{port}", &endpoint.rpc_port.to_string())
        .replace("{tm_port}", &endpoint.traffic_manager_port.to_string())
        .replace("{host}", &endpoint.host)
        .into()
}

/// SIGKILL is the one signal that cannot be passed on, so the kernel does that.
#[allow(unsafe_code)]
fn kill_on_parent_death(command: &mut Command) {
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(set_pdeathsig(Signal::SIGKILL)?)) };
}

fn stat(pid: i32) -> Option<Stat> {
    Process::new(pid).and_then(|process| process.stat()).ok()
}

fn is_running(process: &Stat) -> bool {
    stat(process.pid).is_some_and(|now| now.starttime == process.starttime && now.state != 'Z')
}

fn add_descendants(tree: &mut Vec<Stat>) -> Result<()> {
    let mut others: Vec<_> = all_processes()?.flatten().flat_map(|found| found.stat()).collect();
    others.retain(|other| tree.iter().all(|member| member.pid != other.pid));
    let mut next = 0;
    while let Some(parent) = tree.get(next).map(|member| member.pid) {
        tree.extend(others.extract_if(.., |other| other.ppid == parent));
        next += 1;
    }
    Ok(())
}

/// A ROS variable that leaves the caller's own transports and peers in force.
fn with_callers_own<'a>((name, ours): (&'a String, &String)) -> (&'a String, String) {
    let own = std::env::var(name).ok().filter(|own| !own.is_empty());
    let value = match (name.as_str(), own) {
        ("FASTDDS_BUILTIN_TRANSPORTS", Some(own)) => own,
        ("ROS_STATIC_PEERS", Some(own)) => format!("{own};{ours}"),
        _ => ours.clone(),
    };
    (name, value)
}
