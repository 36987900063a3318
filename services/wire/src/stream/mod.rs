//! Sensor and world-state streams: their messages, and zero-copy views and encoders of each payload.
//!
//! A subscriber connects and writes the stream's id. Each message is then a `u32` length, a header
//! and a payload, all little-endian and packed.

mod actor_detail;
mod buffers;
mod image;
mod kind;
mod lidar;
mod measurement;
mod message;
mod reader;
mod records;
mod sequenced;
mod variants;
mod world_state;

pub use actor_detail::{ActorDetail, LightColor, TrafficLightState, VehicleState, WalkerState};
pub(crate) use buffers::NoBuffers;
pub use buffers::{Buffer, Buffers};
pub use image::{Bgra, DvsEvent, DvsEvents, Flow, Image, ImageHeader};
pub use kind::SensorKind;
pub use lidar::{LidarPoint, Scan, SemanticPoint};
pub use measurement::{Collision, Gnss, Imu, Obstacle, RadarDetection};
pub use message::{Header, Layout, Message, Payload};
pub use reader::MAX_MESSAGE_BYTES;
pub(crate) use reader::Reader;
pub use records::{Record, Records};
pub(crate) use sequenced::Sequenced;
pub use variants::{HSS_LIDAR, is_fisheye, sensor_variants};
pub use world_state::{ActorState, WorldHeader, WorldState};
