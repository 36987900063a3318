//! The carlad daemon: servers, leases, replay and sensors behind gRPC.

mod error;

pub use error::{Error, Result};
