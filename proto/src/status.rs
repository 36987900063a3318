//! Reads the `ErrorInfo` that every error of carlad carries.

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

fn error_info(status: &Status) -> Option<ErrorInfo> {
    status.get_details_error_info().filter(|info| info.domain == ERROR_DOMAIN)
}
