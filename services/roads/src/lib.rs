//! Reads an OpenDRIVE road network into polylines: lanes, marks, junctions and signals.
//!
//! Places are in CARLA's frame, whose y is the opposite of OpenDRIVE's, in metres and degrees.
//! Where CARLA departs from the standard, this follows CARLA.
//!
//! ```no_run
//! use carlad_roads::{LaneKind, Network};
//!
//! let town = Network::open("Town01.xodr")?;
//! for lane in town.lanes.iter().filter(|lane| lane.kind == LaneKind::Driving) {
//!     println!("lane {} starts at {:?}", lane.id, lane.points[0].centre());
//! }
//! # Ok::<(), carlad_roads::Error>(())
//! ```

mod budget;
mod error;
mod file;
mod network;
pub mod polyline;
mod profile;
mod reference_line;
mod road;
mod section;
mod signals;
mod xml;

pub use error::{Error, Result};
pub use file::{MAX_BYTES, read_text};
pub use network::{
    Junction, Lane, LaneKind, LanePoint, Mark, MarkKind, Network, Point, Road, Signal, SignalKind,
    Stop,
};
