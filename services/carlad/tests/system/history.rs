//! `carlad history`, `carlad lease get` and `carlad report`.

use std::{fs, process::Command};

use carlad_api::v1::{
    self, ErrorReason, history_entry::Outcome, restart_policy::When, server::State,
};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Daemon, Simulator, eventually, ran, refused, standin};

async fn entries(daemon: &Daemon, server: &str) -> Vec<v1::HistoryEntry> {
    let request = v1::ListHistoryRequest { server: server.into(), ..Default::default() };
    daemon.history().list_history(request).await.unwrap().into_inner().entries
}

#[tokio::test]
async fn each_crash_keeps_its_time_diagnosis_and_log_through_deletion_and_restart() {
    let mut daemon = Daemon::start().await;
    let policy =
        v1::RestartPolicy { when: When::OnFailure.into(), max_restarts: 5, backoff_seconds: 0.01 };
    let spec = v1::LaunchSpec { map: "Town03".into(), restart_policy: Some(policy), ..standin("") };
    daemon.start_server("sim", spec).await.unwrap();
    for generation in 1..=6 {
        let is_ready = |it: &v1::Server| it.generation == generation && it.state() == State::Ready;
        let simulator = Simulator::of(&daemon.server_once("sim", is_ready).await, "".into());
        simulator.crash(&format!("Assertion failed: \u{1b}[2Jcrash {generation}"), 139).unwrap();
    }
    daemon.server_once("sim", |it| it.generation == 6 && it.state() == State::Failed).await;
    daemon.cli(&["server", "delete", "sim"]).await.ok();
    daemon.start_server("other", standin("")).await.unwrap();
    daemon.stop_server("other").await;
    daemon.kill_and_restart().await;

    let crashes = entries(&daemon, "servers/sim").await;
    assert_eq!(Vec::from_iter(crashes.iter().map(|it| it.generation)), [6, 5, 4, 3, 2, 1]);
    for entry in crashes {
        let (diagnosis, line) = (entry.diagnosis.unwrap(), format!("crash {}", entry.generation));
        assert!(diagnosis.summary.contains("SIGSEGV") && diagnosis.summary.contains(&line));
        assert!(entry.start_time.is_some() && entry.end_time.is_some() && diagnosis.time.is_some());
        assert_eq!((entry.map.as_str(), &diagnosis.history_entry), ("Town03", &entry.name));
        let last = daemon.cli(&["history", "--log", &entry.name, "--tail", "2"]).await.ok();
        assert_eq!(last, format!("Assertion failed: \u{fffd}[2J{line}\nSignal 11 caught.\n"));
    }
    let table = daemon.cli(&["history", "--tail", "2"]).await.ok();
    let rows: Vec<_> = table.lines().skip(1).collect();
    assert!(rows.len() == 2 && rows[0].contains("CRASH") && rows[1].contains("stopped"), "{table}");
    assert_eq!(daemon.cli(&["--json", "history", "--failed"]).await.json().len(), 6);
    daemon.cli(&["history", "smi", "--failed"]).await.fails(0, "check the name");
    daemon.cli(&["history", "--entry", "0123"]).await.fails(1, "HISTORY_ENTRY_NOT_FOUND");
}

#[tokio::test]
async fn a_lease_is_recorded_and_can_be_shown_also_after_a_restart() {
    let (mut daemon, simulator) = Daemon::with_standin("", &[]).await;
    let acquire = async |ttl: &str| {
        let args =
            ["--json", "lease", "acquire", "--server", "sim", "--holder", "night", "--ttl", ttl];
        daemon.cli(&args).await.json()[0]["name"].as_str().unwrap().to_owned()
    };
    daemon.release(&acquire("600").await).await;
    daemon.lease_ended(&acquire("1").await).await;
    let lost = acquire("600").await;
    assert!(daemon.cli(&["lease", "get", &lost]).await.ok().contains("ACTIVE"));
    simulator.crash("VK_ERROR_DEVICE_LOST", 139).unwrap();
    let entry = daemon.lease_ended(&lost).await.history_entry;
    assert!(daemon.cli(&["history", "--log", &entry]).await.ok().contains("DEVICE_LOST"));

    daemon.kill_and_restart().await;
    let shown = daemon.cli(&["lease", "get", &lost]).await.ok();
    assert!(["ENDED", "night", "GPU_LOST"].iter().all(|part| shown.contains(part)), "{shown}");
    let leases = entries(&daemon, "sim").await.into_iter().filter(|it| it.holder == "night");
    assert_eq!(
        Vec::from_iter(leases.map(|it| (it.outcome(), it.failed))),
        [(Outcome::ServerGone, true), (Outcome::Expired, true), (Outcome::Released, false)]
    );
    daemon.cli(&["lease", "get", "unknown"]).await.fails(1, "LEASE_NOT_FOUND");
}

#[tokio::test]
async fn what_ended_while_no_daemon_ran_is_recorded_once() {
    let (mut daemon, _) = Daemon::with_standin("", &[]).await;
    let (pid, _lease) = (daemon.server("sim").await.pid, daemon.lease("sim").await);
    daemon.end(Signal::SIGKILL).await;
    kill(Pid::from_raw(pid as i32), Signal::SIGKILL).unwrap();
    crate::support::until("it is gone", async || crate::support::group_members(pid).is_empty())
        .await;
    daemon.start_again().await;
    daemon.server_in("sim", State::Failed).await;
    let both = async || Some(entries(&daemon, "sim").await).filter(|all| all.len() == 2);
    let before = eventually("both are recorded", both).await;
    assert!(before.iter().all(|entry| entry.failed && !entry.log_path.is_empty()), "{before:?}");
    daemon.kill_and_restart().await;
    assert_eq!(entries(&daemon, "sim").await, before);
}

#[tokio::test]
async fn the_configured_count_bounds_it_and_a_run_must_be_well_formed() {
    let daemon = Daemon::with_config("history.entries = 3").await;
    let record = async |outcome: Outcome, detail: String| {
        let run = v1::HistoryEntry { outcome: outcome.into(), detail, ..Default::default() };
        daemon.history().record_run(v1::RecordRunRequest { run: Some(run) }).await
    };
    for number in 0..5 {
        record(Outcome::Done, number.to_string()).await.unwrap();
    }
    refused(record(Outcome::Stopped, String::new()).await, ErrorReason::InvalidRequest);
    refused(record(Outcome::Done, "x".repeat(1 << 20)).await, ErrorReason::InvalidRequest);
    let kept = entries(&daemon, "").await;
    assert_eq!(Vec::from_iter(kept.iter().map(|it| it.detail.as_str())), ["4", "3", "2"]);
    daemon.cli(&["history", "--log", &kept[0].name]).await.fails(1, "LOG_NOT_FOUND");
}

#[tokio::test]
async fn a_report_has_the_failures_and_their_logs_but_no_secret() {
    let config = "# sesame-comment\n[simulator]\nenvironment = { LICENCE = 'sesame-licence' }\n\
                  arguments = ['--standin-crash-after=0', '-password=sesame-flag', \
                  '--standin-crash-output=Fatal error: sesame-licence sesame-own https://a:sesame@b']";
    let daemon = Daemon::with_config(config).await;
    daemon.cli(&["run", "--standin", "--", "echo", "sesame-argument"]).await.fails(1, "Fatal");
    let mut command = daemon.command(&["report", "--out", "report.tar.gz"]);
    command.env("CARLAD_CONFIG", "carlad.toml").env("XDG_STATE_HOME", daemon.path("home"));
    command.env("CARLAD_TOKEN", "sesame-own").env("OTHER", "sesame-other");
    assert_eq!(ran(&mut command).await.ok(), "report.tar.gz\n");
    ran(&mut command).await.fails(1, "exists");

    let unpacked =
        Command::new("tar").arg("xzvOf").arg(daemon.path("report.tar.gz")).output().unwrap();
    let [text, names] = [unpacked.stdout, unpacked.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(!text.contains("sesame"), "{text}");
    for part in ["CRASH_AT_BOOT", "\nFatal error: [hidden]", "--standin-crash-after=0", "kernel"] {
        assert!(text.contains(part), "{part}: {text}");
    }
    assert!(names.contains("carlad-report/missing.txt") && text.contains("doctor.jsonl: no CARLA"));
    assert!(
        fs::read_dir(&daemon.folder)
            .unwrap()
            .flatten()
            .all(|it| !it.file_name().to_string_lossy().starts_with('.'))
    );
}
