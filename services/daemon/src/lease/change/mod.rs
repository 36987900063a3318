//! The changes that must not overlap in one world: spawns, destroys, settings and map loads.
//!
//! A lease's change is journalled before it is made, and undone by its teardown.

mod actors;
mod settings;

use std::{pin::pin, sync::Arc, time::Duration};

use carlad_api::v1::ErrorReason;
use tokio::{sync::MutexGuard, time::timeout};

pub(super) use self::{
    actors::{DestroyActors, lease_of},
    settings::RestoreSettings,
};
use super::{Guard, record::Record};
use crate::{Error, Result};

/// How long a teardown waits for the lock before it reports a failure and tries again.
const UNDO_LOCK_TIMEOUT: Duration = Duration::from_secs(30);

/// A guard with the world's lock.
#[derive(Debug)]
pub(crate) struct Change<'a> {
    pub guard: &'a Guard,
    _lock: MutexGuard<'a, ()>,
}

impl<'a> Change<'a> {
    pub(super) async fn begin(guard: &'a Guard) -> Result<Self> {
        let mut locking = pin!(guard.run(guard.world().lock.lock()));
        loop {
            match timeout(UNDO_LOCK_TIMEOUT, &mut locking).await {
                Ok(lock) => return Ok(Self { guard, _lock: lock? }),
                // A map load has a time limit of its own.
                Err(_) if !guard.undoes || guard.simulator().is_loading_map() => {}
                Err(_) => {
                    let message =
                        "the simulator has not answered an earlier change; it may be hung";
                    return Err(Error::new(ErrorReason::SimulatorTimeout, message));
                }
            }
        }
    }

    fn record(&self) -> Result<&'a Arc<Record>> {
        Ok(&self.guard.require_lease()?.record)
    }
}
