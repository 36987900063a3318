//! Gives everything of one frame one stamp, as some builds give a picture a later frame's time.

use std::collections::VecDeque;

use carlad_api::v1;

const FRAMES_KEPT: usize = 256;

/// The numbers and stamps of the latest frames.
#[derive(Default)]
pub struct Stamps(VecDeque<(u64, u64)>);

impl Stamps {
    /// Returns the frame's stamp.
    pub fn add(&mut self, frame: &v1::Bundle) -> u64 {
        self.0.truncate(FRAMES_KEPT);
        self.0.push_front((frame.number, nanoseconds(frame.time_seconds)));
        self.0[0].1
    }

    pub fn of(&self, measurement: &v1::Frame) -> u64 {
        let known = self.0.iter().find(|(number, _)| *number == measurement.number);
        known.map_or_else(|| nanoseconds(measurement.time_seconds), |(_, stamp)| *stamp)
    }
}

/// Rounds down, as CARLA's own `/clock` does.
fn nanoseconds(seconds: f64) -> u64 {
    seconds as u64 * 1_000_000_000 + (seconds.fract() * 1e9) as u64
}
