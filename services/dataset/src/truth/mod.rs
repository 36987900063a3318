//! What is in the world in one frame, as `actors.jsonl` and `map_objects.jsonl` hold it.

mod class;
mod map;
mod shapes;

use carlad_api::v1::{self, actor::Detail};
use carlad_wire::{ActorId, Transform};
use serde::{Deserialize, Serialize};

pub use self::{
    class::{Class, mend_box},
    map::{MESH_TAGS, MapObject, Mesh, map_objects, mend_prop_box},
    shapes::{Cuboid, Pose, Xyz},
};
use crate::geometry::transform;

/// The track ids of actors that are not in the recording begin here.
const UNRECORDED: u64 = 1 << 47;

/// One line of `actors.jsonl`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Truth {
    /// Counts from 0.
    pub frame: u64,
    /// Recorded seconds.
    pub time: f64,
    /// The actor that carries the rig's first mounted sensor.
    #[serde(default)]
    pub ego: Option<Ego>,
    /// The vehicles and walkers.
    pub actors: Vec<Actor>,
    /// The spawned props.
    #[serde(default)]
    pub props: Vec<Actor>,
    /// The recorded lights, or without a readable recording the world's.
    #[serde(default)]
    pub traffic_lights: Vec<TrafficLight>,
}

/// A vehicle, a walker or a prop. The fields with defaults are missing from early datasets.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[allow(missing_docs, reason = "the manual describes the fields")]
pub struct Actor {
    pub id: ActorId,
    pub recorded_id: Option<ActorId>,
    #[serde(default)]
    pub track_id: u64,
    #[serde(default)]
    pub class: Class,
    pub blueprint: String,
    pub role: Option<String>,
    pub pose: Pose,
    #[serde(rename = "box")]
    pub bounds: Cuboid,
    #[serde(default)]
    pub velocity: Option<Xyz>,
    #[serde(default)]
    pub acceleration: Option<Xyz>,
    #[serde(default)]
    pub angular_velocity: Option<Xyz>,
    #[serde(default)]
    pub control: Option<Control>,
    #[serde(default)]
    pub underground: bool,
}

/// A vehicle's inputs.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[allow(missing_docs, reason = "as in carla.VehicleControl")]
pub struct Control {
    pub throttle: f32,
    pub steer: f32,
    pub brake: f32,
    pub hand_brake: bool,
    pub gear: i32,
}

/// What a vehicle's own bus would tell.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[allow(missing_docs, reason = "the manual describes the fields")]
pub struct Ego {
    pub id: ActorId,
    pub track_id: u64,
    pub speed: Option<f32>,
    /// In its own axes.
    pub acceleration: Option<Xyz>,
    #[serde(flatten)]
    pub control: Option<Control>,
}

/// A traffic light's state.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[allow(missing_docs, reason = "the manual describes the fields")]
pub struct TrafficLight {
    pub id: Option<ActorId>,
    pub recorded_id: Option<ActorId>,
    pub location: Xyz,
    pub state: LightState,
}

/// What a traffic light shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each name is its description")]
pub enum LightState {
    Red,
    Yellow,
    Green,
    Off,
    Unknown,
}

impl From<v1::traffic_light::State> for LightState {
    fn from(state: v1::traffic_light::State) -> Self {
        use v1::traffic_light::State;
        match state {
            State::Red => Self::Red,
            State::Yellow => Self::Yellow,
            State::Green => Self::Green,
            State::Off => Self::Off,
            State::Unspecified => Self::Unknown,
        }
    }
}

impl Actor {
    /// `recorded` is its recorded id, and how many recorded actors had that id before it. An actor
    /// below the height `floor` is underground.
    pub fn new(actor: &v1::Actor, recorded: Option<(ActorId, u32)>, floor: f32) -> Self {
        let finite = |vector: Option<v1::Vector3>| vector.map(Xyz::from).filter(Xyz::is_finite);
        let control = match actor.detail {
            Some(Detail::VehicleControl(it)) => Some(it),
            _ => None,
        };
        Self {
            id: actor.id,
            recorded_id: recorded.map(|(id, _)| id),
            track_id: match recorded {
                Some((id, earlier_lives)) => u64::from(earlier_lives) << 32 | u64::from(id),
                None => UNRECORDED + u64::from(actor.id),
            },
            class: Class::of_actor(&actor.blueprint, &actor.attributes),
            blueprint: actor.blueprint.clone(),
            role: actor.attributes.get("role_name").cloned(),
            pose: actor.pose.into(),
            bounds: Cuboid::of_actor(actor),
            velocity: finite(actor.velocity),
            acceleration: finite(actor.acceleration),
            angular_velocity: finite(actor.angular_velocity),
            control: control.map(|it| Control {
                throttle: it.throttle,
                steer: it.steer,
                brake: it.brake,
                hand_brake: it.hand_brake,
                gear: it.gear,
            }),
            underground: transform(actor.pose).location.z < floor,
        }
    }

    /// The velocity of the point of its body that is at `place`. What is not known counts as 0.
    pub(crate) fn velocity_at(&self, place: Xyz) -> glam::DVec3 {
        let spin = self.angular_velocity.unwrap_or_default().precise() * 1f64.to_radians();
        self.velocity.unwrap_or_default().precise()
            + spin.cross(place.precise() - self.pose.location.precise())
    }

    /// As the actor that carries the rig.
    pub fn as_ego(&self) -> Ego {
        let inward = Transform::from(self.pose).rotation.inverse();
        Ego {
            id: self.id,
            track_id: self.track_id,
            speed: self.velocity.map(|it| it.precise().length() as f32),
            acceleration: self.acceleration.map(|it| inward.rotate(it.into()).into()),
            control: self.control,
        }
    }
}

/// Whatever can get a label.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Object<'a> {
    pub track_id: u64,
    pub class: Class,
    pub bounds: Cuboid,
    /// `None` for a part of the map.
    pub actor: Option<&'a Actor>,
    /// The traffic light or sign that a part of the map belongs to.
    pub owner: Option<ActorId>,
}

impl Truth {
    /// The actors and props above the ground, and then the map's objects.
    pub(crate) fn objects<'a>(&'a self, map: &'a [MapObject]) -> impl Iterator<Item = Object<'a>> {
        let actors = self.actors.iter().chain(&self.props).filter(|it| !it.underground);
        let actors = actors.map(|it| Object {
            track_id: it.track_id,
            class: it.class,
            bounds: it.bounds,
            actor: Some(it),
            owner: None,
        });
        actors.chain(map.iter().map(|it| Object {
            track_id: it.track_id,
            class: it.class,
            bounds: it.bounds,
            actor: None,
            owner: it.actor_id,
        }))
    }
}

impl Object<'_> {
    /// Whether it is a vehicle or walker that can move, as opposed to a prop that looks like one.
    pub(crate) fn is_traffic(&self) -> bool {
        self.actor.is_some_and(|it| carlad_wire::models::is_vehicle_or_walker(&it.blueprint))
    }
}
