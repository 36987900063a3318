//! Questions about a recording. Each takes a fresh [`Reader`](crate::Reader) and makes one pass.

mod actor_table;
mod actors;
mod blocked;
mod collisions;
mod csv;
mod info;
mod scene;
mod selection;
mod trajectories;

pub(crate) use actor_table::ActorTable;
pub use actors::{Actor, actors, selected_actors};
pub use blocked::{BlockedOptions, Spell, blocked};
pub(crate) use collisions::ContactTracker;
pub use collisions::{Collision, Participant, Party, collisions};
pub use csv::starts_like_formula;
pub use info::{Info, Step, info};
pub use scene::Scene;
pub use selection::Selection;
pub use trajectories::{Sample, Trajectories, trajectories};

use std::ops::RangeInclusive;

use crate::{Ending, Error, Result};

/// What a query found in the whole frames of a recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Answer<T> {
    pub rows: Vec<T>,
    /// A cut-off recording deserves a warning: later rows are missing.
    pub ending: Ending,
}

pub(crate) fn require(
    holds: bool,
    name: &'static str,
    expected: &'static str,
    value: f64,
) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::BadArgument { name, expected, value }) }
}

/// Checks a range of recorded seconds.
pub(crate) fn require_range(times: &RangeInclusive<f64>) -> Result<()> {
    let (start, end) = (*times.start(), *times.end());
    require(start >= 0.0, "the start", "0 s or more", start)?;
    require(end >= start, "the end", "no earlier than the start", end)
}
