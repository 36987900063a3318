//! The task that follows a running replay to its end, since CARLA reports neither.

use std::{sync::Arc, time::Duration};

use carlad_api::v1::{ErrorReason, replay::State};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::Replay;
use crate::{Error, Result, lease::Guard, simulator::WorldFeed};

/// The least time between two observations of the world, and so between two progress messages.
const PACE: Duration = Duration::from_millis(50);
/// After this long without a frame, the world is asked whether it should be sending any.
const SILENCE: Duration = Duration::from_secs(3);
/// How often the world states may turn out unreadable or absent before the replay fails.
const FAULTS_ALLOWED: u32 = 3;
/// This long without a fault resets the count.
const RECOVERY: Duration = Duration::from_secs(60);

/// Returns when the replay is over, or the guard is cancelled. The teardown then ends the replay.
pub(super) async fn follow(replay: Arc<Replay>, guard: Guard) {
    let reach_end = async {
        tokio::select! {
            biased;
            _ = replay.ended() => None,
            outcome = track_to_end(&replay, &guard) => Some(outcome),
        }
    };
    let Ok(Some(outcome)) = guard.run(reach_end).await else { return };
    let (state, detail) = match outcome {
        Ok(()) => (State::Completed, String::new()),
        Err(error) => (State::Failed, error.to_string()),
    };
    let _ = guard.retry("the end of a replay", || replay.halt(&guard, state, &detail)).await;
}

/// Returns at the end of the part played, or when the world states have failed too often. A lost
/// connection or a hang is for the supervisor to judge, and may pass.
async fn track_to_end(replay: &Replay, guard: &Guard) -> Result<()> {
    let faults = Mutex::new((0, Instant::now()));
    let attempt = || async {
        let Err(error) = track(replay, guard).await else { return Ok(Ok(())) };
        let (count, latest) = &mut *faults.lock();
        if std::mem::replace(latest, Instant::now()).elapsed() > RECOVERY {
            *count = 0;
        }
        *count += u32::from(error.reason() == ErrorReason::SimulatorGarbled);
        if *count > FAULTS_ALLOWED { Ok(Err(error)) } else { Err(error) }
    };
    replay.simulator.retry("following a replay", attempt).await?
}

async fn track(replay: &Replay, guard: &Guard) -> Result<()> {
    let feed = replay.simulator.feed().await?;
    replay.clock.lock().follow(&feed);
    tokio::select! {
        outcome = observe_to_end(replay, guard, &feed) => outcome,
        error = count_frames(replay, &feed) => Err(error),
    }
}

/// Keeps the clock up with every frame, also between two observations.
async fn count_frames(replay: &Replay, feed: &WorldFeed) -> Error {
    let mut seen = None;
    loop {
        match feed.wait(|frame| Some(frame.frame) != seen).await {
            Ok(frame) => seen = Some(frame.frame),
            Err(error) => return error,
        }
        replay.clock.lock().catch_up();
    }
}

async fn observe_to_end(replay: &Replay, guard: &Guard, feed: &WorldFeed) -> Result<()> {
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
                feed.invalidate();
                return Err(error);
            }
        };
        seen = frame.as_ref().map(|frame| frame.frame).or(seen);
        match frame.filter(|frame| frame.state.episode_id() == replay.episode) {
            Some(frame) if replay.position_in(&frame) >= end => return Ok(()),
            Some(frame) => {
                replay.observe(&mut *replay.work.lock().await, Some(frame)).await?;
                replay.restore_collision(guard, &[]).await?;
            }
            None => drop(replay.is_in_its_world(&mut *replay.work.lock().await).await?),
        }
        sleep(PACE).await;
    }
}

/// Returns once a world that runs by itself has had time for a frame. A hung or loading simulator
/// does not answer in between, and a synchronous one sends none unless it is ticked.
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
