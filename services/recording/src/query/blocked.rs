use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::Read;
use std::sync::Arc;

use super::{ActorTable, Answer, require};
use crate::{Actor, Reader, Result, Selection, Spawn, Vector};

/// What counts as blocked.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BlockedOptions {
    /// The shortest spell to report, in seconds. 30 by default.
    pub min_time: f64,
    /// How far an actor must get to count as moving, in metres. 1 by default.
    pub min_distance: f64,
    pub selection: Selection,
}

impl BlockedOptions {
    /// Limits in seconds and metres, for vehicles and walkers.
    pub fn new(min_time: f64, min_distance: f64) -> Self {
        Self { min_time, min_distance, selection: Selection::default() }
    }
}

impl Default for BlockedOptions {
    fn default() -> Self {
        Self::new(30.0, 1.0)
    }
}

/// A stretch of time in which an actor stayed in one place. Waiting at a red light counts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Spell {
    pub spawn: Arc<Spawn>,
    pub start: f64,
    pub duration: f64,
    pub location: Vector,
}

/// Where an actor was when it last counted as moving, and since when it has been seen near there.
struct Anchor {
    location: Vector,
    since: Option<f64>,
}

/// The spells in which selected actors were blocked, longest first.
pub fn blocked(mut reader: Reader<impl Read>, options: &BlockedOptions) -> Result<Answer<Spell>> {
    let &BlockedOptions { min_time, min_distance, ref selection } = options;
    require(min_time >= 0.0, "the minimum time", "0 s or more", min_time)?;
    require(min_distance > 0.0, "the minimum distance", "more than 0 m", min_distance)?;

    let mut rows = Vec::new();
    let mut close = |actor: &Actor, anchor: Option<Anchor>, end: f64| {
        if let Some(Anchor { location, since: Some(start) }) = anchor
            && end - start >= min_time
        {
            let spawn = Arc::clone(&actor.spawn);
            rows.push(Spell { spawn, start, duration: end - start, location });
        }
    };
    let (mut table, mut now) = (ActorTable::selecting(selection), 0.0);
    let mut anchors = HashMap::<usize, Anchor>::new();
    let ending = reader.for_each(|frame| {
        now = frame.time();
        table.apply_frame(frame, |actor| {
            let here = Anchor { location: actor.pose.location, since: None };
            match anchors.entry(actor.index) {
                Entry::Occupied(old)
                    if old.get().location.distance(here.location) < min_distance =>
                {
                    old.into_mut().since.get_or_insert(now);
                }
                Entry::Occupied(mut old) => close(actor, Some(old.insert(here)), now),
                Entry::Vacant(first) => {
                    first.insert(here);
                }
            }
        });
        table.destroyed().iter().for_each(|actor| close(actor, anchors.remove(&actor.index), now));
    })?;
    table.check_selection()?;
    table.alive().for_each(|actor| close(actor, anchors.remove(&actor.index), now));
    rows.sort_by(|a, b| b.duration.total_cmp(&a.duration).then(a.spawn.id.cmp(&b.spawn.id)));
    Ok(Answer { rows, ending })
}
