//! The user's command, and what it is told about its simulator.

use std::{
    env,
    ffi::{OsStr, OsString},
    io,
    os::unix::ffi::OsStrExt,
    path::Path,
    time::Duration,
};

use carlad_api::v1::Endpoint;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::commands::leasing::HeldLease;

/// What an attempt runs.
pub trait Job {
    /// Whether the command decides what a request to end means. If not, it is ended.
    const FORWARDS_SIGNALS: bool;

    fn time_limit(&self) -> Option<Duration>;
    fn keeps_carla_root(&self) -> bool;
    async fn invocation(&self, held: &HeldLease, attempt: u32) -> Invocation;

    /// Called when the command's processes have gone.
    fn command_ended(&self) {}

    /// Called as soon as the attempt is sure to be done. Resetting the world can take long after that.
    fn done(&self) {}
}

#[derive(Debug, clap::Args)]
pub struct CommandArgs {
    /// End the command when one attempt has run this long, and exit with 124
    #[arg(long, value_name = "SECONDS", value_parser = time_limit)]
    pub time_limit: Option<Duration>,
    /// Leave CARLA_ROOT alone, so that a simulator which the command starts is not supervised
    #[arg(long)]
    pub keep_carla_root: bool,
    /// What to run. {host}, {port} and {tm_port} in its arguments are replaced
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

impl Job for CommandArgs {
    const FORWARDS_SIGNALS: bool = true;

    fn time_limit(&self) -> Option<Duration> {
        self.time_limit
    }

    fn keeps_carla_root(&self) -> bool {
        self.keep_carla_root
    }

    async fn invocation(&self, held: &HeldLease, attempt: u32) -> Invocation {
        let endpoint = held.lease.endpoint.clone().unwrap_or_default();
        let args = self.command[1..].iter().map(|arg| replace_placeholders(arg, &endpoint));
        Invocation::new(self.command[0].clone(), args.collect(), held, attempt)
    }
}

fn time_limit(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 1e8);
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds above 0, such as 3600")
}

#[derive(Debug, thiserror::Error)]
#[error("cannot run {program:?}: {error}; check its name, its permissions and PATH")]
pub struct CannotRun {
    pub program: OsString,
    pub error: io::Error,
}

impl CannotRun {
    /// The status that a shell gives for the same failure.
    pub fn exit_status(&self) -> u8 {
        if self.error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
    }
}

/// A relative path starts at `directory`.
pub fn check_exists(program: &OsStr, directory: &Path) -> Result<(), CannotRun> {
    let exists = if program.as_bytes().contains(&b'/') {
        directory.join(program).exists()
    } else {
        env::var_os("PATH").is_none_or(|path| {
            env::split_paths(&path).any(|dir| directory.join(dir).join(program).is_file())
        })
    };
    let error = io::Error::new(io::ErrorKind::NotFound, "there is no such program");
    if exists { Ok(()) } else { Err(CannotRun { program: program.into(), error }) }
}

/// The command of one attempt.
#[derive(Debug, Serialize, Deserialize)]
pub struct Invocation {
    pub program: OsString,
    /// Whether it leads a process group. If not, it joins ours, for the terminal and job control.
    pub has_own_group: bool,
    args: Vec<OsString>,
    variables: Vec<(String, OsString)>,
    without_tls: bool,
}

impl Invocation {
    pub fn new(program: OsString, args: Vec<OsString>, held: &HeldLease, attempt: u32) -> Self {
        let HeldLease { lease, daemon, .. } = held;
        let endpoint = lease.endpoint.clone().unwrap_or_default();
        let mut variables = vec![
            ("CARLA_HOST", endpoint.host.clone()),
            ("CARLA_PORT", endpoint.rpc_port.to_string()),
            ("CARLA_TM_PORT", endpoint.traffic_manager_port.to_string()),
            ("CARLAD_ADDR", daemon.address.clone()),
            ("CARLAD_SERVER", lease.server.clone()),
            ("CARLAD_LEASE", lease.name.clone()),
            ("CARLAD_ATTEMPT", attempt.to_string()),
        ];
        variables.extend(lease.ros.iter().flat_map(|ros| &ros.environment).map(with_callers_own));
        variables.extend(daemon.tls_server_name.clone().map(|it| ("CARLAD_TLS_SERVER_NAME", it)));
        Self {
            program,
            has_own_group: false,
            args,
            variables: variables.into_iter().map(|(name, it)| (name.into(), it.into())).collect(),
            without_tls: daemon.tls_ca.is_none(),
        }
    }

    pub fn set_variable(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.push((name.into(), value.into()));
    }

    pub fn into_command(self) -> Command {
        let mut command = Command::new(self.program);
        command.args(self.args).envs(self.variables);
        if self.without_tls {
            command.env_remove("CARLAD_TLS_CA").env_remove("CARLAD_TLS_CERT");
            command.env_remove("CARLAD_TLS_KEY");
        }
        command
    }
}

fn replace_placeholders(arg: &OsStr, endpoint: &Endpoint) -> OsString {
    let Some(text) = arg.to_str() else { return arg.into() };
    text.replace("{port}", &endpoint.rpc_port.to_string())
        .replace("{tm_port}", &endpoint.traffic_manager_port.to_string())
        .replace("{host}", &endpoint.host)
        .into()
}

/// A ROS variable that leaves the caller's own transports and peers in force.
fn with_callers_own<'a>((name, ours): (&'a String, &String)) -> (&'a str, String) {
    let own = std::env::var(name).ok().filter(|own| !own.is_empty());
    let value = match (name.as_str(), own) {
        ("FASTDDS_BUILTIN_TRANSPORTS", Some(own)) => own,
        ("ROS_STATIC_PEERS", Some(own)) => format!("{own};{ours}"),
        _ => ours.clone(),
    };
    (name, value)
}
