//! The rules of a lease's life, as plain code that is told the time.
//!
//! ```text
//! Active → Ending → Ended
//!    └───→ HandedOver          (left in the journal for the next daemon)
//! ```

use std::time::Duration;

use carlad_api::v1::lease::EndReason;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::Error;

/// How long a provisional lease lives unless it is renewed or held.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(5);

/// Why a lease ends.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct End {
    pub reason: EndReason,
    /// Completes "it is over, as ...".
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Phase {
    Active,
    /// `failure` is that of the latest try at the teardown.
    Ending {
        end: End,
        failure: Option<Error>,
    },
    /// With what stayed in a world that carlad lost.
    Ended(End, Vec<String>),
    HandedOver,
}

#[derive(Debug)]
pub(super) struct LeaseState {
    /// `None` if a call carries the lease.
    ttl: Option<Duration>,
    renewed: Instant,
    provisional: bool,
    /// The calls that keep it alive.
    holds: usize,
    phase: Phase,
}

impl LeaseState {
    pub(super) fn new(ttl: Option<Duration>, provisional: bool, now: Instant) -> Self {
        Self { ttl, renewed: now, provisional, holds: 0, phase: Phase::Active }
    }

    pub(super) fn phase(&self) -> &Phase {
        &self.phase
    }

    pub(super) fn renew(&mut self, now: Instant) {
        (self.renewed, self.provisional) = (now, false);
    }

    pub(super) fn hold(&mut self) {
        self.holds += 1;
    }

    /// The end of a hold renews the lease.
    pub(super) fn release_hold(&mut self, now: Instant) {
        self.holds -= 1;
        self.renew(now);
    }

    /// Whether nobody has shown that the provisional grant reached them.
    pub(super) fn is_unconfirmed(&self) -> bool {
        self.provisional && self.holds == 0
    }

    /// When it expires if nothing else happens.
    fn deadline(&self) -> Option<Instant> {
        let ttl = self.ttl.filter(|_| self.holds == 0 && self.phase == Phase::Active)?;
        Some(self.renewed + if self.provisional { ttl.min(CONFIRM_TIMEOUT) } else { ttl })
    }

    /// The time left of its lifetime.
    pub(super) fn remaining(&self, now: Instant) -> Duration {
        let idle = if self.holds > 0 { Duration::ZERO } else { now - self.renewed };
        self.ttl.filter(|_| self.phase == Phase::Active).unwrap_or_default().saturating_sub(idle)
    }

    /// Begins the end if its deadline has come. Returns whether it did.
    fn expire(&mut self, now: Instant) -> bool {
        let detail = match self.provisional {
            true => "it was provisional, and never confirmed",
            false => "it was not kept alive",
        };
        self.deadline().is_some_and(|deadline| deadline <= now)
            && self.begin_end(End { reason: EndReason::Expired, detail: detail.into() })
    }

    /// Returns whether the lease was active. So the first reason counts.
    pub(super) fn begin_end(&mut self, end: End) -> bool {
        self.leave_active(Phase::Ending { end, failure: None })
    }

    /// Returns whether the lease was active.
    pub(super) fn hand_over(&mut self) -> bool {
        self.leave_active(Phase::HandedOver)
    }

    fn leave_active(&mut self, next: Phase) -> bool {
        let active = self.phase == Phase::Active;
        if active {
            self.phase = next;
        }
        active
    }

    pub(super) fn teardown_failed(&mut self, error: Error) {
        if let Phase::Ending { failure, .. } = &mut self.phase {
            *failure = Some(error);
        }
    }

    pub(super) fn finish_end(&mut self, remains: Vec<String>) {
        if let Phase::Ending { end, .. } = &self.phase {
            self.phase = Phase::Ended(end.clone(), remains);
        }
    }
}

/// Returns once the lease is no longer active, and expires it if its deadline comes first.
pub(super) async fn run_until_inactive(state: &watch::Sender<LeaseState>) {
    let mut changes = state.subscribe();
    while changes.borrow_and_update().phase == Phase::Active {
        let deadline = changes.borrow().deadline();
        tokio::select! {
            biased;
            _ = changes.changed() => {}
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                state.send_if_modified(|state| state.expire(Instant::now()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[derive(Clone, Debug)]
    enum Event {
        Wait(u64),
        Renew,
        Hold,
        ReleaseHold,
        Release,
        HandOver,
        TeardownFails,
    }

    fn event() -> impl Strategy<Value = Event> {
        prop_oneof![
            12 => (1..6_u64).prop_map(Event::Wait),
            6 => Just(Event::Renew),
            3 => Just(Event::Hold),
            4 => Just(Event::ReleaseHold),
            1 => Just(Event::Release),
            1 => Just(Event::HandOver),
            1 => Just(Event::TeardownFails),
        ]
    }

    /// What the API promises, counted in whole seconds.
    #[derive(Default)]
    struct Model {
        idle: u64,
        holds: usize,
        confirmed: bool,
        /// `Unspecified` for a hand-over.
        over: Option<EndReason>,
    }

    async fn check(ttl: Option<u64>, provisional: bool, events: Vec<Event>) {
        let first = LeaseState::new(ttl.map(Duration::from_secs), provisional, Instant::now());
        let state = watch::Sender::new(first);
        let shared = state.clone();
        let timer = tokio::spawn(async move { run_until_inactive(&shared).await });
        let mut model = Model { confirmed: !provisional, ..Model::default() };
        for event in events {
            match event {
                Event::Wait(seconds) => {
                    tokio::time::sleep(Duration::from_secs(seconds)).await;
                    model.idle += seconds;
                    let limit = ttl.map(|ttl| if model.confirmed { ttl } else { ttl.min(5) });
                    if model.holds == 0 && limit.is_some_and(|limit| model.idle >= limit) {
                        model.over.get_or_insert(EndReason::Expired);
                    }
                }
                Event::Renew => {
                    state.send_modify(|state| state.renew(Instant::now()));
                    (model.idle, model.confirmed) = (0, true);
                }
                Event::Hold => {
                    state.send_modify(LeaseState::hold);
                    model.holds += 1;
                }
                Event::ReleaseHold if model.holds == 0 => {}
                Event::ReleaseHold => {
                    state.send_modify(|state| state.release_hold(Instant::now()));
                    (model.idle, model.confirmed, model.holds) = (0, true, model.holds - 1);
                }
                Event::Release => {
                    let end = End { reason: EndReason::Released, detail: String::new() };
                    state.send_if_modified(|state| state.begin_end(end));
                    model.over.get_or_insert(EndReason::Released);
                }
                Event::HandOver => {
                    state.send_if_modified(LeaseState::hand_over);
                    model.over.get_or_insert(EndReason::Unspecified);
                }
                Event::TeardownFails => {
                    state.send_modify(|state| state.teardown_failed(Error::shutting_down()));
                }
            }
            tokio::task::yield_now().await;

            let over = match state.borrow().phase() {
                Phase::Active => None,
                Phase::Ending { end, .. } | Phase::Ended(end, _) => Some(end.reason),
                Phase::HandedOver => Some(EndReason::Unspecified),
            };
            assert_eq!((over, timer.is_finished()), (model.over, model.over.is_some()));
            let idle = if model.holds > 0 { 0 } else { model.idle };
            let left = ttl.filter(|_| over.is_none()).map_or(0, |ttl| ttl - idle);
            assert_eq!(state.borrow().remaining(Instant::now()), Duration::from_secs(left));
        }
    }

    proptest! {
        #[test]
        fn a_lease_expires_exactly_when_it_is_idle_for_its_lifetime_and_ends_once(
            ttl in prop::option::weighted(0.9, 1..12_u64),
            provisional: bool,
            events in prop::collection::vec(event(), 1..40),
        ) {
            crate::lease::on_paused_time(check(ttl, provisional, events));
        }
    }
}
