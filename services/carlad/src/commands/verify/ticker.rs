//! Ticks a synchronous world, and waits for each frame.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use carlad_wire::{Client, WorldFrame, WorldStates};

use super::waiter::Waiter;

/// How long a stream that should stay silent is watched, or one that may have missed a frame.
pub const SHORT_WAIT: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub struct Ticker {
    client: Client,
    states: WorldStates,
    waiter: Waiter,
}

impl Ticker {
    /// Returns when the world, which must be synchronous, runs frames only at our ticks.
    pub async fn start(client: Client, waiter: Waiter) -> Result<Self> {
        let mut ticker = Self { states: client.world_states().await?, client, waiter };
        ticker.synchronise().await?;
        Ok(ticker)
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
        let (client, waiter) = (&self.client, &self.waiter);
        let first = async {
            loop {
                client.tick_cue().await?;
                if let Some(state) = waiter.within(SHORT_WAIT, self.states.next()).await? {
                    return anyhow::Ok(state?);
                }
            }
        };
        waiter.wait_for("a first world state", first).await??;
        // Ticks that were queued while the world was asynchronous run now.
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
