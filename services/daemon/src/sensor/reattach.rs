//! Takes a lease's sensors out of a world that is about to change, and puts them back afterwards.

use std::sync::Arc;

use carlad_api::v1::{ErrorReason, sensor::State};
use carlad_wire::{Actor, ActorId};
use tokio::sync::OwnedMutexGuard;

use super::{
    Rig, Sensor,
    attach::{mount, remove},
    handle::Placement,
    plan::about,
    queue::End,
    silence::check_alive,
};
use crate::{Error, Result, lease::Guard, selector::Selector};

/// Sensors without actors. Their streams stay open, and stepping waits. Dropping it ends them.
#[derive(Debug)]
pub(crate) struct TakenOut<'a> {
    guard: &'a Guard,
    /// The next to be restored is the last.
    sensors: Vec<(Arc<Sensor>, Placement)>,
    _turn: OwnedMutexGuard<u64>,
}

pub(crate) async fn take_out(guard: &Guard) -> Result<TakenOut<'_>> {
    let rig = Rig::under(guard)?;
    let mut turn = guard.run(rig.turn.clone().lock_owned()).await?;
    *turn += 1;
    let mut change = guard.change().await?;
    let present = rig.present();
    let sensors = present.iter().rev().map(|sensor| (sensor.clone(), sensor.placement())).collect();
    let taken_out = TakenOut { guard, sensors, _turn: turn };
    remove(&mut change, &present).await?;
    present.iter().for_each(|sensor| sensor.clear_placement());
    Ok(taken_out)
}

impl TakenOut<'_> {
    /// Attaches the sensors again. `successor` gives the actor that took an old parent's place.
    /// Returns a sentence for each that could not be; its streams end with the same.
    pub(crate) async fn restore(
        mut self,
        successor: impl Fn(ActorId) -> Option<ActorId>,
    ) -> Vec<String> {
        let mut warnings = Vec::new();
        while let Some((sensor, before)) = self.sensors.last() {
            if let Err(error) = self.put_back(sensor, before, successor(before.parent)).await {
                warnings.push(error.to_string());
                sensor.retire(End::Failed(error));
            }
            self.sensors.pop();
        }
        warnings
    }

    async fn put_back(
        &self,
        sensor: &Arc<Sensor>,
        before: &Placement,
        successor: Option<ActorId>,
    ) -> Result<()> {
        let mut change = self.guard.change().await?;
        if sensor.state() != State::Running {
            sensor.retire(End::Asked("it was stopped, and the scene was cleared"));
            return Ok(());
        }
        let simulator = self.guard.simulator();
        let episode = simulator.current_episode().await?.id;
        let parent = self.find_parent(sensor, before, successor, episode).await;
        let parent = parent.map_err(|error| about(&sensor.id, &error))?;
        mount(&mut change, episode, sensor, parent.as_ref()).await?;
        check_alive(simulator, std::slice::from_ref(sensor)).await
    }

    async fn find_parent(
        &self,
        sensor: &Sensor,
        before: &Placement,
        successor: Option<ActorId>,
        episode: u64,
    ) -> Result<Option<Actor>> {
        let selector = match (Selector::of(sensor.plan.spec.parent.as_ref()), successor) {
            (None, _) => return Ok(None),
            (_, Some(id)) => Selector::Id(id),
            (Some(role @ Selector::Role(_)), None) => role,
            _ if episode == before.episode => Selector::Id(before.parent),
            _ => {
                let message = "a map load destroyed its parent; name the parent by its role";
                return Err(Error::new(ErrorReason::EpisodeChanged, message));
            }
        };
        self.guard.simulator().find_actor(&selector).await.map(Some)
    }
}

impl Drop for TakenOut<'_> {
    fn drop(&mut self) {
        let message = "it was taken out for a replay that did not start; attach it again";
        let error = Error::new(ErrorReason::SensorDestroyed, message);
        for (sensor, _) in &self.sensors {
            sensor.retire(End::Failed(about(&sensor.id, &error)));
        }
    }
}
