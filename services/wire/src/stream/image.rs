use bytes::Bytes;
use zerocopy::IntoBytes;

use super::records::{Record, Records, record, take};
use crate::DecodeError;

record! {
    /// The start of every camera's payload.
    pub struct ImageHeader {
        pub width: u32,
        pub height: u32,
        /// Horizontal, in degrees.
        pub fov: f32,
    }
}

record! {
    /// The alpha on the wire is not dependable. Segmentation cameras put the tag in `r`.
    pub struct Bgra {
        pub b: u8,
        pub g: u8,
        pub r: u8,
        pub a: u8,
    }
}

impl Bgra {
    const FAR: f64 = 0xff_ffff as f64;

    /// A depth camera's pixel for a fraction of its range.
    pub fn from_depth(fraction: f32) -> Self {
        let level = (f64::from(fraction.clamp(0.0, 1.0)) * Self::FAR).round() as u32;
        let [r, g, b, _] = level.to_le_bytes();
        Self { b, g, r, a: u8::MAX }
    }

    /// A depth camera's reading, as a fraction of its range.
    pub fn depth(self) -> f32 {
        (f64::from(u32::from_le_bytes([self.r, self.g, self.b, 0])) / Self::FAR) as f32
    }
}

record! {
    /// A pixel's motion, from -2 to 2 on each axis.
    pub struct Flow {
        pub x: f32,
        pub y: f32,
    }
}

record! {
    pub struct DvsEvent {
        pub x: u16,
        pub y: u16,
        /// Nanoseconds.
        pub t: i64,
        /// 1 if the pixel got brighter, else 0.
        pub polarity: u8,
    }
}

/// A camera frame, in rows from the top left.
#[derive(Clone, Debug, PartialEq)]
pub struct Image<P = Bgra> {
    pub width: u32,
    pub height: u32,
    /// Horizontal, in degrees.
    pub fov: f32,
    pub pixels: Records<P>,
}

impl<P: Record> Image<P> {
    pub fn parse(mut payload: Bytes) -> Result<Self, DecodeError> {
        let ImageHeader { width, height, fov } = take(&mut payload, "an image")?;
        let pixels = Records::<P>::parse(payload)?;
        if pixels.len() as u64 != u64::from(width) * u64::from(height) {
            let len = pixels.bytes().len();
            return Err(DecodeError::Length { what: "an image of the stated size", len });
        }
        Ok(Self { width, height, fov, pixels })
    }

    /// Copies the pixels. To avoid that, send [`ImageHeader::encode`] and then the pixels.
    pub fn encode(&self) -> Vec<u8> {
        let header = ImageHeader { width: self.width, height: self.height, fov: self.fov };
        [header.as_bytes(), self.pixels.bytes()].concat()
    }
}

impl ImageHeader {
    pub fn encode(self) -> [u8; 12] {
        zerocopy::transmute!(self)
    }
}

/// The brightness changes that a DVS camera saw.
#[derive(Clone, Debug, PartialEq)]
pub struct DvsEvents {
    pub width: u32,
    pub height: u32,
    /// Horizontal, in degrees.
    pub fov: f32,
    pub events: Records<DvsEvent>,
}

impl DvsEvents {
    pub fn parse(mut payload: Bytes) -> Result<Self, DecodeError> {
        let ImageHeader { width, height, fov } = take(&mut payload, "DVS events")?;
        Ok(Self { width, height, fov, events: Records::parse(payload)? })
    }

    pub fn encode(&self) -> Vec<u8> {
        let header = ImageHeader { width: self.width, height: self.height, fov: self.fov };
        [header.as_bytes(), self.events.bytes()].concat()
    }
}
