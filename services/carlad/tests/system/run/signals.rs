//! Signals reach the command, and the simulator outlives neither it nor `carlad run`.

use std::os::unix::process::ExitStatusExt;

use nix::sys::signal::Signal;
use tokio::process::Command;

use super::{NoDaemon, Running, gone, servers};
use crate::support::{CARLAD, Daemon, eventually, group_members, soon, until};

/// Names each signal that it gets, and ends at SIGTERM.
const LISTENER: &str = "for name in HUP INT QUIT USR1; do trap \"echo $name\" $name; done
    trap 'exit 42' TERM; echo $CARLAD_SERVER; while :; do sleep 0.05; done";

/// `carlad run` with no signal ignored, however the tests were started. In a process group of its
/// own, so that a real hangup under `nohup` does not reach it.
fn run_with_default_signals(daemon: &Daemon, script: &str) -> Command {
    let mut command = Command::new("env");
    command.args(["--default-signal", CARLAD, "run", "--standin", "--retries", "3"]);
    command.args(["sh", "-c", script]).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("CARLAD_ADDR", &daemon.options.address).process_group(0).kill_on_drop(true);
    command
}

#[tokio::test]
async fn signals_are_passed_on_and_the_command_decides() {
    let daemon = Daemon::start().await;
    let mut run = Running::start(run_with_default_signals(&daemon, LISTENER));
    run.line().await;
    for signal in [Signal::SIGUSR1, Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT] {
        run.signal(signal);
        assert_eq!(format!("SIG{}", run.line().await), signal.as_str());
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

    let interrupted = soon(run_with_default_signals(&daemon, "kill -INT $$").output()).await;
    assert_eq!(interrupted.unwrap().status.signal(), Some(Signal::SIGINT as i32));
    assert_eq!(servers(&daemon).await, []);
}

#[tokio::test]
async fn under_nohup_the_command_ignores_a_hangup_too() {
    let no_daemon = NoDaemon::new();
    let mut command = Command::new("nohup");
    no_daemon.point(command.args([
        CARLAD,
        "run",
        "--standin",
        "sh",
        "-c",
        "kill -HUP $$; echo on",
    ]));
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
    let (daemon, no_daemon) = (Daemon::start().await, NoDaemon::new());
    let script = r#"echo $$; "$0" --json server get "$CARLAD_SERVER"; exec sleep 600"#;
    let args = ["run", "--standin", "--", "sh", "-c", script, CARLAD];
    for command in [daemon.command(&args), no_daemon.command(&args)] {
        let mut run = Running::start(command);
        let pid = run.line().await;
        let server: serde_json::Value = serde_json::from_str(&run.line().await).unwrap();
        run.signal(Signal::SIGKILL);
        gone(&pid).await;
        gone(&server["pid"].to_string()).await;
    }
    until("the server is deleted", async || servers(&daemon).await.is_empty()).await;
}

/// `nohup` ignores SIGHUP, and a shell's background job SIGINT and SIGQUIT. Children inherit that.
#[tokio::test]
async fn the_test_of_passed_on_signals_also_passes_where_they_are_ignored() {
    let mut tests = Command::new("env");
    tests.arg("--ignore-signal=HUP,INT,QUIT").arg(std::env::current_exe().unwrap());
    tests.args(["--exact", "run::signals::signals_are_passed_on_and_the_command_decides"]);
    // That test has time limits of its own, after which it stops its daemon.
    let report = String::from_utf8(tests.output().await.unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}
