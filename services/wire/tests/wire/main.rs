#![allow(clippy::unwrap_used)]

mod connection;
mod dialects;
mod fixtures;
mod geometry;
mod malformed;
mod messages;
mod peer;
mod requests;
mod responses;
mod streams;
mod values;
mod world_states;
