use carlad_standin::Event;
use carlad_wire::Settings;

use super::*;
use crate::support::{DIALECTS, town, write_town};

/// Stands for the world state where a sensor's actor is asked for.
const WORLD: u32 = 0;

#[tokio::test]
async fn a_world_that_someone_holds_is_seen_as_it_changes() {
    for dialect in DIALECTS {
        let (daemon, _) = Daemon::with_standin(dialect, &[]).await;
        let lease = daemon.try_lease("sim", true).await.unwrap().name;
        let mut updates = watch_world(&daemon).await.unwrap();
        let start = first(&mut updates, |update| update.frame > 0).await;
        assert!(start.added.iter().any(|actor| actor.blueprint == "spectator"), "{dialect}");

        let id = daemon.spawn_car(&lease, "hero").await.id;
        first(&mut updates, |update| update.added.iter().any(|actor| actor.id == id)).await;
        let location = Some(v1::Vector3 { x: 12.0, y: -34.0, z: 0.0 });
        let rotation = Some(v1::Rotation { yaw: 56.0, ..Default::default() });
        let pose = Some(v1::Pose { location, rotation });
        let moving =
            v1::MoveActorRequest { lease: lease.clone(), actor_id: id, pose, ..Default::default() };
        daemon.world().move_actor(moving).await.unwrap();
        let is_moved = |it: &v1::ActorState| (it.id, it.x, it.y, it.yaw) == (id, 12.0, -34.0, 56.0);
        first(&mut updates, |update| update.changed.iter().any(is_moved)).await;

        attach(&daemon, &lease, on_hero([spec(IMU, &[])])).await.unwrap();
        first(&mut updates, |update| update.sensors.len() == 1).await;
        let request = v1::DestroyActorRequest { lease: lease.clone(), actor_id: id };
        daemon.world().destroy_actor(request).await.unwrap();
        first(&mut updates, |update| update.removed.contains(&id)).await;

        let map = town(dialect, "Town02");
        let request = v1::LoadMapRequest { lease, map: map.clone(), ..Default::default() };
        daemon.world().load_map(request).await.unwrap();
        let loaded = first(&mut updates, |update| update.episode_id != start.episode_id).await;
        assert!(loaded.map == map && !loaded.added.is_empty(), "{loaded:?}");

        daemon.stop_server("sim").await;
        while soon(updates.message()).await.is_ok_and(|update| update.is_some()) {}
    }
}

#[tokio::test]
async fn a_world_that_a_plain_client_ticks_is_neither_ticked_nor_muted() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    simulator.until_subscribers(WORLD, 0).await;
    let user = simulator.synchronous_client(0.05).await;
    let mut states = user.world_states().await.unwrap();
    simulator.until_subscribers(WORLD, 1).await;

    let earlier = simulator.calls().len();
    let (mut updates, fleet) =
        (watch_world(&daemon).await.unwrap(), watch_fleet(&daemon, true).await);
    let still = first(&mut updates, |_| true).await;
    assert!(still.frame == 0 && still.settings.unwrap().synchronous());
    assert!(!still.added.is_empty() && still.added.iter().all(|actor| actor.pose.is_none()));
    assert_only_read(&simulator, earlier);

    simulator.until_subscribers(WORLD, 2).await;
    let frame = user.tick_cue().await.unwrap();
    let ticked = first(&mut updates, |update| update.frame > 0).await;
    assert_eq!(ticked.frame, frame);
    assert!(
        ticked.added.len() == still.added.len() && ticked.added.iter().all(|it| it.pose.is_some())
    );

    drop((updates, fleet));
    for _ in 0..20 {
        let last = simulator.run_back_to_back(&user).await;
        while soon(states.next()).await.unwrap().unwrap().frame < last {}
    }
    user.set_settings(&Settings::default()).await.unwrap();
    simulator.until_subscribers(WORLD, 1).await;
    assert!(!simulator.events().iter().any(|event| matches!(event, Event::Muted { .. })));
}

#[tokio::test]
async fn a_viewer_that_reads_nothing_holds_up_no_step() {
    let (mut daemon, _, lease) = leased(&[]).await;
    daemon.spawn_car(&lease, "hero").await;
    daemon.reconnect(|options| options.stream_window_bytes = Some(1));
    let _stalled = (watch_world(&daemon).await.unwrap(), watch_fleet(&daemon, true).await);
    daemon.reconnect(|options| options.stream_window_bytes = None);
    assert_eq!(step(&daemon, steps(&lease, 2000)).await.unwrap().len(), 2000);
}

#[tokio::test]
async fn a_rate_out_of_range_is_refused() {
    let daemon = Daemon::start().await;
    for rate_hz in [-1.0, 0.01, 31.0, f64::NAN] {
        let request = v1::WatchWorldRequest { server: "sim".into(), rate_hz };
        refused(daemon.views().watch_world(request).await, ErrorReason::InvalidRequest);
    }
}

#[tokio::test]
async fn a_maps_roads_come_from_a_file_or_else_from_a_server() {
    let daemon = Daemon::with_config("installs = ['carla']\nstandin_maps = ['maps']").await;
    write_town(&daemon.path("carla/CarlaUE4/Content/Carla/Maps/OpenDrive"), "Town04");
    write_town(&daemon.path("carla/CarlaUE4/Content/Carla/Maps/Town12/OpenDrive"), "Town12");
    write_town(&daemon.path("maps"), "Own");
    write_town(&daemon.path(""), "outside");
    let roads = async |map: &str| {
        let parts =
            daemon.views().read_map_roads(v1::ReadMapRoadsRequest { map: map.into() }).await;
        Ok::<_, Status>(first(parts?.get_mut(), |_| true).await)
    };
    for map in ["Town04", "Town04_Opt", "Town12", "Own"] {
        let found = roads(map).await.unwrap();
        assert_eq!((found.map.as_str(), found.episode_id, found.lanes.len()), (map, 0, 3));
    }
    refused(roads("../outside").await, ErrorReason::InvalidRequest);
    refused(roads("Town10HD").await, ErrorReason::MapNotFound);
    daemon.start_server("sim", standin("")).await.unwrap();
    assert!(roads("Town10HD").await.unwrap().episode_id != 0);
}
