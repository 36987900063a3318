//! Takes the clock, and ticks until every subscription works and the world is at rest.

use std::time::Duration;

use carlad_wire::{CameraStamps, Settings, WorldFrame};
use futures::future::join_all;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{Stepper, new_ticker};
use crate::{
    Result,
    sensor::{
        silence::explain_timeout,
        ticker::{Reached, world_replaced},
    },
};

/// The wait for a first frame doubles from the first of these to the second, with a tick between.
const WARM_UP_WAITS: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(1));
/// The least and the most that a warm-up waits for a picture that may still be on its way.
const PICTURE_WAITS: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(5));
/// The ticks in which a world must come to rest. Saved-up cues run without any of ours.
const SETTLING_TICKS: usize = 16;

impl Stepper {
    pub(super) async fn warm_up(&mut self) -> Result<()> {
        let outcome = match self.hook.pause(&self.guard).await {
            Ok(()) => self.take_clock_and_settle().await,
            failed => failed,
        };
        outcome.and(self.hook.resume(&self.guard.for_undo()).await)
    }

    async fn take_clock_and_settle(&mut self) -> Result<()> {
        let Self { guard, rig, step_state, options, delta, .. } = self;
        let turn = guard.run(rig.turn.clone().lock_owned()).await?;
        step_state.resting_at = None;
        if std::mem::replace(&mut step_state.reattachments, *turn) != *turn {
            step_state.collector.restart();
        }
        let update = |settings: &mut Settings| {
            *delta = options.delta(settings);
            settings.synchronous_mode = true;
            settings.fixed_delta_seconds = Some(guard.simulator().step_setting(*delta));
        };
        let mut change = guard.change().await?;
        let before = guard.simulator().current_episode().await?.id;
        change.update_settings(update).await?;
        drop(change);
        self.ticker = new_ticker(guard, *options).await?.0;
        // Another client's load may have reset the settings again.
        if self.ticker.episode != before {
            return Err(world_replaced());
        }
        step_state.feed = Some(self.ticker.feed.clone());

        let began = Instant::now();
        self.tick_until_subscribed().await?;
        if self.guard.simulator().clock_is_per_connection() {
            // A synchronous client that was just leaving kept our settings from taking effect.
            let (number, _) = self.ticker.cue().await?;
            self.ticker.reach(number, Duration::ZERO).await?;
            self.ticker.send_settings().await?;
            self.ticker.last = None;
        }
        let frame = self.settle().await?;
        self.outwait_pictures(began.elapsed()).await?;
        let episode = self.ticker.episode;
        if self.step_state.first_warm_up.is_none_or(|(earlier, _)| earlier != episode) {
            self.step_state.first_warm_up = Some((episode, frame));
        }
        self.step_state.resting_at = Some((episode, frame));
        Ok(())
    }

    /// No subscription is acknowledged, and any may be muted, so only a new frame on each shows that
    /// they all work.
    async fn tick_until_subscribed(&mut self) -> Result<()> {
        let Self { guard, step_state, ticker, options, .. } = self;
        let (began, (mut wait, longest)) = (Instant::now(), WARM_UP_WAITS);
        let (feed, collector) = (ticker.feed.clone(), &step_state.collector);
        let before = feed.latest()?.map(|frame| frame.frame);
        let is_new = |frame: &WorldFrame| Some(frame.frame) != before;
        loop {
            let (number, _) = ticker.cue().await?;
            let subscribed = async { tokio::join!(feed.wait(is_new), collector.warm(began)).0 };
            if let Ok(frame) = guard.run(timeout(wait, subscribed)).await? {
                break frame.map(drop)?;
            }
            wait = longest.min(wait * 2);
            let has_frame = || feed.latest().map(|latest| latest.as_ref().is_some_and(is_new));
            let is_late = began.elapsed() > options.sensor_timeout;
            if wait == longest && !has_frame()? {
                // This finds out why, and subscribes anew if that can help.
                ticker.reach(number, Duration::ZERO).await?;
            }
            if wait == longest {
                // One that has never sent cannot be muted, and is only slow to start.
                let cold =
                    collector.cold(Some(began)).filter(|it| it.last_frame_number().is_some());
                guard.run(join_all(cold.map(|sensor| sensor.resubscribe()))).await?;
            }
            match collector.cold(Some(began)).next() {
                Some(sensor) if is_late => {
                    let (waited, advice) = (began.elapsed(), "look at the server's log");
                    return Err(guard
                        .run(explain_timeout(guard.simulator(), sensor, waited, advice))
                        .await?);
                }
                None if is_late && !has_frame()? => return Err(ticker.timed_out(began)),
                _ => {}
            }
        }
        if let Some(ready) = step_state.collector.events_ready() {
            guard.run(sleep_until(ready)).await?;
        }
        Ok(())
    }

    /// Ticks until no cue is outstanding and no measurement is on its way. Returns the last frame.
    async fn settle(&mut self) -> Result<u64> {
        for _ in 0..SETTLING_TICKS {
            let (number, at_rest) = self.ticker.cue().await?;
            let reached = self.ticker.reach(number, Duration::ZERO).await?;
            self.samples_of(number).await?;
            if at_rest && matches!(reached, Reached::Frame(_)) {
                return Ok(number);
            }
        }
        Err(self.ticker.explain_extra_frames().await)
    }

    /// 0.9.15 numbers a picture when its renderer gets to it. So the one with the last frame's
    /// number may show the frame before, and then every step would get the picture of the step
    /// before. No header tells, but a picture takes no longer than the warm-up that waited for one.
    async fn outwait_pictures(&self, warm_up: Duration) -> Result<()> {
        let stamps = self.guard.client()?.dialect().await?.camera_stamps();
        if stamps == CameraStamps::Unreliable && self.step_state.collector.has_camera() {
            let (least, most) = PICTURE_WAITS;
            self.guard.run(sleep(most.min(least + 2 * warm_up))).await?;
        }
        Ok(())
    }
}
