//! The carlad daemon: servers, leases, replay and sensors behind gRPC.

mod auth;
mod channel;
mod config;
mod connections;
mod convert;
mod counters;
mod daemon;
mod descriptors;
mod error;
mod grpc;
mod health;
mod history;
mod journal;
mod lease;
mod log_limit;
mod methods;
mod metrics;
mod names;
mod ops;
mod pool;
mod recorder;
mod replay;
mod ros;
mod selector;
mod sensor;
mod serve;
mod server;
mod simulator;
mod store;

pub use config::{
    Config, HistoryConfig, Limits, PrivatePool, ReplayConfig, RosConfig, SimulatorConfig, Token,
};
pub use error::{Error, Result};
pub use history::History;
pub use replay::check_weather;
pub use serve::{Listening, listen};
pub use server::Launcher;
pub use store::query;
