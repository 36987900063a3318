//! The next step after a common file error.

use std::io::{self, ErrorKind};

/// The error's text, followed by what to do about it if its kind has a usual remedy.
pub fn with_remedy(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => format!("{error}; check the path"),
        ErrorKind::PermissionDenied => format!("{error}; check its permissions"),
        ErrorKind::StorageFull => format!("{error}; free some space"),
        _ => error.to_string(),
    }
}
