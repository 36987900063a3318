//! The stand-in's quirks, tested through the wire client.

#![allow(clippy::unwrap_used)]

mod actors;
mod catalogue;
mod clock;
mod fixture;
mod replay;
mod sensors;
mod streams;
mod threads;
mod ue5;
