//! One module for each command. They reach the daemon through gRPC alone.

pub mod batch;
pub mod capture;
pub mod console;
pub mod dataset;
pub mod demo;
pub mod history;
pub mod inspect;
pub mod lease;
mod leasing;
pub mod recording;
pub mod replay;
pub mod report;
pub mod run;
mod scene_args;
pub mod sensor;
pub mod serve;
pub mod server;
pub mod verify;
