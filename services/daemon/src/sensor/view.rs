//! Measurements and blueprints as the API gives them.

use bytes::Bytes;
use carlad_api::v1::{self, frame::Measurement, image::Encoding, point_cloud};
use carlad_dataset::geometry::{pose_view, vector_view};
use carlad_wire::{
    SensorKind,
    stream::{Payload, Record, Scan, is_fisheye},
};

use super::{Reading, Sensor};
use crate::{Result, convert::actor_view, simulator::Simulator};

/// The frame with all of its data, none of which is copied.
pub(crate) fn frame(reading: Reading) -> v1::Frame {
    let Reading { sensor, header, payload, dropped } = reading;
    let (measurement, data) = measurement(&sensor, payload).unzip();
    let data = data.unwrap_or_default();
    v1::Frame {
        sensor_id: sensor.id.clone(),
        number: header.frame,
        time_seconds: header.timestamp,
        pose: Some(pose_view(header.transform)),
        dropped,
        data_size: data.len() as u64,
        data,
        measurement,
        event: !sensor.kind.is_periodic(),
    }
}

fn measurement(sensor: &Sensor, payload: Payload) -> Option<(Measurement, Bytes)> {
    let image = |width, height, fov, data: &Bytes| {
        // A fisheye's header has its vertical field, in radians.
        let fov = if is_fisheye(&sensor.plan.spec.blueprint) { 0.0 } else { fov };
        let (encoding, intrinsics) = (encoding(sensor.kind).into(), sensor.intrinsics);
        let raw = v1::Image { encoding, width, height, fov, intrinsics, ..Default::default() };
        (Measurement::Image(raw), data.clone())
    };
    let plain = |measurement| (measurement, Bytes::new());
    Some(match payload {
        Payload::Image(it) => image(it.width, it.height, it.fov, it.pixels.bytes()),
        Payload::OpticalFlow(it) => image(it.width, it.height, it.fov, it.pixels.bytes()),
        Payload::Dvs(it) => image(it.width, it.height, it.fov, it.events.bytes()),
        Payload::Lidar(scan) => cloud(point_cloud::Encoding::XyzIntensity, scan),
        Payload::SemanticLidar(scan) => cloud(point_cloud::Encoding::XyzSemantic, scan),
        Payload::Radar(detections) => {
            let scan = v1::RadarScan { detection_count: detections.len() as u32 };
            (Measurement::Radar(scan), detections.bytes().clone())
        }
        Payload::Imu(imu) => plain(Measurement::Imu(v1::Imu {
            acceleration: Some(vector_view(imu.accelerometer)),
            angular_velocity: Some(vector_view(imu.gyroscope * 1f32.to_degrees())),
            compass: f64::from(imu.compass).to_degrees(),
        })),
        Payload::Gnss(fix) => plain(Measurement::Gnss(v1::Gnss {
            latitude: fix.latitude,
            longitude: fix.longitude,
            altitude: fix.altitude,
        })),
        Payload::Collision(hit) => plain(Measurement::Collision(v1::Collision {
            actor: Some(actor_view(&hit.actor, None)),
            other: Some(actor_view(&hit.other, None)),
            impulse: Some(vector_view(hit.impulse)),
        })),
        Payload::Obstacle(seen) => plain(Measurement::Obstacle(v1::Obstacle {
            other: Some(actor_view(&seen.other, None)),
            distance: seen.distance.into(),
        })),
        Payload::WorldState(_) => return None,
    })
}

fn encoding(kind: SensorKind) -> Encoding {
    match kind {
        SensorKind::Depth => Encoding::Depth,
        SensorKind::SemanticSegmentation => Encoding::Semantic,
        SensorKind::InstanceSegmentation => Encoding::Instance,
        SensorKind::Normals => Encoding::Normals,
        SensorKind::OpticalFlow => Encoding::OpticalFlow,
        SensorKind::Dvs => Encoding::DvsEvents,
        _ => Encoding::Bgra8,
    }
}

fn cloud<P: Record>(encoding: point_cloud::Encoding, scan: Scan<P>) -> (Measurement, Bytes) {
    let cloud = v1::PointCloud {
        encoding: encoding.into(),
        horizontal_angle: scan.horizontal_angle.to_degrees(),
        channel_point_counts: scan.channel_counts,
    };
    (Measurement::PointCloud(cloud), scan.points.bytes().clone())
}

/// Those whose id starts with `prefix`, in order of id.
pub(crate) async fn blueprints(simulator: &Simulator, prefix: &str) -> Result<Vec<v1::Blueprint>> {
    let dialect = simulator.client()?.dialect().await?;
    let attribute = |attribute: &carlad_wire::Attribute| v1::blueprint::Attribute {
        id: attribute.id.clone(),
        r#type: (dialect.attribute_type(attribute.type_code))
            .map(|kind| format!("{kind:?}").to_lowercase())
            .unwrap_or_default(),
        default_value: attribute.value.clone(),
        recommended_values: attribute.recommended.clone(),
        modifiable: attribute.is_modifiable,
        restricted: attribute.restrict_to_recommended,
    };
    let definitions = simulator.definitions().await?.iter();
    let mut blueprints: Vec<_> = definitions
        .filter(|definition| definition.id.starts_with(prefix))
        .map(|definition| v1::Blueprint {
            id: definition.id.clone(),
            attributes: definition.attributes.iter().map(attribute).collect(),
        })
        .collect();
    blueprints.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(blueprints)
}
