//! How a replay ends, and what becomes of its actors.

use carlad_api::v1::replay::State;

use super::{
    Replay,
    cast::Roll,
    job::{Work, set_position},
    scene::{Switches, remove},
};
use crate::Result;

impl Replay {
    /// Safe to repeat, and also removes the actors of a replay that is over.
    pub(crate) async fn stop(&self, keep_actors: bool) -> Result<()> {
        self.halt(State::Stopped, "it was stopped on request").await?;
        if keep_actors { Ok(()) } else { self.remove_actors().await }
    }

    /// Stops the replayer, if this replay still runs, and takes a last count of its actors.
    pub(super) async fn halt(&self, state: State, detail: &str) -> Result<()> {
        let mut work = self.work.lock().await;
        if work.running.is_none() || !self.is_in_its_world(&mut work).await? {
            return Ok(());
        }
        let client = self.simulator.client()?;
        // With `false`, CARLA would first run every spawn that is still to come.
        client.stop_replayer(true).await?;
        self.clock.lock().stop();
        Switches::DEFAULT.set(&client).await?;
        self.look(&mut work, None).await?;
        self.finish(&mut work, state, detail);
        let left = work.ledger.actors().clone();
        work.ledger.settle(left);
        Ok(())
    }

    pub(super) async fn remove_actors(&self) -> Result<()> {
        let has_actors = self.has_actors().await?;
        let mut work = self.work.lock().await;
        if has_actors {
            remove(&self.simulator.client()?, work.ledger.actors()).await?;
        }
        self.forget_actors(&mut work);
        Ok(())
    }

    /// For a replay that is over. Forgets the actors that went with their world.
    pub(super) async fn has_actors(&self) -> Result<bool> {
        let mut work = self.work.lock().await;
        if self.simulator.has_ended() {
            self.forget_actors(&mut work);
        }
        Ok(!work.ledger.actors().is_empty() && self.is_in_its_world(&mut work).await?)
    }

    /// Gives up those of its actors that another replay is about to take over.
    pub(super) async fn hand_over(&self, wanted: &Roll) -> Roll {
        let ledger = &mut self.work.lock().await.ledger;
        let actors = ledger.actors().clone().into_iter();
        let (taken, left) = actors.partition(|(id, blueprint)| wanted.get(id) == Some(blueprint));
        ledger.settle(left);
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
        work.ledger.settle(Roll::new());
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
