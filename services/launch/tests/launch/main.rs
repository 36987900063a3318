//! The crate through its public API, on made-up installs and real processes.
#![allow(clippy::unwrap_used)]

mod detect;
mod diagnosis;
mod doctor;
mod holders;
mod log;
mod plan;
mod ports;
mod process;
mod support;
mod vulkan;
