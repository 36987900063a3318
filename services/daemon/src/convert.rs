//! Between CARLA's types and the API's.

use carlad_api::v1::{self, actor::Detail, traffic_light::State};
use carlad_dataset::geometry::{finite_transform, pose_view, rotation_view, vector_view};
use carlad_wire::{
    self as wire,
    stream::{ActorState, LightColor, TrafficLightState, WalkerState},
};

use crate::{Error, Result};

/// Refuses numbers that would crash the engine's physics.
pub(crate) fn transform(pose: v1::Pose) -> Result<wire::Transform> {
    finite_transform(pose)
        .map_err(|numbers| Error::invalid(format!("the pose {numbers:?} needs six finite numbers")))
}

/// As [`transform`], for the request's field `name`.
pub(crate) fn vector(name: &str, v1::Vector3 { x, y, z }: v1::Vector3) -> Result<wire::Vec3> {
    let numbers = [x, y, z].map(|number| number as f32);
    if !numbers.iter().all(|number| number.is_finite()) {
        return Err(Error::invalid(format!("{name} is {numbers:?}; give three finite numbers")));
    }
    Ok(numbers.into())
}

pub(crate) fn is_traffic_light(blueprint: &str) -> bool {
    blueprint == "traffic.traffic_light"
}

/// `state` is the actor in a frame of the world, if one has shown it.
pub(crate) fn actor_view(actor: &wire::Actor, state: Option<&ActorState>) -> v1::Actor {
    let attributes = actor.description.attributes.iter();
    let (detail, traffic_light_id) =
        state.map(|state| detail_view(actor.type_id(), state)).unwrap_or_default();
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
        angular_velocity: state.map(|state| vector_view(state.angular_velocity)),
        acceleration: state.map(|state| vector_view(state.acceleration)),
        detail,
        traffic_light_id,
    }
}

/// What only the actor's kind has, and the traffic light at which a vehicle is.
pub(crate) fn detail_view(blueprint: &str, state: &ActorState) -> (Option<Detail>, wire::ActorId) {
    if blueprint.starts_with("vehicle.") {
        let vehicle = state.detail.vehicle();
        let control = vehicle.control.map(|it| v1::VehicleControl {
            throttle: it.throttle,
            steer: it.steer,
            brake: it.brake,
            hand_brake: it.hand_brake,
            reverse: it.reverse,
            manual_gear_shift: it.manual_gear_shift,
            gear: it.gear,
        });
        (control.map(Detail::VehicleControl), vehicle.traffic_light.unwrap_or(0))
    } else if blueprint.starts_with("walker.") {
        let WalkerState { direction, speed, jump } = state.detail.walker();
        let control = v1::WalkerControl { direction: Some(vector_view(direction)), speed, jump };
        (Some(Detail::WalkerControl(control)), 0)
    } else {
        let light = is_traffic_light(blueprint).then(|| light_view(state.detail.traffic_light()));
        (light.map(Detail::TrafficLight), 0)
    }
}

fn light_view(light: TrafficLightState) -> v1::TrafficLight {
    let state = match light.color {
        LightColor::Red => State::Red,
        LightColor::Yellow => State::Yellow,
        LightColor::Green => State::Green,
        LightColor::Off => State::Off,
        LightColor::Unknown => State::Unspecified,
    };
    v1::TrafficLight {
        state: state.into(),
        elapsed_seconds: light.elapsed_time,
        green_seconds: light.green_time,
        yellow_seconds: light.yellow_time,
        red_seconds: light.red_time,
        frozen: light.frozen,
        opendrive_id: light.opendrive_id,
    }
}

pub(crate) fn recorded_light(light: carlad_recording::TrafficLight) -> State {
    State::from_str_name(&light.state_name().to_uppercase()).unwrap_or_default()
}

pub(crate) fn recorded_control(control: carlad_recording::VehicleControl) -> v1::VehicleControl {
    let carlad_recording::VehicleControl { steer, throttle, brake, hand_brake, gear, .. } = control;
    let (reverse, manual_gear_shift) = (gear < 0, false);
    v1::VehicleControl { throttle, steer, brake, hand_brake, reverse, manual_gear_shift, gear }
}

pub(crate) fn vehicle_control(control: v1::VehicleControl) -> Result<wire::VehicleControl> {
    let v1::VehicleControl { throttle, steer, brake, hand_brake, reverse, manual_gear_shift, gear } =
        control;
    for (name, value, least) in
        [("throttle", throttle, 0.0), ("steer", steer, -1.0), ("brake", brake, 0.0)]
    {
        if !(least..=1.0).contains(&value) {
            return Err(Error::invalid(format!(
                "{name} is {value}; give a number from {least} to 1"
            )));
        }
    }
    Ok(wire::VehicleControl {
        throttle,
        steer,
        brake,
        hand_brake,
        reverse,
        manual_gear_shift,
        gear,
    })
}

/// `place` turns a wheel's position in the world into one on the vehicle.
pub(crate) fn physics_view(
    physics: wire::VehiclePhysics,
    place: impl Fn(wire::Vec3) -> Option<wire::Vec3>,
) -> v1::VehiclePhysics {
    let wheels = physics.wheels.iter().map(|wheel| v1::vehicle_physics::Wheel {
        position: wheel.position.and_then(&place).map(vector_view),
        radius: wheel.radius,
        max_steer_angle: wheel.max_steer_angle,
        max_brake_torque: wheel.max_brake_torque,
        max_hand_brake_torque: wheel.max_hand_brake_torque,
        tire_friction: wheel.tire_friction,
        damping_rate: wheel.damping_rate,
    });
    let [full_throttle, engaged, disengaged] = physics.damping_rates;
    v1::VehiclePhysics {
        wheels: wheels.collect(),
        mass: physics.mass,
        center_of_mass: Some(vector_view(physics.center_of_mass)),
        drag_coefficient: physics.drag_coefficient,
        max_rpm: physics.max_rpm,
        moment_of_inertia: physics.moment_of_inertia,
        damping_rate_full_throttle: full_throttle,
        damping_rate_clutch_engaged: engaged,
        damping_rate_clutch_disengaged: disengaged,
        clutch_strength: physics.clutch_strength,
        automatic_gears: physics.automatic_gears,
        gear_switch_seconds: physics.gear_switch_time,
    }
}

pub(crate) fn walker_control(control: v1::WalkerControl) -> Result<WalkerState> {
    let v1::WalkerControl { direction, speed, jump } = control;
    if !speed.is_finite() {
        return Err(Error::invalid(format!("speed is {speed}; give metres a second, such as 1.4")));
    }
    let along_x = v1::Vector3 { x: 1.0, y: 0.0, z: 0.0 };
    Ok(WalkerState { direction: vector("direction", direction.unwrap_or(along_x))?, speed, jump })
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
