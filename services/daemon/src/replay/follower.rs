//! The task that follows a running replay to its end, since CARLA reports neither.

use std::{sync::Arc, time::Duration};

use carlad_api::v1::replay::State;
use tokio::time::sleep;

use super::Replay;
use crate::Result;

/// The least time between two looks at the world, and so between two progress messages.
const PACE: Duration = Duration::from_millis(50);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub(super) async fn follow(replay: Arc<Replay>) {
    tokio::select! {
        biased;
        _ = replay.ended() => {}
        () = replay.simulator.closing() => {
            // After a crash, the error is the supervisor's diagnosis.
            if let Err(cause) = replay.halt(State::Failed, "its server was stopped").await {
                let work = &mut *replay.work.lock().await;
                replay.finish(work, State::Failed, &cause.to_string());
            }
        }
        () = keep_up(&replay) => {}
    }
}

/// A lost connection or a hang is for the supervisor to judge, and may pass.
async fn keep_up(replay: &Replay) {
    while let Err(error) = track(replay).await {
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
