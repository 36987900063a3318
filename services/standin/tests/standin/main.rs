//! The stand-in's habits, as the wire client meets them.

#![allow(clippy::unwrap_used)]

mod actors;
mod replay;
mod rig;
mod sensors;
mod streams;
mod threads;
