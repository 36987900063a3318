//! The messages of `carla_msgs` and `derived_object_msgs`, by field name.

use carlad_api::v1::{self, actor::Detail, traffic_light::State};
use carlad_dataset::{
    geometry::transform,
    ros::{axes, names, world::box_size},
};
use carlad_wire::models::{ModelClass, model};
use serde_json::{Value, json};

use crate::bridge::diagnostics::without_nul;

fn header(stamp: u64) -> Value {
    let stamp = json!({ "sec": stamp / 1_000_000_000, "nanosec": stamp % 1_000_000_000 });
    json!({ "stamp": stamp, "frame_id": names::WORLD })
}

fn xyz([x, y, z]: [f64; 3]) -> Value {
    json!({ "x": x, "y": y, "z": z })
}

fn pose(actor: &v1::Actor) -> Value {
    let [ahead, left, up, x, y, z, w] = axes::pose(transform(actor.pose));
    json!({ "position": xyz([ahead, left, up]), "orientation": { "x": x, "y": y, "z": z, "w": w } })
}

fn role(actor: &v1::Actor) -> String {
    without_nul(actor.attributes.get("role_name").map_or("", String::as_str))
}

pub fn run_state(frame: &v1::Bundle, is_synchronous: bool, is_paused: bool) -> Value {
    json!({
        "frame": frame.number,
        "fixed_delta_seconds": frame.delta_seconds,
        "synchronous_mode": is_synchronous,
        "synchronous_mode_running": !is_paused,
    })
}

pub fn world_info(map: &str, open_drive: &str) -> Value {
    json!({ "map_name": without_nul(map), "opendrive": open_drive })
}

pub fn vehicle_status(stamp: u64, actor: &v1::Actor) -> Value {
    let control = match actor.detail {
        Some(Detail::VehicleControl(control)) => control,
        _ => v1::VehicleControl::default(),
    };
    let v1::Vector3 { x, y, z } = actor.velocity.unwrap_or_default();
    json!({
        "header": header(stamp),
        "velocity": x.hypot(y).hypot(z),
        "acceleration": { "linear": xyz(axes::vector(actor.acceleration)) },
        "orientation": pose(actor)["orientation"],
        "control": {
            "throttle": control.throttle,
            "steer": control.steer,
            "brake": control.brake,
            "hand_brake": control.hand_brake,
            "reverse": control.reverse,
            "gear": control.gear,
            "manual_gear_shift": control.manual_gear_shift,
        },
    })
}

/// As in ros-bridge, a wheel's radius is in centimetres.
pub fn vehicle_info(actor: &v1::Actor, physics: &v1::VehiclePhysics) -> Value {
    let wheels = physics.wheels.iter().map(|wheel| {
        json!({
            "tire_friction": wheel.tire_friction,
            "damping_rate": wheel.damping_rate,
            "max_steer_angle": wheel.max_steer_angle.to_radians(),
            "radius": 100.0 * wheel.radius,
            "max_brake_torque": wheel.max_brake_torque,
            "max_handbrake_torque": wheel.max_hand_brake_torque,
            "position": xyz(axes::vector(wheel.position)),
        })
    });
    json!({
        "id": actor.id,
        "type": without_nul(&actor.blueprint),
        "rolename": role(actor),
        "wheels": Value::from_iter(wheels),
        "max_rpm": physics.max_rpm,
        "moi": physics.moment_of_inertia,
        "damping_rate_full_throttle": physics.damping_rate_full_throttle,
        "damping_rate_zero_throttle_clutch_engaged": physics.damping_rate_clutch_engaged,
        "damping_rate_zero_throttle_clutch_disengaged": physics.damping_rate_clutch_disengaged,
        "use_gear_autobox": physics.automatic_gears,
        "gear_switch_time": physics.gear_switch_seconds,
        "clutch_strength": physics.clutch_strength,
        "mass": physics.mass,
        "drag_coefficient": physics.drag_coefficient,
        "center_of_mass": xyz(axes::vector(physics.center_of_mass)),
    })
}

/// A light's id, and its state as `CarlaTrafficLightStatus` numbers it.
pub fn light_state(light: &v1::Actor) -> (u32, u8) {
    let state = match &light.detail {
        Some(Detail::TrafficLight(signal)) => signal.state(),
        _ => State::Unspecified,
    };
    let known = [State::Red, State::Yellow, State::Green, State::Off];
    (light.id, known.iter().position(|it| *it == state).unwrap_or(known.len()) as u8)
}

pub fn light_states(lights: &[v1::Actor]) -> Value {
    let states =
        lights.iter().map(light_state).map(|(id, state)| json!({ "id": id, "state": state }));
    json!({ "traffic_lights": Value::from_iter(states) })
}

/// A light's box is its trigger volume.
pub fn light_infos(lights: &[v1::Actor]) -> Value {
    let infos = lights.iter().map(|light| {
        let center = xyz(axes::vector(light.bounding_box.unwrap_or_default().center));
        let volume = json!({ "center": center, "size": xyz(box_size(light)) });
        json!({ "id": light.id, "transform": pose(light), "trigger_volume": volume })
    });
    json!({ "traffic_lights": Value::from_iter(infos) })
}

pub fn actor_list<'a>(actors: impl Iterator<Item = &'a v1::Actor>) -> Value {
    let infos = actors.map(|actor| {
        let kind = without_nul(&actor.blueprint);
        json!({ "id": actor.id, "parent_id": actor.parent_id, "type": kind, "rolename": role(actor) })
    });
    json!({ "actors": Value::from_iter(infos) })
}

pub fn objects(stamp: u64, actors: &[&v1::Actor]) -> Value {
    const BOX: u8 = 1;
    let objects = actors.iter().map(|actor| {
        let (linear, angular) =
            (axes::vector(actor.velocity), axes::turn_rate(actor.angular_velocity));
        json!({
            "header": header(stamp),
            "id": actor.id,
            "pose": pose(actor),
            "twist": { "linear": xyz(linear), "angular": xyz(angular) },
            "accel": { "linear": xyz(axes::vector(actor.acceleration)) },
            "shape": { "type": BOX, "dimensions": box_size(actor) },
            "object_classified": true,
            "classification": classification(&actor.blueprint),
            "classification_certainty": u8::MAX,
        })
    });
    json!({ "header": header(stamp), "objects": Value::from_iter(objects) })
}

/// As `derived_object_msgs/Object` numbers them.
fn classification(blueprint: &str) -> u8 {
    const PEDESTRIAN: u8 = 4;
    const BIKE: u8 = 5;
    const CAR: u8 = 6;
    const TRUCK: u8 = 7;
    const MOTORCYCLE: u8 = 8;
    match model(blueprint).map(|it| it.class) {
        _ if blueprint.starts_with("walker.") => PEDESTRIAN,
        Some(ModelClass::Bicycle) => BIKE,
        Some(ModelClass::Motorcycle) => MOTORCYCLE,
        Some(ModelClass::Truck | ModelClass::Bus) => TRUCK,
        _ => CAR,
    }
}
