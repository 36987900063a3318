use carlad_api::v1::server::State;

use super::*;

fn entry<'a>(update: &'a v1::FleetUpdate, id: &str) -> Option<&'a v1::FleetServer> {
    let name = format!("servers/{id}");
    update.servers.iter().find(|it| it.server.as_ref().unwrap().name == name)
}

#[tokio::test]
async fn one_stream_follows_servers_leases_and_pools() {
    let daemon = Daemon::with_config("[[pools]]\nname = 'ci'\nstandin = true\nsize = 1").await;
    let mut updates = watch_fleet(&daemon, false).await;
    first(&mut updates, |update| update.pools[0].free_count == 1).await;

    daemon.start_server("sim", standin("")).await.unwrap();
    let is_ready = |it: &v1::FleetServer| it.server.as_ref().unwrap().state() == State::Ready;
    let update = first(&mut updates, |update| entry(update, "sim").is_some_and(is_ready)).await;
    let sim = entry(&update, "sim").unwrap();
    assert!(sim.server.as_ref().unwrap().usage.unwrap().memory_bytes > 0);
    assert_eq!(sim.frame_rate_hz, None);

    let lease = daemon.lease("sim").await;
    let is_held = |it: &v1::FleetServer| it.leases.iter().any(|held| held.name == lease);
    first(&mut updates, |update| entry(update, "sim").is_some_and(is_held)).await;

    let target = Some(v1::acquire_lease_request::Target::Pool("ci".into()));
    let request = v1::AcquireLeaseRequest { target, ..Default::default() };
    daemon.leases().acquire_lease(request.clone()).await.unwrap();
    let mut leases = daemon.leases();
    tokio::select! {
        _ = leases.acquire_lease(request) => panic!("the pool has one server"),
        _ = first(&mut updates, |update| update.pools[0].waiting_count == 1) => {}
    }

    daemon.servers().delete_server(v1::DeleteServerRequest { name: "sim".into() }).await.unwrap();
    first(&mut updates, |update| update.deleted == ["servers/sim"]).await;
}

#[tokio::test]
async fn frame_rates_are_measured_beside_a_simulator_that_hangs() {
    let (daemon, hung) = Daemon::with_standin("", &[]).await;
    let other = daemon.start_server("other", standin("")).await.unwrap();
    hung.hold(carlad_standin::Stage::Game).unwrap();
    let mut updates = watch_fleet(&daemon, true).await;
    let rate = |update: &v1::FleetUpdate| entry(update, "other")?.frame_rate_hz;
    let running = first(&mut updates, |update| rate(update) > Some(0.0)).await;
    assert!(rate(&running) < Some(120.0), "{running:?}");

    let _user = Simulator::of(&other, daemon.path("calls.jsonl")).synchronous_client(0.05).await;
    first(&mut updates, |update| rate(update) == Some(0.0)).await;
    hung.release(carlad_standin::Stage::Game).unwrap();
}

#[tokio::test]
async fn viewers_cannot_take_the_streams_that_jobs_need() {
    let daemon = Daemon::with_config("[limits]\nstreams = 4").await;
    daemon.start_server("sim", standin("")).await.unwrap();
    let _open = (watch_fleet(&daemon, false).await, watch_world(&daemon).await.unwrap());
    assert!(refused(watch_world(&daemon).await, ErrorReason::LimitReached).contains("viewers"));
    step(&daemon, steps(&daemon.lease("sim").await, 1)).await.unwrap();
}
