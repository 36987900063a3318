//! Picks one actor by its id or its role, among live, recorded or replayed ones.

use std::fmt;

use carlad_api::v1::{self, ErrorReason, actor_selector::By};
use carlad_wire::ActorId;

use crate::{
    Error, Result,
    names::{listing, suggestion},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Selector {
    Id(ActorId),
    Role(String),
}

/// An actor that a [`Selector`] can pick.
pub(crate) trait Selectable {
    fn id(&self) -> ActorId;
    fn role(&self) -> Option<&str>;
}

impl Selector {
    /// `None` if it picks by nothing.
    pub(crate) fn of(selector: Option<&v1::ActorSelector>) -> Option<Self> {
        Some(match selector?.by.as_ref()? {
            By::Id(id) => Self::Id(*id),
            By::Role(role) => Self::Role(role.clone()),
        })
    }

    pub(crate) fn matches(&self, actor: &impl Selectable) -> bool {
        match self {
            Self::Id(id) => actor.id() == *id,
            Self::Role(role) => actor.role() == Some(role),
        }
    }

    /// The one actor that matches. If none does, the error says that `place` has no such actor,
    /// and gives `advice` or else the nearest role.
    pub(crate) fn resolve<'a, T: Selectable>(
        &self,
        actors: impl IntoIterator<Item = &'a T, IntoIter: Clone>,
        place: &str,
        advice: &str,
    ) -> Result<&'a T> {
        let actors = actors.into_iter();
        let matching: Vec<_> = actors.clone().filter(|actor| self.matches(*actor)).collect();
        match matching.as_slice() {
            [first, rest @ ..] if rest.iter().all(|actor| actor.id() == first.id()) => Ok(first),
            [] => {
                let hint = match self {
                    Self::Role(role) => suggestion(role, actors.filter_map(T::role)),
                    Self::Id(_) => String::new(),
                };
                let ending = if hint.is_empty() { format!("; {advice}") } else { hint };
                let message = format!("{place} has no actor with {self}{ending}");
                Err(Error::new(ErrorReason::ActorNotFound, message))
            }
            several => {
                let ids = listing(several.iter().map(|actor| actor.id()));
                Err(Error::invalid(format!("actors {ids} have {self}; give an id")))
            }
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(f, "the id {id}"),
            Self::Role(role) => write!(f, "the role {role:?}"),
        }
    }
}

impl Selectable for carlad_wire::Actor {
    fn id(&self) -> ActorId {
        self.id
    }

    fn role(&self) -> Option<&str> {
        self.description.attribute("role_name")
    }
}

/// A replayed actor is picked by the id that it has in the recording.
impl Selectable for v1::ReplayActor {
    fn id(&self) -> ActorId {
        self.recorded_id
    }

    fn role(&self) -> Option<&str> {
        Some(&self.role)
    }
}
