//! Ticks a synchronous world, and waits for each frame.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use carlad_wire::{Client, Settings, WorldFrame, WorldStates};
use tokio::time::sleep;

use super::waiter::Waiter;

/// How long a stream that should stay silent is watched, or one that may have missed a frame.
pub const SHORT_WAIT: Duration = Duration::from_millis(200);
/// The simulator notices a closed stream when its second write fails.
const CLOSING_TICKS: usize = 3;
const CLOSING_PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub struct Ticker {
    client: Client,
    states: WorldStates,
    waiter: Waiter,
}

/// What one cue did.
#[derive(Debug)]
pub struct Trial {
    pub frames_per_cue: u64,
    /// The seconds between two frames' time stamps.
    pub stamped: f64,
    /// A frame's `delta_seconds`.
    pub simulated: f32,
}

impl Ticker {
    /// Returns when the world, which must be synchronous, runs frames only at our ticks.
    pub async fn start(client: Client, waiter: Waiter) -> Result<Self> {
        let mut ticker = Self { states: client.world_states().await?, client, waiter };
        ticker.synchronise().await?;
        Ok(ticker)
    }

    /// Closes the stream, and has the simulator notice that in a few slow frames. Among fast ones,
    /// it might mute the stream of another client.
    pub async fn close(self) {
        drop(self.states);
        for _ in 0..CLOSING_TICKS {
            if self.client.with_deadline(SHORT_WAIT * 5).tick_cue().await.is_err() {
                return;
            }
            sleep(CLOSING_PAUSE).await;
        }
    }

    pub async fn set_step(&mut self, seconds: f64) -> Result<()> {
        let settings = self.client.settings().await?;
        self.client
            .set_settings(&Settings { fixed_delta_seconds: Some(seconds), ..settings })
            .await?;
        // The engine chooses a frame's length before it serves calls, so the first has the old one.
        self.tick().await?;
        self.until_silent().await
    }

    /// Changes the step, and measures what a cue does with it.
    pub async fn try_step(&mut self, seconds: f64) -> Result<Trial> {
        self.set_step(seconds).await?;
        let first = self.tick().await?;
        self.until_silent().await?;
        let second = self.tick().await?;
        self.until_silent().await?;
        let frames_per_cue = second.frame.wrapping_sub(first.frame);
        let stamped = (second.timestamp - first.timestamp) / frames_per_cue as f64;
        Ok(Trial { frames_per_cue, stamped, simulated: second.state.header.delta_seconds })
    }

    /// Runs one frame.
    pub async fn tick(&mut self) -> Result<WorldFrame> {
        let wanted = self.client.tick_cue().await?;
        let arrival = async {
            loop {
                let frame = self.states.next().await?.context("the world states ended")?;
                if frame.frame >= wanted {
                    ensure!(
                        frame.frame == wanted,
                        "the tick of frame {wanted} gave {}",
                        frame.frame
                    );
                    return Ok(frame);
                }
            }
        };
        self.waiter.wait_for(&format!("the world state of frame {wanted}"), arrival).await?
    }

    /// A subscription is not acknowledged, so only a frame that arrives proves it.
    async fn synchronise(&mut self) -> Result<()> {
        let (client, waiter, mut named) = (&self.client, &self.waiter, Vec::new());
        let first = async {
            loop {
                named.push(client.tick_cue().await?);
                if let Some(state) = waiter.within(SHORT_WAIT, self.states.next()).await? {
                    return anyhow::Ok(state?);
                }
            }
        };
        let Some(first) = waiter.within(waiter.timeout, first).await? else {
            let ran_none = named.len() > 1 && named.first() == named.last();
            ensure!(
                !(ran_none && client.dialect().await?.synchronous_mode_is_per_connection()),
                "another client holds the world in synchronous mode and does not tick it; end it"
            );
            bail!("a first world state did not come in {:?}", waiter.timeout);
        };
        first?;
        // Ticks that were queued while the world was asynchronous run now.
        self.until_silent().await
    }

    async fn until_silent(&mut self) -> Result<()> {
        let waiter = &self.waiter;
        let silence = async {
            while let Some(state) = waiter.within(SHORT_WAIT, self.states.next()).await? {
                state?.context("the world states ended")?;
            }
            anyhow::Ok(())
        };
        let settled = waiter.within(waiter.timeout, silence).await?;
        settled.context("frames keep coming without our ticks; is another client ticking?")?
    }
}
