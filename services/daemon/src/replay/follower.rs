//! The task that follows a running replay to its end, since CARLA reports neither.

use std::{sync::Arc, time::Duration};

use carlad_api::v1::{ErrorReason, replay::State};
use tokio::time::{Instant, sleep};

use super::Replay;
use crate::{Error, Result};

/// The least time between two looks at the world, and so between two progress messages.
const PACE: Duration = Duration::from_millis(50);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// After this long without a frame, the world is asked whether it should be sending any.
const SILENCE: Duration = Duration::from_secs(3);
/// How often the world states may turn out unreadable or absent before the replay fails.
const FAULTS_ALLOWED: u32 = 3;
/// This long without a fault forgives the earlier ones.
const RECOVERY: Duration = Duration::from_secs(60);

pub(super) async fn follow(replay: Arc<Replay>) {
    tokio::select! {
        biased;
        _ = replay.ended() => {}
        () = replay.simulator.closing() => fail(&replay, "its server was stopped").await,
        () = keep_up(&replay) => {}
    }
}

async fn fail(replay: &Replay, detail: &str) {
    // After a crash, the error is the supervisor's diagnosis.
    if let Err(cause) = replay.halt(State::Failed, detail).await {
        replay.finish(&mut *replay.work.lock().await, State::Failed, &cause.to_string());
    }
}

/// A lost connection or a hang is for the supervisor to judge, and may pass.
async fn keep_up(replay: &Replay) {
    let (mut faults, mut last_fault) = (0, Instant::now());
    while let Err(error) = track(replay).await {
        if last_fault.elapsed() > RECOVERY {
            faults = 0;
        }
        last_fault = Instant::now();
        faults += u32::from(error.reason() == ErrorReason::SimulatorGarbled);
        if faults > FAULTS_ALLOWED {
            return fail(replay, &error.to_string()).await;
        }
        tracing::debug!(server = replay.simulator.name, %error, "lost track of the replay");
        sleep(RETRY_PAUSE).await;
    }
}

async fn track(replay: &Replay) -> Result<()> {
    let feed = replay.simulator.feed().await?;
    replay.clock.lock().follow(&feed);
    let mut episodes = replay.simulator.episode();
    episodes.mark_changed();
    let end = replay.view.borrow().end_seconds;
    let mut seen = None;
    loop {
        // An unticked world sends no frames, so its map load shows only to the monitor.
        let frame = tokio::select! {
            frame = feed.wait(|frame| Some(frame.frame) != seen) => Some(frame?),
            _ = episodes.changed() => None,
            error = silence(replay) => {
                feed.distrust();
                return Err(error);
            }
        };
        seen = frame.as_ref().map(|frame| frame.frame).or(seen);
        match frame.filter(|frame| frame.state.episode_id() == replay.episode) {
            Some(frame) if replay.position_at(frame.timestamp) >= end => {
                return replay.halt(State::Completed, "").await;
            }
            Some(frame) => replay.look(&mut *replay.work.lock().await, Some(frame)).await?,
            None => drop(replay.is_in_its_world(&mut *replay.work.lock().await).await?),
        }
        sleep(PACE).await;
    }
}

/// Returns once a world that runs by itself has had time for a frame. A hung or loading simulator
/// does not answer in between, and a synchronous one owes none.
async fn silence(replay: &Replay) -> Error {
    let mut was_running = false;
    loop {
        sleep(SILENCE).await;
        let settings = async { Ok::<_, Error>(replay.simulator.client()?.settings().await?) };
        let is_running = settings.await.is_ok_and(|settings| !settings.synchronous_mode);
        if is_running && was_running {
            let message = "the simulator runs, but its world states stopped coming; restart it";
            return Error::new(ErrorReason::SimulatorGarbled, message);
        }
        was_running = is_running;
    }
}
