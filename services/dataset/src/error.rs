//! Why a dataset cannot be made or read.

use std::{
    io,
    path::{Path, PathBuf},
};

use carlad_api::v1::ErrorReason;

use crate::span::RATES;

/// The result of making a dataset.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a dataset cannot be made or read. Each message says what to do.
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
    #[error(
        "a whole turn of sensor {sensor:?} takes over {most} frames; raise its rotation_frequency"
    )]
    SlowLidar { sensor: String, most: usize },
    #[error("cannot resume the dataset, as {0}; capture as before, or into another folder")]
    CannotResume(String),
    #[error("a depth and an instance picture of one size differ in size; please report this build")]
    UnequalPictures,
    #[error("cannot use {}", path.display())]
    File { path: PathBuf, source: io::Error },
    /// A file of a dataset is not as carlad wrote it.
    #[error("{} is damaged: {why}", path.display())]
    Damaged { path: PathBuf, why: String },
    /// A folder does not suit what is asked of it.
    #[error("{} {why}", path.display())]
    Unfit { path: PathBuf, why: String },
    #[error("interrupted")]
    Interrupted,
    // The encoders write to memory, so only a bug makes them fail.
    #[error("cannot encode the dataset: {0}; please report this fault in carlad")]
    Png(#[from] png::EncodingError),
    #[error("cannot encode the dataset: {0}; please report this fault in carlad")]
    Mcap(#[from] ::mcap::McapError),
    #[error("cannot encode the dataset: {0}; please report this fault in carlad")]
    Json(#[from] serde_json::Error),
    #[error("cannot encode the dataset: {0}; please report this fault in carlad")]
    Image(#[from] image::ImageError),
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
            | Self::CannotResume(_)
            | Self::RosName(_)
            | Self::RosTopicTaken(_) => ErrorReason::InvalidRequest,
            Self::RosFrameTaken { .. } | Self::SlowLidar { .. } => ErrorReason::InvalidRig,
            _ => ErrorReason::InternalFault,
        }
    }

    /// For `map_err`, after a failure to read or write this file.
    pub(crate) fn of_file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |source| Self::File { path: path.into(), source }
    }

    pub(crate) fn damaged(path: &Path, why: impl ToString) -> Self {
        Self::Damaged { path: path.into(), why: why.to_string() }
    }

    pub(crate) fn unfit(path: &Path, why: impl ToString) -> Self {
        Self::Unfit { path: path.into(), why: why.to_string() }
    }
}
