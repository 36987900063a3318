//! One replay of a recording.
//!
//! ```text
//! PLAYING ⇄ PAUSED → COMPLETED, STOPPED or FAILED
//! ```
//!
//! Whoever holds `work` may talk to the replayer. The view can be read at any time, also while
//! the simulator hangs. A replay's actors outlast its final state, until someone removes them.

use std::sync::Arc;

use carlad_api::v1::{self, ErrorReason, replay::State};
use carlad_recording::Tracks;
use carlad_wire::{ActorId, WorldFrame};
use futures::{Stream, stream};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{
    clock::ReplayClock, collision::Collisions, copy::PlayedCopy, plan::check_factor,
    recovery::JournalRow, tracker::Tracker,
};
use crate::{Error, Result, lease::Guard, selector::Selector, simulator::Simulator};

#[derive(Debug)]
pub(crate) struct Replay {
    pub(super) simulator: Arc<Simulator>,
    pub(super) episode: u64,
    pub(super) request_id: String,
    pub(super) view: watch::Sender<v1::Replay>,
    pub(super) clock: Mutex<ReplayClock>,
    pub(super) work: tokio::sync::Mutex<Work>,
    pub(super) collisions: tokio::sync::Mutex<Collisions>,
}

#[derive(Debug)]
pub(super) struct Work {
    /// `None` once the state is final.
    pub running: Option<Running>,
    pub journal_row: JournalRow,
}

#[derive(Debug)]
pub(super) struct Running {
    pub tracker: Tracker,
    /// The simulator's time at the start. Frames up to it show the scene before.
    pub began: f64,
    /// How many warm-ups hold it still.
    pub pauses: u32,
    /// `None` for a file that only the simulator can read.
    pub copy: Option<PlayedCopy>,
}

impl Replay {
    pub(crate) fn view(&self) -> v1::Replay {
        let mut view = self.view.borrow().clone();
        if !is_final(&view) {
            set_position(&mut view, self.clock.lock().position());
        }
        view
    }

    /// The view now and after each change, up to a final one. A slow reader skips some.
    pub(crate) fn watch(self: Arc<Self>) -> impl Stream<Item = v1::Replay> + Send + 'static {
        let mut changes = self.view.subscribe();
        changes.mark_changed();
        stream::unfold(Some((self, changes)), |open| async move {
            let (replay, mut changes) = open?;
            changes.changed().await.ok()?;
            let view = replay.view();
            let open = (!is_final(&view)).then_some((replay, changes));
            Some((view, open))
        })
    }

    /// Waits for a final state.
    pub(crate) async fn ended(&self) -> v1::Replay {
        let _ = self.view.subscribe().wait_for(is_final).await;
        self.view()
    }

    pub(crate) fn is_over(&self) -> bool {
        is_final(&self.view.borrow())
    }

    /// Whether the generation that played it is over.
    pub(crate) fn has_lost_its_simulator(&self) -> bool {
        self.simulator.has_ended()
    }

    pub(crate) fn set_server_warnings(&self, warnings: Vec<String>) {
        self.view.send_modify(|view| view.server_warnings = warnings);
    }

    pub(crate) fn add_warnings(&self, warnings: Vec<String>) {
        self.view.send_modify(|view| view.warnings.extend(warnings));
    }

    /// The recorded tracks, once, if it runs and was resampled.
    pub(crate) async fn take_tracks(&self) -> Option<Tracks> {
        self.work.lock().await.running.as_mut()?.copy.as_mut()?.tracks.take()
    }

    /// The recorded seconds that a frame shows, if it came after the last change of speed.
    pub(crate) fn position_in(&self, frame: &WorldFrame) -> f64 {
        self.clock.lock().position_in(frame)
    }

    /// The live counterpart of the recorded actor with this id or role.
    pub(crate) async fn live_id(&self, selector: &Selector) -> Result<ActorId> {
        // Lets an observation that is under way finish.
        drop(self.work.lock().await);
        let view = self.view();
        let place = format!("at {:.2} s the replay", view.position_seconds);
        let actor = selector.resolve(&view.actors, &place, "list the recording's actors")?;
        if actor.live_id != 0 {
            return Ok(actor.live_id);
        }
        let message = format!(
            "the recorded actor with {selector} is not in the world; the server may lack {}",
            actor.blueprint
        );
        Err(Error::new(ErrorReason::ActorNotFound, message))
    }

    /// Matches the actors in this frame now, instead of at the next observation.
    pub(crate) async fn actors_in(&self, frame: WorldFrame) -> Result<Vec<v1::ReplayActor>> {
        let mut work = self.work.lock().await;
        self.observe(&mut work, Some(frame)).await?;
        Ok(self.view.borrow().actors.clone())
    }

    pub(crate) async fn set_speed(&self, guard: &Guard, factor: f64) -> Result<()> {
        check_factor(factor)?;
        let mut work = guard.run(self.work.lock()).await?;
        let Some(running) = &mut work.running else {
            let state = self.view.borrow().state().as_str_name();
            let message = format!("the replay is over ({state}); play it again");
            return Err(Error::new(ErrorReason::ReplayFailed, message));
        };
        running.tracker.allow_for(factor);
        if running.pauses == 0 {
            self.send_speed(guard, factor).await?;
        }
        self.view.send_modify(|view| set_speed(view, factor));
        Ok(())
    }

    /// Holds the replay still until [`Self::resume`], which must follow even after an error.
    pub(crate) async fn pause(&self, guard: &Guard) -> Result<()> {
        self.count_pauses(guard, 1).await
    }

    pub(crate) async fn resume(&self, guard: &Guard) -> Result<()> {
        self.count_pauses(guard, -1).await
    }

    async fn count_pauses(&self, guard: &Guard, change: i32) -> Result<()> {
        let mut work = self.work.lock().await;
        let Some(running) = &mut work.running else { return Ok(()) };
        running.pauses = running.pauses.saturating_add_signed(change);
        let factor = self.view.borrow().time_factor;
        self.send_speed(guard, if running.pauses == 0 { factor } else { 0.0 }).await
    }

    async fn send_speed(&self, guard: &Guard, factor: f64) -> Result<()> {
        guard.client()?.set_replayer_time_factor(factor).await?;
        self.clock.lock().change_speed(factor);
        Ok(())
    }

    /// Matches the actors in a frame, or without one in the world as it is now.
    pub(super) async fn observe(
        &self,
        work: &mut Work,
        mut frame: Option<WorldFrame>,
    ) -> Result<()> {
        let Some(running) = &work.running else { return Ok(()) };
        let mut position = self.clock.lock().position();
        if frame.as_ref().is_none_or(|frame| !running.tracker.knows(frame)) {
            let actors;
            (actors, frame) = self.simulator.actors().await?;
            position = self.clock.lock().position();
            running.tracker.update_live(&actors, position);
        }
        let frame = frame.filter(|frame| {
            frame.state.episode_id() == self.episode && frame.timestamp > running.began
        });
        let shown = frame.as_ref().map_or(position, |frame| self.position_in(frame));
        let (report, claim) =
            running.tracker.match_actors(shown.min(position), frame.as_ref()).await?;
        work.journal_row.update(claim);
        self.view.send_if_modified(|view| {
            let changed = view.position_seconds != position || view.actors != report;
            set_position(view, position);
            view.actors = report;
            changed
        });
        Ok(())
    }
}

fn is_final(view: &v1::Replay) -> bool {
    !matches!(view.state(), State::Playing | State::Paused)
}

pub(super) fn set_speed(view: &mut v1::Replay, factor: f64) {
    view.time_factor = factor;
    view.set_state(if factor == 0.0 { State::Paused } else { State::Playing });
}

pub(super) fn set_position(view: &mut v1::Replay, position: f64) {
    let length = view.end_seconds - view.start_seconds;
    view.position_seconds = position;
    view.progress = if length > 0.0 { (position - view.start_seconds) / length } else { 1.0 };
}
