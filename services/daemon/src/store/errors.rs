//! Maps the errors of a recording file to the reasons of the API.

use carlad_api::v1::ErrorReason;
use carlad_recording::Error as RecordingError;

use crate::Error;

impl From<RecordingError> for Error {
    fn from(cause: RecordingError) -> Self {
        let reason = match &cause {
            RecordingError::Io(error) => return Self::storage("read or copy the recording", error),
            RecordingError::Empty
            | RecordingError::NotARecording
            | RecordingError::Mangled
            | RecordingError::UnknownVersion(_)
            | RecordingError::NoFrames => ErrorReason::NotARecording,
            RecordingError::CutOff { .. } => ErrorReason::RecordingCutOff,
            RecordingError::Damaged { .. } => ErrorReason::RecordingDamaged,
            RecordingError::WrongWidth { .. } => ErrorReason::UnsupportedBySimulator,
            RecordingError::NoSuchActor(_) => ErrorReason::ActorNotFound,
            _ => ErrorReason::InvalidRequest,
        };
        Self::new(reason, cause.to_string())
    }
}
