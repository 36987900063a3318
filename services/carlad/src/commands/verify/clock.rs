//! Synchronous mode and ticks, on which every later check rests.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use carlad_wire::{Client, Release, Settings, WorldFrame, WorldStates};

use super::{
    Lenient::{Skip, Warn},
    trial::{Patience, Trial},
};

/// Simulated seconds a tick.
pub const STEP: f64 = 0.05;
/// How long a stream that should stay silent is watched, or one that may have missed a frame.
pub const QUIET: Duration = Duration::from_millis(200);
const TICKS: u64 = 10;

#[derive(Debug)]
pub struct Clock {
    client: Client,
    states: WorldStates,
    patience: Patience,
}

impl Clock {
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
        self.patience.wait_for(&format!("the world state of frame {wanted}"), arrival).await?
    }

    /// A subscription is not acknowledged, so only a frame that arrives proves it.
    async fn synchronise(&mut self) -> Result<()> {
        let (client, patience) = (&self.client, &self.patience);
        let first = async {
            loop {
                client.tick_cue().await?;
                if let Some(state) = patience.within(QUIET, self.states.next()).await? {
                    return anyhow::Ok(state?);
                }
            }
        };
        patience.wait_for("a first world state", first).await??;
        // Cues that an asynchronous world saved up run now.
        let silence = async {
            while let Some(state) = patience.within(QUIET, self.states.next()).await? {
                state?.context("the world states ended")?;
            }
            anyhow::Ok(())
        };
        let settled = patience.within(patience.limit, silence).await?;
        settled.context("frames keep coming without our ticks; is another client ticking?")?
    }
}

impl Trial {
    pub async fn tick(&mut self) -> Result<WorldFrame> {
        self.clock.as_mut().ok_or_else(|| Skip("it needs ticks".into()))?.tick().await
    }
}

pub async fn synchronous(trial: &mut Trial) -> Result<String> {
    let client = trial.client.clone();
    let found = client.settings().await?;
    let wanted =
        Settings { synchronous_mode: true, fixed_delta_seconds: Some(STEP), ..found.clone() };
    trial.highest_id = client.spectator().await?.id;
    trial.found = Some(found);
    client.set_settings(&wanted).await?;
    let applied = client.settings().await?;
    ensure!(applied == wanted, "the settings {wanted:?} came back as {applied:?}");

    let states = client.world_states().await?;
    let mut clock = Clock { client, states, patience: trial.patience.clone() };
    clock.synchronise().await?;
    trial.clock = Some(clock);
    Ok("settings come back as they were set, and no frame runs without a tick".into())
}

pub async fn ticks(trial: &mut Trial) -> Result<String> {
    let mut last = trial.tick().await?;
    for _ in 0..TICKS {
        let next = trial.tick().await?;
        let (frames, seconds) =
            (next.frame.wrapping_sub(last.frame), next.timestamp - last.timestamp);
        if frames != 1 || (seconds - STEP).abs() > 1e-4 {
            trial.clock = None;
            bail!("a tick of {STEP} s ran {frames} frames and {seconds} s");
        }
        last = next;
    }
    let spectator = trial.client.spectator().await?.id;
    ensure!(last.state.actor(spectator).is_some(), "the world state lacks the spectator");
    let dialect = trial.client.dialect().await?;
    ensure!(
        dialect.release() != Release::Unknown,
        Warn(format!("ticks work, but the stream fits no release with these calls: {dialect:?}"))
    );
    Ok(format!("each of {TICKS} ticks gave the promised frame, {STEP} s after the last"))
}
