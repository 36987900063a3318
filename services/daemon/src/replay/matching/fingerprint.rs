//! What a recorded actor and its live counterpart have in common, whatever their ids.

use carlad_recording::Spawn;
use carlad_wire::Actor;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A digest of a blueprint and its attributes, in any order. It is kept in the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Fingerprint(u64);

impl Fingerprint {
    pub(super) fn of_live(actor: &Actor) -> Self {
        let attributes = actor.description.attributes.iter();
        Self::new(actor.type_id(), attributes.map(|set| [&*set.id, &*set.value]).collect())
    }

    pub(super) fn of_recorded(spawn: &Spawn) -> Self {
        let attributes = spawn.attributes.iter();
        Self::new(&spawn.blueprint, attributes.map(|set| [&*set.key, &*set.value]).collect())
    }

    fn new(blueprint: &str, mut attributes: Vec<[&str; 2]>) -> Self {
        attributes.sort_unstable();
        let mut digest = Sha256::new_with_prefix(blueprint);
        for text in attributes.as_flattened() {
            digest.update([0]);
            digest.update(text);
        }
        Self(digest.finalize()[..8].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    }
}
