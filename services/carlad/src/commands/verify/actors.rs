//! Spawning and teardown.

use anyhow::{Context, Result, bail, ensure};
use carlad_wire::{
    Actor, ActorId, Attachment, AttributeType, AttributeValue, Command, Description, Error,
    Transform, Vec3, WorldFrame,
};

use super::{
    checker::{Checker, MARK},
    report::Inconclusive::Skip,
};

pub const ROLE: &str = "carlad_verify";
/// An id that no actor has.
const UNUSED_ID: ActorId = ActorId::MAX - 1;

impl Checker {
    pub fn car(&self) -> Result<(Actor, Transform)> {
        Ok(self.car.clone().ok_or_else(|| Skip("it needs a spawned car".into()))?)
    }

    pub async fn spawn(
        &mut self,
        mut description: Description,
        at: Transform,
        parent: Option<ActorId>,
    ) -> Result<Actor> {
        let client = &self.client;
        if let Some(type_code) = client.dialect().await?.attribute_code(AttributeType::String) {
            description.attributes.retain(|attribute| attribute.id != MARK);
            description.attributes.push(AttributeValue {
                id: MARK.into(),
                type_code,
                value: ROLE.into(),
            });
        }
        let actor = match parent {
            Some(parent) => {
                client.spawn_attached(&description, at, parent, Attachment::Rigid).await
            }
            None => client.spawn(&description, at).await,
        }?;
        self.spawned.push(actor.id);
        self.highest_id = self.highest_id.max(actor.id);
        Ok(actor)
    }

    pub async fn destroy(&mut self, actor: ActorId) -> Result<()> {
        self.client.destroy(actor).await?;
        self.spawned.retain(|&id| id != actor);
        Ok(())
    }
}

/// How far an actor is from a place, height aside: a real car settles on its springs.
pub fn distance(frame: &WorldFrame, actor: ActorId, place: Vec3) -> Result<f32> {
    let state = frame.state.actor(actor).context("the world state lacks the car")?;
    let Vec3 { x, y, .. } = state.transform.location - place;
    Ok(x.hypot(y))
}

pub async fn spawn(checker: &mut Checker) -> Result<String> {
    let newest = checker.tick().await?.state.actors().map(|actor| actor.id).max();
    let definitions = checker.client.definitions().await?;
    let vehicles = definitions.iter().filter(|definition| definition.id.starts_with("vehicle."));
    // Every release has a Lincoln, which is neither a bicycle nor a bus.
    let model = vehicles.min_by_key(|vehicle| !vehicle.id.starts_with("vehicle.lincoln"));
    let model = model.context("there is no vehicle blueprint")?;

    let mut refusal = anyhow::Error::from(Skip("the map has no spawn point".into()));
    for at in checker.client.map_info().await?.spawn_points {
        match checker.spawn(model.describe([("role_name", ROLE)])?, at, None).await {
            Ok(car) => {
                checker.car = Some((car.clone(), at));
                let (id, blueprint) = (car.id, car.type_id());
                ensure!(blueprint == model.id, "{} was spawned as {blueprint}", model.id);
                ensure!(Some(id) > newest, "ids do not count up: {id} came after {newest:?}");
                let off = distance(&checker.tick().await?, id, at.location)?;
                ensure!(off < 1.0, "the world state has the car {off:.1} m from its spawn point");
                return Ok(format!("{blueprint} has the highest id, and is where it was put"));
            }
            // The place may be taken.
            Err(error) if matches!(error.downcast_ref(), Some(Error::Refused { .. })) => {
                refusal = error
            }
            Err(error) => return Err(error),
        }
    }
    Err(refusal)
}

pub async fn mark(checker: &mut Checker) -> Result<String> {
    let (spawned, _) = checker.car()?;
    let listed =
        checker.client.actors(&[spawned.id]).await?.pop().context("the car is not listed")?;
    for (call, actor) in [("spawn_actor", spawned), ("get_actors_by_id", listed)] {
        ensure!(
            actor.description.attribute(MARK) == Some(ROLE),
            "{call} drops an attribute that the blueprint lacks, so a crash of carlad during a \
             spawn could leave that actor behind"
        );
    }
    Ok("an attribute that the blueprint lacks comes back with the actor".into())
}

pub async fn teardown(checker: &mut Checker) -> Result<String> {
    checker.car()?;
    checker.car = None;
    let ours: Vec<_> = checker.spawned.iter().rev().copied().collect();
    let commands: Vec<_> = [UNUSED_ID].iter().chain(&ours).copied().map(Command::Destroy).collect();
    let replies = checker.client.apply_batch(&commands, false).await?;
    let [Err(_), rest @ ..] = replies.as_slice() else {
        bail!("destroying an unknown id is not refused: {replies:?}");
    };
    ensure!(
        rest.len() == ours.len() && rest.iter().all(Result::is_ok),
        "after a refusal, the rest of the batch gave {rest:?}"
    );
    ensure!(checker.client.actors(&ours).await?.is_empty(), "destroyed actors are still listed");
    checker.spawned.clear();
    Ok("one batch destroys without a tick, and goes on after an unknown id".into())
}
