//! The drive that one check records and others read back.

use carlad_wire::{Actor, Transform, Vec3};

const METRES_A_FRAME: f32 = 0.25;

/// The recording of a car that was moved along a straight line.
#[derive(Clone, Debug)]
pub struct RecordedDrive {
    pub path: String,
    pub car: Actor,
    pub start: Transform,
}

impl RecordedDrive {
    /// Where the car was in a frame, counted from 0.
    pub fn place(&self, frame: u16) -> Vec3 {
        self.start.location + self.start.forward() * (f32::from(frame) * METRES_A_FRAME)
    }
}
