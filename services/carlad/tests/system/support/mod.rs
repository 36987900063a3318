//! Helpers that the system tests share.

mod daemon;
pub mod install;
mod relay;
mod running;
mod simulator;
mod towns;

use std::{
    fmt::Debug,
    path::{Path, PathBuf},
    process::{Output, Stdio},
    time::Duration,
};

use carlad_api::v1::ErrorReason;
use carlad_recording::Width;
use tokio::{process::Command, time::Instant};
use tonic::Status;

pub use self::{
    daemon::{Daemon, standin},
    relay::Relay,
    running::{NoDaemon, Running, gone, is_gone},
    simulator::{External, Simulator},
    towns::{open_drive, write_town},
};

pub const CARLAD: &str = env!("CARGO_BIN_EXE_carlad");
pub const DIALECTS: [&str; 6] = ["0.9.15", "0.9.16", "0.10.0", "dev", "ue5-dev", "1.0"];
/// The only vehicle that every build has.
pub const CAR: &str = "vehicle.nissan.patrol";
/// Only a failing test waits this long.
pub const TIMEOUT: Duration = Duration::from_secs(90);

/// Makes one test for each dialect from each function that takes one.
macro_rules! in_every_dialect {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            crate::support::in_every_dialect!(
                @$test: v0_9_15 "0.9.15", v0_9_16 "0.9.16", v0_10_0 "0.10.0", dev "dev",
                    ue5_dev "ue5-dev", v1_0 "1.0"
            );
        }
    )+};
    (@$test:ident: $($name:ident $dialect:literal),+) => {$(
        #[tokio::test]
        async fn $name() {
            super::$test($dialect).await;
        }
    )+};
}
pub(crate) use in_every_dialect;

/// How wide the vectors are in the recordings of a dialect.
pub fn vector_width(dialect: &str) -> Width {
    if ["0.10.0", "ue5-dev", "1.0"].contains(&dialect) { Width::F64 } else { Width::F32 }
}

/// Whether a dialect is that of a development branch, whose replayer has more options.
pub fn is_unreleased(dialect: &str) -> bool {
    ["dev", "ue5-dev", "1.0"].contains(&dialect)
}

/// The name under which a dialect has a town.
pub fn town(dialect: &str, name: &str) -> String {
    if dialect == "1.0" { format!("{name}_Opt") } else { name.into() }
}

/// The binary, with none of the variables that it reads from the user.
pub fn carlad() -> Command {
    isolated(Command::new(CARLAD))
}

/// The same, started by a shell after these commands.
pub fn carlad_after(shell_commands: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("{shell_commands}\nexec \"$0\" \"$@\""), CARLAD]);
    isolated(shell)
}

fn isolated(mut command: Command) -> Command {
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("CARLAD_STANDIN_CATALOGUE", "exact").env("CARLAD_STANDIN_SUBSCRIBE_DELAY", "0.01");
    // Keeps what has no daemon out of the user's own history.
    command.env("XDG_STATE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command.current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    command
}

/// What a command printed.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

pub async fn ran(command: &mut Command) -> Ran {
    let Output { status, stdout, stderr } = soon(command.output()).await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: status.code(), out: text(stdout), err: text(stderr) }
}

impl Ran {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Vec<serde_json::Value> {
        self.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn fails(self, code: i32, saying: &str) {
        assert!(self.code == Some(code) && self.err.contains(saying), "{self:?}");
    }
}

/// Fails the test instead of hanging it.
pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(TIMEOUT, work).await.expect("it never finished")
}

/// Asks until the answer is `Some`.
pub async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some(found) = ask().await {
            return found;
        }
        assert!(Instant::now() < deadline, "never saw that {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

/// The message of a call that must have failed for this reason.
#[track_caller]
pub fn refused<T: Debug>(outcome: Result<T, Status>, reason: ErrorReason) -> String {
    let status = outcome.unwrap_err();
    assert_eq!(carlad_api::error_reason(&status), Some(reason), "{status:?}");
    status.message().into()
}

/// The running members of a process group.
pub fn group_members(group: u32) -> Vec<i32> {
    let all = procfs::process::all_processes().unwrap().flatten();
    let stats = all.filter_map(|process| process.stat().ok());
    stats
        .filter(|stat| stat.pgrp as u32 == group && stat.state != 'Z')
        .map(|stat| stat.pid)
        .collect()
}

/// For tests marked `#[cfg_attr(not(real_recordings), ignore = "...")]`.
pub fn real_recording(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("CARLAD_REAL_RECORDINGS").unwrap()).join(name)
}
