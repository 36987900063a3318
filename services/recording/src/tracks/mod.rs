//! Where the recorded actors are at any time, also between two frames.

mod motion;
mod nearby;

use std::fs::File;
use std::io::Read;

pub use self::motion::Motion;
pub(crate) use self::nearby::NearbyFrames;
use crate::query::require;
use crate::{ActorId, Position, Reader, Result, TrafficLight, Vector, VehicleControl};

/// A frame that starts this little after a time counts as at that time.
pub(crate) const ROUNDING_SECONDS: f64 = 1e-9;
/// The frames this near to the current time are kept, and two more on either side.
pub(crate) const REACH_SECONDS: f64 = 1.0;

/// The actors' tracks around one time. Between two frames an actor moves in a straight line and
/// turns the short way. Before a teleport, or the end of its life, it stays where it was.
///
/// It moves forward by reading only the frames in between; to go back, start a new one.
#[derive(Debug)]
pub struct Tracks<R = File> {
    reader: Reader<R>,
    nearby: NearbyFrames,
}

impl<R: Read> Tracks<R> {
    /// Has no actors until the first [`Self::advance_to`].
    pub fn new(reader: Reader<R>) -> Self {
        Self { reader, nearby: NearbyFrames::default() }
    }

    /// Moves on to `time`, which must not be before the last one.
    pub fn advance_to(&mut self, time: f64) -> Result<()> {
        require(time >= self.nearby.time(), "the time", "at or after the last one", time)?;
        self.nearby.move_to(time);
        while !self.nearby.reaches(time)
            && let Some(frame) = self.reader.next_frame()?
        {
            self.nearby.push(&frame, |_| true);
            self.nearby.move_to(time);
        }
        Ok(())
    }

    /// Every actor that has a position now, in order of id.
    pub fn positions(&self) -> impl Iterator<Item = Position> {
        self.nearby.points().map(|point| self.nearby.position_of(point))
    }

    /// The vehicles and walkers among [`Self::positions`].
    pub fn traffic(&self) -> impl Iterator<Item = Position> {
        let traffic = self.nearby.points().filter(|point| point.is_traffic);
        traffic.map(|point| self.nearby.position_of(point))
    }

    /// How an actor moves now, by a fit to its poses around this time. A teleport is no motion.
    pub fn motion(&self, id: ActorId) -> Option<Motion> {
        self.nearby.motion(id)
    }

    /// A vehicle's inputs in the last recorded frame.
    pub fn control(&self, id: ActorId) -> Option<VehicleControl> {
        self.nearby.point(id)?.control
    }

    /// How many actors had this id before the one that has a position now.
    pub fn earlier_lives(&self, id: ActorId) -> Option<u32> {
        Some(self.nearby.point(id)?.life)
    }

    /// Each traffic light in the last recorded frame, and where it stands.
    pub fn traffic_lights(&self) -> impl Iterator<Item = (TrafficLight, Vector)> {
        self.nearby.traffic_lights()
    }
}
