//! The sensors of one lease.

use std::sync::Arc;

use carlad_api::v1::{ErrorReason, sensor::State};
use carlad_wire::ActorId;
use parking_lot::Mutex;

use super::{Sensor, handle::Placement, lane::End, plan::about, stepper::Session};
use crate::{Error, Result, names::suggestion, simulator::Simulator};

/// How many sensors that are gone stay listed, so that their owner can learn why.
const REMEMBERED: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct Rig {
    sensors: Mutex<Vec<Arc<Sensor>>>,
    /// What stepping keeps between calls. A teardown replaces it.
    session: Mutex<Arc<tokio::sync::Mutex<Session>>>,
    /// Held for each step, and while the sensors are parked. It counts the parkings.
    pub(super) turn: Arc<tokio::sync::Mutex<u64>>,
    /// One question at a time, as each that waits for a map load holds a thread of the simulator.
    inquiry: tokio::sync::Mutex<()>,
}

impl Rig {
    /// In the order of their attachment, with those that are gone.
    pub(crate) fn all(&self) -> Vec<Arc<Sensor>> {
        self.sensors.lock().clone()
    }

    /// Those that are not gone.
    pub(super) fn present(&self) -> Vec<Arc<Sensor>> {
        self.all().into_iter().filter(|sensor| sensor.state() != State::Gone).collect()
    }

    pub(super) fn running(&self) -> Vec<Arc<Sensor>> {
        self.all().into_iter().filter(|sensor| sensor.state() == State::Running).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.present().is_empty()
    }

    pub(crate) fn actor_ids(&self) -> Vec<ActorId> {
        self.present().iter().map(|sensor| sensor.placement().actor).filter(|id| *id != 0).collect()
    }

    pub(crate) fn find(&self, id: &str) -> Result<Arc<Sensor>> {
        let sensors = self.sensors.lock();
        sensors.iter().find(|sensor| sensor.id == id).cloned().ok_or_else(|| {
            let hint = suggestion(id, sensors.iter().map(|sensor| sensor.id.as_str()));
            Error::new(ErrorReason::SensorNotFound, format!("the lease has no sensor {id:?}{hint}"))
        })
    }

    pub(super) fn add(&self, new: &[Arc<Sensor>]) {
        let mut sensors = self.sensors.lock();
        let mut surplus = sensors.len().saturating_sub(REMEMBERED);
        sensors.retain(|old| {
            let forgotten = surplus > 0 && old.state() == State::Gone;
            surplus -= usize::from(forgotten);
            !forgotten && new.iter().all(|new| new.id != old.id)
        });
        sensors.extend_from_slice(new);
    }

    /// Retires the sensors of other episodes, whose closed streams may not have been noticed yet.
    pub(super) fn sweep(&self, episode: u64) {
        for sensor in self.present() {
            let Placement { actor, episode: its_own, .. } = sensor.placement();
            if actor != 0 && its_own != episode {
                sensor.retire(End::Failed(about(&sensor.id, &map_loaded())));
            }
        }
    }

    pub(super) fn session(&self) -> Arc<tokio::sync::Mutex<Session>> {
        self.session.lock().clone()
    }

    /// Ends every stream for a teardown. `lease_end` is set if the lease ends with it.
    pub(crate) fn close(&self, lease_end: Option<Error>) {
        let end = lease_end.map_or(End::Asked("its lease was torn down"), End::Failed);
        self.present().iter().for_each(|sensor| sensor.retire(end.clone()));
        *self.session.lock() = Arc::default();
    }

    /// Why the simulator closed a sensor's stream, and whether the sensor is gone.
    pub(super) async fn explain_silence(
        &self,
        simulator: &Simulator,
        placement: &Placement,
    ) -> (Error, bool) {
        let _one = self.inquiry.lock().await;
        let ask = async {
            let client = simulator.client()?.without_deadline();
            let (reason, message) = match client.episode_info().await {
                Ok(episode) if episode.id == placement.episode => {
                    if client.actors(&[placement.actor]).await?.is_empty() {
                        (ErrorReason::SensorDestroyed, "another client destroyed it")
                    } else {
                        (ErrorReason::SimulatorRefused, "the simulator closed its stream")
                    }
                }
                Err(error) if !error.is_episode_not_ready() => return Err(Error::from(error)),
                _ => return Ok(map_loaded()),
            };
            Ok(Error::new(reason, format!("{message}; attach it again")))
        };
        match ask.await {
            Ok(cause) => {
                let gone = cause.reason() != ErrorReason::SimulatorRefused;
                (cause, gone)
            }
            Err(unknown) => (unknown, false),
        }
    }
}

fn map_loaded() -> Error {
    Error::new(ErrorReason::EpisodeChanged, "a map load destroyed it; attach it again")
}
