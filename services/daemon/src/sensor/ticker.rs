//! Runs the frames of a synchronous world, and makes sure that they are the ones it asked for.
//!
//! A cue's reply names the frame after the current one, before that frame has run. So cues that
//! are served together name the same frame, and each still runs one.

use std::time::Duration;

use carlad_api::v1::ErrorReason;
use carlad_wire::{Client, WorldFrame};
use futures::future::try_join_all;
use tokio::{
    sync::broadcast::{Receiver, error::RecvError},
    time::timeout,
};

use crate::{Error, Result, simulator::WorldFeed};

/// However impatient the caller is with sensors: a frame that loads assets takes many seconds.
const LEAST_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Ticker {
    client: Client,
    pub feed: WorldFeed,
    frames: Receiver<WorldFrame>,
    pub episode: u64,
    /// The last frame that was cued.
    last: Option<u64>,
    patience: Duration,
}

impl Ticker {
    pub(super) fn new(client: Client, feed: WorldFeed, episode: u64, patience: Duration) -> Self {
        let patience = patience.max(LEAST_PATIENCE);
        Self { client, frames: feed.every_frame(), feed, episode, last: None, patience }
    }

    /// Cues a frame whatever ran before. Returns its number, and whether the world was waiting
    /// just where the cue before had left it.
    pub(super) async fn cue(&mut self) -> Result<(u64, bool)> {
        let named = self.client.tick_cue().await?;
        let expected = self.last.map(|last| last + 1);
        let number = *self.last.insert(named.max(expected.unwrap_or(0)));
        Ok((number, expected == Some(named)))
    }

    /// Runs the next frames, and fails if the world ran any others in between.
    pub(super) async fn run(&mut self, count: u64) -> Result<Vec<WorldFrame>> {
        let named = try_join_all((0..count).map(|_| self.client.tick_cue())).await?;
        let first = named.into_iter().min().unwrap_or_default();
        let skipped = self.last.is_some_and(|last| first != last + 1);
        let mut frames = Vec::new();
        for number in first..first + count {
            let frame = self.reach(number).await?;
            if skipped || frame.frame != number {
                return Err(rival());
            }
            frames.push(frame);
            self.last = Some(number);
        }
        Ok(frames)
    }

    /// Waits for this frame or a later one.
    pub(super) async fn reach(&mut self, number: u64) -> Result<WorldFrame> {
        let patience = self.patience;
        let wait = async {
            loop {
                match self.frames.recv().await {
                    Ok(frame) if frame.state.episode_id() != self.episode => {
                        // It may be a last frame of the episode before.
                        if self.client.episode_info().await?.id != self.episode {
                            let message = "a map load replaced the world; step again";
                            return Err(Error::new(ErrorReason::EpisodeChanged, message));
                        }
                    }
                    Ok(frame) if frame.frame >= number => return Ok(frame),
                    Ok(_) | Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return self.feed.wait(|_| false).await,
                }
            }
        };
        timeout(patience, wait).await.map_err(|_| self.give_up(patience))?
    }

    pub(super) fn give_up(&self, after: Duration) -> Error {
        self.feed.distrust();
        let message = format!("the world sent no frame for {after:?}; look at the server's state");
        Error::new(ErrorReason::SimulatorTimeout, message)
    }
}

pub(super) fn rival() -> Error {
    let message = "the world ran frames that carlad did not ask for; stop the other client that \
                   ticks it or changes its settings";
    Error::new(ErrorReason::ClockOwned, message)
}
