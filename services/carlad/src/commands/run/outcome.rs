//! How an attempt, and so a run, ended.

use std::{os::unix::process::ExitStatusExt, process::ExitStatus, time::Duration};

use carlad_api::v1::history_entry;
use nix::sys::signal::Signal;

use super::{command::CannotRun, reaper::ReaperLost};
use crate::{commands::leasing::Loss, common::Common, failure};

/// As `timeout` gives.
const TIMED_OUT: u8 = 124;

pub enum Outcome {
    Exited(ExitStatus),
    /// It exited after a signal that asks for that, so even 0 does not mean that its work is done.
    AskedToEnd(ExitStatus),
    /// A signal came while no command ran.
    Interrupted(Signal),
    TimedOut(Duration),
    NoSimulator(anyhow::Error, Box<Loss>),
    /// With the command's status, if it exited before the loss was known.
    Lost(Box<Loss>, Option<u8>),
    Error(anyhow::Error),
}

impl Outcome {
    pub fn asked_to_end(self) -> Self {
        match self {
            Self::Exited(status) => Self::AskedToEnd(status),
            other => other,
        }
    }

    pub fn loss(&self) -> Option<&Loss> {
        match self {
            Self::NoSimulator(_, loss) | Self::Lost(loss, _) => Some(loss),
            _ => None,
        }
    }

    /// The signal that ended the command or the run.
    pub fn signal(&self) -> Option<i32> {
        match self {
            Self::Exited(status) | Self::AskedToEnd(status) => status.signal(),
            Self::Interrupted(signal) => Some(*signal as i32),
            _ => None,
        }
    }

    /// The run's.
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Exited(status) | Self::AskedToEnd(status) => as_a_shell_would(*status),
            Self::Interrupted(signal) => 128 + *signal as u8,
            Self::TimedOut(_) => TIMED_OUT,
            Self::Lost(..) => 1,
            Self::NoSimulator(error, _) | Self::Error(error) => match error.downcast_ref() {
                Some(cannot) => CannotRun::exit_status(cannot),
                None => failure::exit_status(error),
            },
        }
    }

    /// The command's, if it ended by itself.
    pub fn command_status(&self) -> Option<u8> {
        match self {
            Self::Exited(_) | Self::AskedToEnd(_) => Some(self.exit_status()),
            Self::Lost(_, status) => *status,
            _ => None,
        }
    }

    pub fn state(&self) -> history_entry::Outcome {
        use history_entry::Outcome::{CommandFailed, Done, SimulatorFailed, TimedOut};
        match self {
            Self::Exited(status) if status.success() => Done,
            Self::Exited(_) | Self::AskedToEnd(_) | Self::Interrupted(_) => CommandFailed,
            Self::Error(error) if error.is::<CannotRun>() || error.is::<ReaperLost>() => {
                CommandFailed
            }
            Self::TimedOut(_) => TimedOut,
            Self::NoSimulator(..) | Self::Lost(..) | Self::Error(_) => SimulatorFailed,
        }
    }

    pub fn detail(&self, common: &Common) -> String {
        match self {
            Self::Exited(status) if status.success() => String::new(),
            Self::Exited(status) => format!("the command ended with {status}"),
            Self::AskedToEnd(status) => {
                format!("the command was asked to end, and did with {status}")
            }
            Self::Interrupted(signal) => format!("{signal} came while no command ran"),
            Self::TimedOut(limit) => format!("the command reached its time limit of {limit:?}"),
            Self::NoSimulator(_, loss) | Self::Lost(loss, _) => match &loss.diagnosis {
                Some(diagnosis) => diagnosis.summary.clone(),
                None => loss.explanation.clone(),
            },
            Self::Error(error) => failure::describe(error, common),
        }
    }
}

fn as_a_shell_would(status: ExitStatus) -> u8 {
    status.signal().map_or(status.code().unwrap_or(1), |signal| 128 + signal) as u8
}
