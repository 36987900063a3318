//! Between CARLA's types and the API's.

use carlad_api::v1;
use carlad_dataset::geometry::{finite_transform, pose_view, rotation_view, vector_view};
use carlad_wire::{self as wire, stream::ActorState};

use crate::{Error, Result};

/// Refuses numbers that would crash the engine's physics.
pub(crate) fn transform(pose: v1::Pose) -> Result<wire::Transform> {
    finite_transform(pose)
        .map_err(|numbers| Error::invalid(format!("the pose {numbers:?} needs six finite numbers")))
}

/// `state` is the actor in a frame of the world, if one has shown it.
pub(crate) fn actor_view(actor: &wire::Actor, state: Option<&ActorState>) -> v1::Actor {
    let attributes = actor.description.attributes.iter();
    v1::Actor {
        id: actor.id,
        blueprint: actor.type_id().into(),
        attributes: attributes.map(|set| (set.id.clone(), set.value.clone())).collect(),
        parent_id: actor.parent_id,
        pose: state.map(|state| pose_view(state.transform)),
        velocity: state.map(|state| vector_view(state.velocity)),
        bounding_box: Some(v1::BoundingBox {
            center: Some(vector_view(actor.bounding_box.location)),
            extent: Some(vector_view(actor.bounding_box.extent)),
            rotation: Some(rotation_view(actor.bounding_box.rotation)),
        }),
    }
}

pub(crate) fn vehicle_control(control: v1::VehicleControl) -> Result<wire::VehicleControl> {
    let v1::VehicleControl { throttle, steer, brake, hand_brake, reverse } = control;
    for (name, value, least) in
        [("throttle", throttle, 0.0), ("steer", steer, -1.0), ("brake", brake, 0.0)]
    {
        if !(least..=1.0).contains(&value) {
            return Err(Error::invalid(format!(
                "{name} is {value}; give a number from {least} to 1"
            )));
        }
    }
    Ok(wire::VehicleControl { throttle, steer, brake, hand_brake, reverse, ..Default::default() })
}

pub(crate) fn settings_view(settings: &wire::Settings) -> v1::WorldSettings {
    v1::WorldSettings {
        synchronous: Some(settings.synchronous_mode),
        fixed_delta_seconds: Some(settings.fixed_delta_seconds.unwrap_or_default()),
        no_rendering: Some(settings.no_rendering_mode),
    }
}

pub(crate) fn weather(view: v1::Weather) -> Result<wire::Weather> {
    let mut weather = carlad_dataset::weather::weather(view);
    let bad = weather.parameters().into_iter().find(|(_, value)| !value.is_finite());
    let error = bad.map(|(name, _)| Error::invalid(format!("{name} needs a finite number")));
    error.map_or(Ok(weather), Err)
}
