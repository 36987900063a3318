//! Measurements and ground truth as ROS 2 messages.

use carlad_api::v1::{self, frame::Measurement, image::Encoding};

use super::{axes, cdr::Cdr, names};
use crate::{
    cloud::{Cloud, Scalar},
    dataset::{DatasetSpec, FrameTruth, Mount, Reading},
    fisheye::Fisheye,
    geometry::{box_in_world, transform},
    pixels,
};

/// All zeros, which ROS reads as unknown.
const COVARIANCE: [f64; 9] = [0.0; 9];

/// One message, and where it is published.
#[derive(Debug)]
pub struct Message {
    /// With its leading slash.
    pub topic: String,
    /// `package/Type`.
    pub kind: &'static str,
    /// Little-endian CDR.
    pub data: Vec<u8>,
}

impl Message {
    fn new(topic: impl Into<String>, kind: &'static str, cdr: Cdr) -> Self {
        Self { topic: topic.into(), kind, data: cdr.finish() }
    }
}

/// The messages of one measurement: two for a camera, and one for any other sensor.
pub fn of_reading(spec: &DatasetSpec, Reading { sensor, index, frame }: &Reading) -> Vec<Message> {
    let (stamp, name) = (spec.span.nanoseconds_at(*index), names::sensor(&frame.sensor_id));
    let message = |topic, kind, cdr| Message::new(format!("/carla/{name}/{topic}"), kind, cdr);
    let header = Cdr::stamped(stamp, &name);
    let points = |topic, header| {
        let cloud = Cloud::of(frame, spec.span.seconds_at(*index))?.mirrored();
        Some(message(topic, "sensor_msgs/PointCloud2", point_cloud(header, &cloud)))
    };
    let id_of = |actor: &Option<v1::Actor>| actor.as_ref().map_or(0, |actor| actor.id);
    match &frame.measurement {
        None => Vec::new(),
        Some(Measurement::Image(camera)) => {
            let header = || Cdr::stamped(stamp, &names::optical(&frame.sensor_id));
            let picture = points("events", header()).unwrap_or_else(|| {
                message("image", "sensor_msgs/Image", image(header(), camera, &frame.data))
            });
            let info = camera_info(header(), camera, spec.sensors.get(*sensor));
            vec![message("camera_info", "sensor_msgs/CameraInfo", info), picture]
        }
        Some(Measurement::PointCloud(_) | Measurement::Radar(_)) => {
            Vec::from_iter(points("points", header))
        }
        Some(Measurement::Imu(imu)) => {
            let cdr =
                (header.put(axes::quaternion(transform(frame.pose).rotation)).put(COVARIANCE))
                    .put(axes::turn_rate(imu.angular_velocity))
                    .put(covariance(imu.angular_velocity))
                    .put(axes::vector(imu.acceleration))
                    .put(covariance(imu.acceleration));
            vec![message("imu", "sensor_msgs/Imu", cdr)]
        }
        Some(Measurement::Gnss(gnss)) => {
            vec![message("fix", "sensor_msgs/NavSatFix", fix(header, gnss))]
        }
        Some(Measurement::Collision(hit)) => {
            let cdr = Cdr::stamped(stamp, names::WORLD).put([id_of(&hit.other)]);
            let cdr = cdr.put(axes::vector(hit.impulse));
            vec![message("collision", "carla_msgs/CarlaCollisionEvent", cdr)]
        }
        Some(Measurement::Obstacle(seen)) => {
            let cdr = header.put([id_of(&seen.other)]).put([seen.distance]);
            vec![message("obstacle", "carlad_msgs/Obstacle", cdr)]
        }
    }
}

fn image(header: Cdr, image: &v1::Image, data: &[u8]) -> Cdr {
    type Fill = fn(&[u8], &mut [u8]);
    let (encoding, pixel_bytes, fill): (_, u32, Fill) = match image.encoding() {
        Encoding::Depth => ("32FC1", 4, pixels::fill_metres),
        Encoding::Semantic => ("mono8", 1, pixels::fill_tags),
        Encoding::OpticalFlow => ("32FC2", 8, |flow, out| out.copy_from_slice(flow)),
        _ => ("rgb8", 3, pixels::fill_rgb),
    };
    let step = image.width * pixel_bytes;
    let cdr = header.put([image.height, image.width]).string(encoding).put([false]).put([step]);
    cdr.bytes(step as usize * image.height as usize, |out| fill(data, out))
}

/// A lens that ROS has no model for gets zeros, which ROS reads as an uncalibrated camera.
fn camera_info(header: Cdr, image: &v1::Image, mount: Option<&Mount>) -> Cdr {
    let fisheye = mount.and_then(|it| Fisheye::of(&it.attributes)).filter(Fisheye::is_equidistant);
    let (model, distortion, lens) = match (image.intrinsics, fisheye) {
        (Some(lens), _) => ("plumb_bob", vec![0.0; 5], Some(lens)),
        (None, Some(Fisheye { focal, centre: [cx, cy], coefficients, .. })) => {
            let lens = v1::CameraIntrinsics { fx: focal, fy: focal, cx, cy };
            ("equidistant", coefficients.into(), Some(lens))
        }
        (None, None) => ("", Vec::new(), None),
    };
    // The API counts from the picture's corner, and ROS from the middle of the first pixel.
    let for_ros = |lens: v1::CameraIntrinsics| [lens.fx, lens.fy, lens.cx - 0.5, lens.cy - 0.5];
    let [fx, fy, cx, cy] = lens.map(for_ros).unwrap_or_default();
    let (binning, region) = ([0u32; 2], [0u32; 4]);
    let cdr = header.put([image.height, image.width]).string(model).length(distortion.len());
    (distortion.into_iter().fold(cdr, |cdr, coefficient| cdr.put([coefficient])))
        .put([fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0])
        .put([1f64, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0])
        .put([fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0])
        .put(binning)
        .put(region)
        .put([false])
}

fn point_cloud(header: Cdr, cloud: &Cloud) -> Cdr {
    let mut cdr = header.put([1, cloud.count() as u32]).length(cloud.fields.len());
    let mut offset = 0;
    for (name, scalar) in cloud.fields {
        let datatype: u8 = match scalar {
            Scalar::U8 => 2,
            Scalar::U16 => 4,
            Scalar::U32 => 6,
            Scalar::F32 => 7,
            Scalar::F64 => 8,
        };
        cdr = cdr.string(name).put([offset]).put([datatype]).put([1u32]);
        offset += scalar.size() as u32;
    }
    let (big_endian, dense) = (false, true);
    (cdr.put([big_endian]).put([cloud.stride() as u32, cloud.data.len() as u32]))
        .bytes(cloud.data.len(), |out| out.copy_from_slice(&cloud.data))
        .put([dense])
}

/// In `sensor_msgs/Imu`, a first element of -1 says that there is no value.
fn covariance(value: Option<v1::Vector3>) -> [f64; 9] {
    let mut covariance = COVARIANCE;
    covariance[0] = if value.is_some() { 0.0 } else { -1.0 };
    covariance
}

fn fix(header: Cdr, gnss: &v1::Gnss) -> Cdr {
    const STATUS_FIX: i8 = 0;
    const SERVICE_GPS: u16 = 1;
    const COVARIANCE_TYPE_UNKNOWN: u8 = 0;
    (header.put([STATUS_FIX]).put([SERVICE_GPS]))
        .put([gnss.latitude, gnss.longitude, gnss.altitude])
        .put(COVARIANCE)
        .put([COVARIANCE_TYPE_UNKNOWN])
}

/// The clock, the transforms and the actors' boxes.
pub fn of_truth(spec: &DatasetSpec, truth: &FrameTruth) -> [Message; 3] {
    let stamp = spec.span.nanoseconds_at(truth.index);
    [
        Message::new("/clock", "rosgraph_msgs/Clock", Cdr::new().time(stamp)),
        Message::new("/tf", "tf2_msgs/TFMessage", transforms(stamp, spec, truth)),
        Message::new("/carla/actors", "vision_msgs/Detection3DArray", boxes(stamp, truth)),
    ]
}

/// The whole tree in every frame, so that any slice of a dataset has it.
fn transforms(stamp: u64, spec: &DatasetSpec, truth: &FrameTruth) -> Cdr {
    let mut links = Vec::new();
    for (id, pose) in &truth.parent_poses {
        links.push((names::WORLD.into(), names::parent(spec, *id), axes::pose(*pose)));
    }
    for sensor in &spec.sensors {
        let parent = sensor.parent.map_or(names::WORLD.into(), |id| names::parent(spec, id));
        links.push((parent, names::sensor(&sensor.id), axes::pose(transform(Some(sensor.pose)))));
        if sensor.kind.is_camera() {
            links.push((names::sensor(&sensor.id), names::optical(&sensor.id), axes::OPTICAL));
        }
    }
    links.iter().fold(Cdr::new().length(links.len()), |cdr, (parent, child, pose)| {
        cdr.header(stamp, parent).string(child).put(*pose)
    })
}

fn boxes(stamp: u64, truth: &FrameTruth) -> Cdr {
    const CERTAIN: f64 = 1.0;
    let actors = &truth.actors;
    actors.iter().fold(Cdr::stamped(stamp, names::WORLD).length(actors.len()), |cdr, actor| {
        let extent = axes::vector(actor.bounding_box.unwrap_or_default().extent);
        (cdr.header(stamp, names::WORLD).length(1).string(&actor.blueprint).put([CERTAIN]))
            .put(axes::pose(transform(actor.pose)))
            .put([0f64; 36])
            .put(axes::pose(box_in_world(actor)))
            .put(extent.map(|half| 2.0 * half.abs()))
            .string(&actor.id.to_string())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn camera_info_counts_from_the_middle_of_the_first_pixel() {
        let lens = v1::CameraIntrinsics { fx: 200.0, fy: 200.0, cx: 160.0, cy: 90.0 };
        let image =
            v1::Image { width: 320, height: 180, intrinsics: Some(lens), ..Default::default() };
        let message = camera_info(Cdr::stamped(0, "camera"), &image, None).finish();
        let has = |matrix: &[f64]| {
            let bytes: Vec<_> = matrix.iter().flat_map(|number| number.to_le_bytes()).collect();
            message.windows(bytes.len()).any(|part| part == bytes)
        };
        assert!(has(&[200.0, 0.0, 159.5, 0.0, 200.0, 89.5, 0.0, 0.0, 1.0]), "K");
        assert!(has(&[200.0, 0.0, 159.5, 0.0, 0.0, 200.0, 89.5, 0.0]), "P");
    }
}
