//! Where a replay is. No call tells, but CARLA adds each frame's length times the speed, and so
//! can we.

/// Covers the rounding by which a sum of frames differs from their span.
const ROUNDING_SECONDS: f64 = 1e-6;

/// Positions are recorded seconds, and timestamps are the simulator's.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Timeline {
    end: f64,
    factor: f64,
    /// The position at `since`.
    position: f64,
    /// Unknown until an unticked world has sent a frame.
    since: Option<f64>,
}

impl Timeline {
    pub(super) fn new(start: f64, end: f64, factor: f64) -> Self {
        Self { end, factor, position: start, since: None }
    }

    /// Says when the replay began, unless that is known.
    pub(super) fn begin(&mut self, timestamp: f64) {
        self.since.get_or_insert(timestamp);
    }

    /// A timestamp from before the last change of speed gives the position at that change.
    pub(super) fn position_at(&self, timestamp: f64) -> f64 {
        let elapsed = self.since.map_or(0.0, |since| (timestamp - since).max(0.0));
        let position = self.position + elapsed * self.factor;
        if position + ROUNDING_SECONDS >= self.end { self.end } else { position }
    }

    /// Every frame after `timestamp` runs at the new speed.
    pub(super) fn change_speed(&mut self, timestamp: f64, factor: f64) {
        self.position = self.position_at(timestamp);
        self.since = self.since.map(|since| since.max(timestamp));
        self.factor = factor;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_position_sums_each_stretch_at_its_own_speed() {
        let mut timeline = Timeline::new(1.0, 20.0, 1.0);
        timeline.begin(100.0);
        timeline.change_speed(102.0, 0.0);
        assert_eq!(timeline.position_at(150.0), 3.0);
        timeline.change_speed(150.0, 4.0);
        assert_eq!([149.0, 151.0, 500.0].map(|at| timeline.position_at(at)), [3.0, 7.0, 20.0]);
    }

    #[test]
    fn nothing_moves_before_the_first_frame() {
        let mut timeline = Timeline::new(1.0, 20.0, 1.0);
        timeline.change_speed(0.0, 2.0);
        assert_eq!(timeline.position_at(100.0), 1.0);
        timeline.begin(100.0);
        timeline.begin(101.0);
        assert_eq!(timeline.position_at(101.0), 3.0);
    }

    #[test]
    fn frames_that_add_up_to_the_end_reach_it() {
        let mut timeline = Timeline::new(0.0, 1.0, 1.0);
        timeline.begin(0.0);
        assert_eq!(timeline.position_at([0.1; 10].iter().sum()), 1.0);
    }
}
