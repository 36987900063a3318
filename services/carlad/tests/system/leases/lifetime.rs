use carlad_api::v1::{self, ErrorReason, acquire_lease_request::Target, lease::EndReason};
use carlad_standin::Stage;
use carlad_wire::{ALL_MAP_LAYERS, Description, Settings};
use nix::sys::signal::Signal;

use super::freeze;
use crate::support::{DIALECTS, Daemon, External, Simulator, refused, soon, until};

async fn spawn_and_freeze(daemon: &Daemon, lease: &str) {
    daemon.spawn_car(lease, "hero").await;
    freeze(daemon, lease).await.unwrap();
}

async fn assert_clean(simulator: &Simulator) {
    assert!(simulator.live("vehicle.").is_empty());
    assert_eq!(simulator.client().await.settings().await.unwrap(), Settings::default());
}

/// Spawns a car as a user's own client would, and returns its id.
async fn foreign_car(simulator: &Simulator) -> u32 {
    let client = simulator.client().await;
    let definitions = client.definitions().await.unwrap();
    let car = definitions.iter().find(|known| known.id == "vehicle.nissan.patrol").unwrap();
    let place = client.map_info().await.unwrap().spawn_points.pop().unwrap();
    client.spawn(&Description::from(car), place).await.unwrap().id
}

fn request(ttl_seconds: f64, request_id: &str) -> v1::AcquireLeaseRequest {
    let target = Some(Target::Server("sim".into()));
    v1::AcquireLeaseRequest {
        target,
        ttl_seconds,
        request_id: request_id.into(),
        ..Default::default()
    }
}

#[tokio::test]
async fn a_release_undoes_the_lease_and_nothing_else() {
    for dialect in DIALECTS {
        let (daemon, simulator) = Daemon::with_standin(dialect, &[]).await;
        let (lease, foreign) = (daemon.lease("sim").await, foreign_car(&simulator).await);
        spawn_and_freeze(&daemon, &lease).await;
        for _repeat in 0..2 {
            assert_eq!(daemon.release(&lease).await.end_reason(), EndReason::Released);
        }
        let left: Vec<_> = simulator.live("vehicle.").iter().map(|car| car.id).collect();
        assert_eq!((left, simulator.is_synchronous().await), (vec![foreign], false), "{dialect}");
    }
}

#[tokio::test]
async fn a_lease_that_is_not_kept_alive_expires() {
    let (daemon, _) = Daemon::with_standin("", &[]).await;
    let name = daemon.leases().acquire_lease(request(1.0, "")).await.unwrap().into_inner().name;
    assert_eq!(daemon.lease_ended(&name).await.end_reason(), EndReason::Expired);
    let renewal = daemon.leases().keep_lease_alive(v1::KeepLeaseAliveRequest { name }).await;
    assert!(refused(renewal, ErrorReason::LeaseEnded).contains("not kept alive"));
}

#[tokio::test]
async fn a_held_lease_outlives_its_ttl_and_ends_with_the_call() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let acquire =
        async || daemon.leases().acquire_lease(request(3.0, "")).await.unwrap().into_inner().name;
    let held = acquire().await;
    let mut call = daemon
        .leases()
        .hold_lease(v1::HoldLeaseRequest { name: held.clone() })
        .await
        .unwrap()
        .into_inner();
    soon(call.message()).await.unwrap();
    // A younger lease with the same lifetime is the clock.
    daemon.lease_ended(&acquire().await).await;
    spawn_and_freeze(&daemon, &held).await;

    drop(call);
    assert_eq!(daemon.lease_ended(&held).await.end_reason(), EndReason::CallEnded);
    assert_clean(&simulator).await;
}

#[tokio::test]
async fn a_request_id_makes_an_acquire_safe_to_retry() {
    let (daemon, _) = Daemon::with_standin("", &[]).await;
    let acquire = async |id| {
        daemon.leases().acquire_lease(request(600.0, id)).await.unwrap().into_inner().name
    };
    assert_eq!(acquire("once").await, acquire("once").await);
    assert_ne!(acquire("").await, acquire("").await);
}

#[tokio::test]
async fn one_lease_at_a_time_owns_the_clock() {
    let (daemon, _) = Daemon::with_standin("", &[]).await;
    let (first, second) = (daemon.lease("sim").await, daemon.lease("sim").await);
    freeze(&daemon, &first).await.unwrap();
    assert!(refused(freeze(&daemon, &second).await, ErrorReason::ClockOwned).contains(&first));
    daemon.release(&first).await;
    freeze(&daemon, &second).await.unwrap();
}

#[tokio::test]
async fn an_exclusive_lease_shuts_others_out_and_ends_in_a_fresh_world() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let lease = daemon.try_lease("sim", true).await.unwrap().name;
    refused(daemon.try_lease("sim", false).await, ErrorReason::ServerLeased);
    let load = |lease: &str| v1::LoadMapRequest {
        server: "sim".into(),
        lease: lease.into(),
        map: "Town01".into(),
    };
    refused(daemon.world().load_map(load("")).await, ErrorReason::ServerLeased);

    daemon.world().load_map(load(&lease)).await.unwrap();
    foreign_car(&simulator).await;
    daemon.release(&lease).await;
    assert_clean(&simulator).await;
    assert_eq!(simulator.client().await.map_info().await.unwrap().name, "Carla/Maps/Town10HD_Opt");
}

#[tokio::test]
async fn a_later_episode_is_left_as_its_owner_set_it() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let lease = daemon.lease("sim").await;
    spawn_and_freeze(&daemon, &lease).await;
    let client = simulator.client().await;
    client.load_episode("Town01", true, ALL_MAP_LAYERS).await.unwrap();
    daemon.server_once("sim", |server| server.map == "Town01").await;
    let theirs =
        Settings { synchronous_mode: true, fixed_delta_seconds: Some(0.01), ..Settings::default() };
    client.set_settings(&theirs).await.unwrap();
    foreign_car(&simulator).await;

    daemon.release(&lease).await;
    assert_eq!((client.settings().await.unwrap(), simulator.live("vehicle.").len()), (theirs, 1));
    assert!(!simulator.calls().contains(&"apply_batch".into()));
}

#[tokio::test]
async fn an_attached_world_is_cleaned_after_a_detach_a_shutdown_and_a_kill() {
    let (mut daemon, outside) = (Daemon::start().await, External::start(&[]).await);
    for signal in [None, Some(Signal::SIGTERM), Some(Signal::SIGKILL)] {
        daemon.attach("sim", outside.port).await.unwrap();
        let lease = daemon.lease("sim").await;
        spawn_and_freeze(&daemon, &lease).await;
        match signal {
            None => drop(daemon.stop_server("sim").await),
            Some(signal) => daemon.end(signal).await,
        }
        if signal == Some(Signal::SIGKILL) {
            daemon.start_again().await;
            assert_eq!(daemon.lease_ended(&lease).await.end_reason(), EndReason::DaemonStopped);
        }
        assert_clean(&outside).await;
        if signal == Some(Signal::SIGTERM) {
            daemon.start_again().await;
        }
    }
}

#[tokio::test]
async fn an_actor_whose_id_the_killed_daemon_never_learnt_is_found() {
    let (mut daemon, simulator) = Daemon::with_standin("", &[]).await;
    let lease = daemon.lease("sim").await;
    let first = daemon.spawn_car(&lease, "first").await;
    simulator.hold(Stage::Game).unwrap();
    let location = Some(v1::Vector3 { x: -500.0, y: 0.0, z: 1.0 });
    let pose = Some(v1::Pose { location, rotation: None });
    let spawn = v1::SpawnActorRequest {
        lease: lease.clone(),
        blueprint: first.blueprint,
        pose,
        ..Default::default()
    };
    let mut world = daemon.world();
    let spawning = tokio::spawn(async move { world.spawn_actor(spawn).await });
    let spawns = || simulator.calls().iter().filter(|method| *method == "spawn_actor").count();
    until("the spawn is sent", async || spawns() == 2).await;

    daemon.end(Signal::SIGKILL).await;
    spawning.await.unwrap().unwrap_err();
    simulator.release(Stage::Game).unwrap();
    until("the spawn is done", async || simulator.live("vehicle.").len() == 2).await;
    daemon.start_again().await;
    daemon.lease_ended(&lease).await;
    assert_clean(&simulator).await;
}

#[tokio::test]
async fn a_crash_ends_the_lease_with_its_cause() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let lease = daemon.lease("sim").await;
    spawn_and_freeze(&daemon, &lease).await;
    simulator.crash("VK_ERROR_DEVICE_LOST", 139).unwrap();
    let ended = daemon.lease_ended(&lease).await;
    assert_eq!(ended.end_reason(), EndReason::ServerGone);
    assert!(ended.end_detail.contains("GPU was reset"), "{ended:?}");
}
