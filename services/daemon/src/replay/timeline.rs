//! Where a replay is. No call tells, but CARLA adds each frame's length times the speed, and so
//! can we.

/// Covers the rounding by which a sum of frames differs from their span.
const ROUNDING_SECONDS: f64 = 1e-6;

/// Positions are recorded seconds. Other seconds are the engine's, since the replay began.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Timeline {
    end: f64,
    factor: f64,
    /// The position at `since`.
    position: f64,
    since: f64,
}

impl Timeline {
    pub(super) fn new(start: f64, end: f64, factor: f64) -> Self {
        Self { end, factor, position: start, since: 0.0 }
    }

    /// A time before the last change of speed gives the position at that change.
    pub(super) fn position_at(&self, seconds: f64) -> f64 {
        let position = self.position + (seconds - self.since).max(0.0) * self.factor;
        if position + ROUNDING_SECONDS >= self.end { self.end } else { position }
    }

    /// Every frame after `seconds` runs at the new speed.
    pub(super) fn change_speed(&mut self, seconds: f64, factor: f64) {
        (self.position, self.since, self.factor) = (self.position_at(seconds), seconds, factor);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_position_sums_each_stretch_at_its_own_speed() {
        let mut timeline = Timeline::new(1.0, 20.0, 1.0);
        timeline.change_speed(2.0, 0.0);
        assert_eq!(timeline.position_at(50.0), 3.0);
        timeline.change_speed(50.0, 4.0);
        assert_eq!([49.0, 51.0, 400.0].map(|at| timeline.position_at(at)), [3.0, 7.0, 20.0]);
    }

    #[test]
    fn frames_that_add_up_to_the_end_reach_it() {
        let timeline = Timeline::new(0.0, 1.0, 1.0);
        assert_eq!(timeline.position_at([0.1; 10].iter().sum()), 1.0);
    }
}
