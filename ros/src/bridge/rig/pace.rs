//! When the next frame is due.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    inbox::Pending,
    settings::{Clock, Settings},
};

/// How many steps real time may fall behind and still catch up.
const MAX_STEPS_BEHIND: u32 = 2;

#[derive(Clone, Copy)]
pub enum Due {
    Now,
    At(Instant),
    /// When the controls come, or else at this time.
    Timeout(Instant),
    /// Only a message or a service can make it so.
    Never,
}

pub struct Pace<'a> {
    settings: &'a Settings,
    /// When real time reaches the next frame.
    next: Instant,
    /// When the last frame was published, and its stamp.
    last: (Instant, u64),
    /// By vehicle: the stamp of a frame that it did not answer in time. The late answer must not
    /// pass for the next frame's, or the stack would stay one frame behind.
    unanswered: Vec<u64>,
}

impl<'a> Pace<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        let (now, unanswered) = (Instant::now(), vec![0; settings.objects.vehicles.len()]);
        Self { settings, next: now, last: (now, 0), unanswered }
    }

    /// `max_wait` is the lockstep timeout in seconds. A scene that is not whole lacks a vehicle,
    /// and runs in real time until that has come.
    pub fn due(&self, pending: &Pending, max_wait: f64, is_whole: bool) -> Due {
        match self.settings.clock {
            _ if pending.steps > 0 => Due::Now,
            _ if pending.is_paused => Due::Never,
            Clock::Fast => Due::Now,
            Clock::Lockstep if is_whole && self.silent(pending).next().is_none() => Due::Now,
            Clock::Lockstep if is_whole => {
                let limit = Duration::try_from_secs_f64(max_wait).ok().filter(|it| !it.is_zero());
                limit.and_then(|it| self.last.0.checked_add(it)).map_or(Due::Never, Due::Timeout)
            }
            _ => Due::At(self.next),
        }
    }

    /// The awaited vehicles that have not answered the last frame.
    fn silent(&self, pending: &Pending) -> impl Iterator<Item = usize> {
        let is_silent =
            |index: &usize| pending.inputs[*index].answer <= Some(self.unanswered[*index]);
        self.settings.awaited.iter().copied().filter(is_silent)
    }

    /// Notes that the next frame runs now. Returns the vehicles that have not answered the last.
    pub fn go_on(&mut self, pending: &Pending) -> Vec<usize> {
        let silent = Vec::from_iter(self.silent(pending));
        for &index in &silent {
            // A stack whose stamps always lag would otherwise time out for ever.
            let has_spoken = pending.inputs[index].answer.is_some();
            self.unanswered[index] = if has_spoken { 0 } else { self.last.1 };
        }
        silent
    }

    /// The wait in lockstep starts anew, as after a pause.
    pub fn restart_wait(&mut self) {
        self.last.0 = Instant::now();
    }

    /// Just before a frame is published. What came earlier is no answer to it.
    pub fn publishing(&mut self, stamp: u64, pending: &mut Pending) {
        let (now, step) = (Instant::now(), Duration::from_secs_f64(self.settings.step));
        let earliest = now.checked_sub(MAX_STEPS_BEHIND * step).unwrap_or(now);
        // Single steps may have run ahead of real time.
        self.next = (self.next + step).clamp(earliest, now + step);
        self.last = (now, stamp);
        pending.inputs.iter_mut().for_each(|inputs| inputs.answer = None);
    }
}
