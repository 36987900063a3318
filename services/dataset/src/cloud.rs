//! Lidar points, radar detections and DVS events as packed records with named fields.

use carlad_api::v1::{self, frame::Measurement, image, point_cloud};
use glam::Vec3A;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scalar {
    I8,
    U8,
    U16,
    U32,
    F32,
    F64,
}

impl Scalar {
    pub(crate) fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::U16 => 2,
            Self::U32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

type Fields = &'static [(&'static str, Scalar)];

const fn float(name: &'static str) -> (&'static str, Scalar) {
    (name, Scalar::F32)
}

const LIDAR: Fields = &[float("x"), float("y"), float("z"), float("intensity")];
const SEMANTIC_LIDAR: Fields = &[
    float("x"),
    float("y"),
    float("z"),
    float("cos_incidence"),
    ("object_id", Scalar::U32),
    ("tag", Scalar::U32),
];
const RADAR: Fields = &[float("x"), float("y"), float("z"), float("velocity")];
const DVS: Fields =
    &[("x", Scalar::U16), ("y", Scalar::U16), ("t", Scalar::F64), ("polarity", Scalar::U8)];

/// The fields of each kind of cloud.
pub(crate) const KINDS: [Fields; 4] = [LIDAR, SEMANTIC_LIDAR, RADAR, DVS];

/// ros-bridge's fields. One without a name is padding.
mod ros_bridge {
    use super::{Fields, Scalar, float};

    pub const SEMANTIC_LIDAR: Fields = &[
        float("x"),
        float("y"),
        float("z"),
        float("CosAngle"),
        ("ObjIdx", Scalar::U32),
        ("ObjTag", Scalar::U32),
    ];
    pub const RADAR: Fields = &[
        float("x"),
        float("y"),
        float("z"),
        float("Range"),
        float("Velocity"),
        float("AzimuthAngle"),
        float(""),
        float("ElevationAngle"),
    ];
    pub const DVS: Fields =
        &[("x", Scalar::U16), ("y", Scalar::U16), ("t", Scalar::F64), ("pol", Scalar::I8)];
}

/// Little-endian records, one after the other.
#[derive(Debug)]
pub(crate) struct Cloud {
    pub fields: Fields,
    pub data: Vec<u8>,
}

impl Cloud {
    /// In CARLA's axes; `None` if the frame holds no points. `time` is its recorded time.
    pub(crate) fn of(frame: &v1::Frame, time: f64) -> Option<Self> {
        let (fields, data) = match frame.measurement.as_ref()? {
            Measurement::PointCloud(cloud) => (lidar_fields(cloud.encoding()), frame.data.to_vec()),
            Measurement::Radar(_) => (RADAR, radar_points(&frame.data)),
            Measurement::Image(image) if image.encoding() == image::Encoding::DvsEvents => {
                (DVS, dvs_events(&frame.data, time - frame.time_seconds))
            }
            _ => return None,
        };
        Some(Self { fields, data })
    }

    /// [`Self::of`] in ROS axes.
    pub(crate) fn for_ros(frame: &v1::Frame, time: f64) -> Option<Self> {
        Self::of(frame, time).map(Self::mirrored)
    }

    /// [`Self::for_ros`] with ros-bridge's fields, in which a DVS event's time is in nanoseconds.
    pub(crate) fn as_in_ros_bridge(frame: &v1::Frame, time: f64) -> Option<Self> {
        let Self { fields, mut data } = Self::for_ros(frame, time)?;
        Some(if fields == SEMANTIC_LIDAR {
            Self { fields: ros_bridge::SEMANTIC_LIDAR, data }
        } else if fields == RADAR {
            let points = records(&data).zip(records(&frame.data));
            let points = points.flat_map(|([x, y, z, velocity], [_, azimuth, altitude, depth])| {
                [x, y, z, depth, velocity, azimuth, 0.0, altitude]
            });
            Self { fields: ros_bridge::RADAR, data: points.flat_map(f32::to_le_bytes).collect() }
        } else if fields == DVS {
            for [_, _, _, _, time @ .., _] in data.as_chunks_mut::<13>().0 {
                *time = (f64::from_le_bytes(*time) * 1e9).round().to_le_bytes();
            }
            Self { fields: ros_bridge::DVS, data }
        } else {
            Self { fields, data }
        })
    }

    pub(crate) fn stride(&self) -> usize {
        record_size(self.fields)
    }

    pub(crate) fn count(&self) -> usize {
        self.data.len() / self.stride()
    }

    /// The first three fields of each record, and the fourth. Not for DVS events.
    pub(crate) fn values(&self) -> impl Iterator<Item = [f32; 4]> + Clone {
        self.data.chunks_exact(self.stride()).map(first_values)
    }

    pub(crate) fn points(&self) -> impl Iterator<Item = Vec3A> + Clone {
        self.values().map(|[x, y, z, _]| Vec3A::new(x, y, z))
    }

    /// Turns y from right to left. DVS events are in pixels, and stay as they are.
    fn mirrored(mut self) -> Self {
        const SIGN_OF_Y: usize = 7;
        if self.fields != DVS {
            let stride = self.stride();
            self.data.chunks_exact_mut(stride).for_each(|point| point[SIGN_OF_Y] ^= 0x80);
        }
        self
    }
}

pub(crate) fn lidar_fields(encoding: point_cloud::Encoding) -> Fields {
    if encoding == point_cloud::Encoding::XyzSemantic { SEMANTIC_LIDAR } else { LIDAR }
}

pub(crate) fn record_size(fields: Fields) -> usize {
    fields.iter().map(|(_, scalar)| scalar.size()).sum()
}

/// The first four of a record. A DVS event has no four floats, and gives zeros.
pub(crate) fn first_values(record: &[u8]) -> [f32; 4] {
    records(record).next().unwrap_or_default()
}

fn records(data: &[u8]) -> impl Iterator<Item = [f32; 4]> {
    data.as_chunks::<4>().0.as_chunks::<4>().0.iter().map(|record| record.map(f32::from_le_bytes))
}

fn radar_points(data: &[u8]) -> Vec<u8> {
    let points = records(data).flat_map(|[velocity, azimuth, altitude, depth]| {
        let level = depth * altitude.cos();
        [level * azimuth.cos(), level * azimuth.sin(), depth * altitude.sin(), velocity]
    });
    points.flat_map(f32::to_le_bytes).collect()
}

/// Neither PLY nor PointCloud2 has 64-bit integers, so the simulator's nanoseconds become seconds.
fn dvs_events(data: &[u8], clock_shift: f64) -> Vec<u8> {
    let mut events = data.to_vec();
    for [_, _, _, _, time @ .., _] in events.as_chunks_mut::<13>().0 {
        *time = (i64::from_le_bytes(*time) as f64 / 1e9 + clock_shift).to_le_bytes();
    }
    events
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_radar_detection_to_the_right_has_a_negative_y_once_mirrored() {
        let detection = [-3.0, 30f32.to_radians(), 0.0, 10.0];
        let frame = v1::Frame {
            data: detection.into_iter().flat_map(f32::to_le_bytes).collect(),
            measurement: Some(Measurement::Radar(v1::RadarScan { detection_count: 1 })),
            ..Default::default()
        };
        let cloud = Cloud::of(&frame, 0.0).unwrap().mirrored();
        let values = cloud.data.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));
        let rounded: Vec<_> = values.map(|value| (value * 100.0).round() / 100.0).collect();
        assert_eq!(rounded, [8.66, -5.0, 0.0, -3.0]);
    }

    #[test]
    fn a_dvs_event_gets_the_recorded_time() {
        let event = [&[1, 0, 2, 0][..], &99_750_000_000i64.to_le_bytes(), &[1]].concat();
        let expected = [&[1, 0, 2, 0][..], &1.75f64.to_le_bytes(), &[1]].concat();
        assert_eq!(dvs_events(&event, 2.0 - 100.0), expected);
    }
}
