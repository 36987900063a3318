//! Which moments of a recording become frames.

use std::ops::RangeInclusive;

use crate::{Error, Result};

const DEFAULT_RATE: f64 = 20.0;
pub(crate) const RATES: RangeInclusive<f64> = 0.1..=1000.0;

/// Evenly spaced frames. Each is the end of a step, so the first is one step after `start`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    /// Seconds into the recording.
    pub start: f64,
    /// Frames a second.
    pub rate: f64,
    /// How many frames there are.
    pub frames: u64,
}

impl Span {
    /// The frames a second that `rate_hz` asks for, where 0 stands for the default.
    pub fn checked_rate(rate_hz: f64) -> Result<f64> {
        let rate = if rate_hz == 0.0 { DEFAULT_RATE } else { rate_hz };
        if RATES.contains(&rate) { Ok(rate) } else { Err(Error::Rate(rate)) }
    }

    /// The frames that fit from `start` to `end`, in seconds. There must be at least one.
    pub fn new(start: f64, end: f64, rate: f64) -> Result<Self> {
        let frames = ((end - start) * rate + 1e-6) as u64;
        if frames == 0 {
            return Err(Error::NoFrames { start, end, rate });
        }
        Ok(Self { start, rate, frames })
    }

    /// The recorded time of a frame, counting frames from 0.
    pub fn nanoseconds_at(self, index: u64) -> u64 {
        ((self.start + (index + 1) as f64 / self.rate) * 1e9).round() as u64
    }

    /// The same time in seconds.
    pub fn seconds_at(self, index: u64) -> f64 {
        self.nanoseconds_at(index) as f64 / 1e9
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_loses_no_frame() {
        let span = Span::new(0.1, 0.1 + 0.7, 10.0).unwrap();
        assert_eq!((span.frames, span.seconds_at(0), span.seconds_at(6)), (7, 0.2, 0.8));
        assert!(Span::new(1.0, 1.04, 20.0).is_err());
    }
}
