//! Synchronous mode and ticks, which every later check needs.

use anyhow::{Result, bail, ensure};
use carlad_wire::{Release, Settings, WorldFrame};

use super::{
    checker::Checker,
    report::Inconclusive::{Skip, Warn},
    ticker::Ticker,
};

/// Simulated seconds a tick.
pub const STEP: f64 = 0.05;
const TICKS: u64 = 10;

impl Checker {
    pub async fn tick(&mut self) -> Result<WorldFrame> {
        self.ticker.as_mut().ok_or_else(|| Skip("it needs ticks".into()))?.tick().await
    }
}

pub async fn synchronous(checker: &mut Checker) -> Result<String> {
    let client = checker.client.clone();
    let found = client.settings().await?;
    let wanted =
        Settings { synchronous_mode: true, fixed_delta_seconds: Some(STEP), ..found.clone() };
    checker.highest_id = client.spectator().await?.id;
    checker.original_settings = Some(found);
    client.set_settings(&wanted).await?;
    let applied = client.settings().await?;
    ensure!(applied == wanted, "the settings {wanted:?} came back as {applied:?}");

    checker.ticker = Some(Ticker::start(client, checker.waiter.clone()).await?);
    Ok("settings come back as they were set, and no frame runs without a tick".into())
}

pub async fn ticks(checker: &mut Checker) -> Result<String> {
    let mut last = checker.tick().await?;
    for _ in 0..TICKS {
        let next = checker.tick().await?;
        let (frames, seconds) =
            (next.frame.wrapping_sub(last.frame), next.timestamp - last.timestamp);
        if frames != 1 || (seconds - STEP).abs() > 1e-4 {
            checker.ticker = None;
            bail!("a tick of {STEP} s ran {frames} frames and {seconds} s");
        }
        last = next;
    }
    let spectator = checker.client.spectator().await?.id;
    ensure!(last.state.actor(spectator).is_some(), "the world state lacks the spectator");
    let dialect = checker.client.dialect().await?;
    ensure!(
        dialect.release() != Release::Unknown,
        Warn(format!("ticks work, but the stream fits no release with these calls: {dialect:?}"))
    );
    Ok(format!("each of {TICKS} ticks gave the promised frame, {STEP} s after the last"))
}
