//! Readiness, and the drain that a signal begins.

use carlad_api::{
    ConnectOptions,
    v1::{ErrorReason, lease::EndReason, server::State},
};
use carlad_standin::Stage;
use nix::sys::signal::{Signal, kill};
use tonic::Code;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use super::*;
use crate::support::{group_members, refused, standin, until};

const LEASES: &str = "carlad.v1.LeaseService";

pub async fn serving(client: &Client, service: &str) -> bool {
    let request = HealthCheckRequest { service: service.into() };
    let reply = HealthClient::new(client.transport()).check(request).await.unwrap();
    reply.get_ref().status() == ServingStatus::Serving
}

pub async fn wait_until_ready(client: &Client, ready: bool) {
    until("the readiness changes", async || serving(client, "carlad.ready").await == ready).await;
}

#[tokio::test]
async fn readiness_follows_the_simulator_but_not_a_lease_or_a_map_load() {
    let simulator_keys = "arguments = ['--standin-hold=boot']\nunresponsive_after_seconds = 0.3";
    let config = format!("health_listen = '127.0.0.1:0'\n{POOL}[simulator]\n{simulator_keys}");
    let daemon = Daemon::with_config(&config).await;
    let probe = Client::new(&ConnectOptions::new(side_address(&daemon, "health-listen"))).unwrap();
    let other = probe.leases().list_pools(v1::ListPoolsRequest {}).await;
    assert_eq!(other.unwrap_err().code(), Code::Unimplemented);

    until("it runs", async || servers(&daemon).await.iter().any(|it| it.pid != 0)).await;
    let simulator = simulator(&daemon, "p-0").await;
    until("its port is open", async || simulator.print("").is_ok()).await;
    assert!(serving(&probe, "").await && !serving(&probe, "carlad.ready").await);
    assert!(serving(&probe, "carlad.v1.ServerService").await && !serving(&probe, LEASES).await);
    simulator.release(Stage::Boot).unwrap();
    wait_until_ready(&probe, true).await;
    assert!(serving(&probe, LEASES).await);

    acquire(&daemon).await;
    simulator.hold(Stage::Game).unwrap();
    daemon.server_in("p-0", State::Unresponsive).await;
    assert_eq!(pool_once(&daemon, |_| true).await.ready_count, 1);
    assert!(serving(&probe, "carlad.ready").await);

    simulator.crash("", 139).unwrap();
    wait_until_ready(&probe, false).await;
    assert!(serving(&probe, "").await);
}

#[tokio::test]
async fn a_drain_takes_no_new_lease_and_waits_for_the_current_one() {
    let daemon = warm(&format!("drain_seconds = 3600\n{POOL}")).await;
    daemon.start_server("own", standin("")).await.unwrap();
    let (lease, pid) = (acquire(&daemon).await, daemon.server("p-0").await.pid);
    let waiter = join_queue(&daemon, from_pool()).await;
    kill(daemon.pid(), Signal::SIGTERM).unwrap();

    refused(waiter.await.unwrap(), ErrorReason::ShuttingDown);
    refused(daemon.try_lease("own", false).await, ErrorReason::ShuttingDown);
    wait_until_ready(&daemon, false).await;
    assert!(serving(&daemon, "").await);
    renew(&daemon, &lease).await.unwrap();
    daemon.spawn_car(&lease.name, "hero").await;

    assert_eq!(daemon.release(&lease.name).await.end_reason(), EndReason::Released);
    until("the servers stop", async || group_members(pid).is_empty()).await;
}

#[tokio::test]
async fn a_drain_turns_every_service_away_from_balancers_but_keeps_the_daemon_alive() {
    let daemon = warm(&format!("drain_seconds = 3600\n{POOL}")).await;
    let check = |service: &str| HealthCheckRequest { service: service.into() };
    let mut health = HealthClient::new(daemon.transport());
    let unknown = health.check(check("carlad.v1.NoService")).await;
    assert_eq!(unknown.unwrap_err().code(), Code::NotFound);

    let mut watches = Vec::new();
    for name in
        ["History", "Lease", "Loop", "Recording", "Replay", "Rig", "Sensor", "Server", "World"]
    {
        let service = format!("carlad.v1.{name}Service");
        until(&service, async || serving(&daemon, &service).await).await;
        let mut watch = health.watch(check(&service)).await.unwrap().into_inner();
        assert_eq!(watch.message().await.unwrap().unwrap().status(), ServingStatus::Serving);
        watches.push(watch);
    }
    let lease = acquire(&daemon).await;
    kill(daemon.pid(), Signal::SIGTERM).unwrap();
    for mut watch in watches {
        let next = soon(watch.message()).await.unwrap().unwrap();
        assert_eq!(next.status(), ServingStatus::NotServing);
    }
    assert!(serving(&daemon, "").await, "a liveness probe would kill the daemon");
    daemon.release(&lease.name).await;
}

#[tokio::test]
async fn a_drain_ends_at_its_time_or_at_a_second_signal() {
    for seconds in [1, 3600] {
        let daemon = warm(&format!("drain_seconds = {seconds}\n{POOL}")).await;
        let request = v1::HoldLeaseRequest { name: acquire(&daemon).await.name };
        let mut held = daemon.leases().hold_lease(request).await.unwrap().into_inner();
        held.message().await.unwrap();
        kill(daemon.pid(), Signal::SIGTERM).unwrap();
        if seconds > 1 {
            wait_until_ready(&daemon, false).await;
            kill(daemon.pid(), Signal::SIGINT).unwrap();
        }
        let ended = soon(held.message()).await.unwrap().unwrap();
        assert_eq!(ended.end_reason(), EndReason::DaemonStopped);
    }
}
