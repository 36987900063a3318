use std::{process::Stdio, time::Duration};

use carlad_api::v1::{self, ErrorReason, diagnosis::Cause, restart_policy::When, server::State};
use carlad_standin::Stage;
use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use tokio::{io::AsyncReadExt, process::Command};

use crate::support::install::{Install, cause, host, script};
use crate::support::{CARLAD, Daemon, eventually, group_members, refused, soon, standin, until};

async fn kill_group(pid: u32) {
    killpg(Pid::from_raw(pid as i32), Signal::SIGKILL).unwrap();
    until("the group has gone", async || group_members(pid).is_empty()).await;
}

fn start_request(spec: v1::LaunchSpec) -> v1::StartServerRequest {
    v1::StartServerRequest { server_id: "sim".into(), spec: Some(spec), no_wait: true }
}

#[tokio::test]
async fn the_next_daemon_adopts_watches_and_stops_a_server() {
    let mut daemon = host("").await;
    let install = Install::package(&daemon, "carla", "");
    let spec = v1::LaunchSpec { map: "Town01".into(), ..install.spec() };
    let (before, simulator) = install.start_with(&daemon, "sim", spec).await;
    let load =
        v1::LoadMapRequest { server: "sim".into(), map: "Town02".into(), ..Default::default() };
    daemon.world().load_map(load).await.unwrap();
    daemon.kill_and_restart().await;

    let after = daemon.server_in("sim", State::Ready).await;
    assert_eq!((after.pid, after.generation, &after.endpoint), (before.pid, 1, &before.endpoint));
    assert_eq!((after.map.as_str(), after.capabilities), ("Town02", before.capabilities));
    let clash = v1::LaunchSpec { port: simulator.port.into(), ..standin("") };
    refused(daemon.start_server("other", clash).await, ErrorReason::PortUnavailable);
    daemon.stop_server("sim").await;
    assert_eq!(group_members(before.pid), [0; 0]);
}

#[tokio::test]
async fn the_next_daemon_finishes_a_boot() {
    let mut daemon = host("").await;
    let install = Install::package(&daemon, "carla", "--standin-hold=boot");
    let spec = v1::LaunchSpec { map: "Town01".into(), ..install.spec() };
    let (begun, simulator) = install.begin(&daemon, "sim", spec).await;
    daemon.kill_and_restart().await;
    simulator.release(Stage::Boot).unwrap();
    let ready = daemon.server_in("sim", State::Ready).await;
    assert_eq!((ready.pid, ready.map.as_str()), (begun.pid, "Town01"));
}

#[tokio::test]
async fn the_next_daemon_finishes_a_stop_whose_launcher_has_gone() {
    let mut daemon = host("stop_grace_seconds = 2").await;
    let (server, _) =
        Install::package(&daemon, "carla", "--standin-ignore-sigterm").start(&daemon, "sim").await;
    let _caller = daemon
        .command(&["server", "stop", "sim"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    until("the launcher has gone", async || group_members(server.pid).len() < 2).await;
    daemon.kill_and_restart().await;
    daemon.server_in("sim", State::Stopped).await;
    assert_eq!(group_members(server.pid), [0; 0]);
}

#[tokio::test]
async fn a_kill_between_the_spawn_and_the_journal_runs_nothing() {
    let mut daemon = host("").await;
    let install = Install::package(&daemon, "carla", "");
    script(&install.root.join("CarlaUE4.sh"), &format!("touch {}", daemon.path("ran").display()));
    // The daemon's write waits for this transaction, with the child already made.
    let blocker = daemon.journal();
    blocker.execute_batch("BEGIN EXCLUSIVE").unwrap();
    daemon.servers().start_server(start_request(install.spec())).await.unwrap();
    let child = eventually("the child exists", async || {
        let stats = procfs::process::all_processes()
            .unwrap()
            .flatten()
            .filter_map(|process| process.stat().ok());
        stats.into_iter().find(|stat| stat.ppid == daemon.pid().as_raw() && stat.pgrp == stat.pid)
    })
    .await;

    daemon.end(Signal::SIGKILL).await;
    until("the child has gone", async || group_members(child.pid as u32).is_empty()).await;
    assert!(!daemon.path("ran").exists());
}

#[tokio::test]
async fn a_kill_at_any_moment_of_a_start_leaves_nothing_unaccounted_for() {
    let mut daemon = host("").await;
    let spec =
        v1::LaunchSpec { map: "Town01".into(), ..Install::package(&daemon, "carla", "").spec() };
    // The pause picks the moment of the fault; nothing waits on it.
    for pause in [0, 1, 2, 4, 8, 16, 32, 64, 128] {
        daemon.servers().start_server(start_request(spec.clone())).await.unwrap();
        tokio::time::sleep(Duration::from_millis(pause)).await;
        daemon.kill_and_restart().await;
        let deleted =
            daemon.servers().delete_server(v1::DeleteServerRequest { name: "sim".into() }).await;
        if deleted.is_err() {
            refused(deleted, ErrorReason::ServerNotFound);
        }
        until("no process is left", async || daemon.leftover_processes().is_empty()).await;
    }
}

#[tokio::test]
async fn a_server_that_died_meanwhile_is_restarted_by_its_policy() {
    let mut daemon = host("").await;
    let install = Install::package(&daemon, "carla", "");
    let policy = v1::RestartPolicy {
        when: When::OnFailure.into(),
        backoff_seconds: 0.01,
        ..Default::default()
    };
    let spec = v1::LaunchSpec { restart_policy: Some(policy), ..install.spec() };
    let (server, _) = install.start_with(&daemon, "sim", spec).await;
    daemon.end(Signal::SIGKILL).await;
    kill_group(server.pid).await;
    daemon.start_again().await;
    let again = daemon
        .server_once("sim", |server| server.state() == State::Ready && server.generation == 2)
        .await;
    assert_eq!(cause(&again), Cause::Vanished);
}

#[tokio::test]
async fn a_reused_pid_is_never_signalled() {
    let mut daemon = host("").await;
    let (server, _) = Install::package(&daemon, "carla", "").start(&daemon, "sim").await;
    daemon.end(Signal::SIGKILL).await;
    kill_group(server.pid).await;
    let mut bystander =
        Command::new("sleep").arg("1000").process_group(0).kill_on_drop(true).spawn().unwrap();
    let reuse =
        "UPDATE entries SET body = json_set(body, '$.process.pid', ?1) WHERE kind = 'server'";
    assert_eq!(daemon.journal().execute(reuse, [bystander.id()]), Ok(1));

    daemon.start_again().await;
    assert_eq!(cause(&daemon.server_in("sim", State::Failed).await), Cause::Vanished);
    daemon.stop_server("sim").await;
    assert_eq!(bystander.try_wait().unwrap(), None);
}

#[tokio::test]
async fn an_adopted_simulator_that_is_killed_is_seen() {
    let mut daemon = Daemon::with_config("keep_servers = true").await;
    let server = daemon.start_server("sim", standin("")).await.unwrap();
    daemon.end(Signal::SIGTERM).await;
    daemon.start_again().await;
    assert_eq!(daemon.server_in("sim", State::Ready).await.pid, server.pid);
    kill(Pid::from_raw(server.pid as i32), Signal::SIGKILL).unwrap();
    daemon.server_in("sim", State::Failed).await;
}

#[tokio::test]
async fn a_state_folder_takes_one_daemon() {
    let daemon = Daemon::start().await;
    let second = daemon.cli(&["serve", "--listen", "127.0.0.1:0", "--state-dir", "state"]).await;
    second.fails(1, "another carlad is using");
}

#[tokio::test]
async fn under_nohup_the_daemon_leaves_a_hangup_ignored() {
    let folder = tempfile::tempdir().unwrap();
    let mut serve = Command::new("nohup");
    serve.args([CARLAD, "serve", "--listen", "127.0.0.1:0", "--state-dir", "."]);
    serve.current_dir(&folder).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut daemon = serve.spawn().unwrap();
    let process = procfs::process::Process::new(daemon.id().unwrap() as i32).unwrap();
    let bit = |signal: Signal| 1 << (signal as i32 - 1);
    let catches = |signal| process.status().unwrap().sigcgt & bit(signal) != 0;
    soon(daemon.stdout.as_mut().unwrap().read_u8()).await.unwrap();
    assert!(catches(Signal::SIGTERM) && !catches(Signal::SIGHUP));
}
