//! Advances a world frame by frame, and gives each frame with everything that was measured in it.

mod warm_up;

use std::{fmt::Debug, sync::Arc, time::Duration};

use carlad_wire::{Command, Settings, WorldFrame};
use tokio::{sync::OwnedMutexGuard, time::Instant};

use super::{
    Reading, Rig,
    collector::Collector,
    queue::Sample,
    ticker::{Needs, Ticker},
    traffic::Traffic,
};
use crate::{Error, Result, lease::Guard, simulator::WorldFeed};

const DEFAULT_DELTA_SECONDS: f64 = 0.05;
const DELTA_SECONDS: std::ops::RangeInclusive<f64> = 1e-4..=10.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct StepOptions {
    delta: Option<f64>,
    pub(super) sensor_timeout: Duration,
    ticks_traffic: bool,
}

/// One frame of the world: each periodic sensor that was due, then the events that have arrived.
#[derive(Debug)]
pub(crate) struct Bundle {
    pub world: WorldFrame,
    pub readings: Vec<Reading>,
    pub warnings: Vec<String>,
    /// The frames that others ran since the lease's last step.
    pub(super) missed_frames: u64,
}

impl Bundle {
    pub(super) fn new(world: WorldFrame, readings: Vec<Reading>) -> Self {
        Self { world, readings, warnings: Vec::new(), missed_frames: 0 }
    }
}

/// What is kept between steppers, so that the next one needs no warm-up and misses no event.
#[derive(Debug, Default)]
pub(super) struct StepState {
    pub collector: Collector,
    traffic: Traffic,
    feed: Option<WorldFeed>,
    /// The episode and the number of the last frame, if that frame was seen to its end.
    pub resting_at: Option<(u64, u64)>,
    /// The last frame that the caller ticked and asked for, and when.
    pub ticked: Option<(u64, u64)>,
    pub ticked_time: Option<Instant>,
    /// The seconds of the last step.
    delta: f64,
    reattachments: u64,
    /// The episode and the last frame of its first warm-up, whose events belong to no bundle.
    first_warm_up: Option<(u64, u64)>,
}

/// Holds still whatever would play into the frames of a warm-up, which nobody gets.
#[tonic::async_trait]
pub(crate) trait WarmUpHook: Debug + Send + Sync {
    async fn pause(&mut self, guard: &Guard) -> Result<()>;

    /// Follows each pause, even one that failed.
    async fn resume(&mut self, guard: &Guard) -> Result<()>;
}

/// One at a time for each lease. It holds a guard, so drop it once it has failed.
#[derive(Debug)]
pub(crate) struct Stepper {
    guard: Guard,
    rig: Arc<Rig>,
    hook: Box<dyn WarmUpHook>,
    options: StepOptions,
    step_state: OwnedMutexGuard<StepState>,
    ticker: Ticker,
    delta: f64,
    missed_frames: u64,
}

impl StepState {
    /// Whether the next step needs no warm-up, as far as is known without asking the simulator.
    fn goes_on_with(&self, rig: &Rig, options: StepOptions) -> bool {
        self.resting_at.is_some()
            && options.delta.is_none_or(|delta| delta == self.delta)
            && self.collector.follows(&rig.running())
            && self.collector.is_warm()
    }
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
        let sensor_timeout = super::sensor_timeout(sensor_timeout_seconds)?;
        Ok(Self { delta, sensor_timeout, ticks_traffic: false })
    }

    /// Whether [`Stepper::advance`] ticks the lease's Traffic Manager.
    pub(crate) fn with_traffic(self, ticks_traffic: bool) -> Self {
        Self { ticks_traffic, ..self }
    }

    pub(crate) fn with_delta(self, seconds: f64) -> Self {
        Self { delta: Some(seconds), ..self }
    }

    fn delta(self, settings: &Settings) -> f64 {
        self.delta.unwrap_or(Self::default_delta(settings))
    }

    /// The step of a call that asks for none.
    pub(crate) fn default_delta(settings: &Settings) -> f64 {
        settings.fixed_delta_seconds.filter(|delta| *delta > 0.0).unwrap_or(DEFAULT_DELTA_SECONDS)
    }
}

impl Stepper {
    /// Takes the clock and warms up the lease's running sensors.
    pub(crate) async fn start(
        guard: Guard,
        options: StepOptions,
        hook: Box<dyn WarmUpHook>,
    ) -> Result<Self> {
        Self::start_with(guard, options, hook, &[]).await
    }

    /// Also applies controls, after any warm-up, whose length varies from run to run.
    pub(super) async fn start_with(
        guard: Guard,
        options: StepOptions,
        hook: Box<dyn WarmUpHook>,
        controls: &[Command],
    ) -> Result<Self> {
        let (lease, rig) = (guard.require_lease()?, Rig::under(&guard)?);
        lease.check_clock()?;
        let mut step_state = rig.lock_step_state(&guard, options.sensor_timeout).await?;

        // In a closed loop, the controls share a round trip with the check of the settings.
        let goes_on = lease.owns_clock() && step_state.goes_on_with(&rig, options);
        let (early, late) = controls.split_at(if goes_on { controls.len() } else { 0 });
        let (read, applied) = tokio::join!(new_ticker(&guard, options), apply(&guard, early));
        let (mut ticker, settings) = read?;
        rig.retire_stale(ticker.episode);
        let (running, lost_before) = (rig.running(), rig.take_unstepped_failure());
        step_state.collector.follow(running)?;
        lost_before.map_or(applied, Err)?;
        let delta = options.delta(&settings);
        let resting_at = step_state.resting_at.filter(|(episode, _)| *episode == ticker.episode);
        let (resting_at, simulator) = (resting_at.map(|(_, frame)| frame), guard.simulator());
        let latest = ticker.feed.latest()?.map(|frame| frame.frame);
        // On ue4-dev, a lost connection lets the world run whatever its settings say.
        ticker.last = resting_at.filter(|_| simulator.clock_is_per_connection());
        let ready = lease.owns_clock()
            && settings.synchronous_mode
            && settings.fixed_delta_seconds == Some(simulator.step_setting(delta))
            && resting_at.is_some()
            && latest.is_some_and(|latest| ticker.last.is_none_or(|last| latest <= last))
            && step_state.collector.is_warm();
        let missed_frames = latest.zip(resting_at).map_or(0, |(now, was)| now.saturating_sub(was));
        let mut stepper =
            Self { guard, rig, hook, options, step_state, ticker, delta, missed_frames };
        if !ready {
            stepper.warm_up().await?;
        } else if let Some(latest) = latest.filter(|_| missed_frames > 0) {
            stepper.pass_over(latest).await?;
        }
        stepper.step_state.delta = stepper.delta;
        apply(&stepper.guard, late).await?;
        Ok(stepper)
    }

    /// Waits for the measurements of another client's frame, so that none is taken for the next's.
    async fn pass_over(&mut self, frame: u64) -> Result<()> {
        self.step_state.resting_at = None;
        self.samples_of(frame).await?;
        self.step_state.resting_at = Some((self.ticker.episode, frame));
        Ok(())
    }

    /// The seconds by which each frame's time stamp advances.
    pub(super) fn delta(&self) -> f64 {
        self.delta
    }

    pub(crate) async fn next(&mut self) -> Result<Bundle> {
        self.next_with(Needs::Actors).await
    }

    async fn next_with(&mut self, needs: Needs) -> Result<Bundle> {
        let _turn = self.turn().await?;
        let rested_at = self.step_state.resting_at.take();
        let world = self.ticker.run(1, self.delta, needs).await?.remove(0);
        self.count_missed(rested_at, &world);
        let samples = self.samples_of(world.frame).await?;
        if samples.iter().any(|(_, sample)| sample.header.frame != world.frame) {
            return Err(self.ticker.explain_extra_frames().await);
        }
        let mut readings = self.step_state.collector.due(samples, self.delta);
        readings.extend(self.late_events()?);
        // A teardown takes sensors away, and this bundle may lack them.
        self.guard.check()?;
        self.step_state.resting_at = Some((self.ticker.episode, world.frame));
        Ok(Bundle::new(world, readings))
    }

    /// Events that came after the last bundle.
    pub(crate) fn late_events(&mut self) -> Result<Vec<Reading>> {
        let unsent = self.step_state.first_warm_up.map_or(0, |(_, last_frame)| last_frame);
        let mut events = self.step_state.collector.events()?;
        events.retain(|event| event.header.frame > unsent);
        Ok(events)
    }

    /// From one to `most` bundles. A Traffic Manager is ticked after each, but not in a warm-up,
    /// whose length varies from run to run.
    pub(super) async fn advance(&mut self, most: u64, needs: Needs) -> Result<Vec<Bundle>> {
        if !self.options.ticks_traffic {
            return self.run_frames(most, needs).await;
        }
        let found = self.step_state.traffic.find(&self.guard);
        let mut bundles = self.run_frames(if found.is_some() { 1 } else { most }, needs).await?;
        if let Some(Bundle { world, warnings, .. }) = bundles.last_mut() {
            let (traffic, max_wait) = (&mut self.step_state.traffic, self.options.sensor_timeout);
            *warnings = traffic.after_frame(&self.guard, found, world, max_wait).await?;
        }
        Ok(bundles)
    }

    /// Without sensors nothing needs waiting for between frames, so up to `most` are cued at once.
    async fn run_frames(&mut self, most: u64, needs: Needs) -> Result<Vec<Bundle>> {
        if !self.step_state.collector.is_empty() {
            return Ok(vec![self.next_with(needs).await?]);
        }
        let _turn = self.turn().await?;
        let rested_at = self.step_state.resting_at.take();
        let frames = self.ticker.run(most, self.delta, needs).await?;
        self.count_missed(rested_at, &frames[0]);
        self.step_state.resting_at = self.ticker.last.map(|last| (self.ticker.episode, last));
        Ok(frames.into_iter().map(|world| Bundle::new(world, Vec::new())).collect())
    }

    fn count_missed(&mut self, rested_at: Option<(u64, u64)>, next: &WorldFrame) {
        self.missed_frames += rested_at.map_or(0, |(_, last)| next.frame.saturating_sub(last + 1));
    }

    /// The frames that others have run since the lease's last step. Each is counted once.
    pub(super) fn take_missed_frames(&mut self) -> u64 {
        std::mem::take(&mut self.missed_frames)
    }

    /// Waits while the sensors are taken out, and warms them up again afterwards.
    async fn turn(&mut self) -> Result<OwnedMutexGuard<u64>> {
        loop {
            let turn = self.guard.run(self.rig.turn.clone().lock_owned()).await?;
            if *turn == self.step_state.reattachments {
                return Ok(turn);
            }
            drop(turn);
            self.warm_up().await?;
        }
    }

    /// Waits until each periodic sensor has sent this frame or a later one.
    async fn samples_of(&mut self, frame: u64) -> Result<Vec<(usize, Sample)>> {
        let Self { guard, step_state, options, .. } = self;
        let samples =
            step_state.collector.periodic(guard.simulator(), frame, options.sensor_timeout);
        guard.run(samples).await?
    }
}

async fn apply(guard: &Guard, controls: &[Command]) -> Result<()> {
    if controls.is_empty() { Ok(()) } else { guard.apply("one of the controls", controls).await }
}

async fn new_ticker(guard: &Guard, options: StepOptions) -> Result<(Ticker, Settings)> {
    let read = async {
        let (client, feed) = (guard.simulator().client()?, guard.simulator().feed().await?);
        let (settings, episode) = tokio::try_join!(client.settings(), client.episode_info())?;
        Ok((Ticker::new(guard.clone(), feed, episode.id, options.sensor_timeout), settings))
    };
    guard.run(read).await?
}
