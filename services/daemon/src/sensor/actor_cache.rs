//! The actors of each frame. A frame has only ids, so the rest is asked for once.

use std::{collections::HashMap, sync::Arc};

use carlad_api::v1;
use carlad_wire::{Actor, ActorId, WorldFrame, models::is_vehicle_or_walker, stream::ActorState};
use tokio::sync::Mutex;

use crate::{Result, convert, lease::Lease, simulator::Simulator};

/// Which actors a caller wants with each frame.
#[derive(Debug, Default)]
pub(crate) struct ActorChoice {
    pub vehicles_and_walkers: bool,
    /// Of any kind, each with its place in the order.
    pub ids: HashMap<ActorId, usize>,
    pub traffic_lights: bool,
}

/// The chosen actors at one frame.
#[derive(Debug, Default)]
pub(crate) struct ActorViews {
    pub actors: Vec<v1::Actor>,
    pub traffic_lights: Vec<v1::Actor>,
}

#[derive(Debug, Default)]
pub(crate) struct ActorCache {
    /// The episode and the number of the last frame.
    last: (u64, u64),
    /// The actors of that frame that were asked for.
    known: HashMap<ActorId, Actor>,
}

impl ActorChoice {
    pub(crate) fn is_empty(&self) -> bool {
        self.ids.is_empty() && !self.is_by_kind()
    }

    fn is_by_kind(&self) -> bool {
        self.vehicles_and_walkers || self.traffic_lights
    }
}

impl ActorCache {
    /// The one that a lease's steps share, so that a call of one step need not ask anew.
    pub(super) fn of(lease: &Lease) -> Arc<Mutex<Self>> {
        lease.extension()
    }

    /// Those of every kind.
    pub(crate) async fn all(
        &mut self,
        simulator: &Simulator,
        frame: &WorldFrame,
    ) -> Result<Vec<v1::Actor>> {
        self.learn(simulator, frame, frame.state.actors().map(|state| state.id)).await?;
        let view =
            |state: ActorState| Some(convert::actor_view(self.known.get(&state.id)?, Some(&state)));
        Ok(frame.state.actors().filter_map(view).collect())
    }

    pub(crate) async fn views(
        &mut self,
        simulator: &Simulator,
        frame: &WorldFrame,
        choice: &ActorChoice,
    ) -> Result<ActorViews> {
        let candidates = || {
            let states = frame.state.actors();
            states.filter(|state| choice.is_by_kind() || choice.ids.contains_key(&state.id))
        };
        self.learn(simulator, frame, candidates().map(|state| state.id)).await?;
        let mut views = ActorViews::default();
        for state in candidates() {
            let Some(actor) = self.known.get(&state.id) else { continue };
            let view = || convert::actor_view(actor, Some(&state));
            if choice.ids.contains_key(&actor.id)
                || choice.vehicles_and_walkers && is_vehicle_or_walker(actor.type_id())
            {
                views.actors.push(view());
            }
            if choice.traffic_lights && convert::is_traffic_light(actor.type_id()) {
                views.traffic_lights.push(view());
            }
        }
        views.actors.sort_by_key(|actor| choice.ids.get(&actor.id));
        Ok(views)
    }

    /// Asks for those of `ids` that the frame before lacked, and forgets all others.
    async fn learn(
        &mut self,
        simulator: &Simulator,
        frame: &WorldFrame,
        ids: impl Iterator<Item = ActorId>,
    ) -> Result<()> {
        let mut before = std::mem::take(&mut self.known);
        let (episode, number) = (frame.state.episode_id(), frame.frame);
        // In frames that we did not see, a replay may have given a known id to another actor.
        if std::mem::replace(&mut self.last, (episode, number)) != (episode, number.wrapping_sub(1))
        {
            before.clear();
        }
        let mut new = Vec::new();
        for id in ids {
            match before.remove(&id) {
                Some(actor) => drop(self.known.insert(id, actor)),
                None => new.push(id),
            }
        }
        if !new.is_empty() {
            let found = simulator.client()?.actors(&new).await?;
            self.known.extend(found.into_iter().map(|actor| (actor.id, actor)));
        }
        Ok(())
    }
}
