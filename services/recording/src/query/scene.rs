use std::fs::File;
use std::io::Read;

use super::{ActorTable, require};
use crate::{Actor, ActorId, Ending, Reader, Result};

/// The actors alive at one moment of a recording. It moves forward by reading only the frames in
/// between; to go back, start a new one.
#[derive(Debug)]
pub struct Scene<R = File> {
    reader: Reader<R>,
    table: ActorTable,
    time: f64,
}

impl<R: Read> Scene<R> {
    /// The scene in the last frame that starts at or before `time`.
    pub fn at(reader: Reader<R>, time: f64) -> Result<Self> {
        let mut scene = Self { reader, table: ActorTable::default(), time: 0.0 };
        scene.advance_to(time)?;
        Ok(scene)
    }

    /// Moves on to `time`, or to the last frame if that comes first. An earlier time changes
    /// nothing.
    pub fn advance_to(&mut self, time: f64) -> Result<()> {
        require(time >= 0.0, "the time", "0 s or more", time)?;
        while let Some(frame) = self.reader.next_frame_until(time)? {
            self.table.apply_frame(&frame, |_| {});
            self.time = frame.time();
        }
        Ok(())
    }

    /// When the current frame starts.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The living actors, by id.
    pub fn actors(&self) -> impl Iterator<Item = &Actor> {
        self.table.alive()
    }

    pub fn actor(&self, id: ActorId) -> Option<&Actor> {
        self.table.get(id)
    }

    /// How the recording ends, once the scene has reached its last frame.
    pub fn ending(&self) -> Option<Ending> {
        self.reader.ending()
    }
}
