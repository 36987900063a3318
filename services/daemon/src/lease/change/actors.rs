//! Spawns and destroys actors.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use carlad_api::v1::ErrorReason;
use carlad_wire::{
    Actor, ActorId, Attachment, AttributeType, AttributeValue, Command, Description, Transform,
    Vec3,
};

use super::Change;
use crate::{
    Error, Result,
    lease::{
        Guard, Lease, Stage, Undo, Undone,
        record::{OwnedActor, Record},
    },
    names::listing,
};

/// An extra attribute that holds the lease's ID. It finds an actor whose id we never learnt, and
/// tells ours from a later one with the same id.
const MARK: &str = "carlad_lease";

impl Change<'_> {
    /// Spawns an actor that the lease owns, at the first of `places` that is free. With a parent,
    /// they are relative to it.
    pub(crate) async fn spawn(
        &mut self,
        mut description: Description,
        places: &[Transform],
        parent: Option<ActorId>,
    ) -> Result<Actor> {
        let (record, client) = (self.record()?, self.guard.client()?);
        if let Some(type_code) = client.dialect().await?.attribute_code(AttributeType::String) {
            let value = record.id.clone();
            description.attributes.push(AttributeValue { id: MARK.into(), type_code, value });
        }
        record.begin_spawn(&description.id).await.inspect_err(|_| record.end_spawn())?;

        let mut spawned = None;
        for &at in places {
            let outcome = spawned.insert(match parent {
                Some(parent) => {
                    client.spawn_attached(&description, at, parent, Attachment::Rigid).await
                }
                None => client.spawn(&description, at).await,
            });
            if !outcome.as_ref().is_err_and(carlad_wire::Error::is_spawn_collision) {
                break;
            }
        }
        let actor = match spawned {
            Some(Ok(actor)) => actor,
            Some(Err(refusal @ carlad_wire::Error::Refused { .. })) => {
                match parent {
                    // CARLA looks for the parent after the spawn, and leaves the orphan behind.
                    Some(_) => drop(self.destroy_own(&[]).await?),
                    None => record.end_spawn(),
                }
                return Err(match refusal.is_spawn_collision() {
                    true => taken(&description.id, places, &refusal),
                    false => refusal.into(),
                });
            }
            Some(Err(unknown_outcome)) => return Err(unknown_outcome.into()),
            None => {
                record.end_spawn();
                return Err(Error::invalid("this map has no spawn points; give a pose"));
            }
        };
        self.guard.simulator().saw_new_actor(actor.id);
        record.add_actor(owned(&actor, client.episode_info().await?.id, record));
        record.end_spawn();
        Ok(actor)
    }

    /// Has the simulator publish one of the lease's sensors on ROS 2, until it is destroyed.
    pub(crate) async fn enable_ros(&mut self, sensor: &Actor) -> Result<()> {
        let record = self.record()?;
        if let Some(owned) = record.actor(sensor.id) {
            record.put_actor(OwnedActor { ros: true, ..owned }).await?;
        }
        Ok(self.guard.client()?.set_ros_enabled(sensor, true).await?)
    }

    /// Whether the lease spawned the actor, and has not destroyed it.
    pub(crate) fn owns(&self, id: ActorId) -> Result<bool> {
        Ok(self.record()?.actor(id).is_some())
    }

    /// Destroys those of the actors that are this lease's and alive, and any of a spawn with an
    /// unknown outcome, in one batch. Returns how many.
    pub(crate) async fn destroy_own(&mut self, ids: &[ActorId]) -> Result<u32> {
        let record = self.record()?;
        let found = self.resolve_spawns(record).await?;
        let chosen = ids.iter().chain(&found).filter_map(|id| record.actor(*id));
        let chosen: HashMap<_, _> = chosen.map(|owned| (owned.id, owned)).collect();
        if chosen.is_empty() {
            return Ok(0);
        }
        let (client, ids) = (self.guard.client()?, Vec::from_iter(chosen.keys().copied()));
        let (episode, mut live) = tokio::try_join!(client.episode_info(), client.actors(&ids))?;
        live.retain(|actor| {
            chosen.get(&actor.id).is_some_and(|ours| {
                *ours == OwnedActor { ros: ours.ros, ..owned(actor, episode.id, record) }
            })
        });
        for sensor in live.iter().filter(|actor| chosen[&actor.id].ros) {
            if let Err(error) = client.set_ros_enabled(sensor, false).await {
                tracing::warn!(actor = sensor.id, %error, "it is destroyed while enabled for ROS");
            }
        }
        let batch = self.destroy_batch(live).await?;
        let stayed: HashSet<_> = batch.stayed.iter().map(|actor| actor.id).collect();
        ids.iter().filter(|id| !stayed.contains(id)).for_each(|id| record.remove_actor(*id));
        batch.outcome()
    }

    /// Records the actors of the spawns whose outcome is not known, and returns their ids.
    async fn resolve_spawns(&self, record: &Record) -> Result<Vec<ActorId>> {
        let (spawning, simulator) = (record.spawning(), self.guard.simulator());
        if spawning.is_empty() {
            return Ok(Vec::new());
        }
        let (episode, (mut live, _)) =
            tokio::try_join!(simulator.current_episode(), simulator.actors())?;
        live.retain(|actor| {
            is_marked(actor, &record.id)
                && spawning.iter().any(|blueprint| blueprint == actor.type_id())
                && record.actor(actor.id).is_none_or(|known| known.episode != episode.id)
        });
        live.iter().for_each(|actor| record.add_actor(owned(actor, episode.id, record)));
        record.end_all_spawns();
        Ok(live.iter().map(|actor| actor.id).collect())
    }

    /// Destroys live actors in one batch, whoever owns them. Fails if any of them stays.
    pub(crate) async fn destroy(&mut self, actors: Vec<Actor>) -> Result<()> {
        self.destroy_batch(actors).await?.outcome().map(drop)
    }

    async fn destroy_batch(&self, mut actors: Vec<Actor>) -> Result<Batch> {
        let mut batch = Batch::default();
        if actors.is_empty() {
            return Ok(batch);
        }
        // Children go before their parents.
        actors.sort_by_key(|actor| (actor.parent_id == 0, Reverse(actor.id)));
        let commands: Vec<_> = actors.iter().map(|actor| Command::Destroy(actor.id)).collect();
        let client = self.guard.client()?;
        let mut refusals = HashMap::new();
        for (actor, outcome) in actors.iter().zip(client.apply_batch(&commands, false).await?) {
            match outcome {
                Ok(_) => batch.destroyed += 1,
                Err(refusal) => drop(refusals.insert(actor.id, refusal)),
            }
        }
        // An actor that someone else destroyed first is refused too.
        if !refusals.is_empty() {
            batch.stayed = client.actors(&Vec::from_iter(refusals.keys().copied())).await?;
            batch.stayed.sort_by_key(|actor| actor.id);
            batch.refusal = batch.stayed.first().and_then(|actor| refusals.remove(&actor.id));
        }
        Ok(batch)
    }

    /// Has these leases give up their actors that are gone, since a replay can bring one back with
    /// its id and its mark.
    pub(crate) async fn forget_destroyed(&mut self, leases: &[Arc<Lease>]) -> Result<()> {
        for record in leases.iter().map(|lease| &lease.record) {
            let ids: Vec<_> = record.actors().iter().map(|owned| owned.id).collect();
            if !ids.is_empty() {
                let live = self.guard.simulator().client()?.actors(&ids).await?;
                let live: HashSet<_> = live.iter().map(|actor| actor.id).collect();
                ids.iter().filter(|id| !live.contains(id)).for_each(|id| record.remove_actor(*id));
            }
        }
        Ok(())
    }
}

fn taken(blueprint: &str, places: &[Transform], refusal: &carlad_wire::Error) -> Error {
    let advice = match places {
        [Transform { location: Vec3 { x, y, z }, .. }] => format!(
            "something is in the way of {blueprint} at x {x}, y {y}, z {z}; choose another pose, \
             or a higher one if it touches the ground"
        ),
        _ => format!("all {} spawn points are taken; give a pose", places.len()),
    };
    Error::new(ErrorReason::SpawnPointTaken, format!("{advice} ({refusal})"))
}

/// How a batch of destroys came out.
#[derive(Default)]
struct Batch {
    destroyed: u32,
    stayed: Vec<Actor>,
    /// The simulator's words about the first that stayed.
    refusal: Option<String>,
}

impl Batch {
    fn outcome(self) -> Result<u32> {
        let Some(refusal) = self.refusal else { return Ok(self.destroyed) };
        let stayed = name_actors(self.stayed.iter().map(|actor| (actor.id, actor.type_id())));
        let message = format!(
            "the simulator refused to destroy {stayed}: {refusal}; try again, or reload the map"
        );
        Err(Error::new(ErrorReason::SimulatorRefused, message))
    }
}

fn name_actors<'a>(actors: impl ExactSizeIterator<Item = (ActorId, &'a str)>) -> String {
    let noun = if actors.len() == 1 { "actor" } else { "actors" };
    format!("{noun} {}", listing(actors.map(|(id, blueprint)| format!("{id} ({blueprint})"))))
}

/// The ID of the lease that spawned an actor.
pub(in crate::lease) fn lease_of(actor: &Actor) -> Option<&str> {
    actor.description.attribute(MARK)
}

fn is_marked(actor: &Actor, lease_id: &str) -> bool {
    lease_of(actor) == Some(lease_id)
}

fn owned(actor: &Actor, episode: u64, record: &Record) -> OwnedActor {
    let (id, blueprint) = (actor.id, actor.type_id().into());
    OwnedActor { id, blueprint, episode, marked: is_marked(actor, &record.id), ros: false }
}

/// The step of a teardown that destroys a lease's actors.
#[derive(Debug)]
pub(in crate::lease) struct DestroyActors(pub Arc<Record>);

#[tonic::async_trait]
impl Undo for DestroyActors {
    fn stage(&self) -> Stage {
        Stage::Actors
    }

    async fn undo(&self, guard: &Guard) -> Result<Undone> {
        let mut ids: Vec<_> = self.0.actors().iter().map(|owned| owned.id).collect();
        ids.retain(|id| guard.kept.as_ref().is_none_or(|kept| !kept.actors.contains(id)));
        if ids.is_empty() && self.0.spawning().is_empty() {
            return Ok(Undone::default());
        }
        let destroyed = guard.change().await?.destroy_own(&ids).await?;
        Ok(Undone { destroyed, ..Undone::default() })
    }

    fn remains(&self) -> Option<String> {
        let actors = self.0.actors();
        let known = (!actors.is_empty())
            .then(|| name_actors(actors.iter().map(|owned| (owned.id, owned.blueprint.as_str()))));
        let unknown =
            self.0.spawning().into_iter().map(|blueprint| format!("perhaps a {blueprint}"));
        Some(listing(known.into_iter().chain(unknown))).filter(|text| !text.is_empty())
    }
}
