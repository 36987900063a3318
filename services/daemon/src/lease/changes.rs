//! What a lease has changed in its world. Each change is journalled before it is made.

use carlad_wire::{
    Actor, ActorId, Attachment, AttributeType, AttributeValue, Command, Description, Settings,
    Transform,
};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::MutexGuard;

use super::{
    Lease, Record,
    handle::{Undo, clock_owned},
};
use crate::Result;

/// An extra attribute that holds the lease's ID. It finds an actor whose id we never learnt, and
/// tells ours from a later one with the same id.
const MARK: &str = "carlad_lease";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Changes {
    pub actors: Vec<Owned>,
    /// The blueprints of spawns whose outcome is not known.
    pub spawning: Vec<String>,
    pub clock: Option<Clock>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Owned {
    pub id: ActorId,
    pub blueprint: String,
    episode: u64,
    /// Whether the simulator kept the mark.
    marked: bool,
    /// Whether it may be enabled for ROS.
    #[serde(default)]
    ros: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Clock {
    episode: u64,
    found: Settings,
    applied: Settings,
}

/// The right to change the world under a lease. A teardown waits for it, so hold it briefly.
pub(crate) struct Change<'a> {
    pub(super) lease: &'a Lease,
    pub(super) changes: MutexGuard<'a, Changes>,
}

impl Change<'_> {
    /// Spawns an actor that the lease owns. With a parent, `at` is relative to it.
    pub(crate) async fn spawn(
        &mut self,
        mut description: Description,
        at: Transform,
        parent: Option<ActorId>,
    ) -> Result<Actor> {
        let simulator = &self.lease.simulator;
        let client = simulator.client()?;
        if let Some(type_code) = client.dialect().await?.attribute_code(AttributeType::String) {
            let value = self.lease.id.clone();
            description.attributes.push(AttributeValue { id: MARK.into(), type_code, value });
        }
        self.changes.spawning.push(description.id.clone());
        self.journal()?;

        let spawned = match parent {
            Some(parent) => {
                client.spawn_attached(&description, at, parent, Attachment::Rigid).await
            }
            None => client.spawn(&description, at).await,
        };
        let actor = match spawned {
            Ok(actor) => actor,
            Err(refusal @ carlad_wire::Error::Refused { .. }) => {
                if parent.is_some() {
                    // CARLA looks for the parent after the spawn, and leaves the orphan behind.
                    self.destroy(|_| false).await?;
                } else {
                    self.changes.spawning.pop();
                }
                return Err(refusal.into());
            }
            Err(unknown_outcome) => return Err(unknown_outcome.into()),
        };
        simulator.saw_new_actor(actor.id);
        let episode = client.episode_info().await?.id;
        self.changes.spawning.pop();
        let marked = self.has_mark(&actor);
        self.changes.actors.push(Owned {
            id: actor.id,
            blueprint: description.id,
            episode,
            marked,
            ros: false,
        });
        self.note();
        Ok(actor)
    }

    /// Has the simulator publish one of the lease's sensors on ROS 2, until it is destroyed.
    pub(crate) async fn enable_ros(&mut self, sensor: &Actor) -> Result<()> {
        for owned in self.changes.actors.iter_mut().filter(|owned| owned.id == sensor.id) {
            owned.ros = true;
        }
        self.journal()?;
        Ok(self.lease.simulator.client()?.set_ros_enabled(sensor, true).await?)
    }

    /// Destroys those of the actors that are this lease's and alive, and returns how many.
    pub(crate) async fn destroy_actors(&mut self, ids: &[ActorId]) -> Result<u32> {
        self.destroy(|owned| ids.contains(&owned.id)).await
    }

    /// Destroys the chosen actors, and any of a spawn with an unknown outcome, in one batch.
    pub(super) async fn destroy(&mut self, chosen: impl Fn(&Owned) -> bool) -> Result<u32> {
        let Changes { actors, spawning, .. } = &*self.changes;
        let ids: Vec<_> =
            actors.iter().filter(|owned| chosen(owned)).map(|owned| owned.id).collect();
        if ids.is_empty() && spawning.is_empty() {
            return Ok(0);
        }
        let simulator = &self.lease.simulator;
        let client = simulator.client()?;
        let candidates = async {
            if spawning.is_empty() {
                Ok(client.actors(&ids).await?)
            } else {
                simulator.actors().await.map(|(all, _)| all)
            }
        };
        let (episode, mut live) = tokio::try_join!(simulator.current_episode(), candidates)?;
        live.retain(|actor| {
            match actors.iter().find(|owned| owned.id == actor.id && owned.episode == episode.id) {
                Some(owned) => {
                    let same =
                        owned.blueprint == actor.type_id() && owned.marked == self.has_mark(actor);
                    same && chosen(owned)
                }
                None => self.has_mark(actor) && spawning.iter().any(|id| id == actor.type_id()),
            }
        });
        let publishes = |id| actors.iter().any(|owned| owned.id == id && owned.ros);
        for sensor in live.iter().filter(|actor| publishes(actor.id)) {
            if let Err(error) = client.set_ros_enabled(sensor, false).await {
                tracing::warn!(actor = sensor.id, %error, "it is destroyed while enabled for ROS");
            }
        }
        // Children go before their parents, which are older.
        live.sort_by_key(|actor| std::cmp::Reverse(actor.id));
        let batch: Vec<_> = live.iter().map(|actor| Command::Destroy(actor.id)).collect();
        let outcomes =
            if batch.is_empty() { Vec::new() } else { client.apply_batch(&batch, false).await? };

        self.changes.actors.retain(|owned| !chosen(owned));
        self.changes.spawning.clear();
        self.note();
        Ok(outcomes.iter().flatten().count() as u32)
    }

    /// Gives up the actors that are gone. A replay can bring one back with its id and our mark.
    pub(crate) async fn forget_destroyed(&mut self) -> Result<()> {
        let ids: Vec<_> = self.changes.actors.iter().map(|owned| owned.id).collect();
        if !ids.is_empty() {
            let live = self.lease.simulator.client()?.actors(&ids).await?;
            self.changes.actors.retain(|owned| live.iter().any(|actor| actor.id == owned.id));
            self.note();
        }
        Ok(())
    }

    /// Has the next teardown run this after the actors are destroyed, and again if that fails.
    /// It replaces the one before.
    pub(crate) fn on_teardown(
        &mut self,
        undo: impl Fn() -> BoxFuture<'static, Result<()>> + Send + Sync + 'static,
    ) {
        *self.lease.undo.lock() = Some(Undo(Box::new(undo)));
    }

    /// Takes the clock and changes the settings. Returns them as they now are.
    pub(crate) async fn update_settings(
        &mut self,
        update: impl FnOnce(&mut Settings),
    ) -> Result<Settings> {
        self.take_clock()?;
        let applied = self.apply_settings(update).await;
        if self.changes.clock.is_none() {
            self.release_clock();
        }
        applied
    }

    async fn apply_settings(&mut self, update: impl FnOnce(&mut Settings)) -> Result<Settings> {
        let client = self.lease.simulator.client()?;
        let (current, episode) = tokio::try_join!(client.settings(), client.episode_info())?;
        let mut applied = current.clone();
        update(&mut applied);
        let found = self.changes.clock.take().map_or_else(|| current.clone(), |clock| clock.found);
        self.changes.clock = Some(Clock { episode: episode.id, found, applied: applied.clone() });
        self.journal()?;
        if applied != current {
            client.set_settings(&applied).await?;
        }
        Ok(applied)
    }

    /// Puts back the settings that the lease found, and returns whether it had to.
    pub(super) async fn restore_settings(&mut self) -> Result<bool> {
        let Some(clock) = &self.changes.clock else { return Ok(false) };
        let client = self.lease.simulator.client()?;
        let (current, episode) = tokio::try_join!(client.settings(), client.episode_info())?;
        // Ours can outlast a map load. Any others in a later episode are someone else's.
        let ours = episode.id == clock.episode || current == clock.applied;
        if ours {
            client.set_settings(&clock.found).await?;
        }
        self.changes.clock = None;
        self.note();
        self.release_clock();
        Ok(ours)
    }

    pub(super) fn take_clock(&self) -> Result<()> {
        let mut owner = self.lease.simulator.clock_owner.lock();
        let owner = owner.get_or_insert_with(|| self.lease.name());
        if *owner == self.lease.name() {
            return Ok(());
        }
        Err(clock_owned(owner))
    }

    fn release_clock(&self) {
        self.lease.simulator.clock_owner.lock().take_if(|owner| *owner == self.lease.name());
    }

    fn has_mark(&self, actor: &Actor) -> bool {
        actor.description.attribute(MARK) == Some(&self.lease.id)
    }

    fn journal(&self) -> Result<()> {
        self.lease.journal.put(&self.lease.id, &self.record())
    }

    pub(super) fn note(&self) {
        self.lease.journal.note(&self.lease.id, &self.record());
    }

    fn record(&self) -> Record {
        let ending = self.lease.standing.borrow().end.is_some();
        Record { terms: self.lease.terms.clone(), changes: self.changes.clone(), ending }
    }
}
