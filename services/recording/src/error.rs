use std::io;

use crate::Width;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a recording could not be read, written or queried.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),

    #[error("not a CARLA recording: the file is empty")]
    Empty,

    #[error("not a CARLA recording: the file does not start with the CARLA_RECORDER header")]
    NotARecording,

    #[error(
        "not a CARLA recording, although it starts like one; a conversion of line endings or \
         text encoding does this, so copy the original again as a binary file"
    )]
    Mangled,

    #[error("the recording has format version {0}, and only versions 1 and 2 can be read")]
    UnknownVersion(u16),

    #[error("the recording was cut off before the end of its first frame; record it again")]
    NoFrames,

    #[error(
        "the recording is damaged in the frame at byte {offset}: {cause}; repair it \
         ('carlad recording repair') to keep the {whole_frames} frames before that"
    )]
    Damaged { offset: u64, whole_frames: u64, cause: &'static str },

    #[error(
        "the recording is cut off {lost_bytes} bytes into a frame, which can hang CARLA's \
         replayer; repair it ('carlad recording repair') to get a playable copy"
    )]
    CutOff { lost_bytes: u64 },

    #[error(
        "the recording has {recording}, but the server reads {server}; play it on the kind of \
         server that recorded it"
    )]
    WrongWidth { recording: Width, server: Width },

    #[error("no actor with {0} was found in the recording; list its actors to choose one")]
    NoSuchActor(String),

    #[error("unknown kind {given:?}; use one of {known}")]
    UnknownKind { given: String, known: String },

    #[error("{what} is too large for a recording: {size}, where the limit is {limit}")]
    TooLarge { what: &'static str, size: usize, limit: usize },

    #[error("a frame's time must be finite and not before the previous frame's, but is {0} s")]
    BadFrameTime(f64),

    #[error("{name} must be {expected}, but is {value}")]
    BadArgument { name: &'static str, expected: &'static str, value: f64 },
}
