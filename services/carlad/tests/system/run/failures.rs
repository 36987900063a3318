//! The simulator fails under the command.

use carlad_api::v1::server::State;
use carlad_standin::Stage;

use super::{POOL, Running, gone, servers, simulator};
use crate::support::Daemon;

const OUT_OF_MEMORY: &str = "Out of memory on Vulkan";

#[tokio::test]
async fn a_crash_is_diagnosed_and_ends_the_command_with_its_workers() {
    let daemon = Daemon::start().await;
    let script = "trap 'exit 0' TERM; sleep 600 & echo $!; echo $CARLA_PORT; wait";
    let mut run = Running::script(&daemon, &["--standin"], script);
    let worker = run.line().await;
    simulator(&run.line().await).crash(OUT_OF_MEMORY, 139).unwrap();

    let run = run.finish().await;
    assert!(run.err.contains("OUT_OF_VIDEO_MEMORY") && run.err.contains("remedy"), "{run:?}");
    run.fails(1, OUT_OF_MEMORY);
    gone(&worker).await;
    assert_eq!(servers(&daemon).await, []);
}

#[tokio::test]
async fn retries_run_the_command_again_until_they_are_used_up() {
    let script = "echo $CARLAD_ATTEMPT; echo $CARLA_PORT; read _";
    for (config, options) in [("", "--standin"), (POOL, "--pool=warm")] {
        let daemon = Daemon::with_config(config).await;
        let mut run = Running::script(&daemon, &[options, "--retries", "1"], script);
        for attempt in ["1", "2"] {
            assert_eq!(run.line().await, attempt);
            simulator(&run.line().await).crash("", 139).unwrap();
        }
        run.finish().await.fails(1, "retry 1 of 1");
    }
}

#[tokio::test]
async fn a_command_that_fails_first_is_retried_only_if_the_simulator_failed() {
    let daemon = Daemon::start().await;
    let script = r#"echo $CARLAD_ATTEMPT $CARLAD_SERVER; read -r pid
        [ -z "$pid" ] || kill -KILL "$pid"; exit 3"#;
    let mut run = Running::script(&daemon, &["--standin", "--retries", "5"], script);
    let server = daemon.server(run.line().await.strip_prefix("1 ").unwrap()).await;
    run.send(&format!("{}\n\n", server.pid)).await;

    let run = run.finish().await;
    assert!(run.out.starts_with("2 ") && run.out.lines().count() == 1, "{run:?}");
    run.fails(3, "KILLED");
}

#[tokio::test]
async fn a_command_that_gives_up_on_a_hung_simulator_is_retried() {
    let config = "[simulator]\nunresponsive_after_seconds = 0.5\nstop_grace_seconds = 0.2";
    let daemon = Daemon::with_config(config).await;
    let script = "echo $CARLAD_SERVER; echo $CARLA_PORT; read -r status; exit $status";
    let mut run = Running::script(&daemon, &["--standin", "--retries", "1"], script);
    let server = run.line().await;
    simulator(&run.line().await).hold(Stage::Game).unwrap();
    daemon.server_in(&server, State::Unresponsive).await;
    run.send("1\n0\n").await;

    let run = run.finish().await;
    assert!(run.err.contains("stopped answering"), "{run:?}");
    run.ok();
}

#[tokio::test]
async fn a_failed_start_is_retried_and_then_explained() {
    let crash = format!("'--standin-crash-after=0', '--standin-crash-output={OUT_OF_MEMORY}'");
    let daemon = Daemon::with_config(&format!("[simulator]\narguments = [{crash}]")).await;
    let run = Running::script(&daemon, &["--standin", "--retries", "1"], "echo ran").finish().await;
    assert_eq!((run.out.as_str(), run.err.matches("starting a simulator").count()), ("", 2));
    run.fails(1, OUT_OF_MEMORY);
}

#[tokio::test]
async fn a_release_by_someone_else_ends_the_command_without_a_retry() {
    let daemon = Daemon::start().await;
    let options = ["--standin", "--retries", "5"];
    let mut run = Running::script(&daemon, &options, "echo $CARLAD_LEASE; read _");
    daemon.release(&run.line().await).await;
    let run = run.finish().await;
    assert_eq!(run.out, "");
    run.fails(1, "it was released");
}
