//! Matches each recorded actor with its live counterpart.
//!
//! CARLA keeps a recorded id only if it is free, and does not say what it gave instead. So an
//! actor with the recorded id and blueprint is taken as it is, as a release's replayer takes it.
//! Any other must be new, have appeared when the recorded one did, and have its blueprint and
//! attributes. Among such look-alikes the pose decides.

mod claim;
mod fingerprint;
#[cfg(test)]
mod growth_tests;
mod kd_tree;
mod pairing;
#[cfg(test)]
mod reference_tests;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use carlad_api::v1::{self, replay_actor::Match};
use carlad_recording::Vector;
use carlad_wire::{Actor, ActorId};

pub(super) use self::claim::{ActorSet, Claim};
use self::{
    fingerprint::Fingerprint,
    pairing::{LiveCandidate, Pair, RecordedCandidate, pair_up},
};
use super::summary::RecordedActor;

/// The replayer runs a frame behind the file, so poses never agree exactly.
const NEAR_METRES: f64 = 5.0;
const FAST_METRES_PER_SECOND: f64 = 30.0;

/// The world at one position of the replay.
#[derive(Debug, Default)]
pub(super) struct Observation {
    pub position: f64,
    /// By how many recorded seconds the position may be off.
    pub slack: f64,
    /// Empty in an unticked world.
    pub locations: HashMap<ActorId, Vector>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum MatchState {
    Open,
    Sure(ActorId),
    /// Matched again at each observation.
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
    recorded_actor: RecordedActor,
    fingerprint: Fingerprint,
    state: MatchState,
}

#[derive(Debug)]
struct Live {
    id: ActorId,
    blueprint: String,
    fingerprint: Fingerprint,
    arrival: Arrival,
}

#[derive(Debug)]
pub(super) struct Matcher {
    slots: Vec<Slot>,
    start: f64,
    live: BTreeMap<ActorId, Live>,
    /// The position and the slack of the latest observation.
    seen: Option<(f64, f64)>,
    /// Whether the replayer takes over a live actor that has a recorded one's id and blueprint.
    pub takes_over: bool,
}

/// The unmatched actors that have one fingerprint.
#[derive(Default)]
struct LookAlikes {
    /// Indexes of slots, in order of creation.
    slots: Vec<usize>,
    /// In order, which is that of creation too, as CARLA's ids count up.
    ids: Vec<ActorId>,
    live: Vec<LiveCandidate>,
}

impl Matcher {
    pub(super) fn new(recorded_actors: Vec<RecordedActor>, start: f64, before: &[Actor]) -> Self {
        let slot = |recorded_actor: RecordedActor| Slot {
            fingerprint: Fingerprint::of_recorded(&recorded_actor.spawn),
            recorded_actor,
            state: MatchState::Open,
        };
        let slots = recorded_actors.into_iter().map(slot).collect();
        let mut matcher =
            Self { slots, start, live: BTreeMap::new(), seen: None, takes_over: true };
        matcher.admit(before, Arrival::Before);
        matcher
    }

    /// Whether these are the actors of the latest `update_live`.
    pub(super) fn knows(&self, ids: impl Iterator<Item = ActorId>) -> bool {
        let mut ids: Vec<_> = ids.collect();
        ids.sort_unstable();
        self.live.keys().eq(&ids)
    }

    /// Takes in every actor that was alive by `position`.
    pub(super) fn update_live(&mut self, actors: &[Actor], position: f64) {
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
                fingerprint: Fingerprint::of_live(actor),
                arrival,
            };
            self.live.insert(id, same.unwrap_or_else(new));
        }
    }

    /// Matches what it can. `location` says where a recorded actor should be, and is asked only
    /// if that matters.
    pub(super) fn match_actors(
        &mut self,
        observation: &Observation,
        mut location: impl FnMut(&RecordedActor) -> Option<Vector>,
    ) {
        let open = self.match_by_id(observation);
        for group in self.look_alikes(&open, observation) {
            self.match_by_pose(&group, observation, &mut location);
        }
    }

    /// Returns the indexes of the slots that are due and still have no live actor.
    fn match_by_id(&mut self, observation: &Observation) -> Vec<usize> {
        let Observation { position, slack, .. } = *observation;
        self.seen = Some((position, slack));
        let mut open = Vec::new();
        for (index, Slot { recorded_actor, fingerprint, state }) in
            self.slots.iter_mut().enumerate()
        {
            let fits = |id| {
                self.live
                    .get(&id)
                    .is_some_and(|live| live.blueprint == recorded_actor.spawn.blueprint)
            };
            let kept_its_id = || {
                let id = recorded_actor.spawn.id;
                let is_its_own = |live: &Live| {
                    !matches!(live.arrival, Arrival::Before) && live.fingerprint == *fingerprint
                };
                fits(id) && (self.takes_over || is_its_own(&self.live[&id]))
            };
            *state = match *state {
                MatchState::Sure(id) if fits(id) => MatchState::Sure(id),
                MatchState::Sure(_) | MatchState::Gone => MatchState::Gone,
                _ if !recorded_actor.lives_in(position - slack, position + slack) => {
                    MatchState::Open
                }
                _ if kept_its_id() => MatchState::Sure(recorded_actor.spawn.id),
                _ => {
                    open.push(index);
                    MatchState::Open
                }
            };
        }
        open
    }

    /// Groups the open slots and the free live actors by fingerprint. Both are in every group.
    fn look_alikes(&self, open: &[usize], observation: &Observation) -> Vec<LookAlikes> {
        let mut groups = HashMap::<_, LookAlikes>::new();
        for &index in open {
            groups.entry(self.slots[index].fingerprint).or_default().slots.push(index);
        }
        let taken: HashSet<_> = self.slots.iter().filter_map(|slot| slot.state.live_id()).collect();
        for live in self.live.values().filter(|live| !taken.contains(&live.id)) {
            let Some(group) = groups.get_mut(&live.fingerprint) else { continue };
            let created = match live.arrival {
                Arrival::Before => continue,
                Arrival::WithTheStart => f64::NEG_INFINITY..=self.start + observation.slack,
                Arrival::Between(from, to) => {
                    self.start.next_up().max(from - observation.slack)..=to + observation.slack
                }
            };
            let location = observation.locations.get(&live.id).copied();
            group.ids.push(live.id);
            group.live.push(LiveCandidate { location, created });
        }
        groups.into_values().filter(|group| !group.live.is_empty()).collect()
    }

    /// Nearest first. Without poses the order of creation is kept.
    fn match_by_pose(
        &mut self,
        group: &LookAlikes,
        observation: &Observation,
        mut location: impl FnMut(&RecordedActor) -> Option<Vector>,
    ) {
        let Observation { position, slack, .. } = *observation;
        let has_poses = group.live.iter().any(|live| live.location.is_some());
        let candidate = |&index: &usize| {
            let recorded_actor = &self.slots[index].recorded_actor;
            // One that may not be there at all needs its pose as evidence, if it has any.
            let needs_pose =
                !recorded_actor.lives_in(position, position) && recorded_actor.location.is_some();
            let range = NEAR_METRES + FAST_METRES_PER_SECOND * slack;
            RecordedCandidate {
                location: if has_poses { location(recorded_actor) } else { None },
                created: recorded_actor.created,
                range: if needs_pose { range } else { f64::INFINITY },
            }
        };
        let recorded = Vec::from_iter(group.slots.iter().map(candidate));
        for Pair { recorded, live, distance, runner_up } in pair_up(&recorded, &group.live) {
            let Slot { recorded_actor, state, .. } = &mut self.slots[group.slots[recorded]];
            let is_clear = (distance <= NEAR_METRES || distance.is_infinite())
                && runner_up.is_none_or(|other| other > 2.0 * distance + 1.0);
            let (id, is_sure) =
                (group.ids[live], is_clear && recorded_actor.lives_in(position, position));
            *state = if is_sure { MatchState::Sure(id) } else { MatchState::Unsure(id) };
        }
    }

    pub(super) fn claim(&self) -> Claim {
        let slack = self.seen.map_or(0.0, |(_, slack)| slack);
        let new = self.slots.iter().filter_map(|slot| {
            let live = self.live.get(&slot.state.live_id()?)?;
            let is_new = match live.arrival {
                Arrival::Before => false,
                Arrival::WithTheStart => true,
                // Another client's may have been given the recorded id in the meantime.
                Arrival::Between(_, to) => {
                    live.fingerprint == slot.fingerprint
                        && slot.recorded_actor.created <= to + slack
                }
            };
            is_new.then_some(live)
        });
        let actors: ActorSet = new.map(|live| (live.id, live.blueprint.clone())).collect();
        let to_come = |slot: &&Slot| {
            let passed = self.seen.map(|(position, slack)| self.start.max(position - slack));
            slot.state == MatchState::Open
                && passed.is_none_or(|passed| slot.recorded_actor.created > passed)
        };
        let awaited: BTreeSet<_> =
            self.slots.iter().filter(to_come).map(|slot| slot.fingerprint).collect();
        let alike = self.live.values().filter(|live| awaited.contains(&live.fingerprint));
        let bystanders = alike.map(|live| live.id).filter(|id| !actors.contains_key(id)).collect();
        Claim { actors, awaited, bystanders }
    }

    /// The recorded actors that should be alive at the observation.
    pub(super) fn report(&self, observation: &Observation) -> Vec<v1::ReplayActor> {
        let Observation { position, slack, .. } = *observation;
        let due = self.slots.iter().filter(|slot| slot.recorded_actor.lives_in(position, position));
        let rows = due.filter_map(|Slot { recorded_actor, state, .. }| {
            let has_come = recorded_actor.created <= self.start.max(position - slack);
            let has_gone =
                *state == MatchState::Gone && recorded_actor.destroyed <= position + slack;
            let quality = match state {
                MatchState::Sure(_) => Match::Sure,
                MatchState::Unsure(_) => Match::Unsure,
                // The position is not exact enough to miss one that is just coming or going.
                _ if !has_come || has_gone => return None,
                _ => Match::Missing,
            };
            Some(v1::ReplayActor {
                recorded_id: recorded_actor.spawn.id,
                live_id: state.live_id().unwrap_or(0),
                blueprint: (recorded_actor.stands_for.clone())
                    .unwrap_or_else(|| recorded_actor.spawn.blueprint.clone()),
                role: recorded_actor.spawn.role().unwrap_or_default().into(),
                r#match: quality.into(),
            })
        });
        rows.collect()
    }
}

impl MatchState {
    fn live_id(self) -> Option<ActorId> {
        match self {
            Self::Sure(id) | Self::Unsure(id) => Some(id),
            Self::Open | Self::Gone => None,
        }
    }
}
