//! The reason for each way that a recording can be at fault.

use carlad_api::v1::ErrorReason;
use carlad_recording::Error as Fault;

use crate::Error;

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let reason = match &fault {
            Fault::Io(error) => return Self::storage("read or copy the recording", error),
            Fault::Empty
            | Fault::NotARecording
            | Fault::Mangled
            | Fault::UnknownVersion(_)
            | Fault::NoFrames => ErrorReason::NotARecording,
            Fault::CutOff { .. } => ErrorReason::RecordingCutOff,
            Fault::Damaged { .. } => ErrorReason::RecordingDamaged,
            Fault::WrongWidth { .. } => ErrorReason::UnsupportedBySimulator,
            Fault::NoSuchActor(_) => ErrorReason::ActorNotFound,
            _ => ErrorReason::InvalidRequest,
        };
        Self::new(reason, fault.to_string())
    }
}
