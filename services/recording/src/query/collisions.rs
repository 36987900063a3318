use std::collections::HashMap;
use std::io::Read;
use std::str::FromStr;
use std::sync::Arc;

use super::{ActorTable, Answer};
use crate::format::id;
use crate::frame::by_name;
use crate::{
    ActorId, ActorKind, Contact, Error, FrameView, Reader, Result, SCENERY, Spawn, Vector,
};

/// The start of a contact. A bouncing contact starts several times.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Collision {
    pub frame: u64,
    pub time: f64,
    /// The actor whose collision sensor reported it.
    pub actor: Participant,
    pub other: Participant,
    /// Where `actor` was, if the frame says so.
    pub location: Option<Vector>,
}

/// One side of a collision.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Participant {
    pub id: ActorId,
    pub is_hero: bool,
    /// `None` for scenery, and for an id that no recorded actor has.
    pub spawn: Option<Arc<Spawn>>,
}

impl Participant {
    pub fn is_scenery(&self) -> bool {
        self.id == SCENERY
    }
}

/// What one side of a collision must be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Party {
    #[default]
    Any,
    Hero,
    /// Heroes too, if they are vehicles.
    Vehicle,
    Walker,
    TrafficLight,
    /// Whatever is no vehicle, walker or traffic light: signs, props, scenery.
    Other,
    /// The map itself.
    Scenery,
}

impl Party {
    const ALL: [Self; 7] = [
        Self::Any,
        Self::Hero,
        Self::Vehicle,
        Self::Walker,
        Self::TrafficLight,
        Self::Other,
        Self::Scenery,
    ];

    /// The party's name in snake case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Any => "any",
            Self::Hero => "hero",
            Self::Vehicle => "vehicle",
            Self::Walker => "walker",
            Self::TrafficLight => "traffic_light",
            Self::Other => "other",
            Self::Scenery => "scenery",
        }
    }

    fn covers(self, participant: &Participant) -> bool {
        let by_kind = match participant.spawn.as_ref().map(|spawn| spawn.kind) {
            Some(ActorKind::Vehicle) => Self::Vehicle,
            Some(ActorKind::Walker) => Self::Walker,
            Some(ActorKind::TrafficLight) => Self::TrafficLight,
            _ => Self::Other,
        };
        match self {
            Self::Any => true,
            Self::Hero => participant.is_hero,
            Self::Scenery => participant.is_scenery(),
            _ => self == by_kind,
        }
    }
}

/// Takes a name, or its first letter as in CARLA's own query.
impl FromStr for Party {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        by_name(text, &Self::ALL, |party| &party.name()[..1])
            .or_else(|_| by_name(text, &Self::ALL, Self::name))
    }
}

/// The collisions between a `first` and a `second`, whichever of them reported it, by time.
pub fn collisions(
    mut reader: Reader<impl Read>,
    first: Party,
    second: Party,
) -> Result<Answer<Collision>> {
    let (mut table, mut contacts, mut rows) =
        (ActorTable::default(), ContactTracker::default(), Vec::new());
    let fits = |one: &_, another: &_| first.covers(one) && second.covers(another);
    let ending = reader.for_each(|frame| {
        table.apply_events(frame);
        let begun = contacts.begun_in(frame);
        if !begun.is_empty() {
            let wanted =
                |hit: &Collision| fits(&hit.actor, &hit.other) || fits(&hit.other, &hit.actor);
            rows.extend(describe(begun, frame, &table).filter(wanted));
        }
    })?;
    Ok(Answer { rows, ending })
}

fn describe(
    contacts: &[Contact],
    frame: &FrameView<'_>,
    table: &ActorTable,
) -> impl Iterator<Item = Collision> {
    let locations: HashMap<_, _> = frame.positions().map(|at| (at.id, at.pose.location)).collect();
    let participant = |id, is_hero| {
        let spawn = table.get_or_destroyed(id).map(|actor| Arc::clone(&actor.spawn));
        Participant { id, is_hero, spawn }
    };
    contacts.iter().map(move |contact| Collision {
        frame: frame.number(),
        time: frame.time(),
        actor: participant(contact.actor, contact.actor_is_hero),
        other: participant(contact.other, contact.other_is_hero),
        location: locations.get(&contact.actor).copied().filter(|location| location.is_finite()),
    })
}

/// Tells a contact that begins from one that goes on.
#[derive(Debug, Default)]
pub(crate) struct ContactTracker {
    /// The contacts of the latest frame, sorted by pair.
    touching: Vec<Contact>,
    before: Vec<Contact>,
    begun: Vec<Contact>,
}

impl ContactTracker {
    /// The contacts that the previous frame did not have. Call it for every frame in turn.
    #[inline]
    pub fn begun_in(&mut self, frame: &FrameView<'_>) -> &[Contact] {
        if !frame.may_hold(&[id::CONTACT]) {
            self.touching.clear();
            return &[];
        }
        self.compare(frame)
    }

    fn compare(&mut self, frame: &FrameView<'_>) -> &[Contact] {
        let pair = |contact: &Contact| (contact.actor, contact.other);
        std::mem::swap(&mut self.before, &mut self.touching);
        self.touching.clear();
        self.touching.extend(frame.contacts());
        self.touching.sort_unstable_by_key(pair);
        self.touching.dedup_by_key(|contact| pair(contact));
        let is_new =
            |contact: &&Contact| self.before.binary_search_by_key(&pair(contact), pair).is_err();
        self.begun.clear();
        self.begun.extend(self.touching.iter().filter(is_new));
        &self.begun
    }
}
