//! Why a server ended or never answered, from its output and circumstances.

mod cause;
mod ros2;

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::cause::TABLE;
pub use self::cause::{Cause, Retry};
pub use self::ros2::{Ros2Notice, ros2_notice};
use crate::{Exit, Quality};

const EVIDENCE_LINES: usize = 6;
/// An exit with no output within this time suggests a graphics problem.
const EARLY_EXIT: Duration = Duration::from_secs(30);
/// The line that ends nearly every fatal error, and so tells nothing about the cause.
const CRASH_LINE: &str = "Signal 11 caught.";
const FATAL_MARKERS: [&str; 4] =
    ["LowLevelFatalError", "Fatal error", "Assertion failed", CRASH_LINE];
/// Lines to ignore, as healthy servers print them too.
const NOISE: [&str; 9] = [
    "Disabling core dumps.",
    "Shutdown handler: initialize.",
    "+++UE",
    "-0+UE5 ",
    "xdg-user-dir: not found",
    "chmod: ",
    "no stream available with id",
    "error retrieving stream id",
    "trying to create rpc server for traffic manager",
];

/// What the supervisor knows besides the output.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    /// `None` while the server still runs.
    pub exit: Option<Exit>,
    pub uptime: Duration,
    pub quality: Option<Quality>,
    pub loading_map: bool,
    pub was_ready: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnosis {
    pub cause: Cause,
    pub summary: String,
    pub remedy: String,
    pub retry: Retry,
    /// A few lines of output that show the cause, or else the last ones.
    pub evidence: Vec<String>,
}

/// Reads the output once and keeps only a few lines of it.
pub fn diagnose(lines: impl IntoIterator<Item = impl AsRef<str>>, context: &Context) -> Diagnosis {
    let (cause, evidence) = match scan(lines, context) {
        Scan::Specific(cause, evidence) => (cause, evidence),
        Scan::Fatal(evidence) => (cause_from_context(context, true, false), evidence),
        Scan::Tail(evidence) => (cause_from_context(context, false, evidence.is_empty()), evidence),
    };
    let row = cause.row();
    let summary = match (cause, context.exit) {
        (Cause::Exited | Cause::Crash, Some(exit)) => format!("{} with {exit}", row.summary),
        _ => row.summary.to_owned(),
    };
    Diagnosis { cause, summary, remedy: row.remedy.to_owned(), retry: row.retry, evidence }
}

enum Scan {
    Specific(Cause, Vec<String>),
    /// The first lines of a fatal error that is not in the table.
    Fatal(Vec<String>),
    Tail(Vec<String>),
}

fn scan(lines: impl IntoIterator<Item = impl AsRef<str>>, context: &Context) -> Scan {
    let (mut fatal, mut tail) = (Vec::new(), VecDeque::new());
    let (mut crashed, mut software) = (false, None);
    for line in lines {
        let line = line.as_ref().trim();
        if line.is_empty() || NOISE.iter().any(|noise| line.contains(noise)) {
            continue;
        }
        // The crash reporter's own errors are not the cause.
        if crashed && line.contains("CrashReportClient") {
            break;
        }
        crashed |= line.contains(CRASH_LINE);
        match TABLE
            .iter()
            .find(|row| row.signatures.iter().any(|text| line.contains(text)))
            .map(|row| row.cause)
        {
            // Mesa warns whenever it is installed, also beside a GPU that works.
            Some(Cause::SoftwareRenderer) => {
                software = (!context.was_ready).then(|| line.to_owned());
                continue;
            }
            Some(Cause::RenderStall) if software.is_some() => {
                return Scan::Specific(
                    Cause::SoftwareRenderer,
                    software.into_iter().chain([line.to_owned()]).collect(),
                );
            }
            Some(cause) => {
                fatal.truncate(EVIDENCE_LINES - 1);
                fatal.push(line.to_owned());
                return Scan::Specific(cause, fatal);
            }
            None => {}
        }
        if fatal.len() < EVIDENCE_LINES
            && (!fatal.is_empty() || FATAL_MARKERS.iter().any(|mark| line.contains(mark)))
        {
            fatal.push(line.to_owned());
        }
        if tail.len() == EVIDENCE_LINES {
            tail.pop_front();
        }
        tail.push_back(line.to_owned());
    }
    // A software renderer explains a server that never answers, and not one that ends.
    match software.filter(|_| context.exit.is_none()) {
        Some(line) => Scan::Specific(Cause::SoftwareRenderer, vec![line]),
        None if fatal.is_empty() => Scan::Tail(tail.into()),
        None => Scan::Fatal(fatal),
    }
}

fn cause_from_context(context: &Context, fatal: bool, silent: bool) -> Cause {
    let signal = match context.exit {
        Some(Exit::Signal(signal)) => Some(signal),
        Some(Exit::Code(code @ 129..=192)) => Some(code - 128),
        _ => None,
    };
    let crashed = fatal
        || matches!(
            signal,
            Some(libc::SIGSEGV | libc::SIGABRT | libc::SIGBUS | libc::SIGILL | libc::SIGFPE)
        );
    if crashed && context.loading_map && context.quality == Some(Quality::Low) {
        Cause::LowQualityMapChange
    } else if crashed {
        Cause::Crash
    } else if context.exit.is_none() {
        Cause::NotAnswering
    } else if signal == Some(libc::SIGKILL) {
        Cause::Killed
    } else if silent
        && signal.is_none()
        && !context.was_ready
        && !context.loading_map
        && context.uptime < EARLY_EXIT
    {
        Cause::NoGraphics
    } else {
        Cause::Exited
    }
}
