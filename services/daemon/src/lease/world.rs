//! What the leases on one generation of a simulator share.

use std::{collections::BTreeSet, sync::Arc};

use carlad_api::v1::ErrorReason;
use parking_lot::Mutex;

use super::{Guard, record::Record, teardown::Teardown};
use crate::{Error, Result, simulator::Simulator};

#[derive(Debug)]
pub(super) struct World {
    pub simulator: Arc<Simulator>,
    /// For the changes made without a lease. It runs when the server stops.
    pub teardown: Teardown,
    /// Held by a [`super::Change`].
    pub lock: tokio::sync::Mutex<()>,
    /// The record of the lease that owns the settings and the ticks.
    clock_owner: Mutex<Option<Arc<Record>>>,
    unleased: UnleasedChange,
    /// Those of its live leases.
    pub traffic_ports: Mutex<BTreeSet<u16>>,
}

/// A call that changes a world without a lease. No exclusive lease begins there meanwhile.
#[derive(Clone, Debug, Default)]
pub(super) struct UnleasedChange(Arc<()>);

impl World {
    pub(super) fn new(simulator: Arc<Simulator>) -> Arc<Self> {
        let (lock, clock_owner, unleased, traffic_ports) = Default::default();
        Arc::new(Self {
            simulator,
            teardown: Teardown::new(),
            lock,
            clock_owner,
            unleased,
            traffic_ports,
        })
    }

    /// A guard for one call without a lease.
    pub(super) fn call_guard(self: &Arc<Self>) -> Guard {
        Guard::new(self, None, self.teardown.admit_now(), Some(self.unleased.clone()))
    }

    pub(super) fn background_guard(self: &Arc<Self>) -> Guard {
        Guard::new(self, None, self.teardown.admit_now(), None)
    }

    pub(super) fn has_unleased_change(&self) -> bool {
        Arc::strong_count(&self.unleased.0) > 1
    }

    /// Waits for the server to stop, and then undoes what was changed without a lease.
    pub(super) async fn run(self: &Arc<Self>) {
        self.simulator.closing().await;
        self.teardown.close();
        let guard = |permit| Guard::new(self, None, permit, None).for_undo();
        let _ = self.simulator.retry("the teardown", || self.teardown.run(|_| true, guard)).await;
        self.teardown.clear();
    }

    pub(super) fn clock_owner(&self) -> Option<Arc<Record>> {
        self.clock_owner.lock().clone()
    }

    /// Refuses if a lease other than this one owns the clock.
    pub(super) fn check_clock(&self, lease: &Record) -> Result<()> {
        let Some(owner) = self.clock_owner().filter(|owner| owner.id != lease.id) else {
            return Ok(());
        };
        let message = format!(
            "leases/{} owns this world's clock; wait for it to end, or release it",
            owner.id
        );
        Err(Error::new(ErrorReason::ClockOwned, message))
    }

    /// Only for the holder of the world's lock, or for recovery.
    pub(super) fn take_clock(&self, lease: &Arc<Record>) -> Result<()> {
        self.check_clock(lease)?;
        *self.clock_owner.lock() = Some(lease.clone());
        Ok(())
    }

    pub(super) fn release_clock(&self, lease: &Record) {
        self.clock_owner.lock().take_if(|owner| owner.id == lease.id);
    }
}
