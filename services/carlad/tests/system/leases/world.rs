use carlad_api::v1::{self, ErrorReason};

use super::freeze;
use crate::support::{DIALECTS, Daemon, refused, until};

async fn cars(daemon: &Daemon) -> Vec<v1::Actor> {
    let request = v1::ListActorsRequest {
        server: "sim".into(),
        blueprint_prefix: "vehicle.".into(),
        ..Default::default()
    };
    daemon.world().list_actors(request).await.unwrap().into_inner().actors
}

#[tokio::test]
async fn a_client_spawns_drives_and_destroys_a_car() {
    for dialect in DIALECTS {
        let (daemon, _) = Daemon::with_standin(dialect, &[]).await;
        let lease = daemon.lease("sim").await;
        let car = daemon.spawn_car(&lease, "hero").await;
        let control = Some(v1::VehicleControl { throttle: 1.0, ..Default::default() });
        let drive = v1::ControlVehicleRequest { lease: lease.clone(), actor_id: car.id, control };
        daemon.world().control_vehicle(drive).await.unwrap();
        let speed = async || cars(&daemon).await[0].velocity.map_or(0.0, |v| v.x.hypot(v.y));
        until("it moves", async || speed().await > 0.1).await;

        let other_lease = daemon.lease("sim").await;
        for (lease, destroyed) in [(other_lease, false), (lease.clone(), true), (lease, false)] {
            let reply = daemon
                .world()
                .destroy_actor(v1::DestroyActorRequest { lease, actor_id: car.id })
                .await;
            assert_eq!(reply.unwrap().into_inner().destroyed, destroyed, "{dialect}");
        }
    }
}

#[tokio::test]
async fn actors_of_an_unticked_world_are_listed_without_a_tick() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let lease = daemon.lease("sim").await;
    freeze(&daemon, &lease).await.unwrap();
    let spawned = [daemon.spawn_car(&lease, "one").await, daemon.spawn_car(&lease, "two").await];
    assert_eq!(cars(&daemon).await, spawned);
    assert!(!simulator.calls().contains(&"tick_cue".into()));
}

#[tokio::test]
async fn a_map_load_keeps_the_settings_until_the_lease_restores_them() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let lease = daemon.lease("sim").await;
    let frozen = freeze(&daemon, &lease).await.unwrap();
    let load = |map: &str| v1::LoadMapRequest {
        lease: lease.clone(),
        map: map.into(),
        ..Default::default()
    };
    let message = refused(daemon.world().load_map(load("Town3")).await, ErrorReason::MapNotFound);
    assert!(message.contains("did you mean \"Town03\""), "{message}");

    let world = daemon.world().load_map(load("Carla/Maps/Town03")).await.unwrap().into_inner();
    assert_eq!((world.map.as_str(), world.settings), ("Town03", Some(frozen)));
    daemon.release(&lease).await;
    assert!(!simulator.is_synchronous().await);
}

#[tokio::test]
async fn the_weather_is_set_and_read_back() {
    let (daemon, _) = Daemon::with_standin("", &[]).await;
    let weather = Some(v1::Weather { precipitation: 80.0, dust_storm: 3.0, ..Default::default() });
    let request = v1::SetWeatherRequest { server: "sim".into(), weather, ..Default::default() };
    daemon.world().set_weather(request).await.unwrap();
    let world =
        daemon.world().get_world(v1::GetWorldRequest { server: "sim".into() }).await.unwrap();
    assert_eq!(world.into_inner().weather, weather);
}

#[tokio::test]
async fn a_bad_spawn_names_its_fault() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let lease = daemon.lease("sim").await;
    for (blueprint, (key, value), reason, hint) in [
        (
            "vehicle.tesla.model",
            ("role_name", "a"),
            ErrorReason::BlueprintNotFound,
            "vehicle.tesla.model3",
        ),
        ("vehicle.tesla.model3", ("colour", "1,2,3"), ErrorReason::InvalidRequest, "\"color\""),
        ("vehicle.tesla.model3", ("color", "red"), ErrorReason::InvalidRequest, "0 to 255"),
        ("sensor.camera.rgb", ("fov", "90"), ErrorReason::InvalidRequest, "AttachRig"),
    ] {
        let attributes = [(key.into(), value.into())].into();
        let request = v1::SpawnActorRequest {
            lease: lease.clone(),
            blueprint: blueprint.into(),
            attributes,
            pose: None,
        };
        let message = refused(daemon.world().spawn_actor(request).await, reason);
        assert!(message.contains(hint), "{message}");
    }
    assert!(!simulator.calls().contains(&"spawn_actor".into()));
}
