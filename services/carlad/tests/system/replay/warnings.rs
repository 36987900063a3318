//! The warnings that a capture, a play and a stream share.

use super::fixture::*;

const RIG: &str = r#"parent = "hero"
    [[sensors]]
    id = "left"
    blueprint = "sensor.camera.rgb"
    attributes = { image_size_x = 8, image_size_y = 8 }
    [[sensors]]
    id = "right"
    blueprint = "sensor.camera.depth"
    attributes = { image_size_x = 8, image_size_y = 8 }
    [[sensors]]
    blueprint = "sensor.lidar.ray_cast"
    attributes = { points_per_second = 100, rotation_frequency = 1 }
    [[sensors]]
    blueprint = "sensor.other.imu""#;

#[tokio::test]
async fn each_command_gives_each_warning_once() {
    let fixture = Fixture::speaking("0.9.15").await;
    std::fs::write(fixture.daemon.path("rig.toml"), RIG).unwrap();
    let counts = async |line: &str| {
        let said = fixture.daemon.cli(&Vec::from_iter(line.split(' '))).await;
        assert_eq!(said.code, Some(0), "{said:?}");
        ["not CARLA", "a picture can carry", "left, right: on 0.9.15", "imu: a replay", "of a turn"]
            .map(|warning| said.err.matches(warning).count())
    };
    assert_eq!(counts("capture sim drive --rig rig.toml --rate 1 -o out").await, [1, 1, 1, 0, 1]);
    assert_eq!(counts("replay play sim drive --time-factor 0").await, [1, 0, 0, 0, 0]);
    assert_eq!(counts("sensor stream sim --rig rig.toml --frames 1").await, [1, 1, 1, 1, 1]);

    let lease = fixture.daemon.lease("sim").await;
    fixture.attach_imu(&lease, by_role("hero")).await;
    assert_eq!(counts(&format!("replay play sim drive --lease {lease}")).await, [1, 0, 0, 1, 0]);
}
