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

macro_rules! weather_conversions {
    ($($field:ident),*) => {
        pub(crate) fn weather_view(weather: wire::Weather) -> v1::Weather {
            v1::Weather { $($field: weather.$field),* }
        }

        pub(crate) fn weather(view: v1::Weather) -> Result<wire::Weather> {
            $(if !view.$field.is_finite() {
                return Err(Error::invalid(concat!(stringify!($field), " needs a finite number")));
            })*
            Ok(wire::Weather { $($field: view.$field),* })
        }
    };
}

weather_conversions!(
    cloudiness,
    precipitation,
    precipitation_deposits,
    wind_intensity,
    sun_azimuth_angle,
    sun_altitude_angle,
    fog_density,
    fog_distance,
    fog_falloff,
    wetness,
    scattering_intensity,
    mie_scattering_scale,
    rayleigh_scattering_scale,
    dust_storm
);
