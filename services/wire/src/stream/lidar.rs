use bytes::Bytes;
use zerocopy::IntoBytes;
use zerocopy::little_endian::U32;

use super::records::{Record, Records, record, take};
use crate::{DecodeError, Vec3};

record! {
    pub struct LidarPoint {
        /// In the sensor's frame.
        pub point: Vec3,
        pub intensity: f32,
    }
}

record! {
    pub struct SemanticPoint {
        /// In the sensor's frame.
        pub point: Vec3,
        pub cos_incidence: f32,
        /// The actor that was hit; 0 for scenery.
        pub object_id: u32,
        pub tag: u32,
    }
}

/// What a lidar swept in one frame.
#[derive(Clone, Debug, PartialEq)]
pub struct Scan<P = LidarPoint> {
    /// Where the sweep ended, in radians.
    pub horizontal_angle: f32,
    /// How many of the points belong to each channel, in order.
    pub channel_counts: Vec<u32>,
    pub points: Records<P>,
}

impl<P: Record> Scan<P> {
    pub fn parse(mut payload: Bytes) -> Result<Self, DecodeError> {
        let (what, len) = ("a lidar scan", payload.len());
        let horizontal_angle = take(&mut payload, what)?;
        let channels = take::<u32>(&mut payload, what)? as usize;
        if channels > payload.len() / size_of::<U32>() {
            return Err(DecodeError::Length { what, len });
        }
        let counts = Records::<U32>::parse(payload.split_to(channels * size_of::<U32>()))?;
        let points = Records::<P>::parse(payload)?;
        if counts.iter().map(|count| u64::from(count.get())).sum::<u64>() != points.len() as u64 {
            return Err(DecodeError::Length { what, len });
        }
        let channel_counts = counts.iter().map(|count| count.get()).collect();
        Ok(Self { horizontal_angle, channel_counts, points })
    }

    pub fn encode(&self) -> Vec<u8> {
        let channels = self.channel_counts.len() as u32;
        let (angle, counts) = (self.horizontal_angle.as_bytes(), self.channel_counts.as_bytes());
        [angle, channels.as_bytes(), counts, self.points.bytes()].concat()
    }
}
