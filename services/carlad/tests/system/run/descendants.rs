//! No descendant outlives a run, and where that is not sure, the next holder gets a new simulator.

use carlad_api::v1;
use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};

use super::{NoDaemon, POOL, Running, gone, is_gone};
use crate::support::{Daemon, eventually, ran};

/// Prints the reaper's pid, and that of a process which ignores SIGTERM and has no parent, no
/// environment and a session of its own.
const ESCAPING: &str = r#"echo $PPID
    (env -i setsid sh -c 'trap "" TERM; echo $$; exec sleep 600 >&- 2>&-' &); read _"#;

fn pid(text: &str) -> Pid {
    Pid::from_raw(text.parse().unwrap())
}

async fn next_generation(daemon: &Daemon) -> u64 {
    let lease = daemon.cli(&["--json", "lease", "acquire"]).await.json().remove(0);
    daemon.release(lease["name"].as_str().unwrap()).await;
    lease["generation"].as_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_command_that_exits_leaves_none_and_they_get_sigterm_first() {
    let daemon = Daemon::with_config(POOL).await;
    let script = r#"(setsid sh -c 'trap "echo asked; exit" TERM; echo $$; while :; do sleep 0.05; done' &)
        read _"#;
    let mut run = Running::script(&daemon, &[], script);
    let orphan = run.line().await;
    run.send("\n").await;
    assert_eq!(run.finish().await.ok(), "asked\n");
    assert!(is_gone(&orphan));
    assert_eq!(next_generation(&daemon).await, 1);
}

#[tokio::test]
async fn sigkill_of_the_run_or_of_its_group_leaves_none_and_is_recorded() {
    let daemon = Daemon::with_config(POOL).await;
    for (whole_group, runs) in [(false, 1), (true, 2)] {
        let mut command = daemon.command(&["run", "--", "sh", "-c", ESCAPING]);
        command.process_group(0);
        let mut run = Running::start(command);
        let (_reaper, orphan) = (run.line().await, run.line().await);
        let send = if whole_group { killpg } else { kill };
        send(run.pid(), Signal::SIGKILL).unwrap();

        gone(&orphan).await;
        let entries = eventually("the run is recorded", async || {
            let entries = daemon.cli(&["--json", "history", "--kind", "run"]).await.json();
            Some(entries).filter(|entries| entries.len() == runs)
        });
        let entry = entries.await.remove(runs - 1);
        assert!(entry["outcome"] == "KILLED" && entry["logPath"].is_string(), "{entry}");
    }
}

#[tokio::test]
async fn sigkill_of_the_reaper_leaves_none() {
    let (daemon, no_daemon) = (Daemon::start().await, NoDaemon::new());
    let args = ["run", "--standin", "--retries", "3", "--", "sh", "-c", ESCAPING];
    for command in [daemon.command(&args), no_daemon.command(&args)] {
        let mut run = Running::start(command);
        let (reaper, orphan) = (run.line().await, run.line().await);
        kill(pid(&reaper), Signal::SIGKILL).unwrap();
        run.finish().await.fails(1, "was killed");
        assert!(is_gone(&orphan));
    }
}

#[tokio::test]
async fn after_sigkill_of_both_the_next_holder_gets_a_new_simulator() {
    let daemon = Daemon::with_config(POOL).await;
    let mut run = Running::script(&daemon, &[], ESCAPING);
    let (reaper, orphan) = (run.line().await, run.line().await);
    kill(pid(&reaper), Signal::SIGSTOP).unwrap();
    run.signal(Signal::SIGKILL);
    kill(pid(&reaper), Signal::SIGKILL).unwrap();

    let generation = next_generation(&daemon).await;
    kill(pid(&orphan), Signal::SIGKILL).unwrap();
    assert_eq!(generation, 2);
    let failed = daemon.cli(&["--json", "history", "--failed"]).await.json();
    assert_eq!(failed[0]["outcome"], "CALL_ENDED");
}

#[tokio::test]
async fn a_killed_run_without_a_daemon_keeps_its_log_and_leaves_no_folder() {
    let no_daemon = NoDaemon::new();
    let mut run = Running::start(no_daemon.command(&["run", "--standin", "sh", "-c", ESCAPING]));
    let reaper = run.line().await;
    run.signal(Signal::SIGKILL);
    gone(&reaper).await;

    let entry = ran(&mut no_daemon.command(&["--json", "history"])).await.json().remove(0);
    assert_eq!((&entry["kind"], &entry["outcome"]), (&"RUN".into(), &"KILLED".into()));
    let log = std::fs::read_to_string(entry["logPath"].as_str().unwrap()).unwrap();
    assert!(log.contains("Disabling core dumps."), "{log}");
    assert_eq!(std::fs::read_dir(&no_daemon.folder).unwrap().count(), 0);
}

#[tokio::test]
async fn only_an_exclusive_lease_may_run_a_command() {
    let (daemon, _) = Daemon::with_standin("", &[]).await;
    let target = Some(v1::acquire_lease_request::Target::Server("sim".into()));
    let request = v1::AcquireLeaseRequest { target, runs_command: true, ..Default::default() };
    crate::support::refused(
        daemon.leases().acquire_lease(request).await,
        v1::ErrorReason::InvalidRequest,
    );
}

/// As when a daemon gives back a peer's grant that came too late.
#[tokio::test]
async fn a_grant_that_never_reached_its_holder_needs_no_restart() {
    let daemon = Daemon::with_config(POOL).await;
    for (provisional, generation) in [(true, 1), (false, 2)] {
        let target = Some(v1::acquire_lease_request::Target::Pool(String::new()));
        let request = v1::AcquireLeaseRequest {
            target,
            runs_command: true,
            provisional,
            ..Default::default()
        };
        daemon.release(&daemon.leases().acquire_lease(request).await.unwrap().get_ref().name).await;
        assert_eq!(next_generation(&daemon).await, generation);
    }
}
