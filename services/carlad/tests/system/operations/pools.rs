//! Who gets a pool's servers, and in what state.

use std::{collections::BTreeSet, sync::Mutex, time::Duration};

use carlad_api::v1::{self, ErrorReason, acquire_lease_request::Target, lease::EndReason};
use carlad_wire::ALL_MAP_LAYERS;
use futures::future::join_all;
use tonic::Request;

use super::*;
use crate::support::{refused, standin};

#[tokio::test]
async fn a_lease_names_its_server_its_ports_and_its_daemon() {
    let daemon = warm(&format!("name = 'pod-7'\nadvertise_host = 'localhost'\n{POOL}")).await;
    let lease = acquire(&daemon).await;
    let port = daemon.options.address.rsplit(':').next().unwrap();
    assert_eq!((&*lease.server, &*lease.pool, lease.exclusive), ("servers/p-0", "p", true));
    assert_eq!((&*lease.daemon, &lease.daemon_address), ("pod-7", &format!("localhost:{port}")));
    let endpoint = lease.endpoint.unwrap();
    assert_eq!(endpoint.host, "localhost");
    assert_ne!(endpoint.traffic_manager_port, 0);
    assert_eq!(Some(endpoint), daemon.server("p-0").await.endpoint);
}

#[tokio::test]
async fn a_warm_acquire_needs_no_answer_from_the_simulator() {
    let daemon = warm(&format!("{POOL}[simulator]\nunresponsive_after_seconds = 100")).await;
    let simulator = simulator(&daemon, "p-0").await;
    simulator.hold(carlad_standin::Stage::Game).unwrap();
    assert_eq!(ask(&daemon, no_wait()).await.unwrap().server, "servers/p-0");
    simulator.release(carlad_standin::Stage::Game).unwrap();
}

#[tokio::test]
async fn waiters_are_served_in_order_and_one_that_leaves_takes_nothing() {
    let daemon = warm(POOL).await;
    let mut held = acquire(&daemon).await;
    let mut line = Vec::new();
    for holder in ["gone", "first", "second", "third"] {
        let request = v1::AcquireLeaseRequest { holder: holder.into(), ..from_pool() };
        line.push(join_queue(&daemon, request).await);
    }
    line.remove(0).abort();
    pool_once(&daemon, |pool| pool.waiting_count == 3).await;

    for (waiter, holder) in line.into_iter().zip(["first", "second", "third"]) {
        daemon.release(&held.name).await;
        refused(ask(&daemon, no_wait()).await, ErrorReason::PoolExhausted);
        held = waiter.await.unwrap().unwrap();
        assert_eq!(held.holder, holder);
    }
}

#[tokio::test]
async fn a_wait_ends_with_advice_before_the_deadline() {
    let daemon = warm(POOL).await;
    acquire(&daemon).await;
    let mut request = Request::new(from_pool());
    request.set_timeout(Duration::from_secs(4));
    let said = refused(daemon.leases().acquire_lease(request).await, ErrorReason::PoolExhausted);
    assert!(said.contains("leased 1") && said.contains("longer deadline"), "{said}");
}

#[tokio::test]
async fn a_retry_gets_the_same_lease_even_while_the_first_try_waits() {
    let daemon = warm(POOL).await;
    let held = acquire(&daemon).await;
    let request = v1::AcquireLeaseRequest { request_id: "job-1".into(), ..from_pool() };
    let first = join_queue(&daemon, request.clone()).await;
    let second = join_queue(&daemon, request.clone()).await;
    daemon.release(&held.name).await;
    let name = first.await.unwrap().unwrap().name;
    assert_eq!(second.await.unwrap().unwrap().name, name);
    assert_eq!(ask(&daemon, request).await.unwrap().name, name);
}

#[tokio::test]
async fn no_server_ever_has_two_holders() {
    let daemon = warm(&format!("{POOL}size = 3\nrecycle_after_uses = 3")).await;
    let held = Mutex::new(BTreeSet::new());
    let client = async |_| {
        for _ in 0..2 {
            let lease = acquire(&daemon).await;
            assert!(held.lock().unwrap().insert(lease.server.clone()));
            daemon.spawn_car(&lease.name, "hero").await;
            assert_eq!(simulator(&daemon, &lease.server).await.live("vehicle.").len(), 1);
            held.lock().unwrap().remove(&lease.server);
            daemon.release(&lease.name).await;
        }
    };
    join_all((0..10).map(client)).await;
}

#[tokio::test]
async fn an_expired_lease_leaves_the_next_holder_the_pools_map() {
    let daemon = warm(&format!("{POOL}map = 'Town02'")).await;
    let lease = acquire(&daemon).await;
    let simulator = simulator(&daemon, "p-0").await;
    daemon.release(&lease.name).await;
    // CARLA's own port lets anyone do this, even between leases.
    simulator.client().await.load_episode("Town03", true, ALL_MAP_LAYERS).await.unwrap();
    daemon.server_once("p-0", |server| server.map == "Town03").await;

    let brief = v1::AcquireLeaseRequest { ttl_seconds: 1.0, ..from_pool() };
    let brief = ask(&daemon, brief).await.unwrap();
    let next = acquire(&daemon).await;
    assert_eq!(daemon.lease_ended(&brief.name).await.end_reason(), EndReason::Expired);
    assert_eq!((next.generation, &*daemon.server("p-0").await.map), (1, "Town02"));
}

#[tokio::test]
async fn nobody_uses_a_pools_server_behind_its_back() {
    let daemon = warm(POOL).await;
    let (mut servers, name) = (daemon.servers(), String::from("p-0"));
    let stop = v1::StopServerRequest { name: name.clone(), ..Default::default() };
    let restart = v1::RestartServerRequest { name: name.clone(), ..Default::default() };
    let load =
        v1::LoadMapRequest { server: name.clone(), map: "Town01".into(), ..Default::default() };
    let port = simulator(&daemon, &name).await.port;
    for outcome in [
        daemon.try_lease(&name, false).await.map(drop),
        daemon.try_lease("servers/p-0", true).await.map(drop),
        daemon.world().load_map(load).await.map(drop),
        daemon.start_server(&name, standin("")).await.map(drop),
        daemon.attach(&name, port).await.map(drop),
        servers.stop_server(stop).await.map(drop),
        servers.restart_server(restart).await.map(drop),
        servers.delete_server(v1::DeleteServerRequest { name }).await.map(drop),
    ] {
        assert!(refused(outcome, ErrorReason::ServerNotManaged).contains("the pool \"p\""));
    }
}

#[tokio::test]
async fn an_unknown_pool_is_refused_with_the_known_ones() {
    let daemon = Daemon::with_config("[[pools]]\nname = 'train'\nstandin = true\nsize = 0").await;
    let target = Some(Target::Pool("trian".into()));
    let outcome = ask(&daemon, v1::AcquireLeaseRequest { target, ..from_pool() }).await;
    assert!(refused(outcome, ErrorReason::PoolNotFound).contains("did you mean \"train\""));
}

#[tokio::test]
async fn the_command_line_acquires_renews_and_releases() {
    let daemon = warm(POOL).await;
    let lease =
        daemon.cli(&["--json", "lease", "acquire", "--holder", "me"]).await.json().remove(0);
    let name = lease["name"].as_str().unwrap();
    daemon.cli(&["lease", "acquire", "--no-wait"]).await.fails(1, "no free server");
    assert!(daemon.cli(&["lease", "renew", name]).await.ok().contains("servers/p-0"));
    let table = daemon.cli(&["lease", "pools"]).await.ok();
    let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row, ["p", "1", "1", "0", "1", "0"]);
    daemon.cli(&["lease", "release", name]).await.ok();
    assert_eq!(pool_once(&daemon, |_| true).await.free_count, 1);
}
