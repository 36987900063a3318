//! Runs the frames of a synchronous world, and makes sure that they are the ones it asked for.
//!
//! A cue's reply names the frame after the current one, before that frame has run. So cues that
//! are served together name the same frame, and each still runs one.

use std::time::Duration;

use carlad_api::v1::ErrorReason;
use carlad_wire::WorldFrame;
use futures::future::join_all;
use tokio::{
    sync::broadcast::{Receiver, error::RecvError},
    time::timeout,
};

use crate::{Error, Result, lease::Guard, simulator::WorldFeed};

/// The least wait for a frame, whatever the sensor timeout. One that loads assets takes seconds.
const MIN_FRAME_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Ticker {
    guard: Guard,
    pub feed: WorldFeed,
    frames: Receiver<WorldFrame>,
    pub episode: u64,
    /// The last frame that was cued.
    last: Option<u64>,
    frame_timeout: Duration,
}

impl Ticker {
    pub(super) fn new(
        guard: Guard,
        feed: WorldFeed,
        episode: u64,
        frame_timeout: Duration,
    ) -> Self {
        let frame_timeout = frame_timeout.max(MIN_FRAME_TIMEOUT);
        Self { guard, frames: feed.every_frame(), feed, episode, last: None, frame_timeout }
    }

    /// Cues a frame whatever ran before. Returns its number, and whether the world was waiting
    /// just where the cue before had left it.
    pub(super) async fn cue(&mut self) -> Result<(u64, bool)> {
        let named = self.guard.client()?.tick_cue().await?;
        let expected = self.last.map(|last| last + 1);
        let number = *self.last.insert(named.max(expected.unwrap_or(0)));
        Ok((number, expected == Some(named)))
    }

    /// Runs the next frames, and fails if the world ran any others in between.
    pub(super) async fn run(&mut self, count: u64) -> Result<Vec<WorldFrame>> {
        let client = self.guard.client()?;
        let named = join_all((0..count).map(|_| client.tick_cue())).await;
        let named = named.into_iter().collect::<Result<Vec<_>, _>>()?;
        let first = named.into_iter().min().unwrap_or_default();
        let skipped = self.last.is_some_and(|last| first != last + 1);
        let mut frames = Vec::new();
        for number in first..first + count {
            let frame = self.reach(number).await?;
            if skipped || frame.frame != number {
                return Err(self.explain_extra_frames().await);
            }
            frames.push(frame);
            self.last = Some(number);
        }
        Ok(frames)
    }

    /// Waits for this frame or a later one. A teardown gives a frame that was cued a moment to run.
    pub(super) async fn reach(&mut self, number: u64) -> Result<WorldFrame> {
        let frame_timeout = self.frame_timeout;
        let wait = async {
            loop {
                match self.frames.recv().await {
                    Ok(frame) if frame.state.episode_id() != self.episode => {
                        // It may be a last frame of the episode before.
                        if self.guard.simulator().client()?.episode_info().await?.id != self.episode
                        {
                            return Err(world_replaced());
                        }
                    }
                    Ok(frame) if frame.frame >= number => return Ok(frame),
                    Ok(_) | Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return self.feed.wait(|_| false).await,
                }
            }
        };
        let reached = self.guard.run_with_grace(timeout(frame_timeout, wait)).await?;
        reached.map_err(|_| self.timed_out(frame_timeout))?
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

    pub(super) fn timed_out(&self, after: Duration) -> Error {
        self.feed.invalidate();
        let message = format!("the world sent no frame for {after:?}; look at the server's state");
        Error::new(ErrorReason::SimulatorTimeout, message)
    }
}

pub(super) fn world_replaced() -> Error {
    Error::new(ErrorReason::EpisodeChanged, "a map load replaced the world; step again")
}
