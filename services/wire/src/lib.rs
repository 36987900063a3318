//! A native client for the CARLA simulator's RPC and streaming protocols.
//!
//! Units are metres, degrees and seconds unless a field says otherwise.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use carlad_wire::{Client, SensorKind, Transform};
//!
//! let client = Client::connect("127.0.0.1:2000".parse()?).await?;
//! let definitions = client.definitions().await?;
//! let imu = definitions.iter().find(|d| d.id == "sensor.other.imu").ok_or("no IMU")?;
//! let sensor = client.spawn(&imu.describe([("role_name", "imu")])?, Transform::default()).await?;
//!
//! let token = client.sensor_token(sensor.token().ok_or("not a sensor")?.stream_id).await?;
//! let mut stream = client.subscribe(token).await?;
//! while let Some(message) = stream.next().await? {
//!     println!("frame {}: {:?}", message.header.frame, message.decode_as(SensorKind::Imu)?);
//! }
//! # Ok(()) }
//! ```

#[cfg(target_endian = "big")]
compile_error!("sensor payloads are viewed in place, which needs a little-endian target");

#[macro_use]
mod array;

mod client;
mod dialect;
mod error;
#[allow(missing_debug_implementations, reason = "zerocopy derives hidden marker types")]
mod geometry;
pub mod models;
pub mod rpc;
mod sensing;
pub mod stream;
pub mod tag;
mod types;

pub use client::{Client, DEFAULT_DEADLINE, Subscription, TrafficManager, WorldFrame, WorldStates};
pub use dialect::{Dialect, Release};
pub use error::{DecodeError, Error, Result};
pub use geometry::{BoundingBox, Rotation, Transform, Vec3};
pub use sensing::{CameraStamps, InstanceIds, is_large_map, may_shift_origin};
pub use serde_bytes::ByteBuf;
pub use stream::SensorKind;
pub use types::*;
