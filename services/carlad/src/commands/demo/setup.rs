//! The demo's names, rate and sensors.

use std::{collections::BTreeMap, fmt::Display};

use carlad_api::v1;

pub const SERVER: &str = "demo";
pub const HERO: &str = "hero";
pub const RATE_HZ: f64 = 10.0;

/// A camera behind the car and a lidar on its roof, each saved every `period` seconds.
pub fn sensors(period: f64) -> Vec<v1::SensorSpec> {
    let camera = v1::SensorSpec {
        id: "camera".into(),
        blueprint: "sensor.camera.rgb".into(),
        attributes: attributes(&[
            ("image_size_x", &640),
            ("image_size_y", &360),
            ("fov", &80),
            ("sensor_tick", &period),
        ]),
        pose: Some(v1::Pose {
            location: Some(v1::Vector3 { x: -8.0, y: 3.0, z: 4.0 }),
            rotation: Some(v1::Rotation { pitch: -14.0, yaw: -14.0, roll: 0.0 }),
        }),
        ..Default::default()
    };
    let roof = v1::Vector3 { z: 2.5, ..Default::default() };
    let lidar = v1::SensorSpec {
        id: "lidar".into(),
        blueprint: "sensor.lidar.ray_cast".into(),
        attributes: attributes(&[
            ("range", &50),
            ("points_per_second", &100_000),
            ("rotation_frequency", &RATE_HZ),
            ("sensor_tick", &period),
        ]),
        pose: Some(v1::Pose { location: Some(roof), rotation: None }),
        ..Default::default()
    };
    vec![camera, lidar]
}

pub fn attributes(pairs: &[(&str, &dyn Display)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}
