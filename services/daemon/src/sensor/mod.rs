//! Sensors: rigs, live streams and stepping.
//!
//! ```text
//! simulator ─ one subscription ─ Sensor ─┬─ Lane ─ live stream
//!             (always drained)           ├─ Lane ─ live stream
//!                                        └─ Lane ─ Stepper ─ Step call, capture
//! ```
//!
//! A lane is one reader's bounded backlog. Every lane shares the bytes that the socket filled.

mod attach;
mod cast;
mod handle;
mod lane;
mod live;
mod park;
mod plan;
mod rig;
mod ros;
mod scope;
mod source;
mod step_call;
mod stepper;
mod ticker;
mod tracks;
mod view;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use carlad_api::v1::ErrorReason;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) use self::{
    attach::{attach, check_rig, destroy},
    cast::Cast,
    handle::{Reading, Sensor},
    live::stream,
    park::park,
    plan::{Plan, about},
    rig::Rig,
    step_call::step,
    stepper::{Bundle, StepOptions, Stepper},
    view::{blueprints, frame},
};
use crate::{Error, Result};

/// What all leases' sensors share.
#[derive(Debug, Default)]
pub(crate) struct Sensors {
    counts: Arc<Counts>,
    /// The room for sensors on each server that has any.
    places: Mutex<HashMap<String, Arc<Semaphore>>>,
}

#[derive(Debug, Default)]
struct Counts {
    received: AtomicU64,
    dropped: AtomicU64,
}

impl Sensors {
    /// Frames received from simulators and frames dropped for slow readers, since the start.
    pub(crate) fn frame_counts(&self) -> (u64, u64) {
        (self.counts.received.load(Ordering::Relaxed), self.counts.dropped.load(Ordering::Relaxed))
    }

    fn reserve(&self, server: &str, limit: usize) -> Result<OwnedSemaphorePermit> {
        let mut places = self.places.lock();
        places.retain(|_, room| Arc::strong_count(room) > 1);
        let fresh = || Arc::new(Semaphore::new(limit.min(Semaphore::MAX_PERMITS)));
        let room = places.entry(server.into()).or_insert_with(fresh).clone();
        room.try_acquire_owned().map_err(|_| too_many(server, limit))
    }
}

fn too_many(server: &str, limit: usize) -> Error {
    let message =
        format!("{server} may have {limit} sensors; attach fewer, or raise limits.sensors");
    Error::new(ErrorReason::LimitReached, message)
}
