//! The replays of one server: the latest, and the earlier ones that still matter.

use std::sync::{Arc, Weak};

use carlad_api::v1::replay::State;
use parking_lot::Mutex;

use super::{Replay, record::wind_up};
use crate::{Result, server::Server};

/// How many replays are remembered only so that a retry of their request finds them.
const REMEMBERED: usize = 16;

#[derive(Debug)]
pub(super) struct Stage {
    /// Tells this server from a later one with its name.
    pub server: Weak<Server>,
    /// Plays, stops and starts of the recorder go one at a time.
    pub turn: Arc<tokio::sync::Mutex<()>>,
    /// Oldest first.
    replays: Mutex<Vec<Arc<Replay>>>,
}

impl Stage {
    pub(super) fn new(server: &Arc<Server>) -> Self {
        Self { server: Arc::downgrade(server), turn: Arc::default(), replays: Mutex::default() }
    }

    pub(super) fn add(&self, replay: Arc<Replay>) {
        self.replays.lock().push(replay);
    }

    /// Undoes a start that may have taken effect. A play that comes first settles it instead.
    pub(super) fn take_back(&self, replay: Arc<Replay>) {
        self.add(replay.clone());
        let turn = self.turn.clone();
        tokio::spawn(async move {
            let _turn = turn.lock().await;
            wind_up(&replay).await;
        });
    }

    pub(super) fn latest(&self) -> Option<Arc<Replay>> {
        self.replays.lock().last().cloned()
    }

    pub(super) fn replays(&self) -> Vec<Arc<Replay>> {
        self.replays.lock().clone()
    }

    pub(super) fn repeat_of(&self, request_id: &str) -> Option<Arc<Replay>> {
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

    /// Stops what was played under a lease, and removes its actors.
    pub(super) async fn undo(self: Arc<Self>, lease: String) -> Result<()> {
        for replay in self.replays() {
            if replay.view.borrow().lease == lease {
                replay.halt(State::Stopped, &format!("{lease} was torn down")).await?;
                replay.remove_actors().await?;
            }
        }
        Ok(())
    }
}
