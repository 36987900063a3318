//! Runs an engine's own command.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::{Error, Result};

/// Returns its standard output. It must read its whole input before it prints much.
pub(super) fn run(command: &mut Command, input: &str) -> Result<String> {
    let program = command.get_program().display().to_string();
    let mut run = || {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // One that has left early says why on its standard error.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    };
    let output = run()
        .map_err(|error| Error::Refused(format!("cannot run {program}: {error}; check PATH")))?;
    if !output.status.success() {
        let words = String::from_utf8_lossy(&output.stderr);
        return Err(Error::Refused(format!("{program} failed: {}", words.trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
