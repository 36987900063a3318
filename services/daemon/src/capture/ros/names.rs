//! The names of frames and topics.

use std::collections::HashSet;

use carlad_api::v1::ErrorReason;
use carlad_wire::ActorId;

use crate::{Error, Result, capture::dataset::Plan};

pub(super) const WORLD: &str = "map";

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
    if first == Some(actor) { "base_link".into() } else { format!("actor_{actor}") }
}

pub(super) fn check_distinct(plan: &Plan) -> Result<()> {
    let carriers = plan.sensors.iter().filter_map(|it| Some(carrier(plan, it.parent?)));
    let mut taken: HashSet<_> = carriers.chain([WORLD.into()]).collect();
    for mount in &plan.sensors {
        let id = &mount.id;
        for name in [sensor(id)].into_iter().chain(mount.intrinsics.map(|_| optical(id))) {
            if let Some(name) = taken.replace(name) {
                let message =
                    format!("the ROS frame {name:?} of sensor {id:?} is taken; rename it");
                return Err(Error::new(ErrorReason::InvalidRig, message));
            }
        }
    }
    Ok(())
}
