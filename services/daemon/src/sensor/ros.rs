//! The topics on which the simulator itself publishes a sensor.

use carlad_api::v1;
use carlad_wire::{Actor, Description, Dialect, Release, SensorKind, stream::is_fisheye};

use super::plan::{SensorPlan, invalid, set};
use crate::{Result, lease::Lease};

const NAME: &str = "ros_name";
/// Far more than any rig nests. It ends the search if parents form a ring.
const MAX_ANCESTORS: usize = 16;

/// Names the topics after the sensor's ID, since CARLA's default changes with every spawn.
pub(super) fn name(
    description: &mut Description,
    spec: &v1::SensorSpec,
    kind: SensorKind,
) -> Result<()> {
    if kind == SensorKind::Obstacle || is_fisheye(&spec.blueprint) {
        return Err(invalid(format!("CARLA has no ROS 2 topic for {}; unset ros", spec.blueprint)));
    }
    let name = spec.attributes.get(NAME).cloned().unwrap_or_else(|| spec.id.replace('-', "_"));
    if !is_name(&name) {
        return Err(invalid(format!(
            "{name:?} cannot be part of a ROS 2 topic; set the attribute ros_name to letters, \
             digits and '_', with no digit first"
        )));
    }
    set(description, NAME, &name);
    Ok(())
}

/// The description to spawn, and its topics on this parent. If the plan asks for ROS 2, a topic
/// that ROS would refuse is an error.
pub(super) async fn prepare(
    lease: &Lease,
    plan: &SensorPlan,
    parent: Option<&Actor>,
) -> Result<(Description, Vec<String>)> {
    let (client, mut description) = (lease.simulator.client()?, plan.description.clone());
    let dialect = client.dialect().await?;
    let publishes_unasked = dialect.is_ue5_dev() && lease.server.status().view.ros.is_some();
    let is_published = plan.spec.ros
        || (publishes_unasked && name(&mut description, &plan.spec, plan.kind).is_ok());
    if !is_published {
        return Ok((description, Vec::new()));
    }

    let mut ancestors = Vec::from_iter(parent.cloned());
    while let Some(id) = ancestors.first().map(|it| it.parent_id).filter(|id| *id != 0)
        && ancestors.len() < MAX_ANCESTORS
        && let Some(next) = client.actors(&[id]).await?.pop()
    {
        ancestors.insert(0, next);
    }
    let own = description.attribute(NAME).unwrap_or_default();
    let topics = match base(dialect, own, &ancestors) {
        Ok(base) => suffixes(dialect, plan.kind).iter().map(|end| format!("{base}{end}")).collect(),
        Err(error) if plan.spec.ros => return Err(error),
        Err(_) => Vec::new(),
    };
    Ok((description, topics))
}

/// `ancestors` end with the parent.
fn base(dialect: Dialect, own: &str, ancestors: &[Actor]) -> Result<String> {
    let mut names = Vec::new();
    for actor in ancestors {
        let id = actor.id;
        match name_of(dialect, actor, own) {
            Some(name) if name.is_empty() => {
                return Err(invalid(format!(
                    "this build names only a vehicle with the role hero in ROS 2, so on actor {id} \
                     the topic would be /carla//{own}, which ROS refuses; give the parent that \
                     role, or unset ros"
                )));
            }
            Some(name) if !is_name(&name) => {
                return Err(invalid(format!(
                    "the ROS 2 name of actor {id}, {name:?}, cannot be part of a topic; spawn it \
                     with another ros_name, or unset ros"
                )));
            }
            name => names.extend(name),
        }
    }
    names.push(own.into());
    Ok(format!("/carla/{}", names.join("/")))
}

/// An ancestor's part of a topic, or `None` if CARLA leaves it out.
fn name_of(dialect: Dialect, actor: &Actor, own: &str) -> Option<String> {
    let (given, id, blueprint) = (actor.description.attribute(NAME)?, actor.id, actor.type_id());
    if dialect.release() == Release::V0_9_15 || dialect.is_ue5() {
        // The attribute defaults to the blueprint's id, of which these builds make a name.
        let name = match given {
            _ if given != blueprint => given.into(),
            _ if given.contains("vehicle") => format!("vehicle{id}"),
            _ => format!("{}__", given.rsplit('.').next()?),
        };
        return (!name.is_empty() && name != own).then_some(name);
    }
    let is_hero = blueprint.starts_with("vehicle.")
        && actor.description.attribute("role_name") == Some("hero");
    Some(match given {
        _ if !is_hero && !blueprint.starts_with("sensor.") => String::new(),
        "" => format!("actor{id}"),
        _ => given.into(),
    })
}

fn is_name(name: &str) -> bool {
    name.split('/').all(|token| {
        token.starts_with(|c: char| !c.is_ascii_digit())
            && token.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

fn suffixes(dialect: Dialect, kind: SensorKind) -> &'static [&'static str] {
    use SensorKind::*;
    let names_clouds = !matches!(dialect.release(), Release::V0_9_15 | Release::V0_10_0);
    match kind {
        Dvs => &["/image", "/camera_info", "/point_cloud"],
        Lidar | SemanticLidar | Radar if names_clouds => &["/point_cloud"],
        camera if camera.is_camera() => &["/image", "/camera_info"],
        _ => &[""],
    }
}
