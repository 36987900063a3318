//! How a frame's data travels: compressed or not, and whole or in pieces.

use bytes::Bytes;
use carlad_api::v1::{self, PictureFormat, frame::Measurement};
use carlad_dataset::picture::Compression;
use tokio::task::spawn_blocking;

use crate::{Error, Result};

/// Well under gRPC's default limit, and small enough to stay in a client's cache.
const PIECE_BYTES: usize = 1 << 20;
const DEFAULT_JPEG_QUALITY: u8 = 90;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Packing {
    whole: bool,
    compression: Option<Compression>,
}

impl Packing {
    pub(crate) fn new(whole: bool, pictures: Option<v1::PictureOptions>) -> Result<Self> {
        let v1::PictureOptions { format, jpeg_quality } = pictures.unwrap_or_default();
        let format = PictureFormat::try_from(format).map_err(|_| {
            Error::invalid(format!("this daemon knows no picture format {format}; upgrade it"))
        })?;
        let compression = match (format, jpeg_quality) {
            (PictureFormat::Unspecified, 0) => None,
            (PictureFormat::Png, 0) => Some(Compression::Png),
            (PictureFormat::Jpeg, 0) => Some(Compression::Jpeg { quality: DEFAULT_JPEG_QUALITY }),
            (PictureFormat::Jpeg, 1..=100) => {
                Some(Compression::Jpeg { quality: jpeg_quality as u8 })
            }
            _ => {
                return Err(Error::invalid(format!(
                    "the JPEG quality is {jpeg_quality}; give 1 to 100, and only with JPEG pictures"
                )));
            }
        };
        Ok(Self { whole, compression })
    }

    pub(crate) fn jpeg_quality(self) -> Option<u8> {
        match self.compression {
            Some(Compression::Jpeg { quality }) => Some(quality),
            _ => None,
        }
    }

    /// The frame, and the pieces of its data that follow it. Only compression copies the data.
    pub(super) async fn pack(self, mut frame: v1::Frame) -> Result<(v1::Frame, Vec<Bytes>)> {
        if let (Some(compression), Some(Measurement::Image(image))) =
            (self.compression, &mut frame.measurement)
        {
            let (described, pixels) = (*image, frame.data.clone());
            let compressed =
                spawn_blocking(move || compression.apply(&described, &pixels)).await??;
            if let Some((format, file)) = compressed {
                image.set_format(format);
                (frame.data_size, frame.data) = (file.len() as u64, file.into());
            }
        }
        let mut data = std::mem::take(&mut frame.data);
        let most = if self.whole { usize::MAX } else { PIECE_BYTES };
        let mut pieces =
            std::iter::from_fn(|| (!data.is_empty()).then(|| data.split_to(most.min(data.len()))));
        frame.data = pieces.next().unwrap_or_default();
        Ok((frame, pieces.collect()))
    }
}
