//! A camera's pixels as a PNG or JPEG file.

use std::io::Write;

use carlad_api::v1::{self, PictureFormat, image::Encoding};

use crate::{Result, pixels::fill_rgb};

const PNG_CHUNK_BYTES: usize = 1 << 16;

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
            _ => Some((PictureFormat::Png, png(image, bgra, png::Compression::Fast)?)),
        })
    }
}

/// Works a row at a time, so that the pixels stay in the cache from conversion to compression.
pub(crate) fn png(image: &v1::Image, bgra: &[u8], level: png::Compression) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, image.width, image.height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(level);
    let mut writer = encoder.write_header()?;
    let mut rows = writer.stream_writer_with_size(PNG_CHUNK_BYTES)?;
    let mut rgb = vec![0; image.width as usize * 3];
    for row in bgra.chunks_exact(image.width as usize * 4) {
        fill_rgb(row, &mut rgb);
        rows.write_all(&rgb).map_err(png::EncodingError::from)?;
    }
    rows.finish()?;
    writer.finish()?;
    Ok(file)
}

fn jpeg(image: &v1::Image, bgra: &[u8], quality: u8) -> Result<Vec<u8>> {
    // A side that does not fit becomes 0, which the encoder refuses.
    let [width, height] = [image.width, image.height].map(|side| side.try_into().unwrap_or(0));
    let mut file = Vec::new();
    let encoder = jpeg_encoder::Encoder::new(&mut file, quality);
    encoder.encode(bgra, width, height, jpeg_encoder::ColorType::Bgra)?;
    Ok(file)
}
