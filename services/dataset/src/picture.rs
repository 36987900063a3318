//! A camera's pixels as a PNG or JPEG file.

use std::io::Write;

use carlad_api::v1::{self, PictureFormat, image::Encoding};
use png::{BitDepth, ColorType};
use serde::Serialize;

use crate::{Result, pixels::fill_rgb};

const PNG_CHUNK_BYTES: usize = 1 << 16;

/// The level of zlib for small files. Higher ones gain little, and take several times as long.
const SMALL_LEVEL: u8 = 2;

/// What a PNG file is compressed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each name is its description")]
pub enum Png {
    Fast,
    Small,
}

/// How a folder stores pictures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PictureOptions {
    /// From 1 to 100, for RGB cameras. `None` is PNG.
    pub jpeg_quality: Option<u8>,
    /// `None` chooses by the kind of picture.
    pub png: Option<Png>,
}

impl PictureOptions {
    /// The file's extension and its content.
    pub fn encode(self, image: &v1::Image, bgra: &[u8]) -> Result<(&'static str, Vec<u8>)> {
        let usual = match (image.encoding(), self.jpeg_quality) {
            (Encoding::Bgra8, Some(quality)) => return Ok(("jpg", jpeg(image, bgra, quality)?)),
            (Encoding::Semantic | Encoding::Instance, _) => Png::Small,
            _ => Png::Fast,
        };
        Ok(("png", png(image, bgra, self.png.unwrap_or(usual))?))
    }
}

/// How to make a picture smaller for a slow link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// Without loss.
    Png,
    /// For colour pictures. The others hold numbers, which JPEG would spoil, and get PNG.
    Jpeg {
        /// From 1 to 100.
        quality: u8,
    },
}

impl Compression {
    /// The file and its format, or `None` if the data is not four bytes a pixel.
    pub fn apply(self, image: &v1::Image, bgra: &[u8]) -> Result<Option<(PictureFormat, Vec<u8>)>> {
        Ok(match (self, image.encoding()) {
            (_, Encoding::OpticalFlow | Encoding::DvsEvents) => None,
            _ if bgra.is_empty() => None,
            (Self::Jpeg { quality }, Encoding::Bgra8) => {
                Some((PictureFormat::Jpeg, jpeg(image, bgra, quality)?))
            }
            _ => Some((PictureFormat::Png, png(image, bgra, Png::Fast)?)),
        })
    }
}

fn png(image: &v1::Image, bgra: &[u8], purpose: Png) -> Result<Vec<u8>> {
    let (size, mut rows) =
        ([image.width, image.height], bgra.chunks_exact(image.width as usize * 4));
    by_rows(size, (ColorType::Rgb, BitDepth::Eight), purpose, |_, rgb| {
        fill_rgb(rows.next().unwrap_or_default(), rgb);
    })
}

/// A picture of big-endian 16-bit numbers. `fill` makes the row with that index.
pub(crate) fn mask(
    width: u32,
    height: u32,
    purpose: Png,
    mut fill: impl FnMut(u32, &mut [[u8; 2]]),
) -> Result<Vec<u8>> {
    by_rows([width, height], (ColorType::Grayscale, BitDepth::Sixteen), purpose, |row, bytes| {
        fill(row, bytes.as_chunks_mut().0);
    })
}

/// Works a row at a time, so that the pixels stay in the cache from conversion to compression.
fn by_rows(
    [width, height]: [u32; 2],
    (colour, depth): (ColorType, BitDepth),
    purpose: Png,
    mut fill: impl FnMut(u32, &mut [u8]),
) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    encoder.set_compression(png::Compression::Fastest);
    if purpose == Png::Small {
        encoder.set_deflate_compression(png::DeflateCompression::Level(SMALL_LEVEL));
    }
    let mut writer = encoder.write_header()?;
    let mut rows = writer.stream_writer_with_size(PNG_CHUNK_BYTES)?;
    let mut bytes = vec![0; width as usize * colour.samples() * depth as usize / 8];
    for row in 0..height {
        fill(row, &mut bytes);
        rows.write_all(&bytes).map_err(png::EncodingError::from)?;
    }
    rows.finish()?;
    writer.finish()?;
    Ok(file)
}

pub(crate) fn jpeg(image: &v1::Image, bgra: &[u8], quality: u8) -> Result<Vec<u8>> {
    // A side that does not fit becomes 0, which the encoder refuses.
    let [width, height] = [image.width, image.height].map(|side| side.try_into().unwrap_or(0));
    let mut file = Vec::new();
    let encoder = jpeg_encoder::Encoder::new(&mut file, quality);
    encoder.encode(bgra, width, height, jpeg_encoder::ColorType::Bgra)?;
    Ok(file)
}
