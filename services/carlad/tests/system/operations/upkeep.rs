//! How a pool keeps its servers: recycling, replacing, and restarts of the daemon.

use carlad_api::v1::{diagnosis::Cause, lease::EndReason, server::State};
use carlad_standin::Stage;
use nix::sys::signal::Signal;

use super::*;
use crate::support::{group_members, refused, standin, until};

/// Leases the server and gives it back, and says which generation that was.
async fn use_once(daemon: &Daemon) -> u64 {
    let lease = acquire(daemon).await;
    daemon.release(&lease.name).await;
    lease.generation
}

#[tokio::test]
async fn a_server_is_recycled_after_its_uses_across_a_kill_of_the_daemon() {
    let mut daemon = warm(&format!("{POOL}recycle_after_uses = 2")).await;
    let first = daemon.server("p-0").await.pid;
    let mut generations = vec![use_once(&daemon).await];
    daemon.kill_and_restart().await;
    for _ in 0..4 {
        generations.push(use_once(&daemon).await);
    }
    assert_eq!(generations, [1, 1, 2, 2, 3]);
    assert_eq!(group_members(first), [0; 0]);
}

#[tokio::test]
async fn a_server_is_recycled_only_above_its_memory_limit_and_without_a_reload() {
    for (limit, generation) in [(1, 2), (100_000, 1)] {
        let log = "[simulator]\narguments = ['--standin-call-log={dir}/calls.jsonl']";
        let daemon = warm(&format!("{POOL}recycle_above_memory_mib = {limit}\n{log}")).await;
        use_once(&daemon).await;
        assert_eq!(acquire(&daemon).await.generation, generation);
        let calls = fs::read_to_string(daemon.path("calls.jsonl")).unwrap();
        assert_eq!(calls.contains("load_new_episode"), generation == 1);
    }
}

#[tokio::test]
async fn a_crash_ends_the_lease_with_its_diagnosis_and_the_server_is_replaced() {
    let daemon = warm(POOL).await;
    let lease = acquire(&daemon).await;
    simulator(&daemon, "p-0").await.crash("Signal 11 caught.", 139).unwrap();
    let ended = daemon.lease_ended(&lease.name).await;
    assert_eq!(ended.end_reason(), EndReason::ServerGone);
    assert_eq!(ended.diagnosis.unwrap().cause(), Cause::Crash);
    assert_eq!(acquire(&daemon).await.generation, 2);
}

#[tokio::test]
async fn a_hung_server_is_replaced() {
    let quick =
        "probe_interval_seconds = 0.1\nunresponsive_after_seconds = 1\nhang_grace_seconds = 3";
    let daemon = warm(&format!("{POOL}[simulator]\n{quick}")).await;
    let lease = acquire(&daemon).await;
    simulator(&daemon, "p-0").await.hold(Stage::Game).unwrap();
    assert!(acquire(&daemon).await.generation > lease.generation);
    assert_eq!(daemon.lease_ended(&lease.name).await.diagnosis.unwrap().cause(), Cause::Hung);
}

#[tokio::test]
async fn a_degraded_server_is_never_leased_and_is_replaced() {
    let ros = "dialect = '0.9.15'\nros2 = true\n[ros]\nprobe = '{dir}/missing'";
    let daemon = Daemon::with_config(&format!("{POOL}{ros}")).await;
    let pool = pool_once(&daemon, |pool| pool.detail.contains("DEGRADED")).await;
    assert_eq!((pool.ready_count, pool.free_count), (0, 0));
    daemon.server_once("p-0", |server| server.generation > 1).await;
}

#[tokio::test]
async fn a_pool_that_cannot_start_says_why() {
    let daemon = Daemon::with_config(&format!("{POOL}map = 'Atlantis'")).await;
    pool_once(&daemon, |pool| pool.detail.contains("Atlantis")).await;
    let said = refused(ask(&daemon, no_wait()).await, v1::ErrorReason::PoolExhausted);
    assert!(said.contains("There is no map \"Atlantis\""), "{said}");
    let said = refused(ask(&daemon, from_pool()).await, v1::ErrorReason::ServerFailed);
    assert!(said.contains("There is no map \"Atlantis\""), "{said}");
}

#[tokio::test]
async fn a_lease_survives_a_kill_and_an_orderly_restart() {
    let config = format!("keep_servers = true\ndrain_seconds = 3600\n{POOL}");
    let mut daemon = warm(&config).await;
    let lease = acquire(&daemon).await;
    daemon.spawn_car(&lease.name, "hero").await;
    let pid = daemon.server("p-0").await.pid;
    for signal in [Signal::SIGKILL, Signal::SIGTERM] {
        daemon.end(signal).await;
        // The last daemon stops the server.
        reconfigure(&daemon, if signal == Signal::SIGKILL { &config } else { POOL });
        daemon.start_again().await;
        assert_eq!(daemon.server_in("p-0", State::Ready).await.pid, pid);
        renew(&daemon, &lease).await.unwrap();
        refused(ask(&daemon, no_wait()).await, v1::ErrorReason::PoolExhausted);
        assert_eq!(simulator(&daemon, "p-0").await.live("vehicle.").len(), 1);
    }
    daemon.release(&lease.name).await;
    assert_eq!(acquire(&daemon).await.generation, 1);
    assert_eq!(simulator(&daemon, "p-0").await.live("vehicle.").len(), 0);
}

#[tokio::test]
async fn a_changed_pool_replaces_its_servers_once_they_are_free() {
    let mut daemon = warm(&format!("{POOL}size = 3")).await;
    let leases = [acquire(&daemon).await, acquire(&daemon).await];
    let pids: Vec<_> = servers(&daemon).await.iter().map(|server| server.pid).collect();
    reconfigure(&daemon, &format!("{POOL}map = 'Town02'"));
    daemon.kill_and_restart().await;
    until("the free one is deleted", async || servers(&daemon).await.len() == 2).await;
    for (lease, pid) in leases.iter().zip(&pids) {
        assert_eq!(daemon.server_in(&lease.server, State::Ready).await.pid, *pid);
        daemon.release(&lease.name).await;
    }
    let lease = acquire(&daemon).await;
    assert_eq!((lease.generation, &*daemon.server("p-0").await.map), (2, "Town02"));
    until("the surplus is deleted", async || servers(&daemon).await.len() == 1).await;
    assert!(pids.iter().all(|pid| group_members(*pid).is_empty()));
}

#[tokio::test]
async fn a_pool_waits_for_a_server_that_has_its_name() {
    let mut daemon = Daemon::start().await;
    let own = daemon.start_server("p-0", standin("")).await.unwrap();
    reconfigure(&daemon, POOL);
    daemon.kill_and_restart().await;
    pool_once(&daemon, |pool| pool.detail.contains("stop it first")).await;
    assert_eq!(daemon.server("p-0").await.pid, own.pid);
    daemon.stop_server("p-0").await;
    assert_eq!(acquire(&daemon).await.generation, 2);
}
