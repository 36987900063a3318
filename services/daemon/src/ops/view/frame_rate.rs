//! A world's frames for each second of the wall clock.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

const WINDOW: Duration = Duration::from_secs(3);
/// Over a shorter time, one frame more or less would make a large difference.
const SHORTEST: Duration = Duration::from_millis(900);

/// The newest frame's number at each look. `None` if no frame had come.
#[derive(Debug, Default)]
pub(super) struct FrameRate(VecDeque<(Instant, Option<u64>)>);

impl FrameRate {
    /// To one decimal. `None` until it has looked for long enough.
    pub(super) fn update(&mut self, now: Instant, frame: Option<u64>) -> Option<f64> {
        // The first frame has no earlier one to count from, and a map load may lower the number.
        if self.0.back().is_some_and(|(_, last)| last.is_some() != frame.is_some() || *last > frame)
        {
            self.0.clear();
        }
        self.0.push_back((now, frame));
        while self.0.get(1).is_some_and(|(time, _)| *time + WINDOW <= now) {
            self.0.pop_front();
        }
        let (since, first) = self.0[0];
        let frames = frame.zip(first).map_or(0, |(last, first)| last - first);
        let rate = frames as f64 / (now - since).as_secs_f64();
        (now - since >= SHORTEST).then(|| (rate * 10.0).round() / 10.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One look a second.
    fn rates(frames: &[Option<u64>]) -> Vec<Option<f64>> {
        let (start, mut rate) = (Instant::now(), FrameRate::default());
        let times = (0..).map(|seconds| start + Duration::from_secs(seconds));
        times.zip(frames).map(|(now, frame)| rate.update(now, *frame)).collect()
    }

    #[test]
    fn a_world_that_stops_falls_to_0_within_the_window() {
        let measured = rates(&[100, 130, 160, 160, 160, 160].map(Some));
        assert_eq!(measured, [None, Some(30.0), Some(30.0), Some(20.0), Some(10.0), Some(0.0)]);
    }

    #[test]
    fn neither_a_first_frame_nor_a_lower_number_is_a_leap() {
        let measured = rates(&[None, None, Some(9000), Some(9020), Some(5), Some(25)]);
        assert_eq!(measured, [None, Some(0.0), None, Some(20.0), None, Some(20.0)]);
    }
}
