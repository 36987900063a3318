use carlad_standin::{Event, Stage, Standin, StartError};
use carlad_wire::{ALL_MAP_LAYERS, Error, Release};

use crate::rig::*;

#[tokio::test]
async fn ports_open_before_the_episode_is_ready() {
    let rig = Rig::booting(&["--standin-hold=boot"]).await;
    assert_eq!(rig.client.version().await.unwrap(), "0.9.16");
    assert!(rig.client.episode_info().await.unwrap_err().is_episode_not_ready());
    assert!(rig.client.stop_recorder().await.unwrap_err().is_episode_not_ready());

    rig.standin.remote().release(Stage::Boot).unwrap();
    rig.logged(|event| matches!(event, Event::Ready { .. })).await;
    assert_eq!(rig.client.map_info().await.unwrap().name, "Carla/Maps/Town10HD_Opt");
}

#[tokio::test]
async fn a_map_load_blocks_calls_and_two_of_them_stall_version() {
    let rig = Rig::ready(&["--standin-hold=map-load"]).await;
    let before = rig.client.episode_info().await.unwrap().id;
    rig.client.load_episode("Town01", true, ALL_MAP_LAYERS).await.unwrap();
    rig.logged(|event| matches!(event, Event::Loading { .. })).await;

    let hasty = rig.client.with_deadline(BRIEFLY);
    assert!(matches!(hasty.episode_info().await, Err(Error::Timeout { .. })));
    rig.client.version().await.unwrap();
    assert!(matches!(hasty.episode_info().await, Err(Error::Timeout { .. })));
    assert!(matches!(hasty.version().await, Err(Error::Timeout { .. })));

    rig.standin.remote().release(Stage::MapLoad).unwrap();
    assert_ne!(rig.client.episode_info().await.unwrap().id, before);
}

#[tokio::test]
async fn only_the_editor_boots_the_map_argument() {
    for (args, map) in
        [(&["Town02"][..], "Town10HD_Opt"), (&["/Game/Carla/Maps/Town02", "-game"], "Town02")]
    {
        let rig = Rig::ready(args).await;
        let name = rig.client.map_info().await.unwrap().name;
        assert_eq!(name, format!("Carla/Maps/{map}"));
        let refusal = rig.client.load_episode(&name, true, ALL_MAP_LAYERS).await.unwrap_err();
        assert!(refusal.to_string().contains("not found"), "{refusal}");
    }
}

#[tokio::test]
async fn a_synchronous_world_moves_one_step_a_cue() {
    let mut rig = Rig::stepped(&[]).await;
    let first = rig.tick().await;
    assert_eq!(rig.client.set_settings(&synchronous()).await.unwrap(), first.frame);
    let second = rig.tick().await;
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
        let mut rig = Rig::stepped(&[&format!("--standin-dialect={name}")]).await;
        let car = rig.spawn(CAR, &[], at(1.0, 2.0, 0.0)).await;
        assert_eq!(rig.mount("sensor.other.imu", &car).await.parent_id, car.id);
        assert_eq!(rig.tick().await.state.actor(car.id).unwrap().transform, at(1.0, 2.0, 0.0));
        assert_eq!(rig.client.dialect().await.unwrap().release(), release);
        assert!(indexes.insert(car.description.uid), "{name} shares a blueprint index");
    }

    let rig = Rig::ready(&["--standin-dialect=unknown"]).await;
    assert_eq!(rig.client.dialect().await.unwrap().release(), Unknown);
    let mut states = rig.client.world_states().await.unwrap();
    assert!(matches!(patiently(states.next()).await, Err(Error::UnknownForm { .. })));
}

#[tokio::test]
async fn a_development_build_lets_go_of_the_clock_with_the_connection() {
    let rig = Rig::ready(&["--standin-dialect=dev"]).await;
    let owner = connect(&rig.standin).await;
    owner.set_settings(&synchronous()).await.unwrap();
    assert!(rig.client.settings().await.unwrap().synchronous_mode);
    owner.close();
    patiently(async { while rig.client.settings().await.unwrap().synchronous_mode {} }).await;
}

#[tokio::test]
async fn a_crash_or_rubbish_ends_the_connection() {
    let rig = Rig::ready(&[]).await;
    rig.client.version().await.unwrap();
    rig.standin.remote().rubbish_on_rpc(&[0xc1]).unwrap();
    patiently(rig.client.closed()).await;

    let client = connect(&rig.standin).await;
    client.version().await.unwrap();
    rig.standin.remote().crash("", 1).unwrap();
    patiently(client.closed()).await;
}

#[tokio::test]
async fn a_taken_port_stops_the_start() {
    let rig = Rig::booting(&[]).await;
    let clash = Standin::start([format!("-carla-secondary-port={}", rig.standin.rpc_port())]);
    assert!(matches!(clash, Err(StartError::Bind(_))));
}
