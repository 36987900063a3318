//! Reads, writes and queries CARLA recorder files, with no simulator.
//!
//! Values are in metres, degrees and seconds. Every query streams through a [`Reader`], and a
//! file that is cut off is answered up to its last whole frame, with an [`Ending`] that says so.
//!
//! ```no_run
//! use carlad_recording::{Party, Reader, collisions};
//!
//! let answer = collisions(Reader::open("drive.log")?, Party::Hero, Party::Any)?;
//! for collision in answer.rows {
//!     println!("{:.2} s: hit actor {}", collision.time, collision.other.id);
//! }
//! # Ok::<(), carlad_recording::Error>(())
//! ```

mod copy;
mod error;
mod format;
mod frame;
mod geometry;
mod plot;
mod query;
mod reader;
mod tracks;
mod writer;

pub use copy::{Changes, Repaired, Rewritten, Sampling, repair, resample, rewrite};
pub use error::{Error, Result};
pub use format::{Header, Packet, PacketOrder, Width};
pub use frame::{
    ActorId, ActorKind, Attribute, Bounds, Contact, Door, Frame, Parenting, Position, SCENERY,
    Spawn, TrafficLight, VehicleControl, VehicleLights, Velocity, WalkerSpeed,
};
pub use geometry::{BoundingBox, Pose, Rotation, Vector};
pub use plot::{ColourBy, Footprint, FootprintKind, Plot, PlotOptions, Snapshot, plot, plot_with};
pub use query::{
    Actor, Answer, BlockedOptions, Collision, Info, Participant, Party, Sample, Scene, Selection,
    Spell, Step, Trajectories, actors, blocked, collisions, info, selected_actors,
    starts_like_formula, trajectories,
};
pub use reader::{Ending, FrameView, Reader};
pub use tracks::{Motion, Tracks};
pub use writer::Writer;
