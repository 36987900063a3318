//! The daemon's error, and the one table that turns its reason into a canonical code.

use std::{collections::HashMap, fmt, io};

use carlad_api::{ERROR_DOMAIN, v1::ErrorReason};
use carlad_launch::with_remedy;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or failure: a reason for programs, and a sentence that tells people what to do.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    reason: ErrorReason,
    message: String,
    metadata: Vec<(&'static str, String)>,
}

impl Error {
    pub(crate) fn new(reason: ErrorReason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), metadata: Vec::new() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorReason::InvalidRequest, message)
    }

    pub(crate) fn shutting_down() -> Self {
        Self::new(ErrorReason::ShuttingDown, "carlad is shutting down; retry when it is back")
    }

    pub(crate) fn message_too_large(limit: usize) -> Self {
        let message = format!(
            "the message is over the limit of {limit} bytes; send less at a time, or raise \
             limits.message_bytes"
        );
        Self::new(ErrorReason::LimitReached, message)
    }

    /// A failure of the daemon's own files. `doing` completes "cannot ...".
    pub(crate) fn storage(doing: impl fmt::Display, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::new(
                ErrorReason::DiskFull,
                format!("cannot {doing}: the daemon's disk is full; free some space and retry"),
            ),
            _ => Self::new(
                ErrorReason::StorageFailed,
                format!("cannot {doing}: {}", with_remedy(error)),
            ),
        }
    }

    pub(crate) fn followed_by(mut self, more: &str) -> Self {
        self.message = format!("{} {more}", self.message);
        self
    }

    /// Adds each of these on a line of its own.
    pub(crate) fn followed_by_lines(mut self, lines: &[String]) -> Self {
        self.message.extend(lines.iter().map(|line| format!("\n  {line}")));
        self
    }

    /// Adds an entry to the `ErrorInfo` metadata.
    pub(crate) fn with(mut self, key: &'static str, value: impl Into<String>) -> Self {
        self.metadata.push((key, value.into()));
        self
    }

    /// Whether the simulator gave no answer, so that it may have run the call or still run it.
    pub(crate) fn is_unanswered(&self) -> bool {
        matches!(self.reason, ErrorReason::SimulatorTimeout | ErrorReason::SimulatorUnreachable)
    }

    pub fn reason(&self) -> ErrorReason {
        self.reason
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::new(
            ErrorReason::InternalFault,
            format!("{error}; please report this fault in carlad"),
        )
    }
}

impl From<carlad_dataset::Error> for Error {
    fn from(error: carlad_dataset::Error) -> Self {
        Self::new(error.reason(), error.to_string())
    }
}

impl From<carlad_launch::DetectError> for Error {
    fn from(error: carlad_launch::DetectError) -> Self {
        Self::new(ErrorReason::InstallNotFound, error.to_string())
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let metadata: HashMap<_, _> =
            error.metadata.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        let details =
            ErrorDetails::with_error_info(error.reason.as_str_name(), ERROR_DOMAIN, metadata);
        Status::with_error_details(code(error.reason), clip(error.message), details)
    }
}

/// A status travels twice in the trailers, of which stock clients accept 8 KiB.
fn clip(mut message: String) -> String {
    const MAX_BYTES: usize = 1500;
    if message.len() > MAX_BYTES {
        message.truncate(message.floor_char_boundary(MAX_BYTES));
        message.push_str("...");
    }
    message
}

fn code(reason: ErrorReason) -> Code {
    use ErrorReason::*;
    match reason {
        InvalidRequest | NotARecording | RecordingDamaged | InvalidRig => Code::InvalidArgument,
        BadCredentials => Code::Unauthenticated,
        NotAllowed => Code::PermissionDenied,
        LimitReached | DiskFull | PoolExhausted => Code::ResourceExhausted,
        ShuttingDown | SimulatorUnreachable => Code::Unavailable,
        Unspecified | StorageFailed | InternalFault => Code::Internal,
        InstallNotFound | ServerNotFound | MapNotFound | ActorNotFound | BlueprintNotFound
        | LeaseNotFound | PoolNotFound | RecordingNotFound | ReplayNotFound | SensorNotFound
        | LogNotFound | HistoryEntryNotFound | RecorderNotFound => Code::NotFound,
        ServerExists | RecordingExists => Code::AlreadyExists,
        PreflightFailed
        | PortUnavailable
        | ServerNotReady
        | ServerFailed
        | RosDegraded
        | ServerNotManaged
        | SimulatorRefused
        | SpawnPointTaken
        | RoadsUnreadable
        | UnsupportedBySimulator
        | LeaseEnded
        | ServerLeased
        | ClockOwned
        | RecordingCutOff
        | RecorderFailed
        | StoreNotShared
        | ReplayFailed => Code::FailedPrecondition,
        StaleGeneration | EpisodeChanged | SensorDestroyed => Code::Aborted,
        SimulatorTimeout | SensorSilent => Code::DeadlineExceeded,
        SimulatorGarbled | ChecksumMismatch => Code::DataLoss,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reason_has_the_code_that_the_proto_documents() {
        let lines: Vec<_> = include_str!("../../../proto/carlad/v1/error.proto").lines().collect();
        let mut checked = 0;
        for pair in lines.windows(2) {
            let name = pair[1].trim().split(' ').next().unwrap_or_default();
            let Some(reason) = ErrorReason::from_str_name(name) else { continue };
            let Some((documented, _)) = pair[0].trim_start_matches([' ', '/']).split_once(':')
            else {
                continue;
            };
            let actual = format!("{:?}", code(reason)).to_uppercase();
            assert_eq!(documented.replace('_', ""), actual, "{name}");
            checked += 1;
        }
        assert!(checked > 40);
    }

    #[test]
    fn a_status_carries_the_reason_and_the_metadata() {
        let error = Error::new(ErrorReason::SensorSilent, "é".repeat(2000)).with("sensor", "front");
        let status = Status::from(error);
        assert_eq!(carlad_api::error_reason(&status), Some(ErrorReason::SensorSilent));
        assert_eq!(carlad_api::error_metadata(&status, "sensor").as_deref(), Some("front"));
        assert_eq!(status.message().len(), 1503);
    }
}
