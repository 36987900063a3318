//! The blueprints. As between real builds, their indexes differ from one dialect to the next.

mod attributes;
mod models;
mod props;
mod variants;

use carlad_recording::ActorKind;
use carlad_wire::models::ModelClass;
pub(crate) use carlad_wire::tag;
use carlad_wire::{Attribute, AttributeType, Definition, SensorKind, Vec3};

use self::attributes as list;
pub(crate) use self::models::Catalogue;
pub(crate) use self::variants::sensor_index as variant_index;
use crate::dialect::Build;

pub(crate) const FRICTION_TRIGGER: &str = "static.trigger.friction";

/// What an actor is, whatever its description calls it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Body {
    pub kind: ActorKind,
    pub tag: u8,
    /// The box's centre in the actor's frame.
    pub centre: Vec3,
    /// Half sizes; zero for what cannot be seen.
    pub extent: Vec3,
    /// Red, green and blue.
    pub colour: [u8; 3],
}

impl Body {
    /// A box whose actor's origin is the middle of its underside.
    pub fn standing(kind: ActorKind, tag: u8, extent: [f32; 3], colour: [u8; 3]) -> Self {
        Self { kind, tag, centre: Vec3::new(0.0, 0.0, extent[2]), extent: extent.into(), colour }
    }
}

#[derive(Debug)]
pub(crate) struct Blueprint {
    pub definition: Definition,
    pub body: Body,
}

pub(crate) fn blueprints(build: Build, catalogue: Catalogue) -> Vec<Blueprint> {
    let blueprint = |id: String, body: Body, attributes: &[&str]| {
        let own_name = format!("s:ros_name={id}");
        let ros = if build.follows_0_9_16() { list::ROS_FRAME } else { &own_name };
        let entries = attributes.iter().chain([&ros]).flat_map(|list| list.split_whitespace());
        let attributes = entries.map(|entry| attribute(build, entry)).collect();
        Blueprint {
            definition: Definition { uid: 0, tags: id.replace('.', ","), id, attributes },
            body,
        }
    };

    let mut vehicles = Vec::new();
    for model in models::vehicles(build, catalogue) {
        let (base, tag, wheels) = match model.class {
            ModelClass::Van => ("van", tag::CAR, 4),
            ModelClass::Truck if model.id.ends_with("european_hgv") => ("truck", tag::TRUCK, 6),
            ModelClass::Truck => ("truck", tag::TRUCK, 4),
            ModelClass::Bus => ("bus", tag::BUS, 4),
            ModelClass::Motorcycle => ("motorcycle", tag::MOTORCYCLE, 2),
            ModelClass::Bicycle => ("bicycle", tag::BICYCLE, 2),
            _ => ("car", tag::CAR, 4),
        };
        let colour = models::default_colour(&model);
        let own = format!("c:color={colour} s:base_type!={base} i:number_of_wheels!={wheels}");
        let body = Body::standing(ActorKind::Vehicle, tag, model.extent, [128; 3]);
        vehicles.push(blueprint(model.id.into(), body, &[list::VEHICLE, &own]));
    }

    let mut others = Vec::new();
    for kind in SensorKind::all() {
        if let Some(attributes) = sensor_attributes(build, kind) {
            let body = Body { kind: ActorKind::Sensor, ..Body::default() };
            others.push(blueprint(kind.blueprint().into(), body, &attributes));
        }
    }
    for (id, attributes) in variants::blueprints(build) {
        let body = Body { kind: ActorKind::Sensor, ..Body::default() };
        others.push(blueprint(id.into(), body, &attributes));
    }
    for model in models::walkers(build, catalogue) {
        let age = match model.id {
            "walker.pedestrian.0050" | "walker.pedestrian.0051" => "s:age!=teenager",
            _ if model.class == ModelClass::Child => "s:age!=child",
            _ => "s:age!=adult",
        };
        let standing =
            Body::standing(ActorKind::Walker, tag::PEDESTRIAN, model.extent, [220, 120, 90]);
        let body = Body { centre: Vec3::default(), ..standing };
        others.push(blueprint(model.id.into(), body, &[list::WALKER, age]));
    }
    others.push(blueprint("controller.ai.walker".into(), Body::default(), &[list::CONTROLLER]));
    let prop = |(name, extent)| {
        let body = Body::standing(ActorKind::Other, tag::DYNAMIC, extent, [190, 150, 100]);
        let attributes = if name == "mesh" { list::MESH } else { list::PROP };
        blueprint(format!("static.prop.{name}"), body, &[attributes])
    };
    others.extend(props::PROPS.map(prop));

    others.rotate_right(build as usize);
    // Last, as the indexes before them are in recordings that users have.
    others.extend(props::SCENARIO_PROPS.map(prop));
    others.push(blueprint(FRICTION_TRIGGER.into(), Body::default(), &[list::FRICTION_TRIGGER]));
    if build.follows_0_9_16() {
        let body = Body { kind: ActorKind::Sensor, ..Body::default() };
        let id = SensorKind::CosmosVisualization.blueprint().into();
        others.push(blueprint(id, body, &[list::PLACED, list::TICK, list::CAMERA]));
    }
    vehicles.append(&mut others);
    vehicles.iter_mut().zip(1..).for_each(|(blueprint, uid)| blueprint.definition.uid = uid);
    vehicles
}

/// `None` for a sensor that this build lacks.
fn sensor_attributes(build: Build, kind: SensorKind) -> Option<Vec<&'static str>> {
    use SensorKind::*;
    use list::*;
    let (lidar, colour) = if build.is_ue5() { (LIDAR_UE5, COLOUR_UE5) } else { (LIDAR_UE4, "") };
    Some(match kind {
        Rss | CosmosVisualization => return None,
        Collision | LaneInvasion => vec![PLACED],
        Rgb => vec![PLACED, TICK, CAMERA, EFFECTS, colour],
        Dvs => vec![PLACED, TICK, CAMERA, EFFECTS, colour, DVS],
        Depth | Normals | OpticalFlow | SemanticSegmentation | InstanceSegmentation => {
            vec![PLACED, TICK, CAMERA]
        }
        Lidar => vec![PLACED, TICK, lidar, LIDAR_FIELD, LIDAR_LOSS],
        SemanticLidar => vec![PLACED, TICK, lidar, LIDAR_FIELD],
        Obstacle => vec![PLACED, TICK, OBSTACLE],
        Radar => vec![UNPLACED, TICK, RADAR],
        Imu => vec![UNPLACED, TICK, IMU],
        Gnss => vec![UNPLACED, TICK, GNSS],
    })
}

/// Reads one entry of the lists in [`attributes`].
fn attribute(build: Build, entry: &str) -> Attribute {
    let (name, values) = entry.split_once('=').unwrap_or((entry, ""));
    let (prefix, name) = name.split_once(':').unwrap_or(("", name));
    let kind = match prefix {
        "b" => AttributeType::Bool,
        "i" => AttributeType::Int,
        "s" => AttributeType::String,
        "c" => AttributeType::Color,
        _ => AttributeType::Float,
    };
    let recommended: Vec<String> = values.split('|').map(String::from).collect();
    let is_modifiable = !name.ends_with('!');
    Attribute {
        id: name.trim_end_matches('!').into(),
        type_code: build.attribute_code(kind),
        value: recommended[0].clone(),
        recommended: if is_modifiable { recommended } else { Vec::new() },
        is_modifiable,
        restrict_to_recommended: name == "exposure_mode",
    }
}
