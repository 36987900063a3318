//! A native client for the CARLA simulator's RPC and streaming protocols.
//!
//! Units are metres, degrees and seconds unless a field says otherwise.

#[cfg(target_endian = "big")]
compile_error!("sensor payloads are viewed in place, which needs a little-endian target");

#[macro_use]
mod array;

mod dialect;
mod error;
mod geometry;
pub mod rpc;
pub mod stream;
mod types;

pub use dialect::{Dialect, Release};
pub use error::{DecodeError, Error, Result};
pub use geometry::{BoundingBox, Rotation, Transform, Vec3};
pub use serde_bytes::ByteBuf;
pub use stream::SensorKind;
pub use types::*;
