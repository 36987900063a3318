//! The replays of one server: the latest, and the earlier ones that still matter.

use std::sync::{Arc, Weak};

use carlad_api::v1::replay::State;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::Replay;
use crate::{Result, lease::Guard, server::Server, simulator::Simulator};

/// How many replays are remembered only so that a retry of their request finds them.
const REMEMBERED: usize = 16;

#[derive(Debug)]
pub(crate) struct History {
    /// Tells this server from a later one with its name.
    pub(super) server: Weak<Server>,
    /// Plays, stops and starts of the recorder go one at a time.
    pub(super) turn: Arc<tokio::sync::Mutex<()>>,
    /// Oldest first.
    replays: Mutex<Vec<Arc<Replay>>>,
}

impl History {
    pub(super) fn new(server: &Arc<Server>) -> Self {
        Self { server: Arc::downgrade(server), turn: Arc::default(), replays: Mutex::default() }
    }

    /// Keeps plays, stops and starts of the recorder off the server while the result is held.
    pub(crate) async fn take_turn(&self, guard: &Guard) -> Result<OwnedMutexGuard<()>> {
        guard.run(self.turn.clone().lock_owned()).await
    }

    /// Waits for the plays and stops that have asked for a turn so far.
    pub(crate) async fn idle(&self) {
        drop(self.turn.lock().await);
    }

    /// Adds a replay, which the teardown of the guard's owner will undo.
    pub(super) fn add(&self, guard: &Guard, replay: Arc<Replay>) {
        guard.on_teardown(replay.clone());
        self.replays.lock().push(replay);
    }

    /// Undoes a start that may have taken effect. A play that comes first undoes it instead.
    pub(super) fn roll_back(self: &Arc<Self>, guard: &Guard, replay: Arc<Replay>) {
        self.add(guard, replay.clone());
        let (history, guard) = (self.clone(), guard.for_background());
        tokio::spawn(async move {
            if let Ok(_turn) = history.take_turn(&guard).await {
                replay.clean_up(&guard).await;
            }
        });
    }

    pub(crate) fn latest(&self) -> Option<Arc<Replay>> {
        self.replays.lock().last().cloned()
    }

    /// The latest replay of this generation, running or not.
    pub(crate) fn latest_on(&self, simulator: &Simulator) -> Option<Arc<Replay>> {
        self.latest().filter(|replay| std::ptr::eq(&*replay.simulator, simulator))
    }

    /// Stops whatever plays, and keeps its actors. `why` becomes the state's detail.
    pub(crate) async fn stop_playing(&self, guard: &Guard, why: &str) -> Result<()> {
        if let Some(replay) = self.latest_on(guard.simulator()) {
            replay.halt(guard, State::Stopped, why).await?;
        }
        // Another client's replay too, which CARLA would end by running all of its remaining spawns.
        Ok(guard.client()?.stop_replayer(true).await?)
    }

    pub(super) fn replays(&self) -> Vec<Arc<Replay>> {
        self.replays.lock().clone()
    }

    pub(crate) fn repeat_of(&self, request_id: &str) -> Option<Arc<Replay>> {
        let same = |replay: &Arc<Replay>| !request_id.is_empty() && replay.request_id == request_id;
        self.replays().into_iter().find(same)
    }

    /// Forgets the actors that went with their world, and old replays that have none left.
    pub(super) async fn prune(&self) -> Result<()> {
        for (age, replay) in self.replays().into_iter().rev().enumerate() {
            if !replay.has_actors().await? && age >= REMEMBERED {
                self.replays.lock().retain(|kept| !Arc::ptr_eq(kept, &replay));
            }
        }
        Ok(())
    }
}
