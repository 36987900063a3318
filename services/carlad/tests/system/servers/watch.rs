use std::{fs, os::unix::fs::MetadataExt};

use carlad_api::v1::{self, ErrorReason, diagnosis::Cause, restart_policy::When, server::State};
use carlad_standin::{Event, Stage};
use carlad_wire::{ALL_MAP_LAYERS, Settings};

use crate::support::install::{Install, cause, host};
use crate::support::{Daemon, External, Simulator, group_members, refused, soon, until};

const BRISK: &str = "probe_interval_seconds = 0.02\nunresponsive_after_seconds = 0.2";

fn restarting(install: &Install, when: When, max_restarts: u32) -> v1::LaunchSpec {
    let policy = v1::RestartPolicy { when: when.into(), max_restarts, backoff_seconds: 0.01 };
    v1::LaunchSpec { restart_policy: Some(policy), ..install.spec() }
}

fn probes(simulator: &Simulator) -> usize {
    simulator.calls().iter().filter(|method| *method == "get_episode_info").count()
}

async fn ready_again(daemon: &Daemon, generation: u64) -> v1::Server {
    daemon
        .server_once("sim", |server| {
            (server.state(), server.generation) == (State::Ready, generation)
        })
        .await
}

async fn reconnected(daemon: &Daemon, simulator: &Simulator) {
    let asked_anew = |event: &Event| matches!(event, Event::Call { connection, method, .. } if *connection > 1 && method == "get_episode_info");
    until("it reconnects", async || simulator.events().iter().any(asked_anew)).await;
    ready_again(daemon, 1).await;
}

async fn log(daemon: &Daemon, request: v1::StreamServerLogsRequest) -> (u64, Vec<String>) {
    let request = v1::StreamServerLogsRequest { name: "sim".into(), ..request };
    let mut batches = daemon.servers().stream_server_logs(request).await.unwrap().into_inner();
    let (mut skipped, mut lines) = (0, Vec::new());
    while let Some(batch) = soon(batches.message()).await.unwrap() {
        skipped += batch.skipped_bytes;
        lines.extend(batch.lines);
    }
    (skipped, lines)
}

#[tokio::test]
async fn a_thousand_probes_use_one_connection_and_no_stream() {
    let daemon = host("probe_interval_seconds = 0.001").await;
    let (_, simulator) =
        Install::package(&daemon, "carla", "--standin-fps=1000").start(&daemon, "sim").await;
    until("it was probed 1,000 times", async || probes(&simulator) >= 1000).await;
    let opened = |event: &Event| {
        matches!(event, Event::Connect { .. } | Event::Subscribe { .. } | Event::SecondaryConnect)
    };
    assert_eq!(simulator.events().into_iter().filter(opened).count(), 1);
}

#[tokio::test]
async fn a_hung_game_thread_is_unresponsive_with_one_probe_in_flight() {
    let daemon = host(&format!("{BRISK}\nhang_grace_seconds = 0.5")).await;
    let (server, simulator) = Install::package(&daemon, "carla", "").start(&daemon, "sim").await;
    simulator.hold(Stage::Game).unwrap();
    let before = probes(&simulator);
    let hung = daemon.server_once("sim", |server| server.state_detail.contains("hung")).await;
    assert_eq!((hung.state(), hung.pid), (State::Unresponsive, server.pid));
    let bound = before + 3;
    assert!(probes(&simulator) <= bound, "one being answered, one waiting, one after the grace");

    simulator.release(Stage::Game).unwrap();
    ready_again(&daemon, 1).await;
}

#[tokio::test]
async fn a_hang_past_the_grace_is_restarted_by_policy() {
    let daemon = host(&format!("{BRISK}\nhang_grace_seconds = 3")).await;
    let install = Install::package(&daemon, "carla", "");
    let (first, simulator) =
        install.start_with(&daemon, "sim", restarting(&install, When::OnFailure, 0)).await;
    simulator.hold(Stage::Game).unwrap();
    assert_eq!(cause(&ready_again(&daemon, 2).await), Cause::Hung);
    assert_eq!(group_members(first.pid), [0; 0]);
}

#[tokio::test]
async fn a_users_map_load_is_waited_out_and_shown() {
    let daemon = host(BRISK).await;
    let install = Install::package(&daemon, "carla", "");
    let (_, simulator) =
        install.start_with(&daemon, "sim", restarting(&install, When::Always, 0)).await;
    simulator.hold(Stage::MapLoad).unwrap();
    simulator.client().await.load_episode("Town02", true, ALL_MAP_LAYERS).await.unwrap();
    daemon.server_in("sim", State::Unresponsive).await;
    simulator.release(Stage::MapLoad).unwrap();
    let loaded = |server: &v1::Server| server.state() == State::Ready && server.map == "Town02";
    assert_eq!(daemon.server_once("sim", loaded).await.generation, 1);
}

#[tokio::test]
async fn an_unticked_synchronous_world_is_no_hang() {
    let daemon = host("probe_interval_seconds = 0.01").await;
    let (_, simulator) = Install::package(&daemon, "carla", "").start(&daemon, "sim").await;
    let settings = Settings { synchronous_mode: true, ..Settings::default() };
    simulator.client().await.set_settings(&settings).await.unwrap();
    let before = probes(&simulator);
    until("it answers more probes", async || probes(&simulator) > before + 20).await;
    assert_eq!(daemon.server("sim").await.state(), State::Ready);
    assert!(!simulator.calls().contains(&"tick_cue".into()));
}

#[tokio::test]
async fn rubbish_on_the_connection_costs_only_the_connection() {
    let daemon = host(BRISK).await;
    let (_, simulator) = Install::package(&daemon, "carla", "").start(&daemon, "sim").await;
    simulator.rubbish_on_rpc(&[0xc1; 64]).unwrap();
    reconnected(&daemon, &simulator).await;
}

#[tokio::test]
async fn half_a_message_on_the_connection_is_not_a_hang_for_good() {
    let daemon = host(&format!("{BRISK}\nhang_grace_seconds = 0.5")).await;
    let (_, simulator) = Install::package(&daemon, "carla", "").start(&daemon, "sim").await;
    let start_of_a_megabyte = [0xc6, 0x00, 0x10, 0x00, 0x00];
    simulator.rubbish_on_rpc(&start_of_a_megabyte).unwrap();
    reconnected(&daemon, &simulator).await;
}

#[tokio::test]
async fn crashes_restart_on_the_same_ports_up_to_the_limit() {
    let daemon = host("").await;
    let install = Install::package(&daemon, "carla", "");
    let (first, simulator) =
        install.start_with(&daemon, "sim", restarting(&install, When::OnFailure, 2)).await;
    for generation in [2, 3] {
        simulator.crash("VK_ERROR_DEVICE_LOST\nSignal 11 caught.", 139).unwrap();
        let server = ready_again(&daemon, generation).await;
        assert_eq!(
            (cause(&server), u64::from(server.restart_count)),
            (Cause::GpuLost, generation - 1)
        );
        assert_eq!(server.endpoint, first.endpoint);
    }
    let previous =
        log(&daemon, v1::StreamServerLogsRequest { previous: true, ..Default::default() }).await;
    assert!(previous.1.contains(&"VK_ERROR_DEVICE_LOST".into()), "{previous:?}");

    simulator.crash("Signal 11 caught.", 139).unwrap();
    let server = daemon.server_in("sim", State::Failed).await;
    assert_eq!((cause(&server), server.generation, server.restart_time), (Cause::Crash, 3, None));
}

#[tokio::test]
async fn the_policy_decides_on_a_hopeless_failure_and_a_clean_exit() {
    let daemon = host("").await;
    let install = Install::package(&daemon, "carla", "");
    for (output, status, state) in
        [("built to load COOKED content", 1, State::Failed), ("", 0, State::Stopped)]
    {
        let (_, simulator) =
            install.start_with(&daemon, "sim", restarting(&install, When::OnFailure, 0)).await;
        simulator.crash(output, status).unwrap();
        assert_eq!(daemon.server_in("sim", state).await.restart_time, None);
    }
    let (_, simulator) =
        install.start_with(&daemon, "sim", restarting(&install, When::Always, 0)).await;
    simulator.crash("", 0).unwrap();
    ready_again(&daemon, 4).await;
}

#[tokio::test]
async fn a_restart_makes_old_handles_fail() {
    let daemon = host("").await;
    let (first, _) = Install::package(&daemon, "carla", "").start(&daemon, "sim").await;
    let lease = daemon.lease("sim").await;
    for _retry in 0..2 {
        let request =
            v1::RestartServerRequest { name: "sim".into(), generation: 1, no_wait: false };
        let second = daemon.servers().restart_server(request).await.unwrap().into_inner();
        assert_eq!((second.generation, &second.endpoint), (2, &first.endpoint));
    }
    let stale = v1::StopServerRequest { name: "sim".into(), generation: 1 };
    refused(daemon.servers().stop_server(stale).await, ErrorReason::StaleGeneration);
    let renewal = daemon.leases().keep_lease_alive(v1::KeepLeaseAliveRequest { name: lease }).await;
    refused(renewal, ErrorReason::LeaseEnded);
}

#[tokio::test]
async fn an_attached_simulator_that_exits_is_failed() {
    let (daemon, mut outside) = (Daemon::start().await, External::start(&[]).await);
    assert!(daemon.attach("sim", outside.port).await.unwrap().attached);
    outside.child.kill().await.unwrap();
    assert_eq!(cause(&daemon.server_in("sim", State::Failed).await), Cause::Unreachable);
}

#[tokio::test]
async fn the_log_is_followed_until_the_simulator_ends() {
    let daemon = host("").await;
    let (_, simulator) = Install::package(&daemon, "carla", "").start(&daemon, "sim").await;
    let request =
        v1::StreamServerLogsRequest { name: "sim".into(), follow: true, ..Default::default() };
    let mut batches = daemon.servers().stream_server_logs(request).await.unwrap().into_inner();
    simulator.print("hello").unwrap();
    while !soon(batches.message()).await.unwrap().unwrap().lines.contains(&"hello".into()) {}

    daemon.stop_server("sim").await;
    while soon(batches.message()).await.unwrap().is_some() {}
    let (_, kept) = log(&daemon, v1::StreamServerLogsRequest::default()).await;
    assert!(kept.contains(&"hello".into()), "{kept:?}");
}

#[tokio::test]
async fn a_flood_of_a_gigabyte_stays_within_the_bound() {
    const BOUND: u64 = 2 << 20;
    let daemon = host(&format!("log_limit_bytes = {BOUND}")).await;
    let install = Install::package(&daemon, "carla", "--standin-log-flood=1000000000");
    let (_, simulator) = install.start(&daemon, "sim").await;
    until("the flood is over", async || simulator.events().contains(&Event::Flooded)).await;
    let on_disk =
        || fs::metadata(daemon.path("state/servers/sim/output.log")).unwrap().blocks() * 512;
    until("the log is within its bound", async || on_disk() <= BOUND).await;

    simulator.print("the last word").unwrap();
    let (skipped, lines) = log(&daemon, v1::StreamServerLogsRequest::default()).await;
    assert!(skipped > 990_000_000, "{skipped}");
    assert_eq!(lines.last().unwrap(), "the last word");
}

#[tokio::test]
async fn a_cause_that_is_worth_one_retry_gets_one() {
    let daemon = host("").await;
    let install = Install::package(&daemon, "carla", "");
    let (_, simulator) =
        install.start_with(&daemon, "sim", restarting(&install, When::OnFailure, 0)).await;
    let stall = "GameThread timed out waiting for RenderThread after 60.00 secs";
    simulator.crash(stall, 139).unwrap();
    ready_again(&daemon, 2).await;
    simulator.crash(stall, 139).unwrap();
    let server = daemon.server_in("sim", State::Failed).await;
    assert_eq!((cause(&server), server.restart_time), (Cause::RenderStall, None));
}

#[tokio::test]
async fn an_adopted_simulator_that_hangs_is_left_running() {
    let mut daemon = host("hang_grace_seconds = 0.3").await;
    let (server, simulator) = Install::package(&daemon, "carla", "").start(&daemon, "sim").await;
    simulator.hold(Stage::Game).unwrap();
    daemon.kill_and_restart().await;
    assert_eq!(daemon.server_in("sim", State::Unresponsive).await.pid, server.pid);
    simulator.release(Stage::Game).unwrap();
    ready_again(&daemon, 1).await;
}

#[tokio::test]
async fn a_refused_generation_has_no_log_and_keeps_the_one_before() {
    let daemon = host("").await;
    let install = Install::package(&daemon, "carla", "");
    install.start(&daemon, "sim").await.1.print("the first").unwrap();
    daemon.stop_server("sim").await;
    let taken = daemon.start_server("other", install.spec()).await.unwrap().endpoint.unwrap();
    let clash = v1::LaunchSpec { port: taken.rpc_port, ..install.spec() };
    refused(daemon.start_server("sim", clash).await, ErrorReason::PortUnavailable);

    let current = v1::StreamServerLogsRequest { name: "sim".into(), ..Default::default() };
    refused(daemon.servers().stream_server_logs(current.clone()).await, ErrorReason::LogNotFound);
    let (_, lines) = log(&daemon, v1::StreamServerLogsRequest { previous: true, ..current }).await;
    assert!(lines.contains(&"the first".into()), "{lines:?}");
}
