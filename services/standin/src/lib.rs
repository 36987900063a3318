//! A stand-in for the CARLA simulator: a test double that speaks CARLA's protocols, copies its quirks and needs
//! no GPU. It is not CARLA.
//!
//! ```text
//! RPC connections ──jobs──▶ game thread ──world state, most sensors──▶ stream connections
//!                                └──scenes──▶ render thread ──images──▶
//! ```

mod call_log;
mod calls;
mod catalogue;
mod clock;
mod dialect;
mod game;
mod ground;
mod life;
mod maps;
mod net;
mod options;
mod process;
mod recorder;
mod remote;
mod ros;
mod sensors;
mod server;
mod volume;
mod world;

pub use call_log::{Entry, Event, read_call_log};
pub use life::Stage;
pub use process::run;
pub use remote::{LiveActor, Remote};
pub use server::{Standin, StartError};
