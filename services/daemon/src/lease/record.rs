//! A lease in the journal: one row for its grant and settings, and one for each of its actors.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, SystemTime},
};

use carlad_wire::{ActorId, Settings};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::request::TTL_SECONDS;
use crate::{
    journal::{Commit, Entry, Journal},
    names::check_id,
};

/// What was agreed when a lease was granted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub server_id: String,
    pub generation: u64,
    pub holder: String,
    pub exclusive: bool,
    /// `None` if a call carries the lease.
    pub ttl: Option<Duration>,
    pub request_id: String,
    /// The map that the end of an exclusive lease goes back to.
    pub map: String,
    pub created: SystemTime,
    /// `None` is its server's, as for a lease that a call carries.
    #[serde(default)]
    pub traffic_manager_port: Option<u16>,
    /// The holder's processes use the simulator directly, until it says that they are gone.
    #[serde(default)]
    pub runs_command: bool,
}

/// An actor that a lease spawned, under `LEASE/ID`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct OwnedActor {
    pub id: ActorId,
    pub blueprint: String,
    pub episode: u64,
    /// Whether the simulator kept the attribute that names the lease.
    pub marked: bool,
    /// Whether it may be enabled for ROS.
    #[serde(default)]
    pub ros: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ChangedSettings {
    /// The episode in which `applied` was set.
    pub episode: u64,
    pub found: Settings,
    pub applied: Settings,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Row {
    #[serde(rename = "terms")]
    grant: Grant,
    changes: Changes,
    ending: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Changes {
    /// Only a row of format 1 has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    actors: Vec<OwnedActor>,
    /// The blueprints of spawns whose outcome is not known.
    spawning: Vec<String>,
    #[serde(rename = "clock")]
    settings: Option<ChangedSettings>,
}

impl Entry for Row {
    const KIND: &'static str = "lease";

    fn is_valid(&self, id: &str) -> bool {
        check_id("lease", id).is_ok()
            && self.grant.ttl.is_none_or(|ttl| TTL_SECONDS.contains(&ttl.as_secs()))
    }
}

impl Entry for OwnedActor {
    const KIND: &'static str = "actor";
}

/// What a lease has changed. Each method that changes it also queues the write to the journal.
#[derive(Debug)]
pub(super) struct Record {
    pub id: String,
    pub grant: Grant,
    journal: Arc<Journal>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    changes: Changes,
    actors: BTreeMap<ActorId, OwnedActor>,
    ending: bool,
}

impl Record {
    pub(super) fn new(id: String, grant: Grant, journal: Arc<Journal>) -> Self {
        Self { id, grant, journal, state: Mutex::default() }
    }

    /// The leases of an earlier daemon, newest first.
    pub(super) fn recover_all(journal: &Arc<Journal>) -> Vec<Self> {
        let mut records = HashMap::new();
        for (id, Row { grant, mut changes, ending }) in journal.take() {
            let inline = std::mem::take(&mut changes.actors);
            let record = Self::new(id.clone(), grant, journal.clone());
            *record.state.lock() = State { changes, ending, ..State::default() };
            if !inline.is_empty() {
                // The actors' rows are queued first, so that no commit has them in neither place.
                inline.into_iter().for_each(|actor| record.add_actor(actor));
                record.note();
            }
            records.insert(id, record);
        }
        for (key, actor) in journal.take::<OwnedActor>() {
            match key.split_once('/').and_then(|(lease, _)| records.get(lease)) {
                Some(record) => drop(record.state.lock().actors.insert(actor.id, actor)),
                None => journal.remove::<OwnedActor>(&key),
            }
        }
        let mut records: Vec<_> = records.into_values().collect();
        records.sort_by_key(|record| std::cmp::Reverse(record.grant.created));
        records
    }

    /// Writes the lease's own row, for a change that must wait for it.
    pub(super) fn put(&self) -> Commit {
        self.journal.put(&self.id, &self.row(&self.state.lock()))
    }

    fn note(&self) {
        self.update(|_| {});
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        self.journal.note(&self.id, &self.row(&state));
    }

    fn row(&self, state: &State) -> Row {
        Row { grant: self.grant.clone(), changes: state.changes.clone(), ending: state.ending }
    }

    pub(super) fn is_ending(&self) -> bool {
        self.state.lock().ending
    }

    pub(super) fn set_ending(&self) {
        self.update(|state| state.ending = true);
    }

    pub(super) fn settings(&self) -> Option<ChangedSettings> {
        self.state.lock().changes.settings.clone()
    }

    pub(super) fn set_settings(&self, settings: Option<ChangedSettings>) {
        self.update(|state| state.changes.settings = settings);
    }

    pub(super) fn spawning(&self) -> Vec<String> {
        self.state.lock().changes.spawning.clone()
    }

    pub(super) fn begin_spawn(&self, blueprint: &str) -> Commit {
        let mut state = self.state.lock();
        state.changes.spawning.push(blueprint.into());
        self.journal.put(&self.id, &self.row(&state))
    }

    /// The outcome of the latest spawn is known.
    pub(super) fn end_spawn(&self) {
        self.update(|state| drop(state.changes.spawning.pop()));
    }

    /// The outcome of every spawn is known.
    pub(super) fn end_all_spawns(&self) {
        self.update(|state| state.changes.spawning.clear());
    }

    pub(super) fn actor(&self, id: ActorId) -> Option<OwnedActor> {
        self.state.lock().actors.get(&id).cloned()
    }

    /// In order of id.
    pub(super) fn actors(&self) -> Vec<OwnedActor> {
        self.state.lock().actors.values().cloned().collect()
    }

    pub(super) fn add_actor(&self, actor: OwnedActor) {
        self.journal.note(&self.actor_key(actor.id), &actor);
        self.state.lock().actors.insert(actor.id, actor);
    }

    /// As [`Self::add_actor`], for a change that must wait for the row.
    pub(super) fn put_actor(&self, actor: OwnedActor) -> Commit {
        let commit = self.journal.put(&self.actor_key(actor.id), &actor);
        self.state.lock().actors.insert(actor.id, actor);
        commit
    }

    pub(super) fn remove_actor(&self, id: ActorId) {
        if self.state.lock().actors.remove(&id).is_some() {
            self.journal.remove::<OwnedActor>(&self.actor_key(id));
        }
    }

    fn actor_key(&self, id: ActorId) -> String {
        format!("{}/{id}", self.id)
    }

    /// Takes all of its rows out of the journal.
    pub(super) fn remove(&self) {
        self.actors().iter().for_each(|actor| self.remove_actor(actor.id));
        self.journal.remove::<Row>(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::journal::released;

    #[test]
    fn the_released_entry_opens() {
        released::assert_opens_whole::<Row>();
    }

    #[test]
    fn the_actors_of_a_released_entry_move_to_rows_of_their_own() {
        let folder = released::state_folder();
        let imu = OwnedActor {
            id: 8,
            blueprint: "sensor.other.imu".into(),
            episode: 2_149_668_622_599_468_694,
            marked: true,
            ros: false,
        };
        for _each_daemon in 0..2 {
            let record = Record::recover_all(&Journal::open(folder.path()).unwrap()).remove(0);
            assert_eq!(record.actors(), std::slice::from_ref(&imu));
            assert!(record.settings().unwrap().applied.synchronous_mode);
        }
        let journal = Journal::open(folder.path()).unwrap();
        assert_eq!(journal.take::<OwnedActor>(), [("2f921be2bb37bb48/8".to_owned(), imu)]);
        assert_eq!(journal.take::<Row>()[0].1.changes.actors, []);
    }
}
