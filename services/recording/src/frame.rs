//! What a frame holds, in metres, degrees and seconds.

use std::str::FromStr;

use crate::{BoundingBox, Error, Pose, Result, Vector};

/// An actor's id on the server that made the recording.
pub type ActorId = u32;

/// The id that stands for the map itself in a [`Contact`].
pub const SCENERY: ActorId = u32::MAX;

/// One simulation step. A replayer applies the lists in the order of these fields.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Frame {
    /// When the frame starts, in seconds.
    pub time: f64,
    /// The first frame lists every actor that was already alive.
    pub spawns: Vec<Spawn>,
    pub destroyed: Vec<ActorId>,
    pub parentings: Vec<Parenting>,
    pub contacts: Vec<Contact>,
    pub doors: Vec<Door>,
    /// CARLA lists vehicles, walkers and, from 0.9.11, props and the spectator.
    pub positions: Vec<Position>,
    pub traffic_lights: Vec<TrafficLight>,
    pub controls: Vec<VehicleControl>,
    pub walker_speeds: Vec<WalkerSpeed>,
    pub vehicle_lights: Vec<VehicleLights>,
    /// Recorded only with CARLA's `additional_data`.
    pub velocities: Vec<Velocity>,
    /// Recorded only with CARLA's `additional_data`, once for each actor.
    pub bounds: Vec<Bounds>,
}

impl Frame {
    /// An empty frame that starts at `time`.
    pub fn at(time: f64) -> Self {
        Self { time, ..Self::default() }
    }
}

/// The class that the recorder gave an actor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ActorKind {
    /// Props and the spectator; before 0.9.12 also sensors.
    #[default]
    Other = 0,
    Vehicle = 1,
    Walker = 2,
    TrafficLight = 3,
    TrafficSign = 4,
    Sensor = 5,
}

impl ActorKind {
    /// Every kind, in the order of CARLA's codes.
    pub const ALL: [Self; 6] = [
        Self::Other,
        Self::Vehicle,
        Self::Walker,
        Self::TrafficLight,
        Self::TrafficSign,
        Self::Sensor,
    ];

    /// The kind's name in snake case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Other => "other",
            Self::Vehicle => "vehicle",
            Self::Walker => "walker",
            Self::TrafficLight => "traffic_light",
            Self::TrafficSign => "traffic_sign",
            Self::Sensor => "sensor",
        }
    }
}

impl FromStr for ActorKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        by_name(text, &Self::ALL, Self::name)
    }
}

/// The choice that `text` names, in either case and with `-`, `_` or a space between words.
pub(crate) fn by_name<T: Copy>(
    text: &str,
    choices: &[T],
    name: fn(T) -> &'static str,
) -> Result<T> {
    let wanted = text.trim().to_ascii_lowercase().replace(['-', ' '], "_");
    choices.iter().copied().find(|&choice| name(choice) == wanted).ok_or_else(|| {
        let known: Vec<_> = choices.iter().copied().map(name).collect();
        Error::UnknownKind { given: text.to_owned(), known: known.join(", ") }
    })
}

/// An actor's creation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spawn {
    pub id: ActorId,
    pub kind: ActorKind,
    pub pose: Pose,
    /// The blueprint's `uid` in the recording build, which is what CARLA's replayer spawns by.
    pub blueprint_index: u32,
    pub blueprint: String,
    pub attributes: Vec<Attribute>,
}

impl Spawn {
    /// The `role_name` attribute, unless it is missing or empty.
    pub fn role(&self) -> Option<&str> {
        let attribute = self.attributes.iter().find(|attribute| attribute.key == "role_name")?;
        Some(attribute.value.as_str()).filter(|role| !role.is_empty())
    }

    /// Whether CARLA treats this actor as the hero.
    pub fn is_hero(&self) -> bool {
        self.role() == Some("hero")
    }

    /// About how much memory it takes, with its texts.
    pub fn memory_bytes(&self) -> usize {
        let bytes = |set: &Attribute| size_of::<Attribute>() + set.key.len() + set.value.len();
        size_of::<Self>() + self.blueprint.len() + self.attributes.iter().map(bytes).sum::<usize>()
    }
}

/// One of the blueprint attributes that an actor was spawned with.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attribute {
    /// In format version 1: 0 bool, 1 int, 2 float, 3 string, 4 colour.
    pub type_code: u8,
    pub key: String,
    pub value: String,
}

/// One actor's attachment to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parenting {
    pub child: ActorId,
    pub parent: ActorId,
}

/// A touch between two actors, repeated in every frame for as long as it lasts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contact {
    pub serial: u32,
    /// The actor whose collision sensor reported the touch.
    pub actor: ActorId,
    /// What it touched, which may be [`SCENERY`].
    pub other: ActorId,
    pub actor_is_hero: bool,
    pub other_is_hero: bool,
}

/// A vehicle's door opening or closing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Door {
    pub id: ActorId,
    /// The value of `carla.VehicleDoor`.
    pub door: u8,
    pub open: bool,
}

/// An actor's pose in the world.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    pub id: ActorId,
    pub pose: Pose,
}

/// A traffic light's phase.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TrafficLight {
    pub id: ActorId,
    pub frozen: bool,
    /// Seconds spent in this phase.
    pub elapsed: f32,
    /// The value of `carla.TrafficLightState`.
    pub state: u8,
}

impl TrafficLight {
    /// `red`, `yellow`, `green`, `off` or `unknown`.
    pub fn state_name(&self) -> &'static str {
        ["red", "yellow", "green", "off"].get(usize::from(self.state)).unwrap_or(&"unknown")
    }
}

/// A vehicle's inputs, as in `carla.VehicleControl`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct VehicleControl {
    pub id: ActorId,
    pub steer: f32,
    pub throttle: f32,
    pub brake: f32,
    pub hand_brake: bool,
    pub gear: i32,
}

/// The speed of a walker's animation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WalkerSpeed {
    pub id: ActorId,
    /// Metres per second.
    pub speed: f64,
}

/// Which of a vehicle's lights are on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VehicleLights {
    pub id: ActorId,
    /// The flags of `carla.VehicleLightState`.
    pub bits: u32,
}

/// An actor's motion.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Velocity {
    pub id: ActorId,
    /// Metres per second.
    pub linear: Vector,
    /// Degrees per second.
    pub angular: Vector,
}

/// An actor's size. CARLA sometimes records values that are not finite.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    pub id: ActorId,
    pub bounding_box: BoundingBox,
}
