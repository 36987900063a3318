//! Finds the periodic sensors of a live stream that are silent while the world advances.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{Sensor, silence::explain_timeout};
use crate::{
    Error, Result,
    lease::Lease,
    simulator::{Simulator, WorldFeed},
};

const LONGEST_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Watchdog {
    timeout: Duration,
    pub next_check: Instant,
    /// While a sensor is silent in a synchronous world: the feed, and its frame at the last check.
    ticks: Option<(WorldFeed, Option<u64>)>,
}

/// What the checks have found of one sensor.
pub(super) struct Silence {
    /// When it last had no frame to send.
    excused: Instant,
    /// Whether it had missed a frame at the last check.
    was_behind: bool,
}

/// What the world has done since the last check.
#[derive(Clone, Copy)]
enum World {
    Running,
    TickedTo(u64),
    AwaitingTick,
}

impl Silence {
    pub(super) fn new() -> Self {
        Self { excused: Instant::now(), was_behind: false }
    }
}

impl Watchdog {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout, next_check: Instant::now(), ticks: None }
    }

    fn interval(&self) -> Duration {
        LONGEST_INTERVAL.min(self.timeout / 4)
    }

    pub(super) fn schedule(&mut self) {
        self.next_check = Instant::now() + self.interval();
    }

    /// Subscribes anew to each sensor that has not caught up since the last check. Gives the index
    /// and the error of each that has been so for the whole timeout.
    pub(super) async fn check(
        &mut self,
        lease: &Lease,
        sensors: Vec<(&Arc<Sensor>, &mut Silence)>,
    ) -> Vec<(usize, Error)> {
        let (simulator, interval) = (&lease.simulator, self.interval());
        let is_silent = |sensor: &Sensor| {
            sensor.plan.period.is_some() && sensor.silent_for().is_some_and(|time| time >= interval)
        };
        let mut world = World::Running;
        if sensors.iter().any(|(sensor, _)| is_silent(sensor)) {
            // A failed call counts as a running world, so that it hides no fault.
            world = self.observe(simulator).await.unwrap_or(World::Running);
        } else {
            self.ticks = None;
        }
        let mut failures = Vec::new();
        for (index, (sensor, silence)) in sensors.into_iter().enumerate() {
            let is_behind = is_silent(sensor)
                && match world {
                    World::Running => true,
                    World::TickedTo(frame) => sensor.last_frame_number() < Some(frame),
                    World::AwaitingTick => false,
                };
            if std::mem::replace(&mut silence.was_behind, is_behind) && is_silent(sensor) {
                let unexplained = sensor.silent_for().min(Some(silence.excused.elapsed()));
                if is_behind && unexplained >= Some(self.timeout) {
                    let (time, advice) = (sensor.silent_for(), "look at the server's log");
                    let error =
                        explain_timeout(simulator, sensor, time.unwrap_or_default(), advice);
                    failures.push((index, error.await));
                } else {
                    sensor.resubscribe().await;
                }
            }
            if is_silent(sensor) && !is_behind {
                silence.excused = Instant::now();
            }
        }
        failures
    }

    async fn observe(&mut self, simulator: &Simulator) -> Result<World> {
        if !simulator.client()?.settings().await?.synchronous_mode {
            self.ticks = None;
            return Ok(World::Running);
        }
        let feed = simulator.feed().await?;
        let now = feed.latest().ok().flatten().map(|frame| frame.frame);
        Ok(match (self.ticks.replace((feed, now)), now) {
            (Some((_, before)), Some(frame)) if before != now => World::TickedTo(frame),
            _ => World::AwaitingTick,
        })
    }
}
