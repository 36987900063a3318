//! What sets UE5 since May 2026 apart.

use carlad_wire::{ALL_MAP_LAYERS, ReplayOptions};

use crate::fixture::*;

const UE5_DEV: &str = "--standin-dialect=ue5-dev";
const V1_0: &str = "--standin-dialect=1.0";

#[tokio::test]
async fn only_1_0_has_wide_records_and_shifted_indexes() {
    for (dialect, name, record_len, index) in
        [(UE5_DEV, "ue5-dev", 119, 15), (V1_0, "1.0", 131, 16)]
    {
        let mut fixture = Fixture::stepped(&[dialect]).await;
        let size = [("image_size_x", "4"), ("image_size_y", "4")];
        let pose = at(1.25, -2.5, 3.0);
        let camera = fixture.spawn("sensor.camera.instance_segmentation", &size, pose).await;
        let mut pictures = fixture.listen(&camera).await;

        let state = fixture.tick().await.state;
        assert_eq!(state.actor(camera.id).unwrap().transform, pose);
        assert_eq!(state.encode().len(), 36 + record_len * state.actors().count());
        let picture = with_timeout(pictures.next()).await.unwrap().unwrap();
        assert_eq!(picture.header.sensor_index, index);
        assert_eq!(fixture.client.dialect().await.unwrap().name(), name);
    }
}

#[tokio::test]
async fn with_ros_a_new_sensor_publishes_by_default() {
    for (arguments, enabled) in [
        (&[UE5_DEV, "--ros2"][..], true),
        (&[V1_0, "-ros2"], true),
        (&[V1_0], false),
        (&["--standin-dialect=0.10.0", "--ros2"], false),
    ] {
        let fixture = Fixture::ready(&[arguments, &["--standin-ros-not-built"]].concat()).await;
        let imu = fixture.spawn("sensor.other.imu", &[], at(0.0, 0.0, 0.0)).await;
        assert_eq!(fixture.client.is_ros_enabled(&imu).await.unwrap(), enabled, "{arguments:?}");
    }
}

#[tokio::test]
async fn without_a_renderer_1_0_refuses_a_cameras_token_and_runs_on() {
    let mut fixture = Fixture::stepped(&[V1_0, "-nullrhi"]).await;
    let camera = fixture.spawn("sensor.camera.rgb", &[], at(0.0, 0.0, 0.0)).await;
    let refusal = fixture.client.sensor_token(camera.token().unwrap().stream_id).await.unwrap_err();
    assert!(refusal.to_string().contains("-nullrhi"), "{refusal}");
    fixture.ticks(2).await;
}

#[tokio::test]
async fn only_1_0_destroys_a_replays_actors_even_after_its_end() {
    for (dialect, left) in [(UE5_DEV, 1), (V1_0, 0)] {
        let mut fixture = Fixture::stepped(&[dialect]).await;
        let client = fixture.client.clone();
        let car = fixture.spawn(COMMON_CAR, &[], at(0.0, 0.0, 0.0)).await;
        client.start_recorder("a.log", false).await.unwrap();
        fixture.ticks(3).await;
        client.stop_recorder().await.unwrap();
        client.destroy(car.id).await.unwrap();
        let bystander = fixture.spawn("sensor.other.imu", &[], at(0.0, 0.0, 0.0)).await;

        client.replay("a.log", &ReplayOptions::default()).await.unwrap();
        fixture.ticks(5).await;
        assert_eq!(fixture.ids_of("vehicle.").len(), 1);
        client.stop_replayer(false).await.unwrap();
        assert_eq!(fixture.ids_of("vehicle.").len(), left, "{dialect}");
        assert_eq!(fixture.ids_of("sensor."), [bystander.id]);
    }
}

#[tokio::test]
async fn the_maps_of_1_0_are_layered_and_go_by_short_names() {
    let fixture = Fixture::ready(&[V1_0]).await;
    let maps = fixture.client.available_maps().await.unwrap();
    assert!(maps.contains(&"Town03_Opt".into()) && !maps.contains(&"Town03".into()), "{maps:?}");
    for name in ["Town03", "/Game/Carla/Maps/Town03_Opt"] {
        fixture.client.load_episode(name, true, ALL_MAP_LAYERS).await.unwrap_err();
    }
}
