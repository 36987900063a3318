use crate::{ActorId, ActorKind, Spawn};

/// Which actors a query covers. With every list empty, it covers vehicles and walkers.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Selection {
    /// Actors with any of these ids. One that the recording lacks is an error.
    pub ids: Vec<ActorId>,
    /// Also actors with any of these role names. One that the recording lacks is an error.
    pub roles: Vec<String>,
    /// Only actors of these kinds.
    pub kinds: Vec<ActorKind>,
}

impl Selection {
    pub fn ids(ids: impl IntoIterator<Item = ActorId>) -> Self {
        Self { ids: ids.into_iter().collect(), ..Self::default() }
    }

    pub fn role(role: impl Into<String>) -> Self {
        Self { roles: vec![role.into()], ..Self::default() }
    }

    pub fn kinds(kinds: impl IntoIterator<Item = ActorKind>) -> Self {
        Self { kinds: kinds.into_iter().collect(), ..Self::default() }
    }

    /// Whether the actor that `spawn` creates is selected.
    pub fn covers(&self, spawn: &Spawn) -> bool {
        let by_name = !(self.ids.is_empty() && self.roles.is_empty());
        let named = self.ids.contains(&spawn.id)
            || self.roles.iter().any(|role| spawn.role() == Some(role));
        let of_kind = match self.kinds.as_slice() {
            [] => by_name || matches!(spawn.kind, ActorKind::Vehicle | ActorKind::Walker),
            kinds => kinds.contains(&spawn.kind),
        };
        of_kind && (named || !by_name)
    }
}
