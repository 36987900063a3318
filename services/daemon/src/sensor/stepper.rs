//! Advances a world frame by frame, and gives each frame with everything that was measured in it.

use std::{sync::Arc, time::Duration};

use carlad_api::v1::ErrorReason;
use carlad_wire::{Settings, WorldFrame};
use tokio::{
    sync::OwnedMutexGuard,
    time::{Instant, sleep_until, timeout},
};

use super::{
    Reading,
    scope::Scope,
    ticker::{Ticker, rival},
    tracks::{Tracks, patience, silent},
};
use crate::{Error, Result, daemon::Daemon, lease::Lease, simulator::WorldFeed};

const DEFAULT_DELTA_SECONDS: f64 = 0.05;
const DELTA_SECONDS: std::ops::RangeInclusive<f64> = 1e-4..=10.0;
/// The wait for a first frame doubles from the first of these to the second, with a tick between.
const WARM_UP_WAITS: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(1));
/// The ticks in which a world must come to rest. Saved-up cues run without any of ours.
const SETTLING_TICKS: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(crate) struct StepOptions {
    delta: Option<f64>,
    patience: Duration,
}

/// One frame of the world: each periodic sensor that was due, then the events that have arrived.
#[derive(Debug)]
pub(crate) struct Bundle {
    pub world: WorldFrame,
    pub readings: Vec<Reading>,
}

/// What outlasts a stepper, so that the next one needs no warm-up and misses no event.
#[derive(Debug, Default)]
pub(super) struct Session {
    tracks: Tracks,
    feed: Option<WorldFeed>,
    /// The episode of the last frame, if that frame was seen to its end.
    resting_in: Option<u64>,
    parkings: u64,
    /// The episode and the last frame of its first warm-up, whose events belong to no bundle.
    first_warm_up: Option<(u64, u64)>,
}

/// One at a time for each lease. A teardown stops it.
#[derive(Debug)]
pub(crate) struct Stepper {
    daemon: Arc<Daemon>,
    lease: Arc<Lease>,
    scope: Scope,
    options: StepOptions,
    session: OwnedMutexGuard<Session>,
    ticker: Ticker,
    delta: f64,
}

impl StepOptions {
    /// As in a `StepRequest`: 0 stands for the default of each.
    pub(crate) fn new(fixed_delta_seconds: f64, sensor_timeout_seconds: f64) -> Result<Self> {
        let delta = Some(fixed_delta_seconds).filter(|delta| *delta != 0.0);
        if delta.is_some_and(|delta| !DELTA_SECONDS.contains(&delta)) {
            let (least, most) = DELTA_SECONDS.into_inner();
            return Err(Error::invalid(format!(
                "fixed_delta_seconds is {fixed_delta_seconds}; give seconds from {least} to \
                 {most}, such as {DEFAULT_DELTA_SECONDS}"
            )));
        }
        Ok(Self { delta, patience: patience(sensor_timeout_seconds)? })
    }

    fn delta(self, settings: &Settings) -> f64 {
        let own = settings.fixed_delta_seconds.filter(|delta| *delta > 0.0);
        self.delta.or(own).unwrap_or(DEFAULT_DELTA_SECONDS)
    }
}

impl Stepper {
    /// Takes the clock and warms up the lease's running sensors. Do not cancel it.
    pub(crate) async fn start(
        daemon: &Arc<Daemon>,
        lease: &Arc<Lease>,
        options: StepOptions,
    ) -> Result<Self> {
        lease.check_clock()?;
        let scope = Scope::of(lease)?;
        let waiting = timeout(options.patience, lease.rig.session().lock_owned());
        let mut session = scope.run(waiting).await?.map_err(|_| {
            let message = format!("another call is stepping {}; end it first", lease.name());
            Error::new(ErrorReason::ClockOwned, message)
        })?;

        let (ticker, settings) = scope.run(look(lease, options)).await??;
        lease.rig.sweep(ticker.episode);
        session.tracks.follow(lease.rig.running())?;
        let delta = options.delta(&settings);
        let ready = lease.owns_clock()
            && settings.synchronous_mode
            && settings.fixed_delta_seconds == Some(delta)
            && session.resting_in == Some(ticker.episode)
            && ticker.feed.latest()?.is_some()
            && session.tracks.cold().is_none()
            && session.tracks.events_ready().is_none();
        let (daemon, lease) = (daemon.clone(), lease.clone());
        let mut stepper = Self { daemon, lease, scope, options, session, ticker, delta };
        if !ready {
            stepper.warm_up().await?;
        }
        Ok(stepper)
    }

    pub(crate) async fn next(&mut self) -> Result<Bundle> {
        let _turn = self.turn().await?;
        let Self { scope, session, ticker, options, .. } = self;
        session.resting_in = None;
        let world = scope.finish(ticker.run(1)).await??.remove(0);
        let samples = scope.run(session.tracks.periodic(world.frame, options.patience)).await??;
        if samples.iter().any(|(_, sample)| sample.header.frame != world.frame) {
            return Err(rival());
        }
        let mut readings = session.tracks.due(samples, self.delta);
        readings.extend(self.late_events()?);
        // A teardown takes sensors away, and this bundle may lack them.
        self.scope.check()?;
        self.session.resting_in = Some(self.ticker.episode);
        Ok(Bundle { world, readings })
    }

    /// Events that came after the last bundle.
    pub(crate) fn late_events(&mut self) -> Result<Vec<Reading>> {
        let unsent = self.session.first_warm_up.map_or(0, |(_, last_frame)| last_frame);
        let mut events = self.session.tracks.events()?;
        events.retain(|event| event.header.frame > unsent);
        Ok(events)
    }

    /// At least one bundle. Without sensors nothing needs waiting for between frames, so `most`
    /// of them are cued at once.
    pub(super) async fn advance(&mut self, most: u64) -> Result<Vec<Bundle>> {
        if !self.session.tracks.is_empty() {
            return Ok(vec![self.next().await?]);
        }
        let _turn = self.turn().await?;
        self.session.resting_in = None;
        let frames = self.scope.finish(self.ticker.run(most)).await??;
        self.session.resting_in = Some(self.ticker.episode);
        Ok(frames.into_iter().map(|world| Bundle { world, readings: Vec::new() }).collect())
    }

    /// Waits while the sensors are parked, and warms them up again afterwards.
    async fn turn(&mut self) -> Result<OwnedMutexGuard<u64>> {
        loop {
            let turn = self.scope.run(self.lease.rig.turn.clone().lock_owned()).await?;
            if *turn == self.session.parkings {
                return Ok(turn);
            }
            drop(turn);
            self.warm_up().await?;
        }
    }

    /// A replay must not play into frames that nobody gets.
    async fn warm_up(&mut self) -> Result<()> {
        let (daemon, simulator) = (self.daemon.clone(), self.lease.simulator.clone());
        daemon.replays.while_paused(&simulator, self.take_clock_and_settle()).await
    }

    async fn take_clock_and_settle(&mut self) -> Result<()> {
        let Self { lease, scope, session, options, delta, .. } = self;
        let turn = scope.run(lease.rig.turn.clone().lock_owned()).await?;
        session.resting_in = None;
        if std::mem::replace(&mut session.parkings, *turn) != *turn {
            session.tracks.restart();
        }
        let take_clock = async {
            let update = |settings: &mut Settings| {
                *delta = options.delta(settings);
                (settings.synchronous_mode, settings.fixed_delta_seconds) = (true, Some(*delta));
            };
            lease.change().await?.update_settings(update).await
        };
        scope.finish(take_clock).await??;
        self.ticker = scope.run(look(lease, *options)).await??.0;
        session.feed = Some(self.ticker.feed.clone());

        self.tick_until_heard().await?;
        let frame = self.settle().await?;
        let episode = self.ticker.episode;
        if self.session.first_warm_up.is_none_or(|(earlier, _)| earlier != episode) {
            self.session.first_warm_up = Some((episode, frame));
        }
        self.session.resting_in = Some(episode);
        Ok(())
    }

    /// No subscription is acknowledged, so only a frame on each shows that they all listen.
    async fn tick_until_heard(&mut self) -> Result<()> {
        let Self { scope, session, ticker, options, .. } = self;
        let (began, (mut wait, longest)) = (Instant::now(), WARM_UP_WAITS);
        while ticker.feed.latest()?.is_none() || session.tracks.cold().is_some() {
            if began.elapsed() > options.patience {
                let sensor = session.tracks.cold().map(|sensor| silent(sensor, options.patience));
                return Err(sensor.unwrap_or_else(|| ticker.give_up(options.patience)));
            }
            scope.finish(ticker.cue()).await??;
            let heard = async { tokio::join!(ticker.feed.wait(|_| true), session.tracks.warm()) };
            let _ = scope.run(timeout(wait, heard)).await?;
            wait = longest.min(wait * 2);
        }
        if let Some(ready) = session.tracks.events_ready() {
            scope.run(sleep_until(ready)).await?;
        }
        Ok(())
    }

    /// Ticks until no cue is outstanding and no measurement is on its way. Returns the last frame.
    async fn settle(&mut self) -> Result<u64> {
        let Self { scope, session, ticker, options, .. } = self;
        for _ in 0..SETTLING_TICKS {
            let (number, at_rest) = scope.finish(ticker.cue()).await??;
            scope.finish(ticker.reach(number)).await??;
            scope.run(session.tracks.periodic(number, options.patience)).await??;
            if at_rest {
                return Ok(number);
            }
        }
        Err(rival())
    }
}

async fn look(lease: &Lease, options: StepOptions) -> Result<(Ticker, Settings)> {
    let (client, feed) = (lease.simulator.client()?, lease.simulator.feed().await?);
    let (settings, episode) = tokio::try_join!(client.settings(), client.episode_info())?;
    Ok((Ticker::new(client, feed, episode.id, options.patience), settings))
}
