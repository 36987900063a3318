use std::io;

use crate::MAX_BYTES;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a road network could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),

    #[error("the road network is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,

    #[error("not an OpenDRIVE file: it does not start with an <OpenDRIVE> element")]
    NotOpenDrive,

    #[error("line {line}: {problem}")]
    Invalid { line: usize, problem: String },
}
