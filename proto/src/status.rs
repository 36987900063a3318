//! Reads the `ErrorInfo` that every error of carlad carries.

use std::{error::Error, io, iter};

use tonic::Status;
use tonic_types::{ErrorInfo, StatusExt};

use crate::v1::ErrorReason;

/// The domain of carlad's `ErrorInfo`.
pub const ERROR_DOMAIN: &str = "carlad";

/// Why carlad refused a call, or `None` if the error came from the transport.
pub fn error_reason(status: &Status) -> Option<ErrorReason> {
    ErrorReason::from_str_name(&error_info(status)?.reason)
}

/// One entry of the error's metadata, such as `cause` or `sensor`.
pub fn error_metadata(status: &Status, key: &str) -> Option<String> {
    error_info(status)?.metadata.remove(key)
}

/// Whether a call of a [`Client`](crate::Client) failed because a working connection was lost, and
/// not because none could be set up.
pub fn is_broken_connection(status: &Status) -> bool {
    let causes: Vec<_> = iter::successors(status.source(), |&cause| cause.source()).collect();
    // Errors up to the reply's headers come wrapped in a transport error.
    let in_reply = !causes.iter().any(|cause| cause.is::<tonic::transport::Error>());
    let connected = !causes.iter().any(|cause| cause.is::<tonic::ConnectError>());
    let mut kinds = causes.iter().filter_map(|cause| cause.downcast_ref().map(io::Error::kind));
    let lost = |kind| matches!(kind, io::ErrorKind::ConnectionAborted | io::ErrorKind::TimedOut);
    !causes.is_empty() && (in_reply || (connected && kinds.any(lost)))
}

fn error_info(status: &Status) -> Option<ErrorInfo> {
    status.get_details_error_info().filter(|info| info.domain == ERROR_DOMAIN)
}
