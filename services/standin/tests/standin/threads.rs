use carlad_standin::{Event, Stage, Standin, StartError};
use carlad_wire::{ALL_MAP_LAYERS, Error, Release};

use crate::fixture::*;

#[tokio::test]
async fn ports_open_before_the_episode_is_ready() {
    let fixture = Fixture::booting(&["--standin-hold=boot"]).await;
    assert_eq!(fixture.client.version().await.unwrap(), "0.9.16");
    assert!(fixture.client.episode_info().await.unwrap_err().is_episode_not_ready());
    assert!(fixture.client.stop_recorder().await.unwrap_err().is_episode_not_ready());

    fixture.standin.remote().release(Stage::Boot).unwrap();
    fixture.logged(|event| matches!(event, Event::Ready { .. })).await;
    assert_eq!(fixture.client.map_info().await.unwrap().name, "Carla/Maps/Town10HD_Opt");
}

#[tokio::test]
async fn a_map_load_blocks_calls_and_two_of_them_stall_version() {
    let fixture = Fixture::ready(&["--standin-hold=map-load"]).await;
    let before = fixture.client.episode_info().await.unwrap().id;
    fixture.client.load_episode("Town01", true, ALL_MAP_LAYERS).await.unwrap();
    fixture.logged(|event| matches!(event, Event::Loading { .. })).await;

    let short_timeout = fixture.client.with_deadline(SHORT_TIMEOUT);
    assert!(matches!(short_timeout.episode_info().await, Err(Error::Timeout { .. })));
    fixture.client.version().await.unwrap();
    assert!(matches!(short_timeout.episode_info().await, Err(Error::Timeout { .. })));
    assert!(matches!(short_timeout.version().await, Err(Error::Timeout { .. })));

    fixture.standin.remote().release(Stage::MapLoad).unwrap();
    assert_ne!(fixture.client.episode_info().await.unwrap().id, before);
}

#[tokio::test]
async fn only_the_editor_boots_the_map_argument() {
    for (args, map) in
        [(&["Town02"][..], "Town10HD_Opt"), (&["/Game/Carla/Maps/Town02", "-game"], "Town02")]
    {
        let fixture = Fixture::ready(args).await;
        let name = fixture.client.map_info().await.unwrap().name;
        assert_eq!(name, format!("Carla/Maps/{map}"));
        let refusal = fixture.client.load_episode(&name, true, ALL_MAP_LAYERS).await.unwrap_err();
        assert!(refusal.to_string().contains("not found"), "{refusal}");
    }
}

#[tokio::test]
async fn a_synchronous_world_moves_one_step_a_cue() {
    let mut fixture = Fixture::stepped(&[]).await;
    let first = fixture.tick().await;
    assert_eq!(fixture.client.set_settings(&synchronous()).await.unwrap(), first.frame);
    let second = fixture.tick().await;
    assert_eq!(second.frame, first.frame + 1);
    assert!((second.timestamp - first.timestamp - STEP).abs() < 1e-9);
}

#[tokio::test]
async fn the_client_recognises_each_dialect() {
    use Release::*;
    let dialects =
        [("0.9.15", V0_9_15), ("0.9.16", V0_9_16), ("0.10.0", V0_10_0), ("dev", Development)];
    let mut indexes = std::collections::BTreeSet::new();
    for (name, release) in dialects {
        let mut fixture = Fixture::stepped(&[&format!("--standin-dialect={name}")]).await;
        let car = fixture.spawn(COMMON_CAR, &[], at(1.0, 2.0, 0.0)).await;
        assert_eq!(fixture.mount("sensor.other.imu", &car).await.parent_id, car.id);
        assert_eq!(fixture.tick().await.state.actor(car.id).unwrap().transform, at(1.0, 2.0, 0.0));
        assert_eq!(fixture.client.dialect().await.unwrap().release(), release);
        assert!(indexes.insert(car.description.uid), "{name} shares a blueprint index");
    }

    let fixture = Fixture::ready(&["--standin-dialect=unknown"]).await;
    assert_eq!(fixture.client.dialect().await.unwrap().release(), Unknown);
    let mut states = fixture.client.world_states().await.unwrap();
    assert!(matches!(with_timeout(states.next()).await, Err(Error::UnknownForm { .. })));
}

#[tokio::test]
async fn a_crash_or_garbage_ends_the_connection() {
    let fixture = Fixture::ready(&[]).await;
    fixture.client.version().await.unwrap();
    fixture.standin.remote().rubbish_on_rpc(&[0xc1]).unwrap();
    with_timeout(fixture.client.closed()).await;

    let client = connect(&fixture.standin).await;
    client.version().await.unwrap();
    fixture.standin.remote().crash("", 1).unwrap();
    with_timeout(client.closed()).await;
}

#[tokio::test]
async fn a_taken_port_stops_the_start() {
    let fixture = Fixture::booting(&[]).await;
    let clash = Standin::start([format!("-carla-secondary-port={}", fixture.standin.rpc_port())]);
    assert!(matches!(clash, Err(StartError::Bind(_))));
}
