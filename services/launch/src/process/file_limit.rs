//! The limit on open files: high for this process, and as it was for the programs that it starts.
//!
//! A program that uses `select` breaks on a descriptor above 1023, and one that closes every
//! possible descriptor takes minutes under a high limit.

use std::io;
use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::process::Command;

static ORIGINAL: OnceLock<Rlimit> = OnceLock::new();

/// Raises this process's soft limit on open files to the hard one.
pub fn raise_file_limit() -> io::Result<()> {
    let Rlimit { maximum, .. } = *ORIGINAL.get_or_init(|| getrlimit(Resource::Nofile));
    Ok(setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}

/// Makes a command run with the limit from before [`raise_file_limit`].
#[allow(unsafe_code)]
pub fn use_original_file_limit(command: &mut Command) {
    // SAFETY: `restore` neither allocates nor locks.
    unsafe { command.pre_exec(restore) };
}

/// Safe to call between fork and exec.
pub(super) fn restore() -> io::Result<()> {
    let Some(original) = ORIGINAL.get() else { return Ok(()) };
    // The hard limit may have been lowered since.
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    Ok(setrlimit(Resource::Nofile, Rlimit { current: original.current.min(maximum), maximum })?)
}
