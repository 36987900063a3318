//! One playing of a recording.
//!
//! ```text
//! PLAYING ⇄ PAUSED → COMPLETED, STOPPED or FAILED
//! ```
//!
//! Whoever holds `work` may talk to the replayer. The view can be read at any time, also while
//! the simulator hangs. A replay's actors outlast its final state, until someone removes them.

use std::sync::Arc;

use carlad_api::v1::{self, ErrorReason, actor_selector::By, replay::State};
use carlad_recording::Info;
use carlad_wire::{ActorId, WorldFrame};
use futures::{Stream, stream};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{
    clock::Clock,
    lookout::Lookout,
    plan::{check_factor, listing},
    record::Ledger,
};
use crate::{Error, Result, simulator::Simulator, store::WorkFile};

#[derive(Debug)]
pub(crate) struct Replay {
    pub(super) simulator: Arc<Simulator>,
    pub(super) episode: u64,
    pub(super) request_id: String,
    pub(super) info: Option<Info>,
    pub(super) view: watch::Sender<v1::Replay>,
    pub(super) clock: Mutex<Clock>,
    pub(super) work: tokio::sync::Mutex<Work>,
}

#[derive(Debug)]
pub(super) struct Work {
    /// `None` once the state is final.
    pub running: Option<Running>,
    pub ledger: Ledger,
}

#[derive(Debug)]
pub(super) struct Running {
    pub lookout: Lookout,
    /// The simulator's time at the start. Frames up to it show the scene before.
    pub began: f64,
    /// How many warm-ups hold it still.
    pub pauses: u32,
    pub _file: Option<WorkFile>,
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

    /// `None` for a file that only the simulator can read.
    pub(crate) fn info(&self) -> Option<&Info> {
        self.info.as_ref()
    }

    /// The recorded seconds that a frame shows, if it came after the last change of speed.
    pub(crate) fn position_at(&self, timestamp: f64) -> f64 {
        self.clock.lock().position_at(timestamp)
    }

    /// The live counterpart of the recorded actor with this id or role.
    pub(crate) async fn live_id(&self, selector: &v1::ActorSelector) -> Result<ActorId> {
        // Lets a look at the world that is under way finish.
        drop(self.work.lock().await);
        let view = self.view();
        let (named, wanted): (Vec<_>, _) = match &selector.by {
            Some(By::Id(id)) => {
                let named = view.actors.iter().filter(|actor| actor.recorded_id == *id);
                (named.collect(), format!("the id {id}"))
            }
            Some(By::Role(role)) => {
                let named = view.actors.iter().filter(|actor| actor.role == *role);
                (named.collect(), format!("the role {role:?}"))
            }
            None => return Err(Error::invalid("give the id or the role of a recorded actor")),
        };
        let missing = match named.as_slice() {
            [actor] if actor.live_id != 0 => return Ok(actor.live_id),
            [actor] => format!(
                "the recorded actor with {wanted} is not in the world; the server may lack {}",
                actor.blueprint
            ),
            [] => format!(
                "no replayed actor has {wanted} at {:.2} s; list the recording's actors",
                view.position_seconds
            ),
            several => {
                let ids = listing(several.iter().map(|actor| actor.recorded_id));
                return Err(Error::invalid(format!("actors {ids} have {wanted}; give an id")));
            }
        };
        Err(Error::new(ErrorReason::ActorNotFound, missing))
    }

    /// Matches the actors in this frame now, instead of at the follower's next look.
    pub(crate) async fn actors_in(&self, frame: WorldFrame) -> Result<Vec<v1::ReplayActor>> {
        let mut work = self.work.lock().await;
        self.look(&mut work, Some(frame)).await?;
        Ok(self.view.borrow().actors.clone())
    }

    pub(crate) async fn set_speed(&self, factor: f64) -> Result<()> {
        check_factor(factor)?;
        let mut work = self.work.lock().await;
        let Some(running) = &mut work.running else {
            let state = self.view.borrow().state().as_str_name();
            let message = format!("the replay is over ({state}); play it again");
            return Err(Error::new(ErrorReason::ReplayFailed, message));
        };
        running.lookout.allow_for(factor);
        if running.pauses == 0 {
            self.send_speed(factor).await?;
        }
        self.view.send_modify(|view| set_speed(view, factor));
        Ok(())
    }

    /// Holds the replay still until [`Self::resume`], which must follow even after an error.
    pub(super) async fn pause(&self) -> Result<()> {
        self.count_pauses(1).await
    }

    pub(super) async fn resume(&self) -> Result<()> {
        self.count_pauses(-1).await
    }

    async fn count_pauses(&self, change: i32) -> Result<()> {
        let mut work = self.work.lock().await;
        let Some(running) = &mut work.running else { return Ok(()) };
        running.pauses = running.pauses.saturating_add_signed(change);
        let factor = self.view.borrow().time_factor;
        self.send_speed(if running.pauses == 0 { factor } else { 0.0 }).await
    }

    async fn send_speed(&self, factor: f64) -> Result<()> {
        self.simulator.client()?.set_replayer_time_factor(factor).await?;
        self.clock.lock().change_speed(factor);
        Ok(())
    }

    /// Matches the actors in a frame, or without one in the world as it is now.
    pub(super) async fn look(&self, work: &mut Work, mut frame: Option<WorldFrame>) -> Result<()> {
        let Some(running) = &work.running else { return Ok(()) };
        let mut position = self.clock.lock().position();
        if frame.as_ref().is_none_or(|frame| !running.lookout.knows(frame)) {
            let actors;
            (actors, frame) = self.simulator.actors().await?;
            position = self.clock.lock().position();
            running.lookout.census(&actors, position);
        }
        let frame = frame.filter(|frame| {
            frame.state.episode_id() == self.episode && frame.timestamp > running.began
        });
        let shown = frame.as_ref().map_or(position, |frame| self.position_at(frame.timestamp));
        let (report, claim) = running.lookout.judge(shown.min(position), frame.as_ref()).await?;
        work.ledger.update(claim);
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
