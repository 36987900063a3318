//! IMU and radar values, which a replay cannot give.

use std::fs;

use serde_json::{Value, json};

use super::{
    HERO_SPEED, capture,
    files::*,
    set_up, set_up_outside,
    tracks::{RADIUS, SPEED, record},
};
use crate::support::Daemon;

fn vector(value: &Value) -> [f64; 3] {
    ["x", "y", "z"].map(|axis| number(&value[axis]))
}

#[track_caller]
fn assert_near(found: &Value, expected: [f64; 3], tolerance: f64) {
    let is_near = vector(found).iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance);
    assert!(is_near, "{found} is not {expected:?}");
}

/// The x, y, z and velocity of each detection.
fn detections(daemon: &Daemon, frame: &Value, id: &str) -> Vec<[f32; 4]> {
    let file = fs::read(daemon.path("out").join(frame["sensors"][id]["file"].as_str().unwrap()));
    let (file, end) = (file.unwrap(), b"end_header\n");
    let body = &file[file.windows(end.len()).position(|it| it == end).unwrap() + end.len()..];
    body.as_chunks().0.as_chunks().0.iter().map(|it| it.map(f32::from_le_bytes)).collect()
}

#[tokio::test]
async fn an_imu_has_the_motion_of_the_track_from_its_first_sample_at_any_rate() {
    let (daemon, _) = Daemon::with_standin("0.9.16", &[]).await;
    let rig = r#"parent = "hero"
        [[sensors]]
        id = "imu"
        blueprint = "sensor.other.imu"
        [[sensors]]
        id = "inner"
        blueprint = "sensor.other.imu"
        pose = { y = 10, yaw = 90 }
        attributes = { noise_gyro_bias_z = 0.1 }
        [[sensors]]
        id = "noisy"
        blueprint = "sensor.other.imu"
        attributes = { noise_accel_stddev_z = 2 }"#;
    fs::write(daemon.path("rig.toml"), rig).unwrap();
    record(&daemon, "0.9.16", &[0.05]);
    let turn = SPEED / RADIUS;
    let mut noise = Vec::new();
    for rate in ["1", "60"] {
        daemon.cli(&capture(rate, &["--rate", rate, "--start", "1", "--duration", "3"])).await.ok();
        let derived = &checked_folder(&daemon.path(rate))["sensors"]["imu"]["derived"];
        assert_eq!(derived, &json!(["acceleration", "angular_velocity"]));
        for frame in json_lines(daemon.path(rate).join("frames.jsonl")) {
            let [imu, inner, noisy] = ["imu", "inner", "noisy"].map(|id| &frame["sensors"][id]);
            assert_near(&imu["acceleration"], [0.0, SPEED * turn, 9.81], 0.2);
            assert_near(&imu["angular_velocity"], [0.0, 0.0, turn.to_degrees()], 0.05);
            // It is nearer to the centre, and looks at it.
            assert_near(&inner["acceleration"], [(RADIUS - 10.0) * turn * turn, 0.0, 9.81], 0.2);
            assert_near(&inner["angular_velocity"], [0.0, 0.0, (turn + 0.1).to_degrees()], 0.05);
            noise.push(vector(&noisy["acceleration"])[2] - 9.81);
        }
    }
    let deviation = (noise.iter().map(|it| it * it).sum::<f64>() / noise.len() as f64).sqrt();
    assert!((1.6..2.4).contains(&deviation), "{deviation}");
}

#[tokio::test]
async fn a_radar_sees_a_car_ahead_keep_its_distance_and_the_road_come_nearer() {
    let (daemon, _) = set_up("0.9.16", &[], 3).await;
    let rig = "parent = 'hero'\n[[sensors]]\nblueprint = 'sensor.other.radar'\n\
        pose = { x = 2.5, z = 1 }\nattributes = { horizontal_fov = 90 }";
    fs::write(daemon.path("rig.toml"), rig).unwrap();
    daemon.cli(&capture("out", &["--start", "1", "--rate", "1"])).await.ok();
    assert_eq!(checked_folder(&daemon.path("out"))["sensors"]["radar"]["derived"][0], "velocity");
    for frame in json_lines(daemon.path("out/frames.jsonl")) {
        let all = detections(&daemon, &frame, "radar");
        let car = Vec::from_iter(all.iter().filter(|[x, _, z, _]| *x < 5.0 && *z > -0.7));
        let road = Vec::from_iter(all.iter().filter(|[x, _, z, _]| *x > 12.0 && *z < -0.99));
        assert!(car.len() > 10 && !road.is_empty(), "{} and {}", car.len(), road.len());
        assert!(car.iter().all(|[.., velocity]| velocity.abs() < 0.01), "{car:?}");
        for [x, y, z, velocity] in road {
            let closing = HERO_SPEED as f32 * x / x.hypot(*y).hypot(*z);
            assert!((velocity + closing).abs() < 0.01, "{velocity} m/s at {x} m");
        }
    }
}

#[tokio::test]
async fn without_the_file_they_are_left_out_and_a_slow_capture_still_covers_its_range() {
    let (daemon, _outside) = set_up_outside().await;
    let rig = "parent = 'hero'\n[[sensors]]\nblueprint = 'sensor.other.imu'\n\
        [[sensors]]\nblueprint = 'sensor.other.radar'\npose = { x = 2.5, z = 1 }";
    fs::write(daemon.path("rig.toml"), rig).unwrap();
    let options = ["--server-path", "--start", "0.5", "--rate", "1"];
    daemon.cli(&capture("out", &options)).await.ok();

    let manifest = checked_folder(&daemon.path("out"));
    assert_eq!(manifest["sensors"]["radar"]["left_out"][0], "velocity");
    assert!(manifest["doubts"].to_string().contains("poses are late"));
    let last = json_lines(daemon.path("out/frames.jsonl")).pop().unwrap();
    let imu = &last["sensors"]["imu"];
    assert!(imu["acceleration"].is_null() && imu["angular_velocity"].is_null(), "{imu}");
    assert!(detections(&daemon, &last, "radar")[0][3].is_nan());
    // One step late, at 3.5 s.
    assert_near(&imu["pose"]["location"], [2.5 * HERO_SPEED, 1.75, 0.0], 1.01);
}
