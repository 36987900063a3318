//! Which moments of a recording become frames.

use std::ops::RangeInclusive;

use carlad_api::v1::{self, ErrorReason, actor_selector::By};
use carlad_recording::Actor;

use crate::{Error, Result, names::suggestion};

const DEFAULT_RATE: f64 = 20.0;
const RATES: RangeInclusive<f64> = 0.1..=1000.0;
/// Keeps the replayer's rounding from crossing the moment at which an actor comes or goes.
const MARGIN_SECONDS: f64 = 1e-3;

/// Each frame is the end of a step, so the first is one step after `start`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Span {
    pub start: f64,
    pub rate: f64,
    pub frames: u64,
}

pub(super) fn rate(options: &v1::CaptureOptions) -> Result<f64> {
    let rate = if options.rate_hz == 0.0 { DEFAULT_RATE } else { options.rate_hz };
    if !RATES.contains(&rate) {
        let (least, most) = RATES.into_inner();
        let message = format!("the rate is {rate}; give frames a second from {least} to {most}");
        return Err(Error::invalid(message));
    }
    Ok(rate)
}

impl Span {
    pub(super) fn new(start: f64, end: f64, rate: f64) -> Result<Self> {
        let frames = ((end - start) * rate + 1e-6) as u64;
        if frames == 0 {
            return Err(Error::invalid(format!(
                "no frame fits between {start:.3} s and {end:.3} s at {rate} a second; give a \
                 longer range or a higher rate"
            )));
        }
        Ok(Self { start, rate, frames })
    }

    pub(super) fn nanoseconds_at(self, index: u64) -> u64 {
        ((self.start + (index + 1) as f64 / self.rate) * 1e9).round() as u64
    }

    pub(super) fn seconds_at(self, index: u64) -> f64 {
        self.nanoseconds_at(index) as f64 / 1e9
    }
}

/// A stretch of a recording, in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Window {
    pub start: f64,
    pub end: f64,
}

impl Window {
    /// `None` for a range that the replay will refuse.
    pub(super) fn asked(options: &v1::CaptureOptions, total: f64) -> Option<Self> {
        let v1::CaptureOptions { start_seconds, duration_seconds, .. } = *options;
        let start = if start_seconds < 0.0 { total + start_seconds } else { start_seconds };
        let end = if duration_seconds > 0.0 { total.min(start + duration_seconds) } else { total };
        ((0.0..total).contains(&start) && duration_seconds >= 0.0).then_some(Self { start, end })
    }

    /// The part in which the actor exists. Most recordings begin before their hero does.
    pub(super) fn while_alive(self, by: &By, actors: &[Actor], rate: f64) -> Result<Self> {
        let (named, wanted): (Vec<_>, _) = match by {
            By::Id(id) => {
                (actors.iter().filter(|it| it.spawn.id == *id).collect(), format!("the id {id}"))
            }
            By::Role(role) => {
                let named = actors.iter().filter(|it| it.spawn.role() == Some(role));
                (named.collect(), format!("the role {role:?}"))
            }
        };
        let parts = named.iter().map(|actor| self.within(actor.created, actor.destroyed, rate));
        parts.into_iter().find(|part| part.start < part.end).ok_or_else(|| {
            let Self { start, end } = self;
            let hint = match by {
                By::Role(role) if named.is_empty() => {
                    suggestion(role, actors.iter().filter_map(|actor| actor.spawn.role()))
                }
                _ => String::new(),
            };
            let message = format!(
                "the rig's parent is not in the recording: no actor has {wanted} from {start:.2} s \
                 to {end:.2} s, as 'carlad recording actors' shows{hint}"
            );
            Error::new(ErrorReason::ActorNotFound, message)
        })
    }

    /// A later start is a whole number of steps later, so that frames keep their times.
    fn within(self, created: f64, destroyed: Option<f64>, rate: f64) -> Self {
        let wait = if created > self.start { created + MARGIN_SECONDS - self.start } else { 0.0 };
        Self {
            start: self.start + (wait * rate).ceil() / rate,
            end: destroyed.map_or(self.end, |time| self.end.min(time - MARGIN_SECONDS)),
        }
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

    #[test]
    fn a_window_shrinks_to_a_life_and_keeps_its_steps() {
        let whole = Window { start: 0.0, end: 10.0 };
        assert_eq!(whole.within(0.0, None, 20.0), whole);
        assert_eq!(whole.within(0.27, Some(8.0), 20.0), Window { start: 0.3, end: 7.999 });
    }
}
