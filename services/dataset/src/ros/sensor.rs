//! A sensor's frames and topics, and its measurements as messages.

use carlad_api::v1::{self, frame::Measurement};
use carlad_wire::{SensorKind, Transform};

use super::{Topic, axes, camera, cdr::Cdr, names, world::Link};
use crate::{
    Result,
    cloud::{Cloud, Scalar},
    dataset::Mount,
    geometry::transform,
};

/// All zeros, which ROS reads as unknown.
const COVARIANCE: [f64; 9] = [0.0; 9];

/// What one of a sensor's topics carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// A camera's calibration.
    CameraInfo,
    /// A camera's picture.
    Image,
    /// The picture as JPEG, or as PNG if its pixels are numbers.
    Compressed,
    /// The points of a lidar or a radar, or the events of a DVS camera.
    Points,
    /// The one message of any other sensor.
    Value,
}

/// How one sensor appears in ROS.
#[derive(Clone, Debug)]
pub struct SensorTopics {
    /// Its frame, which is also its part of each topic.
    name: String,
    kind: SensorKind,
    /// Whether it has ros-bridge's topics, frames and encodings, and not a dataset's own.
    is_live: bool,
}

impl SensorTopics {
    /// As ros-bridge publishes a sensor with a name such as `ego_vehicle/rgb_front`.
    pub fn live(name: &str, kind: SensorKind) -> Self {
        Self { name: name.into(), kind, is_live: true }
    }

    pub(super) fn of_dataset(id: &str, kind: SensorKind) -> Self {
        Self { name: names::sensor(id), kind, is_live: false }
    }

    /// In the order in which to publish them.
    pub fn topics(&self) -> Vec<(Part, Topic)> {
        use SensorKind::*;
        const CLOUD: &str = "sensor_msgs/PointCloud2";
        let info = (Part::CameraInfo, "/camera_info", "sensor_msgs/CameraInfo");
        let image = (Part::Image, "/image", "sensor_msgs/Image");
        let compressed = (Part::Compressed, "/image/compressed", "sensor_msgs/CompressedImage");
        let events = (Part::Points, "/events", CLOUD);
        let only = |part, end, kind| vec![(part, if self.is_live { "" } else { end }, kind)];
        let parts = match self.kind {
            Lidar | SemanticLidar | Radar => only(Part::Points, "/points", CLOUD),
            Imu => only(Part::Value, "/imu", "sensor_msgs/Imu"),
            Gnss => only(Part::Value, "/fix", "sensor_msgs/NavSatFix"),
            Collision => only(Part::Value, "/collision", "carla_msgs/CarlaCollisionEvent"),
            Obstacle if self.is_live => only(Part::Value, "", "sensor_msgs/Range"),
            Obstacle => only(Part::Value, "/obstacle", "carlad_msgs/Obstacle"),
            Dvs if self.is_live => vec![info, image, events],
            Dvs => vec![info, events],
            Depth | OpticalFlow => vec![info, image],
            _ if self.is_live => vec![info, image, compressed],
            _ => vec![info, image],
        };
        let topic = |end, kind| Topic::new(names::live_topic(&self.name) + end, kind);
        parts.into_iter().map(|(part, end, kind)| (part, topic(end, kind))).collect()
    }

    /// The transforms from its parent's frame to the frame of its messages.
    pub fn links(&self, parent: &str, mount: Transform) -> Vec<Link> {
        let link = |mount| Link::new(parent, &self.name, mount);
        match (self.kind.is_camera(), self.is_live) {
            (false, _) => vec![link(mount)],
            (true, true) => {
                vec![link(Transform::new(mount.location, mount.rotation.compose(axes::TO_OPTICAL)))]
            }
            (true, false) => {
                let (parent, child) = (self.name.clone(), self.data_frame());
                vec![link(mount), Link { parent, child, pose: axes::OPTICAL }]
            }
        }
    }

    fn data_frame(&self) -> String {
        let is_apart = self.kind.is_camera() && !self.is_live;
        if is_apart { names::optical(&self.name) } else { self.name.clone() }
    }

    /// One message, stamped with these nanoseconds and written over `buffer`. `None` if the frame
    /// has no such part.
    pub fn encode(
        &self,
        part: Part,
        mount: &Mount,
        frame: &v1::Frame,
        stamp: u64,
        buffer: Vec<u8>,
    ) -> Result<Option<Vec<u8>>> {
        let cdr = Cdr::in_buffer(buffer);
        let header = |cdr: Cdr| cdr.header(stamp, &self.data_frame());
        let id_of = |actor: &Option<v1::Actor>| actor.as_ref().map_or(0, |actor| actor.id);
        let cdr = match (part, &frame.measurement) {
            (Part::Points, _) => {
                let read = if self.is_live { Cloud::as_in_ros_bridge } else { Cloud::for_ros };
                read(frame, stamp as f64 / 1e9).map(|cloud| point_cloud(header(cdr), &cloud))
            }
            (Part::CameraInfo, Some(Measurement::Image(image))) => {
                Some(camera::camera_info(header(cdr), image, Some(mount)))
            }
            (Part::Image, Some(Measurement::Image(image))) => {
                Some(camera::image(header(cdr), image, &frame.data, self.is_live))
            }
            (Part::Compressed, Some(Measurement::Image(image))) => {
                camera::compressed(header(cdr), image, &frame.data)?
            }
            (_, Some(Measurement::Imu(values))) => Some(imu(header(cdr), frame, values)),
            (_, Some(Measurement::Gnss(gnss))) => Some(fix(header(cdr), gnss)),
            (_, Some(Measurement::Collision(hit))) => {
                let (cdr, impulse) = if self.is_live {
                    let inward = transform(frame.pose).rotation.inverse();
                    (header(cdr), hit.impulse.map(|it| axes::rotated(inward, it)))
                } else {
                    (cdr.header(stamp, names::WORLD), hit.impulse)
                };
                Some(cdr.put([id_of(&hit.other)]).put(axes::vector(impulse)))
            }
            (_, Some(Measurement::Obstacle(seen))) if self.is_live => {
                Some(range(header(cdr), mount, seen.distance as f32))
            }
            (_, Some(Measurement::Obstacle(seen))) => {
                Some(header(cdr).put([id_of(&seen.other)]).put([seen.distance]))
            }
            _ => None,
        };
        Ok(cdr.map(Cdr::finish))
    }
}

fn point_cloud(header: Cdr, cloud: &Cloud) -> Cdr {
    let named = cloud.fields.iter().filter(|(name, _)| !name.is_empty()).count();
    let mut cdr = header.put([1, cloud.count() as u32]).length(named);
    let mut offset = 0;
    for (name, scalar) in cloud.fields {
        let datatype: u8 = match scalar {
            Scalar::I8 => 1,
            Scalar::U8 => 2,
            Scalar::U16 => 4,
            Scalar::U32 => 6,
            Scalar::F32 => 7,
            Scalar::F64 => 8,
        };
        if !name.is_empty() {
            cdr = cdr.string(name).put([offset]).put([datatype]).put([1u32]);
        }
        offset += scalar.size() as u32;
    }
    let (big_endian, dense) = (false, true);
    (cdr.put([big_endian]).put([cloud.stride() as u32, cloud.data.len() as u32]))
        .copy(&cloud.data)
        .put([dense])
}

fn imu(header: Cdr, frame: &v1::Frame, imu: &v1::Imu) -> Cdr {
    (header.put(axes::quaternion(transform(frame.pose).rotation)).put(COVARIANCE))
        .put(axes::turn_rate(imu.angular_velocity))
        .put(covariance::<9>(imu.angular_velocity))
        .put(axes::vector(imu.acceleration))
        .put(covariance::<9>(imu.acceleration))
}

/// A first element of -1 says that there is no value, as in `sensor_msgs/Imu`.
pub(super) fn covariance<const N: usize>(value: Option<v1::Vector3>) -> [f64; N] {
    std::array::from_fn(|index| if index == 0 && value.is_none() { -1.0 } else { 0.0 })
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

/// Humble's type ends before the variance, and its readers ignore those bytes.
fn range(header: Cdr, mount: &Mount, metres: f32) -> Cdr {
    const INFRARED: u8 = 1;
    let reach = mount.attributes.get("distance").and_then(|text| text.trim().parse().ok());
    let (field_of_view, least, variance) = (0.0, 0.0, 0.0);
    header.put([INFRARED]).put([field_of_view, least, reach.unwrap_or(metres), metres, variance])
}
