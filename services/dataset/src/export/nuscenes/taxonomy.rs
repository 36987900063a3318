//! nuScenes's categories, attributes and levels of visibility, and which of them an object has.

use carlad_wire::models::{ModelClass, model};
use serde_json::{Value, json};

use super::tables::Token;
use crate::truth::{Class, Object, Xyz};

/// All of them, as tools look them up by name. The devkit cannot draw any other.
#[rustfmt::skip]
const CATEGORIES: [&str; 23] = [
    "animal", "human.pedestrian.adult", "human.pedestrian.child",
    "human.pedestrian.construction_worker", "human.pedestrian.personal_mobility",
    "human.pedestrian.police_officer", "human.pedestrian.stroller", "human.pedestrian.wheelchair",
    "movable_object.barrier", "movable_object.debris", "movable_object.pushable_pullable",
    "movable_object.trafficcone", "static_object.bicycle_rack", "vehicle.bicycle",
    "vehicle.bus.bendy", "vehicle.bus.rigid", "vehicle.car", "vehicle.construction",
    "vehicle.emergency.ambulance", "vehicle.emergency.police", "vehicle.motorcycle",
    "vehicle.trailer", "vehicle.truck",
];
#[rustfmt::skip]
const ATTRIBUTES: [&str; 8] = [
    "vehicle.moving", "vehicle.stopped", "vehicle.parked", "cycle.with_rider", "cycle.without_rider",
    "pedestrian.sitting_lying_down", "pedestrian.standing", "pedestrian.moving",
];
/// Each level's token, its name, and the visible share that it reaches to.
const LEVELS: [(&str, &str, f32); 4] =
    [("1", "v0-40", 0.4), ("2", "v40-60", 0.6), ("3", "v60-80", 0.8), ("4", "v80-100", 1.0)];
/// In metres a second.
pub(super) const MOVING_SPEED: f64 = 0.2;

pub(super) fn tables() -> [(&'static str, Value); 3] {
    let named =
        |name: &str| json!({ "token": Token::named(name), "name": name, "description": "" });
    let levels = LEVELS.map(|(token, level, _)| {
        let description = format!("{}% is visible to the cameras", level.trim_start_matches('v'));
        json!({ "token": token, "level": level, "description": description })
    });
    [
        ("category", CATEGORIES.into_iter().map(named).collect()),
        ("attribute", ATTRIBUTES.into_iter().map(named).collect()),
        ("visibility", levels.into_iter().collect()),
    ]
}

/// `None` for what nuScenes has none for, such as a traffic light.
pub(super) fn category(object: &Object<'_>) -> Option<&'static str> {
    let blueprint = object.actor.map_or("", |actor| &actor.blueprint);
    let is_child = || model(blueprint).is_some_and(|it| it.class == ModelClass::Child);
    Some(match object.class {
        Class::Car | Class::Van => "vehicle.car",
        Class::Truck => "vehicle.truck",
        Class::Bus => "vehicle.bus.rigid",
        Class::Motorcycle => "vehicle.motorcycle",
        Class::Bicycle => "vehicle.bicycle",
        Class::Pedestrian if is_child() => "human.pedestrian.child",
        Class::Pedestrian => "human.pedestrian.adult",
        Class::Prop if blueprint.contains("cone") => "movable_object.trafficcone",
        Class::Prop if blueprint.contains("barrier") => "movable_object.barrier",
        Class::Prop | Class::TrafficLight | Class::TrafficSign => return None,
    })
}

/// `None` also where it takes a velocity that is unknown.
pub(super) fn attribute(object: &Object<'_>) -> Option<&'static str> {
    let velocity = object.actor.map_or(Some(Xyz::default()), |actor| actor.velocity);
    let moves = velocity.map(|it| it.precise().length() > MOVING_SPEED);
    Some(match object.class {
        Class::Prop => return None,
        Class::Pedestrian if moves? => "pedestrian.moving",
        Class::Pedestrian => "pedestrian.standing",
        class if class.has_two_wheels() && object.is_traffic() => "cycle.with_rider",
        class if class.has_two_wheels() => "cycle.without_rider",
        _ if moves? => "vehicle.moving",
        _ if object.is_traffic() => "vehicle.stopped",
        _ => "vehicle.parked",
    })
}

pub(super) fn visibility(share: f32) -> &'static str {
    LEVELS.iter().find(|(.., most)| share < *most).unwrap_or(&LEVELS[3]).0
}
