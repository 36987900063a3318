//! The real binary, driven through gRPC and the command line, against the stand-in.

// Helpers here fail by panicking, as the tests that call them do.
#![allow(clippy::unwrap_used)]

mod batch;
mod capture;
mod demo;
mod history;
mod leases;
mod network;
mod operations;
mod recordings;
mod replay;
mod run;
mod sensors;
mod servers;
mod support;
mod teardown;
mod terminal;
mod verify;
mod views;
