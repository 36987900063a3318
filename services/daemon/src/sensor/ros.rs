//! The topics on which the simulator itself publishes a sensor.

use carlad_api::v1;
use carlad_wire::{Actor, Description, SensorKind};

use super::plan::{invalid, set};
use crate::Result;

const NAME: &str = "ros_name";

/// Names the topics after the sensor's ID, since CARLA's default changes with every spawn.
pub(super) fn name(
    description: &mut Description,
    spec: &v1::SensorSpec,
    kind: SensorKind,
) -> Result<()> {
    if suffixes(kind).is_empty() {
        return Err(invalid(format!("CARLA has no ROS 2 topic for {}; unset ros", spec.blueprint)));
    }
    let name = spec.attributes.get(NAME).cloned().unwrap_or_else(|| spec.id.replace('-', "_"));
    let is_token = |token: &str| {
        token.starts_with(|c: char| !c.is_ascii_digit())
            && token.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    if !name.split('/').all(is_token) {
        return Err(invalid(format!(
            "{name:?} cannot be part of a ROS 2 topic; set the attribute ros_name to letters, \
             digits and '_', with no digit first"
        )));
    }
    set(description, NAME, &name);
    Ok(())
}

pub(super) fn topics(kind: SensorKind, sensor: &Actor, parent: Option<&Actor>) -> Vec<String> {
    let names: Vec<_> = parent.into_iter().chain([sensor]).filter_map(name_of).collect();
    suffixes(kind).iter().map(|suffix| format!("/carla/{}{suffix}", names.join("/"))).collect()
}

fn name_of(actor: &Actor) -> Option<String> {
    Some(match actor.description.attribute(NAME)? {
        "" => format!("actor{}", actor.id),
        // Older builds default to the blueprint's id, and make a name of that.
        name if name == actor.type_id() && name.contains("vehicle") => {
            format!("vehicle{}", actor.id)
        }
        name if name == actor.type_id() => format!("{}__", name.rsplit('.').next()?),
        name => name.into(),
    })
}

fn suffixes(kind: SensorKind) -> &'static [&'static str] {
    use SensorKind::*;
    match kind {
        Dvs => &["/image", "/camera_info", "/point_cloud"],
        Lidar | SemanticLidar | Radar => &["/point_cloud"],
        Imu | Gnss | Collision => &[""],
        camera if camera.is_camera() => &["/image", "/camera_info"],
        _ => &[],
    }
}
