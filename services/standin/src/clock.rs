//! When a synchronous world may run its next frame.

use std::collections::HashMap;

use crate::dialect::Build;

/// The step that ue4-dev assumes, and sets, for a synchronous world without a fixed one.
pub(crate) const DEFAULT_STEP: f64 = 0.05;
/// The target of a connection that has not cued yet. Only an episode's first frame lies before it.
const FIRST_TARGET: f64 = 1e-6;

#[derive(Debug)]
pub(crate) enum Clock {
    /// Each cue runs one frame. An asynchronous world saves them up.
    Counted { synchronous: bool, cues: u64, drops_saved_cues: bool },
    /// ue4-dev: the time up to which each synchronous connection lets the world run. The world is
    /// synchronous while there is any, whatever its settings say.
    Targets(HashMap<u64, f64>),
}

impl Clock {
    pub fn new(build: Build) -> Self {
        match build {
            Build::Dev => Self::Targets(HashMap::new()),
            _ => {
                Self::Counted { synchronous: false, cues: 0, drops_saved_cues: build.is_ue5_dev() }
            }
        }
    }

    pub fn is_synchronous(&self) -> bool {
        match self {
            Self::Counted { synchronous, .. } => *synchronous,
            Self::Targets(targets) => !targets.is_empty(),
        }
    }

    pub fn set_synchronous(&mut self, connection: u64, wanted: bool) {
        match self {
            Self::Counted { synchronous, cues, drops_saved_cues } => {
                if wanted && !*synchronous && *drops_saved_cues {
                    *cues = 0;
                }
                *synchronous = wanted;
            }
            Self::Targets(_) if !wanted => self.disconnect(connection),
            // A second connection becomes synchronous only with its first cue.
            Self::Targets(targets) if targets.is_empty() => {
                targets.insert(connection, FIRST_TARGET);
            }
            Self::Targets(_) => {}
        }
    }

    /// `target` is the elapsed time plus the step.
    pub fn cue(&mut self, connection: u64, target: f64) {
        match self {
            Self::Counted { cues, .. } => *cues += 1,
            Self::Targets(targets) if targets.is_empty() => {}
            Self::Targets(targets) => drop(targets.insert(connection, target)),
        }
    }

    pub fn disconnect(&mut self, connection: u64) {
        if let Self::Targets(targets) = self {
            targets.remove(&connection);
        }
    }

    pub fn awaits_cue(&self, elapsed: f64) -> bool {
        match self {
            Self::Counted { synchronous, cues, .. } => *synchronous && *cues == 0,
            Self::Targets(targets) => targets.values().any(|target| *target <= elapsed),
        }
    }

    pub fn begin_frame(&mut self) {
        if let Self::Counted { synchronous: true, cues, .. } = self {
            *cues = cues.saturating_sub(1);
        }
    }
}
