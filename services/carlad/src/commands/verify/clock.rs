//! Synchronous mode and ticks, which every later check needs.

use anyhow::{Result, bail, ensure};
use carlad_wire::{Release, Settings, WorldFrame};

use super::{
    checker::Checker,
    report::Inconclusive::{Skip, Warn},
    ticker::{Ticker, Trial},
};

/// Simulated seconds a tick.
pub const STEP: f64 = 0.05;
const TICKS: u64 = 10;

impl Checker {
    pub async fn tick(&mut self) -> Result<WorldFrame> {
        self.ticker()?.tick().await
    }

    pub async fn stop_ticking(&mut self) {
        if let Some(ticker) = self.ticker.take() {
            ticker.close().await;
        }
    }

    fn ticker(&mut self) -> Result<&mut Ticker> {
        Ok(self.ticker.as_mut().ok_or_else(|| Skip("it needs ticks".into()))?)
    }

    /// Tries each step, and then goes back to [`STEP`].
    async fn try_steps(&mut self, steps: [f64; 2]) -> Result<[Trial; 2]> {
        let ticker = self.ticker()?;
        let trials = [ticker.try_step(steps[0]).await?, ticker.try_step(steps[1]).await?];
        ticker.set_step(STEP).await?;
        Ok(trials)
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
            checker.stop_ticking().await;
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

/// A replay's position, and a step's warning, rest on these limits.
pub async fn clamp(checker: &mut Checker) -> Result<String> {
    // Powers of two, which an f32 holds exactly.
    let steps = [2f64.powi(-12), 0.5];
    let trials = checker.try_steps(steps).await?;
    for (step, Trial { stamped, simulated, .. }) in steps.into_iter().zip(trials) {
        let limit = Settings::clamp_step(step) as f32;
        ensure!(
            (stamped / step - 1.0).abs() < 1e-3 && (simulated / limit - 1.0).abs() < 1e-3,
            "a step of {step} s should be stamped so and simulate {limit} s, but was stamped \
             {stamped} s and simulated {simulated} s"
        );
    }
    Ok("a frame simulates 0.0005 to 0.4 s, and its time stamp advances by the whole step".into())
}

/// The daemon sends ue4-dev the rounded step, and any other build the one that was asked for.
pub async fn rounding(checker: &mut Checker) -> Result<String> {
    const ROUNDS_DOWN: f64 = 0.04;
    let trials = checker.try_steps([ROUNDS_DOWN, f64::from(ROUNDS_DOWN as f32)]).await?;
    let per_connection = checker.client.dialect().await?.synchronous_mode_is_per_connection();
    match trials.map(|trial| trial.frames_per_cue) {
        [1, 1] => {
            Ok(format!("a tick of {ROUNDS_DOWN} s, which an f32 rounds down, runs one frame"))
        }
        [2, 1] if per_connection => Ok(format!(
            "a tick of {ROUNDS_DOWN} s runs two frames, and one with the rounded step that carlad sends"
        )),
        [asked, rounded] => {
            bail!(
                "a tick of {ROUNDS_DOWN} s ran {asked} frames, and {rounded} when rounded to an f32"
            )
        }
    }
}
