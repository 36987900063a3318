//! The file of `--result`. It is absent while the run lasts, and then appears whole.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use carlad_api::v1::{self, history_entry::Outcome};
use carlad_launch::with_remedy;
use prost_types::Timestamp;
use serde_json::{Value, json};

use crate::{
    commands::history::time_between,
    failure::Usage,
    output::{temporary_file_beside, to_plain_json},
    text::escape_json,
};

pub struct ResultFile(PathBuf);

impl ResultFile {
    /// Refuses a place that cannot be written, and removes an earlier run's result.
    pub fn prepare(path: &Path) -> Result<Self, Usage> {
        let refusal =
            |cause: &str| Usage(format!("cannot write the result {}: {cause}", path.display()));
        let exists = match path.symlink_metadata() {
            Ok(file) if !file.is_file() => return Err(refusal("it is no plain file; name one")),
            found => found.is_ok(),
        };
        let prepared = temporary_file_beside(path)
            .and_then(|_| if exists { fs::remove_file(path) } else { Ok(()) });
        prepared.map(|()| Self(path.into())).map_err(|error| refusal(&with_remedy(&error)))
    }

    pub fn write(&self, run: &v1::HistoryEntry) -> Result<()> {
        let attempts: Result<Vec<_>> = run.attempts.iter().map(attempt).collect();
        let result = json!({
            "state": state(run.outcome()),
            "exit_status": run.exit_status,
            "detail": run.detail,
            "start_time": time(run.start_time),
            "end_time": time(run.end_time),
            "seconds": seconds(run.start_time, run.end_time),
            "server": text(&run.server),
            "lease": text(&run.lease),
            "diagnosis": run.diagnosis.as_ref().map(to_plain_json).transpose()?,
            "log": text(&run.log_path),
            "history_entry": text(&run.name),
            "attempts": attempts?,
        });
        let write = || -> Result<()> {
            let mut file = temporary_file_beside(&self.0)?;
            writeln!(file, "{}", escape_json(&result.to_string()))?;
            file.as_file().sync_all()?;
            file.persist(&self.0)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write the result {}", self.0.display()))
    }
}

fn attempt(attempt: &v1::Attempt) -> Result<Value> {
    Ok(json!({
        "number": attempt.number,
        "state": state(attempt.outcome()),
        "exit_status": attempt.exit_status,
        "detail": attempt.detail,
        "start_time": time(attempt.start_time),
        "command_start_time": time(attempt.command_start_time),
        "end_time": time(attempt.end_time),
        "seconds": seconds(attempt.start_time, attempt.end_time),
        "server": text(&attempt.server),
        "lease": text(&attempt.lease),
        "diagnosis": attempt.diagnosis.as_ref().map(to_plain_json).transpose()?,
        "log": text(&attempt.log_path),
        "history_entry": text(&attempt.history_entry),
    }))
}

fn state(outcome: Outcome) -> String {
    outcome.as_str_name().to_lowercase()
}

fn text(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn time(time: Option<Timestamp>) -> Option<String> {
    // Python's `fromisoformat` takes no more digits.
    time.map(|time| Timestamp { nanos: time.nanos / 1000 * 1000, ..time }.to_string())
}

fn seconds(start: Option<Timestamp>, end: Option<Timestamp>) -> Option<f64> {
    Some(time_between(start, end)?.as_millis() as f64 / 1000.0)
}
