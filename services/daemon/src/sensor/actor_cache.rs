//! The vehicles and walkers of each frame. A frame has only ids, so the rest is asked for once.

use std::collections::HashMap;

use carlad_api::v1;
use carlad_wire::{Actor, ActorId, WorldFrame, models::is_vehicle_or_walker};

use crate::{Result, convert, simulator::Simulator};

#[derive(Debug, Default)]
pub(crate) struct ActorCache {
    episode: u64,
    /// The actors of the frame before; `None` for those of other kinds.
    known: HashMap<ActorId, Option<Actor>>,
}

impl ActorCache {
    pub(crate) async fn actors(
        &mut self,
        simulator: &Simulator,
        frame: &WorldFrame,
    ) -> Result<Vec<v1::Actor>> {
        let mut before = std::mem::take(&mut self.known);
        if std::mem::replace(&mut self.episode, frame.state.episode_id()) != self.episode {
            before.clear();
        }
        let mut new = Vec::new();
        for id in frame.state.actors().map(|state| state.id) {
            let known = before.remove(&id);
            new.extend(known.is_none().then_some(id));
            self.known.insert(id, known.flatten());
        }
        if !new.is_empty() {
            let moves = |actor: &Actor| is_vehicle_or_walker(actor.type_id());
            let found = simulator.client()?.actors(&new).await?.into_iter().filter(moves);
            self.known.extend(found.map(|actor| (actor.id, Some(actor))));
        }
        let views = frame.state.actors().filter_map(|state| {
            Some(convert::actor_view(self.known.get(&state.id)?.as_ref()?, Some(&state)))
        });
        Ok(views.collect())
    }
}
