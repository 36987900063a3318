//! Signals reach the command, and the simulator outlives neither it nor `carlad run`.

use std::os::unix::process::ExitStatusExt;

use nix::sys::signal::Signal;
use tokio::process::Command;

use super::{NoDaemon, Running, gone, servers};
use crate::support::{CARLAD, Daemon, eventually, group_members, soon, until};

/// Names each signal that it gets, and ends at SIGTERM.
const LISTENER: &str = "trap 'echo HUP' HUP; trap 'echo USR1' USR1
    trap 'exit 42' TERM; echo $CARLAD_SERVER; while :; do sleep 0.05; done";

#[tokio::test]
async fn signals_are_passed_on_and_the_command_decides() {
    let daemon = Daemon::start().await;
    let mut run = Running::script(&daemon, &["--standin", "--retries", "3"], LISTENER);
    run.line().await;
    for (signal, name) in [(Signal::SIGUSR1, "USR1"), (Signal::SIGHUP, "HUP")] {
        run.signal(signal);
        assert_eq!(run.line().await, name);
    }
    assert_eq!(servers(&daemon).await.len(), 1);
    run.signal(Signal::SIGTERM);
    assert_eq!(run.finish().await.code, Some(42));
    assert_eq!(servers(&daemon).await, []);
}

#[tokio::test]
async fn workers_do_not_outlive_a_command_that_was_asked_to_end() {
    let daemon = Daemon::start().await;
    let mut run = Running::script(&daemon, &["--standin"], "sleep 600 & echo $!; wait");
    let worker = run.line().await;
    run.signal(Signal::SIGTERM);
    gone(&worker).await;
    assert_eq!(run.finish().await.code, Some(143));
}

#[tokio::test]
async fn a_commands_death_by_signal_shows_as_a_shell_expects() {
    let daemon = Daemon::start().await;
    let killed = Running::script(&daemon, &["--standin"], "kill -KILL $$");
    assert_eq!(killed.finish().await.code, Some(137));

    let mut command = Command::new("env");
    command.args(["--default-signal", CARLAD, "run", "--standin", "sh", "-c", "kill -INT $$"]);
    let interrupted = soon(command.env("CARLAD_ADDR", &daemon.options.address).output()).await;
    assert_eq!(interrupted.unwrap().status.signal(), Some(Signal::SIGINT as i32));
    assert_eq!(servers(&daemon).await, []);
}

#[tokio::test]
async fn under_nohup_the_command_ignores_a_hangup_too() {
    let nothing = NoDaemon::new();
    let mut command = Command::new("nohup");
    nothing.point(command.args([CARLAD, "run", "--standin", "sh", "-c", "kill -HUP $$; echo on"]));
    assert_eq!(Running::start(command).finish().await.ok(), "on\n");
}

#[tokio::test]
async fn a_signal_during_the_boot_removes_the_simulator() {
    let daemon = Daemon::with_config("[simulator]\narguments = ['--standin-hold=boot']").await;
    let run = Running::script(&daemon, &["--standin"], "echo ran");
    let booting = async || servers(&daemon).await.pop().filter(|server| server.pid != 0);
    let server = eventually("the simulator boots", booting).await;
    run.signal(Signal::SIGTERM);

    let run = run.finish().await;
    assert_eq!((run.code, run.out.as_str()), (Some(143), ""));
    until("the server is deleted", async || servers(&daemon).await.is_empty()).await;
    assert!(group_members(server.pid).is_empty());
}

#[tokio::test]
async fn sigkill_leaves_neither_command_nor_simulator() {
    let (daemon, nothing) = (Daemon::start().await, NoDaemon::new());
    let script = r#"echo $$; "$0" --json server get "$CARLAD_SERVER"; exec sleep 600"#;
    let args = ["run", "--standin", "--", "sh", "-c", script, CARLAD];
    for command in [daemon.command(&args), nothing.command(&args)] {
        let mut run = Running::start(command);
        let pid = run.line().await;
        let server: serde_json::Value = serde_json::from_str(&run.line().await).unwrap();
        run.signal(Signal::SIGKILL);
        gone(&pid).await;
        gone(&server["pid"].to_string()).await;
    }
    until("the server is deleted", async || servers(&daemon).await.is_empty()).await;
}
