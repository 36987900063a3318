//! Reads, writes and queries CARLA recorder files.

mod error;
mod format;
mod frame;
mod geometry;
mod reader;
mod writer;

pub use error::{Error, Result};
pub use format::{Header, Packet, PacketOrder, Width};
pub use frame::{
    ActorId, ActorKind, Attribute, Bounds, Contact, Door, Frame, Parenting, Position, SCENERY,
    Spawn, TrafficLight, VehicleControl, VehicleLights, Velocity, WalkerSpeed,
};
pub use geometry::{BoundingBox, Pose, Rotation, Vector};
pub use reader::{Ending, FrameView, Reader};
pub use writer::Writer;
