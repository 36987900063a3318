//! The part of a recording that a replay or a capture covers.

use crate::{Error, Result};

/// Keeps the replayer's rounding from crossing the moment at which an actor comes or goes.
const MARGIN_SECONDS: f64 = 1e-3;

/// In recorded seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Window {
    pub start: f64,
    pub end: f64,
}

impl Window {
    /// A negative `start` counts from the end of a recording that lasts `total`. A `duration` of 0
    /// goes to that end.
    pub(crate) fn new(start: f64, duration: f64, total: f64) -> Result<Self> {
        let (given, start) = (start, if start < 0.0 { total + start } else { start });
        if start != 0.0 && !(0.0..total).contains(&start) {
            return Err(Error::invalid(format!(
                "the start, {given} s, is outside the recording, which lasts {total:.3} s; give \
                 fewer seconds, counted from its end if negative"
            )));
        }
        if duration.is_nan() || duration < 0.0 {
            return Err(Error::invalid(format!(
                "the duration is {duration} s; give a number above 0, or 0 to play to the end"
            )));
        }
        Ok(Self { start, end: if duration == 0.0 { total } else { total.min(start + duration) } })
    }

    /// The part that lies within an actor's life, which may be empty. A later start is a whole
    /// number of steps at `rate` later, so that frames keep their times.
    pub(crate) fn within(self, created: f64, destroyed: f64, rate: f64) -> Self {
        let wait = if created > self.start { created + MARGIN_SECONDS - self.start } else { 0.0 };
        let start = self.start + (wait * rate).ceil() / rate;
        Self { start, end: self.end.min(destroyed - MARGIN_SECONDS) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_lies_inside_the_recording() {
        let window =
            |start, duration| Window::new(start, duration, 10.0).ok().map(|it| (it.start, it.end));
        assert_eq!(window(0.0, 0.0), Some((0.0, 10.0)));
        assert_eq!(window(-3.0, 1.0), Some((7.0, 8.0)));
        assert_eq!(window(-10.0, 99.0), Some((0.0, 10.0)));
        for (start, duration) in
            [(10.0, 0.0), (-10.5, 0.0), (f64::NAN, 0.0), (0.0, -1.0), (0.0, f64::NAN)]
        {
            assert_eq!(window(start, duration), None, "{start} {duration}");
        }
    }

    #[test]
    fn a_window_shrinks_to_a_life_and_keeps_its_steps() {
        let whole = Window { start: 0.0, end: 10.0 };
        assert_eq!(whole.within(0.0, f64::INFINITY, 20.0), whole);
        assert_eq!(whole.within(0.27, 8.0, 20.0), Window { start: 0.3, end: 7.999 });
    }
}
