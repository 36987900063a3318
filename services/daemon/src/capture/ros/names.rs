//! The names of frames and topics.

use std::collections::HashSet;

use carlad_api::v1::ErrorReason;
use carlad_wire::ActorId;

use crate::{Error, Result, capture::dataset::Plan};

pub(super) const WORLD: &str = "map";
const FIRST_CARRIER: &str = "base_link";
const OTHER_CARRIER: &str = "actor_";

/// A sensor's frame, and its part of a topic. ROS takes no `-`, and no digit at the start.
pub(super) fn sensor(id: &str) -> String {
    let prefix = if id.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "sensor_" };
    format!("{prefix}{}", id.replace('-', "_"))
}

pub(super) fn optical(id: &str) -> String {
    format!("{}_optical", sensor(id))
}

/// The frame of an actor that carries sensors.
pub(super) fn carrier(plan: &Plan, actor: ActorId) -> String {
    let first = plan.sensors.iter().find_map(|sensor| sensor.parent);
    if first == Some(actor) { FIRST_CARRIER.into() } else { format!("{OTHER_CARRIER}{actor}") }
}

pub(super) fn check_distinct(sensors: &[crate::sensor::Plan]) -> Result<()> {
    let mut taken = HashSet::from([WORLD.to_owned(), FIRST_CARRIER.to_owned()]);
    for planned in sensors {
        let id = &planned.spec.id;
        for name in [sensor(id)].into_iter().chain(planned.intrinsics.map(|_| optical(id))) {
            let actor = name.strip_prefix(OTHER_CARRIER).and_then(|id| id.parse::<ActorId>().ok());
            if actor.is_some() || !taken.insert(name.clone()) {
                let message =
                    format!("the ROS frame {name:?} of sensor {id:?} is taken; rename it");
                return Err(Error::new(ErrorReason::InvalidRig, message));
            }
        }
    }
    Ok(())
}
