//! Why a dataset cannot be made.

use carlad_api::v1::ErrorReason;

use crate::span::RATES;

/// The result of making a dataset.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a dataset cannot be made. Each message says what to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("the rate is {0}; give frames a second from {least} to {most}", least = RATES.start(), most = RATES.end())]
    Rate(f64),
    #[error(
        "no frame fits between {start:.3} s and {end:.3} s at {rate} a second; give a longer range \
         or a higher rate"
    )]
    NoFrames { start: f64, end: f64, rate: f64 },
    #[error("the ROS frame {frame:?} of sensor {sensor:?} is taken; rename it")]
    RosFrameTaken { frame: String, sensor: String },
    #[error(
        "{0:?} is no ROS name; join parts of letters, digits and '_' with '/', and begin a topic with one"
    )]
    RosName(String),
    #[error("the topic {0} would carry two kinds of message; rename one")]
    RosTopicTaken(String),
    // The encoders write to memory, so only a bug makes them fail.
    #[error("cannot encode the dataset: {0}; please report this fault in carlad")]
    Png(#[from] png::EncodingError),
    #[error("cannot encode the dataset: {0}; please report this fault in carlad")]
    Mcap(#[from] ::mcap::McapError),
    #[error("cannot encode the picture as JPEG: {0}; ask for PNG")]
    Jpeg(#[from] jpeg_encoder::EncodingError),
}

impl Error {
    /// The API's name for this failure.
    pub fn reason(&self) -> ErrorReason {
        match self {
            Self::Rate(_)
            | Self::NoFrames { .. }
            | Self::Jpeg(_)
            | Self::RosName(_)
            | Self::RosTopicTaken(_) => ErrorReason::InvalidRequest,
            Self::RosFrameTaken { .. } => ErrorReason::InvalidRig,
            Self::Png(_) | Self::Mcap(_) => ErrorReason::InternalFault,
        }
    }
}
