//! Poses, calibration and plain measurements as JSON, in CARLA's axes.

use carlad_api::v1::{self, frame::Measurement};
use serde_json::{Value, json};

use crate::{dataset::Mount, fisheye::Fisheye, geometry::transform};

/// The simulator's numbers are f32. Printed as f64, they would trail digits that mean nothing.
pub(crate) fn short(number: f64) -> f64 {
    (number as f32).to_string().parse().unwrap_or(number)
}

fn vector(vector: Option<v1::Vector3>) -> Value {
    let v1::Vector3 { x, y, z } = vector.unwrap_or_default();
    json!({ "x": short(x), "y": short(y), "z": short(z) })
}

pub(super) fn pose(pose: Option<v1::Pose>) -> Value {
    let v1::Pose { location, rotation } = pose.unwrap_or_default();
    let v1::Rotation { pitch, yaw, roll } = rotation.unwrap_or_default();
    let rotation = json!({ "pitch": short(pitch), "yaw": short(yaw), "roll": short(roll) });
    json!({ "location": vector(location), "rotation": rotation })
}

pub(super) fn calibration(sensor: &Mount) -> Value {
    let matrix = transform(Some(sensor.pose)).matrix();
    let mut entry = json!({
        "blueprint": sensor.blueprint(),
        "attributes": sensor.own_attributes(),
        "parent_id": sensor.parent,
        "pose": pose(Some(sensor.pose)),
        "sensor_to_parent": matrix.map(|row| row.map(|cell| short(cell.into()))),
    });
    if let Some(v1::CameraIntrinsics { fx, fy, cx, cy }) = sensor.intrinsics {
        entry["intrinsics"] = json!([[fx, 0.0, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]]);
    }
    if let Some(Fisheye { model, focal, centre, coefficients }) = Fisheye::of(&sensor.attributes) {
        entry["fisheye"] = json!({
            "model": model,
            "focal_length": focal,
            "centre": centre,
            "coefficients": coefficients,
        });
    }
    entry
}

/// What a measurement holds apart from its packed data.
pub(super) fn values(measurement: Option<&Measurement>) -> Value {
    let other = |other: &Option<v1::Actor>| {
        other.as_ref().map(|other| json!({ "id": other.id, "blueprint": other.blueprint }))
    };
    match measurement {
        None | Some(Measurement::Image(_) | Measurement::Radar(_)) => json!({}),
        Some(Measurement::PointCloud(cloud)) => json!({
            "horizontal_angle": short(cloud.horizontal_angle.into()),
            "channel_point_counts": cloud.channel_point_counts,
        }),
        Some(Measurement::Imu(imu)) => json!({
            "acceleration": imu.acceleration.map(|it| vector(Some(it))),
            "angular_velocity": imu.angular_velocity.map(|it| vector(Some(it))),
            "compass": short(imu.compass),
        }),
        Some(Measurement::Gnss(v1::Gnss { latitude, longitude, altitude })) => {
            json!({ "latitude": latitude, "longitude": longitude, "altitude": altitude })
        }
        Some(Measurement::Collision(hit)) => {
            json!({ "other": other(&hit.other), "impulse": vector(hit.impulse) })
        }
        Some(Measurement::Obstacle(seen)) => {
            json!({ "other": other(&seen.other), "distance": short(seen.distance) })
        }
    }
}
