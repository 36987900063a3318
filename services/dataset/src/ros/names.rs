//! The names of frames and topics.

use std::collections::HashSet;

use carlad_api::v1::{self, actor_selector::By};
use carlad_wire::{ActorId, SensorKind};

use crate::{Error, Result, dataset::DatasetSpec};

/// The frame of the world.
pub const WORLD: &str = "map";
const FIRST_PARENT: &str = "base_link";
const OTHER_PARENT: &str = "actor_";

/// The topic of a vehicle's or a sensor's name.
pub fn live_topic(name: &str) -> String {
    format!("/carla/{name}")
}

/// Any text as one part of a live name. ROS takes letters, digits and `_`, and no digit first.
pub(crate) fn token(text: &str) -> String {
    let prefix = if text.starts_with(|c: char| !c.is_ascii_digit()) { "" } else { "sensor_" };
    format!("{prefix}{}", text.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

/// The live name of a sensor on this vehicle, or on none.
pub(crate) fn within(vehicle: Option<&str>, id: &str) -> String {
    vehicle.map_or_else(|| token(id), |vehicle| format!("{vehicle}/{}", token(id)))
}

/// The live name of a vehicle that has no other.
pub(crate) fn vehicle(selector: &v1::ActorSelector) -> String {
    match &selector.by {
        Some(By::Role(role)) => token(role),
        Some(By::Id(id)) => format!("{OTHER_PARENT}{id}"),
        None => FIRST_PARENT.into(),
    }
}

/// Gives each sensor a whole live name, and refuses names that cannot be used.
pub fn complete(bag: &mut v1::BagOptions, sensors: &[v1::SensorSpec]) -> Result<()> {
    let is_name = |name: &str| name.split('/').all(|part| token(part) == part);
    let is_topic = |topic: &&String| topic.strip_prefix('/').is_some_and(is_name);
    let bad_topic = bag.renamed_topics.values().find(|topic| !is_topic(topic));
    if let Some(text) = bad_topic.or(bag.sensor_names.values().find(|name| !is_name(name))) {
        return Err(Error::RosName(text.clone()));
    }
    let given = bag.sensor_names.clone();
    // The first name of a parent's sensors that has a vehicle's in it names them all.
    let frame_of = |parent: &v1::ActorSelector| {
        let carried = sensors.iter().filter(|spec| spec.parent.as_ref() == Some(parent));
        let mut named = carried.filter_map(|spec| given.get(&spec.id)?.split_once('/'));
        named.next().map_or_else(|| vehicle(parent), |(frame, _)| frame.into())
    };
    let (mut taken, mut parents) = (HashSet::from([WORLD.to_owned()]), Vec::new());
    for spec in sensors.iter().filter(|_| bag.live_names) {
        let own = given.get(&spec.id).and_then(|name| name.rsplit('/').next());
        let frame = spec.parent.as_ref().map(frame_of);
        let name = within(frame.as_deref(), own.unwrap_or(&spec.id));
        if let Some(frame) = frame.filter(|_| !parents.contains(&&spec.parent)) {
            parents.push(&spec.parent);
            claim(&mut taken, frame, &spec.id)?;
        }
        claim(&mut taken, name.clone(), &spec.id)?;
        bag.sensor_names.insert(spec.id.clone(), name);
    }
    Ok(())
}

/// The name of the vehicle in a sensor's live name.
pub(super) fn live_parent(name: &str) -> &str {
    name.split('/').next().unwrap_or_default()
}

fn claim(taken: &mut HashSet<String>, frame: String, sensor: &str) -> Result<()> {
    match taken.replace(frame) {
        Some(frame) => Err(Error::RosFrameTaken { frame, sensor: sensor.into() }),
        None => Ok(()),
    }
}

/// A sensor's default frame, and its part of a topic. ROS takes no `-`, and no digit at the start.
pub(super) fn sensor(id: &str) -> String {
    let prefix = if id.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "sensor_" };
    format!("{prefix}{}", id.replace('-', "_"))
}

pub(super) fn optical(id: &str) -> String {
    format!("{}_optical", sensor(id))
}

/// The default frame of an actor that carries sensors.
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
