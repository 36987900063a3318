//! Why a server ended or never answered, from its output and circumstances.
//!
//! `scan` reads the output for the texts in `signs`, `verdict` weighs them with the circumstances,
//! and `advice` words the result.

mod advice;
mod cause;
mod ros2;
mod scan;
mod signs;
mod verdict;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::cause::{Cause, Retry};
pub use self::ros2::{Ros2Notice, ros2_notice};
pub use self::signs::is_fatal_line;
use self::verdict::Case;
use crate::{Engine, Exit, Quality};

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

/// Where a server draws.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rendering {
    Window,
    OffScreen,
    /// `-nullrhi`.
    Off,
}

/// How the server was started, and what was seen around it. The default knows nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Conditions {
    pub engine: Option<Engine>,
    pub rendering: Option<Rendering>,
    /// The other servers and programs on its GPU, by name. `None` if that is not known.
    pub gpu_shared_with: Option<Vec<String>>,
    /// The kernel killed a process for lack of memory at about the time of the exit.
    pub kernel_killed_for_memory: bool,
    /// Another client seemed to be loading a map, or a load had just ended.
    pub near_map_load: bool,
    /// It is carlad's stand-in, whose own errors can be read.
    pub is_standin: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnosis {
    pub cause: Cause,
    pub summary: String,
    pub remedy: String,
    pub retry: Retry,
    /// The warnings that bear on it, the fatal error and its first stack frames, or else the last
    /// lines of output.
    pub evidence: Vec<String>,
}

/// [`diagnose_under`] conditions of which nothing is known.
pub fn diagnose(lines: impl IntoIterator<Item = impl AsRef<str>>, context: &Context) -> Diagnosis {
    diagnose_under(lines, context, &Conditions::default())
}

/// Reads the output once and keeps only a few lines of it.
pub fn diagnose_under(
    lines: impl IntoIterator<Item = impl AsRef<str>>,
    context: &Context,
    conditions: &Conditions,
) -> Diagnosis {
    let output = scan::scan(lines);
    let case = Case { output: &output, context, conditions };
    let cause = case.cause();
    let (summary, remedy) = (advice::summary(cause, &case), advice::remedy(cause, &case));
    Diagnosis { cause, summary, remedy, retry: case.retry(cause), evidence: output.evidence() }
}
