//! Which actors are a replay's own, in a form that still helps if nobody watches for a while.

use std::collections::{BTreeMap, BTreeSet};

use carlad_wire::{Actor, ActorId};
use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;

/// Blueprints by id. An id alone may be given out again.
pub(in crate::replay) type ActorSet = BTreeMap<ActorId, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::replay) struct Claim {
    /// The live actors that the replay brought. One that it merely took over is not among them.
    pub actors: ActorSet,
    /// The fingerprints of the recorded actors that are still to come.
    pub(super) awaited: BTreeSet<Fingerprint>,
    /// The live actors that have such a fingerprint, and are someone else's.
    pub(super) bystanders: BTreeSet<ActorId>,
}

impl Claim {
    /// For a replayer that has stopped, and so brings no more.
    pub(in crate::replay) fn closed(actors: ActorSet) -> Self {
        Self { actors, ..Self::default() }
    }

    /// Those of the live actors that are claimed, or that came as awaited while nobody watched.
    pub(in crate::replay) fn among(&self, live: &[Actor]) -> ActorSet {
        let own = live.iter().filter(|actor| {
            self.actors.get(&actor.id).is_some_and(|blueprint| blueprint == actor.type_id())
                || (self.awaited.contains(&Fingerprint::of_live(actor))
                    && !self.bystanders.contains(&actor.id))
        });
        own.map(|actor| (actor.id, actor.type_id().to_owned())).collect()
    }
}
