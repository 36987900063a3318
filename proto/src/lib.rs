//! The `carlad.v1` gRPC API: messages, service traits, and a [`Client`] that is set up for large frames.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use carlad_api::{Client, ConnectOptions, v1::ListServersRequest};
//!
//! let client = Client::new(&ConnectOptions::from_env())?;
//! let servers = client.servers().list_servers(ListServersRequest::default()).await?;
//! # Ok(()) }
//! ```

mod client;
mod diagnosis;
mod selector;
mod status;
mod step_loop;
mod substitution;
mod upload;
// Public for carlad's own programs, and no part of the API.
#[doc(hidden)]
pub mod deadline;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod watchdog;

pub use client::{Client, ConnectError, ConnectOptions, DEFAULT_ADDRESS, Transport};
pub use selector::EmptySelector;
pub use status::{ERROR_DOMAIN, error_metadata, error_reason, is_broken_connection};
pub use step_loop::{StepLoop, Stepped};
pub use upload::{Upload, recording_id};

/// The generated messages, clients and service traits.
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("carlad.v1");
}

/// The encoded `FileDescriptorSet` of the API, with its comments and imports.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
