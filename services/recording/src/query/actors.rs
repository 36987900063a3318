use std::io::Read;
use std::sync::Arc;

use super::{ActorTable, Answer};
use crate::{ActorId, BoundingBox, Pose, Reader, Result, Selection, Spawn};

/// One life of an actor, as far as the recording has been read.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Actor {
    /// Counts creations from 0. Unlike an id, it is never used again within a recording.
    pub index: usize,
    pub spawn: Arc<Spawn>,
    pub parent: Option<ActorId>,
    pub created: f64,
    pub destroyed: Option<f64>,
    /// Present if recorded, and finite.
    pub bounding_box: Option<BoundingBox>,
    /// The first recorded position. CARLA records none for sensors, lights and signs.
    pub first_pose: Option<Pose>,
    /// The latest recorded position, or else the pose at creation.
    pub pose: Pose,
    /// The position before [`Self::pose`]. CARLA's replayer shows a blend of the two.
    pub previous_pose: Pose,
    pub(crate) selected: bool,
}

impl Actor {
    pub(super) fn new(index: usize, spawn: Spawn, created: f64, selected: bool) -> Self {
        Self {
            index,
            parent: None,
            created,
            destroyed: None,
            bounding_box: None,
            first_pose: None,
            pose: spawn.pose,
            previous_pose: spawn.pose,
            spawn: Arc::new(spawn),
            selected,
        }
    }

    pub(super) fn move_to(&mut self, pose: Pose) {
        self.previous_pose = if self.first_pose.is_some() { self.pose } else { pose };
        self.first_pose.get_or_insert(pose);
        self.pose = pose;
    }
}

/// Every actor, in order of creation. An id that is used again gives a row for each life.
pub fn actors(reader: Reader<impl Read>) -> Result<Answer<Actor>> {
    lives(reader, ActorTable::default(), |_| true)
}

/// Those of [`actors`] that a selection covers.
pub fn selected_actors(reader: Reader<impl Read>, selection: &Selection) -> Result<Answer<Actor>> {
    lives(reader, ActorTable::selecting(selection), |actor| actor.selected)
}

fn lives(
    mut reader: Reader<impl Read>,
    mut table: ActorTable,
    keep: fn(&&Actor) -> bool,
) -> Result<Answer<Actor>> {
    let mut rows = Vec::new();
    let ending = reader.for_each(|frame| {
        table.apply_frame(frame, |_| {});
        rows.extend(table.destroyed().iter().filter(keep).cloned());
    })?;
    table.check_selection()?;
    rows.extend(table.alive().filter(keep).cloned());
    rows.sort_unstable_by_key(|actor| actor.index);
    Ok(Answer { rows, ending })
}
