//! The values that calls take and return.

mod actor;
mod blueprint;
mod command;
mod physics;
mod replay;
mod token;
mod weather;
mod world;

pub use actor::{Actor, ActorId, Attachment, VehicleControl};
pub use blueprint::{
    Attribute, AttributeError, AttributeType, AttributeValue, Definition, Description,
};
pub(crate) use command::SpawnForm;
pub use command::{Command, Spawn};
pub use physics::{VehiclePhysics, Wheel};
pub use replay::{CollisionKind, RecordingFailure, ReplayOptions, ReplaySummary};
pub use token::Token;
pub use world::{
    ALL_MAP_LAYERS, EpisodeInfo, MapInfo, Settings, Weather, find_map, same_map, short_map_name,
};
