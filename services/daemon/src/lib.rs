//! The carlad daemon: servers, leases, replay and sensors behind gRPC.

mod auth;
mod capture;
mod config;
mod convert;
mod daemon;
mod error;
mod grpc;
mod health;
mod journal;
mod lease;
mod metrics;
mod names;
mod pool;
mod replay;
mod ros;
mod sensor;
mod serve;
mod server;
mod simulator;
mod store;
mod world;

pub use auth::Token;
pub use config::{Config, Limits, SimulatorConfig};
pub use error::{Error, Result};
pub use replay::ReplayConfig;
pub use ros::RosConfig;
pub use serve::{Listening, listen};
pub use server::Launcher;
pub use store::query;
