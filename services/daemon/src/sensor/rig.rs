//! The sensors of one lease.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use carlad_api::v1::{ErrorReason, sensor::State};
use carlad_wire::{
    ActorId,
    stream::{Buffer, Buffers},
};
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::{sync::OwnedMutexGuard, time::timeout};

use super::{
    Sensor, SharedMemory,
    handle::Placement,
    plan::about,
    queue::End,
    silence::{first_gone, map_loaded},
    stepper::StepState,
};
use crate::{
    Error, Result,
    lease::{Guard, Lease, Stage, Undo, Undone},
    names::suggestion,
    simulator::{Simulator, WorldFeed},
};

/// How many sensors that are gone stay listed, so that their owner can learn why.
const REMEMBERED: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct Rig {
    sensors: Mutex<Vec<Arc<Sensor>>>,
    /// What stepping keeps between calls. A teardown replaces it.
    step_state: Mutex<Arc<tokio::sync::Mutex<StepState>>>,
    /// Keeps the world state coming for a caller who ticks, and asks for the frame afterwards.
    pub(super) feed: Mutex<Option<WorldFeed>>,
    /// Held for each step, and while the sensors are taken out. It counts those times.
    pub(super) turn: Arc<tokio::sync::Mutex<u64>>,
    /// One question at a time, as each that waits for a map load holds a thread of the simulator.
    asking: tokio::sync::Mutex<()>,
    /// Where its sensors' messages are read to, while a loop shares memory with its client.
    memory: Mutex<Weak<SharedMemory>>,
}

impl Rig {
    pub(crate) fn of(lease: &Lease) -> Arc<Self> {
        lease.extension()
    }

    /// The rig of the guard's lease, to change. The lease's teardown will close it.
    pub(super) fn under(guard: &Guard) -> Result<Arc<Self>> {
        let rig = Self::of(guard.require_lease()?);
        guard.on_teardown(rig.clone());
        Ok(rig)
    }

    /// Has the sensors read into this memory for as long as it lives, or until the next call.
    pub(crate) fn read_into(&self, memory: &Arc<SharedMemory>) {
        *self.memory.lock() = Arc::downgrade(memory);
    }

    /// In the order of their attachment, with those that are gone.
    pub(crate) fn all(&self) -> Vec<Arc<Sensor>> {
        self.sensors.lock().clone()
    }

    /// The sensors that are still in the world.
    pub(crate) fn present(&self) -> Vec<Arc<Sensor>> {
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
    pub(super) fn retire_stale(&self, episode: u64) {
        for sensor in self.present() {
            let Placement { actor, episode: its_own, .. } = sensor.placement();
            if actor != 0 && its_own != episode {
                sensor.retire(End::Failed(about(&sensor.id, &map_loaded())));
            }
        }
    }

    /// The failure of a sensor that no step has seen, which the collector so cannot report.
    pub(super) fn take_unstepped_failure(&self) -> Option<Error> {
        let mut new = self.all();
        new.retain(|sensor| sensor.mark_stepped());
        new.iter().find_map(|sensor| sensor.failure())
    }

    pub(super) fn step_state(&self) -> Arc<tokio::sync::Mutex<StepState>> {
        self.step_state.lock().clone()
    }

    pub(super) async fn lock_step_state(
        &self,
        guard: &Guard,
        max_wait: Duration,
    ) -> Result<OwnedMutexGuard<StepState>> {
        let lease = guard.require_lease()?;
        guard.run(timeout(max_wait, self.step_state().lock_owned())).await?.map_err(|_| {
            let message = format!("another call is stepping {}; end it first", lease.name());
            Error::new(ErrorReason::ClockOwned, message)
        })
    }

    /// Why a sensor whose stream was closed has left the world, if it has.
    pub(super) async fn why_gone(
        &self,
        simulator: &Simulator,
        placement: Placement,
    ) -> Result<Option<Error>> {
        let _one = self.asking.lock().await;
        let gone = first_gone(&simulator.client()?.without_deadline(), &[placement]).await?;
        Ok(gone.map(|(_, cause)| cause))
    }
}

impl Buffers for Rig {
    fn take(&self, len: usize) -> Option<Box<dyn Buffer>> {
        self.memory.lock().upgrade()?.take(len)
    }
}

/// Ends every stream, and returns when the subscriptions are closed.
#[tonic::async_trait]
impl Undo for Rig {
    fn stage(&self) -> Stage {
        Stage::Streams
    }

    async fn undo(&self, guard: &Guard) -> Result<Undone> {
        let lease_end = guard.require_lease()?.check_active().err();
        let end = lease_end.map_or(End::Asked("its lease was torn down"), End::Failed);
        self.present().iter().for_each(|sensor| sensor.retire(end.clone()));
        self.take_unstepped_failure();
        *self.step_state.lock() = Arc::default();
        self.feed.lock().take();
        join_all(self.all().iter().map(|sensor| sensor.unsubscribe())).await;
        Ok(Undone::default())
    }
}
