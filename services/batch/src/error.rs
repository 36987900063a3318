//! What can go wrong.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A mistake in the batch file or in the options.
    #[error("{0}")]
    Invalid(String),
    /// The folder or the engine does not allow it now.
    #[error("{0}")]
    Refused(String),
    #[error("cannot {action} {}", path.display())]
    File { action: &'static str, path: PathBuf, source: io::Error },
}

impl Error {
    /// A mistake in the value of a key of the batch file.
    pub fn in_key(key: &str, problem: impl std::fmt::Display) -> Self {
        Self::Invalid(format!("{key}: {problem}"))
    }
}

/// For `map_err`.
pub(crate) fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::File { action, path: path.into(), source }
}

/// The end of a message about an unknown word.
pub(crate) fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known = Vec::from_iter(known);
    let scored = known.iter().map(|it| (strsim::jaro(word, it), it));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, nearest)) if likeness >= 0.75 => format!("did you mean {nearest}?"),
        _ => format!("there are {}", known.join(", ")),
    }
}
