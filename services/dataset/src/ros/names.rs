//! The names of frames and topics.

use std::collections::HashSet;

use carlad_wire::{ActorId, SensorKind};

use crate::{Error, Result, dataset::DatasetSpec};

pub(super) const WORLD: &str = "map";
const FIRST_PARENT: &str = "base_link";
const OTHER_PARENT: &str = "actor_";

/// A sensor's frame, and its part of a topic. ROS takes no `-`, and no digit at the start.
pub(super) fn sensor(id: &str) -> String {
    let prefix = if id.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "sensor_" };
    format!("{prefix}{}", id.replace('-', "_"))
}

pub(super) fn optical(id: &str) -> String {
    format!("{}_optical", sensor(id))
}

/// The frame of an actor that carries sensors.
pub(super) fn parent(spec: &DatasetSpec, actor: ActorId) -> String {
    let first = spec.sensors.iter().find_map(|sensor| sensor.parent);
    if first == Some(actor) { FIRST_PARENT.into() } else { format!("{OTHER_PARENT}{actor}") }
}

pub(crate) fn check_distinct<'a>(
    sensors: impl IntoIterator<Item = (&'a str, SensorKind)>,
) -> Result<()> {
    let mut taken = HashSet::from([WORLD.to_owned(), FIRST_PARENT.to_owned()]);
    for (id, kind) in sensors {
        for name in [sensor(id)].into_iter().chain(kind.is_camera().then(|| optical(id))) {
            let actor = name.strip_prefix(OTHER_PARENT).and_then(|id| id.parse::<ActorId>().ok());
            if actor.is_some() || !taken.insert(name.clone()) {
                return Err(Error::RosFrameTaken { frame: name, sensor: id.into() });
            }
        }
    }
    Ok(())
}
