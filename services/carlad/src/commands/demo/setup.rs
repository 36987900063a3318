//! The demo's names, rate, cars and sensors.

use std::{collections::BTreeMap, fmt::Display};

use carlad_api::{Client, v1};
use tonic::Status;

pub const SERVER: &str = "demo";
pub const HERO: &str = "hero";
pub const RATE_HZ: f64 = 10.0;
/// Red, green and blue. The first is the hero's.
pub const COLOURS: [&str; 4] = ["200,40,40", "235,235,225", "40,90,160", "230,170,20"];

/// The blueprints of the cars that can be painted.
pub async fn car_models(client: &Client) -> Result<Vec<String>, Status> {
    let request = v1::ListBlueprintsRequest { server: SERVER.into(), prefix: "vehicle.".into() };
    let mut models = client.sensors().list_blueprints(request).await?.into_inner().blueprints;
    models.retain(|model| {
        let has = |id: &str| model.attributes.iter().find(|attribute| attribute.id == id);
        has("color").is_some() && has("base_type").is_none_or(|kind| kind.default_value == "car")
    });
    Ok(models.into_iter().map(|model| model.id).collect())
}

/// Returns its id.
pub async fn spawn_car(
    client: &Client,
    lease: &str,
    [model, colour, role]: [&str; 3],
    pose: v1::Pose,
) -> Result<u32, Status> {
    let request = v1::SpawnActorRequest {
        lease: lease.into(),
        blueprint: model.into(),
        attributes: attributes(&[("role_name", &role), ("color", &colour)]),
        pose: Some(pose),
    };
    Ok(client.world().spawn_actor(request).await?.into_inner().id)
}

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

fn attributes(pairs: &[(&str, &dyn Display)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}
