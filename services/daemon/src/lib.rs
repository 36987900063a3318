//! The carlad daemon: servers, leases, replay and sensors behind gRPC.

mod capture;
mod config;
mod convert;
mod daemon;
mod error;
mod grpc;
mod journal;
mod lease;
mod names;
mod replay;
mod ros;
mod sensor;
mod serve;
mod server;
mod simulator;
mod store;
mod world;

pub use config::{Config, Limits, SimulatorConfig};
pub use error::{Error, Result};
pub use replay::ReplayConfig;
pub use ros::RosConfig;
pub use serve::{Listening, listen};
pub use server::Launcher;
