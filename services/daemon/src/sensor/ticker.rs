//! Runs the frames of a synchronous world, and makes sure that they are the ones it asked for.
//!
//! A cue's reply names the frame after the current one, before that frame has run. So cues that
//! are served together name the same frame. Each still runs one, except on ue4-dev.

use std::time::Duration;

use carlad_api::v1::ErrorReason;
use carlad_wire::WorldFrame;
use futures::future::join_all;
use tokio::{
    sync::broadcast::{Receiver, error::RecvError},
    time::{Instant, sleep, timeout, timeout_at},
};

use crate::{
    Error, Result,
    lease::Guard,
    simulator::{WorldFeed, held_by_another},
};

/// The least wait for a frame, whatever the sensor timeout. One that loads assets takes seconds.
const MIN_FRAME_TIMEOUT: Duration = Duration::from_secs(30);
/// After this long without a frame, the subscription may be muted.
const OVERDUE: Duration = Duration::from_secs(2);
/// The time for a message on its way to arrive, and for a subscription to take effect.
const IN_FLIGHT: Duration = Duration::from_millis(500);

/// What a caller reads of each frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Needs {
    Actors,
    /// Only its number and its time, which are known even if its world state is lost.
    Time,
}

#[derive(Debug)]
pub(super) enum Reached {
    Frame(WorldFrame),
    /// The world has run up to this frame, but the world states did not come.
    Lost(u64),
}

#[derive(Debug)]
pub(super) struct Ticker {
    guard: Guard,
    pub feed: WorldFeed,
    frames: Receiver<WorldFrame>,
    pub episode: u64,
    /// The last frame that was cued.
    pub last: Option<u64>,
    sensor_timeout: Duration,
}

impl Ticker {
    pub(super) fn new(
        guard: Guard,
        feed: WorldFeed,
        episode: u64,
        sensor_timeout: Duration,
    ) -> Self {
        Self { guard, frames: feed.every_frame(), feed, episode, last: None, sensor_timeout }
    }

    /// Cues a frame whatever ran before. Returns its number, and whether the world was waiting
    /// just where the cue before had left it.
    pub(super) async fn cue(&mut self) -> Result<(u64, bool)> {
        let named = self.guard.client()?.tick_cue().await?;
        let expected = self.last.map(|last| last + 1);
        let queued = expected.filter(|_| self.cues_add_up());
        let number = *self.last.insert(named.max(queued.unwrap_or(0)));
        Ok((number, expected == Some(named)))
    }

    /// Runs from one to `most` frames of `step` seconds, and fails if the world ran any others.
    pub(super) async fn run(
        &mut self,
        most: u64,
        step: f64,
        needs: Needs,
    ) -> Result<Vec<WorldFrame>> {
        let (client, count) = (self.guard.client()?, if self.cues_add_up() { most } else { 1 });
        let named = join_all((0..count).map(|_| client.tick_cue())).await;
        let named = named.into_iter().collect::<Result<Vec<_>, _>>()?;
        let first = named.into_iter().min().unwrap_or_default();
        let skipped = self.last.is_some_and(|last| first != last + 1);
        let (mut frames, mut next) = (Vec::new(), first);
        while next < first + count {
            let max_wait = if needs == Needs::Time { Duration::ZERO } else { self.sensor_timeout };
            let (reached, arrived) = match self.reach(next, max_wait).await? {
                Reached::Frame(frame) => (frame.frame, Some(frame)),
                Reached::Lost(number) => (number, None),
            };
            if skipped || reached >= first + count {
                return Err(self.explain_extra_frames().await);
            }
            for number in next..reached + u64::from(arrived.is_none()) {
                frames.push(self.replace_lost(number, step, needs)?);
            }
            frames.extend(arrived);
            (self.last, next) = (Some(reached), reached + 1);
        }
        Ok(frames)
    }

    /// A frame with the right number and time, and the actors of another.
    fn replace_lost(&self, number: u64, step: f64, needs: Needs) -> Result<WorldFrame> {
        let Some(known) = self.feed.latest()?.filter(|_| needs == Needs::Time) else {
            let message = format!(
                "the simulator ran frame {number} but did not send its world state, as can happen \
                 when another client leaves; carlad has subscribed anew, so step again"
            );
            return Err(Error::new(ErrorReason::SimulatorTimeout, message));
        };
        let since = (number as f64 - known.frame as f64) * f64::from(step as f32);
        Ok(WorldFrame { frame: number, timestamp: known.timestamp + since, ..known })
    }

    /// Waits for this frame or a later one. Once it is known to have run, its world state gets
    /// `max_wait` to arrive. A teardown gives a frame that was cued a moment to run.
    pub(super) async fn reach(&mut self, number: u64, max_wait: Duration) -> Result<Reached> {
        let (began, guard) = (Instant::now(), self.guard.clone());
        let deadline = began + self.sensor_timeout.max(MIN_FRAME_TIMEOUT);
        let ran = loop {
            let wait = async {
                tokio::select! {
                    biased;
                    frame = self.arrival(number) => frame.map(Some),
                    () = idle_when_overdue(&guard) => Ok(None),
                }
            };
            let waited = guard.run_with_grace(timeout_at(deadline, wait)).await?;
            if let Some(frame) = waited.map_err(|_| self.timed_out(began))?? {
                return Ok(Reached::Frame(frame));
            }
            if let Some(ran) = self.explain_silence(number).await? {
                break ran;
            }
        };
        match guard.run(timeout(max_wait.max(IN_FLIGHT), self.arrival(number))).await? {
            Ok(frame) => frame.map(Reached::Frame),
            Err(_) => Ok(Reached::Lost(ran)),
        }
    }

    async fn arrival(&mut self, number: u64) -> Result<WorldFrame> {
        loop {
            match self.frames.recv().await {
                Ok(frame) if frame.state.episode_id() != self.episode => {
                    self.check_episode().await?
                }
                Ok(frame) if frame.frame >= number => return Ok(frame),
                Ok(_) | Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return self.feed.wait(|_| false).await,
            }
        }
    }

    /// For a cued frame that has not come from a simulator that is idle. If the frame has run, this
    /// subscribes anew and gives the world's current frame.
    async fn explain_silence(&self, number: u64) -> Result<Option<u64>> {
        self.guard.run(self.check_episode()).await??;
        let current = self.send_settings().await?;
        if current >= number {
            self.feed.invalidate();
            return Ok(Some(current));
        }
        if self.cues_add_up() {
            return Ok(None);
        }
        // Our cue has made this connection synchronous too, and the other client would wait for it.
        let (_change, client) = (self.guard.change().await?, self.guard.client()?);
        self.guard.simulator().hand_back(&client, &client.settings().await?).await?;
        Err(held_by_another())
    }

    /// Applies the settings as they are. Only that call, or a cue, gives the current frame.
    pub(super) async fn send_settings(&self) -> Result<u64> {
        let (_change, client) = (self.guard.change().await?, self.guard.client()?);
        Ok(client.set_settings(&self.guard.run(client.settings()).await??).await?)
    }

    async fn check_episode(&self) -> Result<()> {
        let now = self.guard.simulator().client()?.episode_info().await?.id;
        if now == self.episode { Ok(()) } else { Err(world_replaced()) }
    }

    fn cues_add_up(&self) -> bool {
        !self.guard.simulator().clock_is_per_connection()
    }

    /// The error for frames that were not cued. A map load that resets the settings runs some too.
    pub(super) async fn explain_extra_frames(&self) -> Error {
        let asked = self.guard.run(self.guard.simulator().current_episode()).await;
        if matches!(asked, Ok(Ok(now)) if now.id != self.episode) {
            return world_replaced();
        }
        let message = "the world ran frames that carlad did not ask for; stop the other client \
                       that ticks it or changes its settings";
        Error::new(ErrorReason::ClockOwned, message)
    }

    pub(super) fn timed_out(&self, began: Instant) -> Error {
        self.feed.invalidate();
        let seconds = began.elapsed().as_secs_f64();
        let message =
            format!("the world sent no frame for {seconds:.1} s; look at the server's state");
        Error::new(ErrorReason::SimulatorTimeout, message)
    }
}

/// Returns once the game thread has answered after a frame is overdue, and has then had time to begin a frame.
async fn idle_when_overdue(guard: &Guard) {
    let answer =
        async || Ok::<_, Error>(guard.simulator().client()?.without_deadline().settings().await?);
    sleep(OVERDUE).await;
    while answer().await.is_err() {
        sleep(OVERDUE).await;
    }
    sleep(IN_FLIGHT).await;
}

pub(super) fn world_replaced() -> Error {
    Error::new(ErrorReason::EpisodeChanged, "a map load replaced the world; step again")
}
