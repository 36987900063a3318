//! How a replay ends, and what becomes of its actors.

use carlad_api::v1::{lease::EndReason, replay::State};

use super::{
    Replay,
    clear::{ReplayerSettings, remove},
    handle::{Work, set_position},
    matching::ActorSet,
};
use crate::{
    Result,
    lease::{Change, Guard, Stage, Undo, Undone},
};

impl Replay {
    /// Safe to repeat, and also removes the actors of a replay that is over.
    pub(crate) async fn stop(&self, guard: &Guard, keep_actors: bool) -> Result<()> {
        self.halt(guard, State::Stopped, "it was stopped on request").await?;
        self.stop_unfollowed(guard).await?;
        if keep_actors || self.work.lock().await.journal_row.actors().is_empty() {
            return Ok(());
        }
        self.remove_actors(&mut guard.change().await?).await
    }

    /// Stops the replayer, if this replay still runs, and takes a last count of its actors.
    pub(super) async fn halt(&self, guard: &Guard, state: State, detail: &str) -> Result<()> {
        let mut work = guard.run(self.work.lock()).await?;
        if work.running.is_none() || !self.is_in_its_world(&mut work).await? {
            return Ok(());
        }
        let client = guard.client()?;
        // With `false`, CARLA would first run every spawn that is still to come.
        client.stop_replayer(true).await?;
        self.clock.lock().stop();
        ReplayerSettings::DEFAULT.set(&client).await?;
        self.observe(&mut work, None).await?;
        self.finish(&mut work, state, detail);
        let left = work.journal_row.actors().clone();
        work.journal_row.settle(left);
        Ok(())
    }

    pub(super) async fn remove_actors(&self, change: &mut Change<'_>) -> Result<()> {
        let has_actors = self.has_actors().await?;
        let mut work = self.work.lock().await;
        if has_actors {
            remove(change, work.journal_row.actors()).await?;
        }
        self.forget_actors(&mut work);
        Ok(())
    }

    /// Stops a replayer that nobody follows, and removes the actors that are not to stay. It goes
    /// on trying until that is done or a teardown takes over.
    pub(super) async fn clean_up(&self, guard: &Guard) {
        let attempt = || async {
            self.stop_unfollowed(guard).await?;
            if self.work.lock().await.journal_row.ends_with_daemon() {
                self.remove_actors(&mut guard.change().await?).await?;
            }
            Ok(())
        };
        let _ = guard.retry("the end of a replay", attempt).await;
    }

    /// For a replay that is over here, while the replayer may still run it.
    async fn stop_unfollowed(&self, guard: &Guard) -> Result<()> {
        let mut work = guard.run(self.work.lock()).await?;
        if work.journal_row.is_running() && self.is_in_its_world(&mut work).await? {
            let client = guard.client()?;
            client.stop_replayer(true).await?;
            ReplayerSettings::DEFAULT.set(&client).await?;
            let (live, _) = self.simulator.actors().await?;
            work.journal_row.settle_among(&live);
        }
        Ok(())
    }

    /// For a replay that is over. Forgets the actors that went with their world.
    pub(super) async fn has_actors(&self) -> Result<bool> {
        let mut work = self.work.lock().await;
        if self.simulator.has_ended() {
            self.forget_actors(&mut work);
        }
        Ok(!work.journal_row.actors().is_empty() && self.is_in_its_world(&mut work).await?)
    }

    /// Gives up those of its actors that another replay is about to take over.
    pub(super) async fn hand_over(&self, wanted: &ActorSet) -> ActorSet {
        let journal_row = &mut self.work.lock().await.journal_row;
        let actors = journal_row.actors().clone().into_iter();
        let (taken, left) = actors.partition(|(id, blueprint)| wanted.get(id) == Some(blueprint));
        journal_row.settle(left);
        taken
    }

    /// Fails the replay if a map load has replaced its world.
    pub(super) async fn is_in_its_world(&self, work: &mut Work) -> Result<bool> {
        let episode = self.simulator.current_episode().await?;
        if episode.id != self.episode {
            self.forget_actors(work);
            let detail = format!("a map load replaced its world with {}", episode.map);
            self.finish(work, State::Failed, &detail);
        }
        Ok(episode.id == self.episode)
    }

    fn forget_actors(&self, work: &mut Work) {
        work.journal_row.settle(ActorSet::new());
        self.view.send_modify(|view| view.actors.clear());
    }

    /// Makes the state final, unless it is.
    pub(super) fn finish(&self, work: &mut Work, state: State, detail: &str) {
        if work.running.take().is_none() {
            return;
        }
        let position = {
            let mut clock = self.clock.lock();
            clock.stop();
            clock.position()
        };
        tracing::info!(server = self.simulator.name, detail, "replay {}", state.as_str_name());
        self.view.send_modify(|view| {
            set_position(view, position);
            view.set_state(state);
            view.state_detail = detail.into();
        });
    }
}

/// A teardown stops the replay. A lease's also removes its actors, while those of a replay without
/// a lease stay in a world that carlad lets go of.
#[tonic::async_trait]
impl Undo for Replay {
    fn stage(&self) -> Stage {
        Stage::Actors
    }

    async fn undo(&self, guard: &Guard) -> Result<Undone> {
        if self.simulator.has_ended() {
            // After a crash, the error is the supervisor's diagnosis.
            let mut work = self.work.lock().await;
            self.finish(&mut work, State::Failed, &self.simulator.closing_error().to_string());
            self.forget_actors(&mut work);
            return Ok(Undone::default());
        }
        let lease = guard.lease().filter(|it| it.end_reason() != Some(EndReason::ServerGone));
        let (state, detail) = match lease {
            Some(lease) => (State::Stopped, format!("{} was torn down", lease.name())),
            None => (State::Failed, "its server was stopped".into()),
        };
        if let Err(error) = self.halt(guard, state, &detail).await {
            // Nobody follows it any more, and only the teardown of a lease that ends is retried.
            if lease.is_some_and(|lease| lease.check_active().is_ok()) {
                let detail = format!("{detail}, but the replayer could not be stopped: {error}");
                self.finish(&mut *self.work.lock().await, State::Failed, &detail);
            }
            return Err(error);
        }
        self.stop_unfollowed(guard).await?;
        let mut work = self.work.lock().await;
        if guard.lease().is_none() && !work.journal_row.ends_with_daemon() {
            work.journal_row.settle(ActorSet::new());
        }
        if !work.journal_row.actors().is_empty() {
            drop(work);
            self.remove_actors(&mut guard.change().await?).await?;
        }
        Ok(Undone::default())
    }

    fn remains(&self) -> Option<String> {
        (!self.is_finished()).then(|| format!("the replay of {}", self.view.borrow().recording))
    }

    fn is_finished(&self) -> bool {
        let is_over =
            |work: &Work| !work.journal_row.is_running() && work.journal_row.actors().is_empty();
        self.work.try_lock().is_ok_and(|work| is_over(&work))
    }
}
