//! Takes a lease's sensors out of a world that is about to change, and puts them back afterwards.

use std::sync::Arc;

use carlad_api::v1::{self, ErrorReason, actor_selector::By, sensor::State};
use carlad_wire::{Actor, ActorId};
use tokio::sync::OwnedMutexGuard;

use super::{
    Sensor,
    attach::{mount, remove},
    handle::Placement,
    lane::End,
    plan::about,
};
use crate::{Error, Result, lease::Lease};

/// Sensors without actors. Their streams stay open, and stepping waits. Dropping it ends them.
#[derive(Debug)]
pub(crate) struct Parked {
    lease: Arc<Lease>,
    /// The next to be restored is the last.
    sensors: Vec<(Arc<Sensor>, Placement)>,
    _turn: OwnedMutexGuard<u64>,
}

pub(crate) async fn park(lease: &Arc<Lease>) -> Result<Parked> {
    let mut turn = lease.rig.turn.clone().lock_owned().await;
    *turn += 1;
    let mut change = lease.change().await?;
    let present = lease.rig.present();
    let sensors = present.iter().rev().map(|sensor| (sensor.clone(), sensor.placement())).collect();
    let parked = Parked { lease: lease.clone(), sensors, _turn: turn };
    remove(&mut change, &present).await?;
    present.iter().for_each(|sensor| sensor.lift());
    Ok(parked)
}

impl Parked {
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
        let mut change = self.lease.change().await?;
        if sensor.state() != State::Running {
            sensor.retire(End::Asked("it was stopped, and the scene was cleared"));
            return Ok(());
        }
        let parent = self.find_parent(sensor, before, successor).await;
        let parent = parent.map_err(|error| about(&sensor.id, &error))?;
        mount(&self.lease, &mut change, sensor, parent.as_ref()).await
    }

    async fn find_parent(
        &self,
        sensor: &Sensor,
        before: &Placement,
        successor: Option<ActorId>,
    ) -> Result<Option<Actor>> {
        let simulator = &self.lease.simulator;
        let asked = sensor.plan.spec.parent.as_ref().and_then(|parent| parent.by.clone());
        let by = match (asked, successor) {
            (None, _) => return Ok(None),
            (_, Some(id)) => By::Id(id),
            (Some(role @ By::Role(_)), None) => role,
            _ if simulator.current_episode().await?.id == before.episode => By::Id(before.parent),
            _ => {
                let message = "a map load destroyed its parent; name the parent by its role";
                return Err(Error::new(ErrorReason::EpisodeChanged, message));
            }
        };
        simulator.find_actor(&v1::ActorSelector { by: Some(by) }).await
    }
}

impl Drop for Parked {
    fn drop(&mut self) {
        let message = "it was taken out for a replay that did not start; attach it again";
        let error = Error::new(ErrorReason::SensorDestroyed, message);
        for (sensor, _) in &self.sensors {
            sensor.retire(End::Failed(about(&sensor.id, &error)));
        }
    }
}
