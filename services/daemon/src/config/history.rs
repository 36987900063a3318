//! The `[history]` table.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Room for a run's entry and its log, twice.
const MIN_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct HistoryConfig {
    /// By default it is `history` in the state folder.
    pub dir: Option<PathBuf>,
    pub entries: u64,
    /// The disk that the entries and their logs may take.
    pub bytes: u64,
}

impl Default for HistoryConfig {
    fn default() -> Self {
        Self { dir: None, entries: 10_000, bytes: 256 << 20 }
    }
}

impl HistoryConfig {
    pub(super) fn check(&self) -> Result<()> {
        match *self {
            Self { entries: 0, .. } => Err(Error::invalid("history.entries is 0; give 1 or more")),
            Self { bytes: bytes @ ..MIN_BYTES, .. } => {
                Err(Error::invalid(format!("history.bytes is {bytes}; give {MIN_BYTES} or more")))
            }
            _ => Ok(()),
        }
    }
}
