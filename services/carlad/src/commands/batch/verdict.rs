//! What an attempt's outcome means for its item and for the batch.

use std::os::unix::process::ExitStatusExt;

use anyhow::Result;
use carlad_api::v1::{ErrorReason, diagnosis::Cause, history_entry};
use carlad_batch::{Attempt, AttemptFolder, DISK_FULL, Item, State, Work, now};
use nix::sys::signal::Signal;

use crate::{
    commands::run::{CannotRun, Ended, Outcome},
    failure,
    output::to_plain_json,
};

/// Of the failures that no retry helps, those that an item's own doing explains.
const OF_THE_ITEM: [Cause; 4] = [
    Cause::CameraWithoutRendering,
    Cause::LowQualityMapChange,
    Cause::OutOfVideoMemory,
    Cause::UncookedDistanceFields,
];

/// Decides whose failure it was, and whether another try can help.
pub fn judge(
    record: &mut Attempt,
    ended: &Ended,
    item: &Item,
    folder: &AttemptFolder,
) -> Result<()> {
    describe(record, ended, folder)?;
    let Ended { outcome, attempt, .. } = ended;
    let failed = match attempt.outcome() {
        history_entry::Outcome::Done => State::Done,
        history_entry::Outcome::CommandFailed => State::CommandFailed,
        history_entry::Outcome::TimedOut => State::TimedOut,
        _ => State::SimulatorFailed,
    };
    let is_own = |word: &String| item.expand(word, &[]) != *word;
    let has_own_program = matches!(&item.recipe.work, Work::Command(words) if is_own(&words[0]));
    let has_own_map = item.recipe.map.as_ref().is_some_and(is_own);
    let cause = attempt.diagnosis.as_ref().map(|diagnosis| diagnosis.cause());
    (record.state, record.retryable) = match outcome {
        _ if failed == State::Done => (State::Done, false),
        _ if ended.was_interrupted => {
            (record.cause, record.detail) = (String::new(), "a signal ended it".into());
            (State::Interrupted, true)
        }
        _ if cause == Some(Cause::DiskFull) => (State::Blocked, false),
        _ if folder.met_full_disk() => {
            (record.cause, record.detail) =
                (DISK_FULL.into(), "a disk is full; free some space".into());
            (State::Blocked, false)
        }
        Outcome::Error(error) if error.is::<CannotRun>() => {
            (if has_own_program { failed } else { State::Blocked }, false)
        }
        Outcome::NoSimulator(error, loss) if attempt.lease.is_empty() => {
            let is_away = matches!(failure::reason(error), None | Some(ErrorReason::ShuttingDown));
            (State::Blocked, loss.retryable || is_away)
        }
        Outcome::NoSimulator(error, _) if cause.is_none() => match failure::reason(error) {
            Some(ErrorReason::MapNotFound) if !has_own_map => (State::Blocked, false),
            reason => (failed, reason != Some(ErrorReason::MapNotFound)),
        },
        Outcome::NoSimulator(_, loss) | Outcome::Lost(loss, _) if !loss.retryable => match cause {
            Some(cause) if !OF_THE_ITEM.contains(&cause) => (State::Blocked, false),
            // With less beside it on the GPU, it may fit.
            cause => (failed, cause == Some(Cause::OutOfVideoMemory)),
        },
        _ => (failed, true),
    };
    Ok(())
}

fn describe(record: &mut Attempt, ended: &Ended, folder: &AttemptFolder) -> Result<()> {
    let Ended { outcome, attempt, .. } = ended;
    record.end_time = Some(now());
    record.exit_status = outcome.command_status();
    record.server = Some(attempt.server.clone()).filter(|name| !name.is_empty());
    record.diagnosis = attempt.diagnosis.as_ref().map(to_plain_json).transpose()?;
    record.detail = match &attempt.diagnosis {
        Some(diagnosis) => format!("{} {}", diagnosis.summary, diagnosis.remedy),
        None => match (outcome, folder.last_line()) {
            (Outcome::Exited(status), Some(line)) if !status.success() => {
                format!("{}, after: {line}", attempt.detail)
            }
            _ => attempt.detail.clone(),
        },
    };
    record.cause = match (outcome, &attempt.diagnosis) {
        (_, Some(diagnosis)) => diagnosis.cause().as_str_name().into(),
        (Outcome::Exited(status), _) => match status.signal().map(Signal::try_from) {
            Some(Ok(signal)) => signal.to_string(),
            _ if status.success() => String::new(),
            _ => format!("exit status {}", outcome.exit_status()),
        },
        (Outcome::TimedOut(_), _) => "time limit".into(),
        (Outcome::Lost(..), _) => "lease lost".into(),
        (Outcome::Error(error), _) if error.is::<CannotRun>() => "cannot run".into(),
        (Outcome::NoSimulator(error, _) | Outcome::Error(error), _) => {
            failure::reason(error).map_or("error", |reason| reason.as_str_name()).into()
        }
        (Outcome::AskedToEnd(_) | Outcome::Interrupted(_), _) => String::new(),
    };
    Ok(())
}
