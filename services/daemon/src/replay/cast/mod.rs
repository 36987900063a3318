//! Which live actor plays which recorded one.
//!
//! CARLA keeps a recorded id only if it is free, and does not say what it gave instead. So an
//! actor with the recorded id and blueprint is taken as it is, as the replayer itself takes it.
//! Any other must be new, have appeared when the recorded one did, and have its blueprint and
//! attributes. Among such look-alikes the pose decides.

mod claim;
mod look;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use carlad_api::v1::{self, replay_actor::Match};
use carlad_recording::Vector;
use carlad_wire::{Actor, ActorId};

pub(super) use self::claim::{Claim, Roll};
use self::look::Look;
use super::survey::Part;

/// The replayer runs a frame behind the file, so poses never agree exactly.
const NEAR_METRES: f64 = 5.0;
const FAST_METRES_PER_SECOND: f64 = 30.0;

/// The world at one position of the replay.
#[derive(Debug, Default)]
pub(super) struct Sighting {
    pub position: f64,
    /// By how many recorded seconds the position may be off.
    pub slack: f64,
    /// Empty in an unticked world.
    pub places: HashMap<ActorId, Vector>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Open,
    Sure(ActorId),
    /// Judged again at each sighting.
    Unsure(ActorId),
    /// Its live actor was destroyed, and no other can take its place.
    Gone,
}

#[derive(Clone, Copy, Debug)]
enum Arrival {
    /// It was there before the replay.
    Before,
    WithTheStart,
    Between(f64, f64),
}

#[derive(Debug)]
struct Slot {
    part: Part,
    look: Look,
    fate: Fate,
}

#[derive(Debug)]
struct Live {
    id: ActorId,
    blueprint: String,
    look: Look,
    arrival: Arrival,
}

#[derive(Debug)]
pub(super) struct Cast {
    slots: Vec<Slot>,
    start: f64,
    live: BTreeMap<ActorId, Live>,
    /// The position and the slack of the latest sighting.
    seen: Option<(f64, f64)>,
}

/// A recorded and a live actor that could be the same.
struct Pair {
    part: usize,
    id: ActorId,
    distance: Option<f64>,
}

impl Cast {
    pub(super) fn new(parts: Vec<Part>, start: f64, before: &[Actor]) -> Self {
        let slot =
            |part: Part| Slot { look: Look::of_recorded(&part.spawn), part, fate: Fate::Open };
        let slots = parts.into_iter().map(slot).collect();
        let mut cast = Self { slots, start, live: BTreeMap::new(), seen: None };
        cast.admit(before, Arrival::Before);
        cast
    }

    /// Whether these are the actors of the latest census.
    pub(super) fn knows(&self, ids: impl Iterator<Item = ActorId>) -> bool {
        let mut ids: Vec<_> = ids.collect();
        ids.sort_unstable();
        self.live.keys().eq(&ids)
    }

    /// Takes in every actor that was alive by `position`.
    pub(super) fn census(&mut self, actors: &[Actor], position: f64) {
        let since = |(seen, _)| Arrival::Between(seen, position);
        self.admit(actors, self.seen.map_or(Arrival::WithTheStart, since));
    }

    fn admit(&mut self, actors: &[Actor], arrival: Arrival) {
        let mut earlier = std::mem::take(&mut self.live);
        for actor @ &Actor { id, .. } in actors {
            let same = earlier.remove(&id).filter(|old| old.blueprint == actor.type_id());
            let new = || Live {
                id,
                blueprint: actor.type_id().into(),
                look: Look::of_live(actor),
                arrival,
            };
            self.live.insert(id, same.unwrap_or_else(new));
        }
    }

    /// Matches what it can. `place` says where a part should be, and is asked only if that matters.
    pub(super) fn judge(
        &mut self,
        sighting: &Sighting,
        place: impl FnMut(&Part) -> Option<Vector>,
    ) {
        let Sighting { position, slack, .. } = *sighting;
        self.seen = Some((position, slack));
        let mut open = Vec::new();
        for (index, Slot { part, fate, .. }) in self.slots.iter_mut().enumerate() {
            let fits =
                |id| self.live.get(&id).is_some_and(|live| live.blueprint == part.spawn.blueprint);
            *fate = match *fate {
                Fate::Sure(id) if fits(id) => Fate::Sure(id),
                Fate::Sure(_) | Fate::Gone => Fate::Gone,
                _ if !part.lives_in(position - slack, position + slack) => Fate::Open,
                _ if fits(part.spawn.id) => Fate::Sure(part.spawn.id),
                _ => {
                    open.push(index);
                    Fate::Open
                }
            };
        }
        let pairs = self.pairs(&open, sighting, place);
        self.choose(pairs, position);
    }

    fn pairs(
        &self,
        open: &[usize],
        sighting: &Sighting,
        mut place: impl FnMut(&Part) -> Option<Vector>,
    ) -> Vec<Pair> {
        let Sighting { position, slack, ref places } = *sighting;
        let taken: HashSet<_> = self.slots.iter().filter_map(|slot| slot.fate.live_id()).collect();
        let mut free = HashMap::<_, Vec<_>>::new();
        for live in self.live.values().filter(|live| !taken.contains(&live.id)) {
            free.entry(live.look).or_default().push((live.id, live.arrival));
        }

        let mut pairs = Vec::new();
        for &index in open {
            let Slot { part, look, .. } = &self.slots[index];
            for &(id, arrival) in free.get(look).into_iter().flatten() {
                let in_time = match arrival {
                    Arrival::Before => false,
                    Arrival::WithTheStart => part.created <= self.start + slack,
                    Arrival::Between(from, to) => {
                        part.created > self.start
                            && (from - slack..=to + slack).contains(&part.created)
                    }
                };
                let live = places.get(&id).filter(|_| in_time);
                let distance = live.and_then(|live| Some(live.distance(place(part)?)));
                // One that may not be there at all needs its pose as evidence, if it has any.
                let reach = NEAR_METRES + FAST_METRES_PER_SECOND * slack;
                let plausible = part.lives_in(position, position)
                    || part.place.is_none()
                    || distance.is_some_and(|distance| distance <= reach);
                if in_time && plausible {
                    pairs.push(Pair { part: index, id, distance });
                }
            }
        }
        pairs
    }

    /// Nearest first. Without poses the order of creation is kept, as CARLA's ids count up.
    fn choose(&mut self, mut pairs: Vec<Pair>, position: f64) {
        let far = |pair: &Pair| pair.distance.unwrap_or(f64::INFINITY);
        pairs.sort_by(|a, b| far(a).total_cmp(&far(b)));
        let (mut by_part, mut by_id) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for pair in &pairs {
            by_part.entry(pair.part).or_default().push(pair);
            by_id.entry(pair.id).or_default().push(pair);
        }
        let mut taken = HashSet::new();
        for pair in &pairs {
            let Slot { part, fate, .. } = &mut self.slots[pair.part];
            if *fate != Fate::Open || !taken.insert(pair.id) {
                continue;
            }
            let sharing = by_part[&pair.part].iter().chain(&by_id[&pair.id]);
            let mut rivals = sharing.filter(|other| !std::ptr::eq(**other, pair));
            let clear = match pair.distance {
                Some(own) => own <= NEAR_METRES && rivals.all(|rival| far(rival) > 2.0 * own + 1.0),
                None => rivals.next().is_none(),
            };
            let sure = clear && part.lives_in(position, position);
            *fate = if sure { Fate::Sure(pair.id) } else { Fate::Unsure(pair.id) };
        }
    }

    pub(super) fn claim(&self) -> Claim {
        let slack = self.seen.map_or(0.0, |(_, slack)| slack);
        let new = self.slots.iter().filter_map(|slot| {
            let live = self.live.get(&slot.fate.live_id()?)?;
            let is_new = match live.arrival {
                Arrival::Before => false,
                Arrival::WithTheStart => true,
                // Another client's may have been given the recorded id in the meantime.
                Arrival::Between(_, to) => {
                    live.look == slot.look && slot.part.created <= to + slack
                }
            };
            is_new.then_some(live)
        });
        let actors: Roll = new.map(|live| (live.id, live.blueprint.clone())).collect();
        let to_come = |slot: &&Slot| {
            let passed = self.seen.map(|(position, slack)| self.start.max(position - slack));
            slot.fate == Fate::Open && passed.is_none_or(|passed| slot.part.created > passed)
        };
        let awaited: BTreeSet<_> =
            self.slots.iter().filter(to_come).map(|slot| slot.look).collect();
        let alike = self.live.values().filter(|live| awaited.contains(&live.look));
        let bystanders = alike.map(|live| live.id).filter(|id| !actors.contains_key(id)).collect();
        Claim { actors, awaited, bystanders }
    }

    /// The recorded actors that should be alive at the sighting.
    pub(super) fn report(&self, sighting: &Sighting) -> Vec<v1::ReplayActor> {
        let Sighting { position, slack, .. } = *sighting;
        let due = self.slots.iter().filter(|slot| slot.part.lives_in(position, position));
        let rows = due.filter_map(|Slot { part, fate, .. }| {
            let has_come = part.created <= self.start.max(position - slack);
            let has_gone = *fate == Fate::Gone && part.destroyed <= position + slack;
            let quality = match fate {
                Fate::Sure(_) => Match::Sure,
                Fate::Unsure(_) => Match::Unsure,
                // The position is not exact enough to miss one that is just coming or going.
                _ if !has_come || has_gone => return None,
                _ => Match::Missing,
            };
            Some(v1::ReplayActor {
                recorded_id: part.spawn.id,
                live_id: fate.live_id().unwrap_or(0),
                blueprint: part.spawn.blueprint.clone(),
                role: part.spawn.role().unwrap_or_default().into(),
                r#match: quality.into(),
            })
        });
        rows.collect()
    }
}

impl Fate {
    fn live_id(self) -> Option<ActorId> {
        match self {
            Self::Sure(id) | Self::Unsure(id) => Some(id),
            Self::Open | Self::Gone => None,
        }
    }
}
