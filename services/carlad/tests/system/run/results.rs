//! `--result`, `--time-limit`, and what a run without a daemon leaves to look up.

use std::fs;

use carlad_api::v1::server::State;
use carlad_standin::Stage;
use nix::sys::signal::Signal;
use serde_json::Value;

use super::{NoDaemon, POOL, Running, gone, is_gone, simulator};
use crate::support::{Daemon, ran};

const RESULT: [&str; 2] = ["--result", "result.json"];

fn result(daemon: &Daemon) -> Value {
    serde_json::from_str(&fs::read_to_string(daemon.path("result.json")).unwrap()).unwrap()
}

fn log_of(part: &Value) -> String {
    fs::read_to_string(part["log"].as_str().unwrap()).unwrap()
}

#[tokio::test]
async fn the_state_says_who_failed_and_the_exit_status_stays() {
    let daemon = Daemon::start().await;
    for (options, command, status, state) in [
        ("--standin", "true", 0, "done"),
        ("--standin", "false", 1, "command_failed"),
        ("--standin", "no-such-program", 127, "command_failed"),
        ("--standin", "/dev/null", 126, "command_failed"),
        ("--pool=none", "true", 1, "simulator_failed"),
    ] {
        let run = daemon.cli(&["run", options, RESULT[0], RESULT[1], "--", command]).await;
        let result = result(&daemon);
        assert_eq!((run.code, &result["state"]), (Some(status), &state.into()), "{run:?}");
        assert_eq!((&result["exit_status"], &result["diagnosis"]), (&status.into(), &Value::Null));
        assert!(result["start_time"].as_str().is_some() && result["seconds"].is_f64(), "{result}");
    }
}

#[tokio::test]
async fn a_command_that_exits_with_0_after_a_crash_is_retried_or_fails() {
    // It ignores being asked to end, so its exit may come before or after the loss is known.
    let script = "trap '' TERM; echo $CARLA_PORT $CARLAD_SERVER $CARLAD_LEASE; read _; exit 0";
    for (config, source) in [("", "--standin"), (POOL, "--pool=warm")] {
        let daemon = Daemon::with_config(config).await;
        for (retries, status, state) in [("0", 1, "simulator_failed"), ("1", 0, "done")] {
            let options = [source, "--retries", retries, RESULT[0], RESULT[1]];
            let mut run = Running::script(&daemon, &options, script);
            let line = run.line().await;
            let [port, server, lease] = line.split(' ').collect::<Vec<_>>()[..] else { panic!() };
            assert!(!daemon.path("result.json").exists());
            simulator(port).crash("VK_ERROR_DEVICE_LOST", 139).unwrap();
            run.send("\n\n").await;

            let (run, result) = (run.finish().await, result(&daemon));
            assert_eq!((run.code, &result["state"]), (Some(status), &state.into()), "{run:?}");
            assert!(run.err.contains(&format!("({server}, {lease})")), "{run:?}");
            let first = &result["attempts"][0];
            assert_eq!((&first["server"], &first["lease"]), (&server.into(), &lease.into()));
            assert_eq!(first["diagnosis"]["cause"], "GPU_LOST");
            assert!(log_of(first).contains("VK_ERROR_DEVICE_LOST"));
            assert_eq!(log_of(&result).contains("VK_ERROR_DEVICE_LOST"), status == 1);
        }
    }
}

#[tokio::test]
async fn a_hung_simulator_is_the_failure_of_a_command_that_exits_with_0_or_times_out() {
    let config = "[simulator]\nunresponsive_after_seconds = 0.5\nstop_grace_seconds = 0.2";
    let hang = async |pool: &str, option: &str, input: &str| {
        let daemon = Daemon::with_config(&format!("{config}\n{pool}")).await;
        let source = if pool.is_empty() { "--standin" } else { "--pool=warm" };
        let options = [source, option, RESULT[0], RESULT[1]];
        let mut run = Running::script(&daemon, &options, "echo $CARLA_PORT; read _");
        simulator(&run.line().await).hold(Stage::Game).unwrap();
        run.send(input).await;
        run.finish().await.fails(1, "stopped answering");
        assert_eq!(result(&daemon)["diagnosis"]["cause"], "HUNG");
    };
    tokio::join!(
        hang("", "--retries=0", "\n"),
        hang(POOL, "--retries=0", "\n"),
        hang("", "--time-limit=10", "")
    );
}

#[tokio::test]
async fn a_simulator_that_is_only_busy_when_the_command_exits_is_waited_for() {
    let daemon = Daemon::with_config("[simulator]\nunresponsive_after_seconds = 0.5").await;
    let mut run =
        Running::script(&daemon, &["--standin"], "echo $$ $CARLAD_SERVER $CARLA_PORT; read _");
    let line = run.line().await;
    let [pid, server, port] = line.split(' ').collect::<Vec<_>>()[..] else { panic!() };
    simulator(port).hold(Stage::Game).unwrap();
    daemon.server_in(server, State::Unresponsive).await;
    run.send("\n").await;
    gone(pid).await;
    simulator(port).release(Stage::Game).unwrap();
    run.finish().await.ok();
}

#[tokio::test]
async fn without_its_daemon_the_simulator_itself_tells_whether_the_run_is_done() {
    for status in [0, 1] {
        let mut daemon = Daemon::start().await;
        let mut run = Running::script(&daemon, &["--standin"], "echo $CARLA_PORT; read _");
        let simulator = simulator(&run.line().await);
        daemon.end(Signal::SIGKILL).await;
        if status == 1 {
            simulator.crash("", 139).unwrap();
        }
        run.send("\n").await;
        let run = run.finish().await;
        daemon.start_again().await;
        assert_eq!(run.code, Some(status), "{run:?}");
    }
}

#[tokio::test]
async fn a_command_that_is_asked_to_end_is_not_done_whatever_its_status() {
    let daemon = Daemon::start().await;
    let script = "trap 'exit 0' TERM; echo; sleep 600 & wait";
    let mut run = Running::script(&daemon, &["--standin", RESULT[0], RESULT[1]], script);
    run.line().await;
    run.signal(Signal::SIGTERM);
    run.finish().await.ok();
    assert_eq!(result(&daemon)["state"], "command_failed");
}

#[tokio::test]
async fn a_simulator_that_stays_hung_ends_a_command_that_would_wait_for_ever() {
    let config = "[simulator]\nunresponsive_after_seconds = 1\nhang_grace_seconds = 5";
    let daemon = Daemon::with_config(config).await;
    let mut run = Running::script(&daemon, &["--standin"], "echo $CARLA_PORT; read _");
    simulator(&run.line().await).hold(Stage::Game).unwrap();
    run.finish().await.fails(1, "HUNG");
}

#[tokio::test]
async fn a_crash_in_the_reset_after_the_command_is_not_the_runs_failure() {
    let arguments = "[simulator]\narguments = ['--standin-low-quality-crash']";
    let daemon = Daemon::with_config(&format!("{arguments}\n{POOL}quality = 'Low'")).await;
    let run = daemon.cli(&["run", "--", "true"]).await;
    assert!(run.err.contains("warning: at Low quality"), "{run:?}");
    run.ok();
    assert!(daemon.cli(&["history", "--failed"]).await.ok().contains("LOW_QUALITY_MAP_CHANGE"));
}

#[tokio::test]
async fn the_time_limit_ends_the_command_with_its_workers_and_is_not_retried() {
    let daemon = Daemon::start().await;
    let options = ["--standin", "--time-limit", "0.5", "--retries", "3", RESULT[0], RESULT[1]];
    let script = "trap 'exit 0' TERM; sleep 600 & echo $!; wait";
    let run = Running::script(&daemon, &options, script).finish().await;
    assert!(run.out.lines().all(is_gone));
    run.fails(124, "time limit");
    let result = result(&daemon);
    assert_eq!(result["state"], "timed_out");
    assert_eq!(result["attempts"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_bad_limit_or_place_is_refused_before_a_simulator_starts() {
    let no_daemon = NoDaemon::new();
    for (option, saying) in [
        ("--time-limit=0", "above 0"),
        ("--time-limit=nan", "above 0"),
        ("--result=missing/result.json", "cannot write the result"),
        ("--result=/dev/null", "no plain file"),
    ] {
        let run = ran(&mut no_daemon.command(&["run", "--standin", option, "true"])).await;
        assert!(!run.err.contains("starting"), "{run:?}");
        run.fails(2, saying);
    }
}

#[tokio::test]
async fn a_private_daemon_follows_the_configuration_and_its_failures_can_be_looked_up() {
    let no_daemon = NoDaemon::new();
    let config = no_daemon.state.path().join("carlad.toml");
    let command = |args: &[&str]| {
        let mut command = no_daemon.command(args);
        command.env("CARLAD_CONFIG", &config);
        command
    };
    for (line, starts, cause) in
        [("Signal 11 caught.", 2, "CRASH_AT_BOOT"), ("Serial size mismatch", 1, "DAMAGED_CONTENT")]
    {
        // What only a shared daemon needs would keep this one from starting.
        let text = format!(
            "listen = '192.0.2.1:1'\ntoken_file = 'absent'\nstate_dir = 'own'\n{POOL}[simulator]\n\
             arguments = ['--standin-crash-after=0', '--standin-crash-output={line}']"
        );
        fs::write(&config, text).unwrap();
        let args = ["run", "--standin", "--retries", "5", "--", "echo", "--api-key", "hunter2"];
        let run = ran(&mut command(&args)).await;
        assert_eq!(run.err.matches("starting a simulator").count(), starts, "{run:?}");

        let hint = run.err.lines().last().unwrap().split_once("again: carlad ").unwrap().1;
        let shown = ran(&mut command(&hint.split(' ').collect::<Vec<_>>())).await.ok();
        for part in [cause, &format!("  | {line}"), "echo --api-key [hidden]", "/own/history/"] {
            assert!(shown.contains(part), "{part}: {shown}");
        }
        let failures = ran(&mut command(&["history", "--failed", "--tail", "2"])).await.ok();
        assert_eq!(failures.matches("remedy").count(), 1, "{failures}");
    }
    fs::write(&config, "[simulator]\nargument = []").unwrap();
    ran(&mut command(&["run", "--standin", "true"])).await.fails(2, "argument");
}
