//! Sensors: rigs, live streams and stepping.
//!
//! ```text
//! simulator ─ one subscription ─ Sensor ─┬─ FrameQueue ─ live stream
//!             (always drained)           ├─ FrameQueue ─ live stream
//!                                        ├─ FrameQueue ─ previews
//!                                        └─ FrameQueue ─ Stepper ─ Step call, capture
//! ```
//!
//! A queue is one reader's bounded backlog. Every queue shares the bytes that the socket filled.

mod actor_cache;
mod attach;
mod collector;
mod handle;
mod live;
mod memory;
mod origin;
mod packing;
mod plan;
mod preview;
mod queue;
mod reattach;
mod rig;
mod ros;
mod silence;
mod step_call;
mod stepper;
mod subscription;
mod ticked;
mod ticker;
mod traffic;
mod view;
mod watch;
mod watchdog;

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
    actor_cache::{ActorCache, ActorChoice},
    attach::{destroy, destroy_with_sensors},
    handle::{Reading, Sensor},
    live::{StreamOptions, stream},
    memory::SharedMemory,
    packing::Packing,
    plan::{SensorPlan, about},
    reattach::take_out,
    rig::Rig,
    silence::sensor_timeout,
    step_call::{Steps, step},
    stepper::{Bundle, StepOptions, Stepper, WarmUpHook},
    ticked::expect_ticks,
    view::{blueprints, frame},
    watch::watch,
};
use crate::{
    Error, Result,
    descriptors::{self, Holder, Reservation},
};

/// What all leases' sensors share.
#[derive(Debug)]
pub(crate) struct Sensors {
    /// How many one server may have.
    limit: usize,
    counts: Arc<Counts>,
    /// The sensors that are still allowed on each server that has any.
    places: Mutex<HashMap<String, Arc<Semaphore>>>,
    /// Held while a preview is drawn, so that viewers never take more than one core.
    drawing: Arc<tokio::sync::Mutex<()>>,
}

/// One sensor's share of the limits.
#[derive(Debug)]
struct Place {
    _permit: OwnedSemaphorePermit,
    _descriptor: Reservation,
}

#[derive(Debug, Default)]
struct Counts {
    received: AtomicU64,
    dropped: AtomicU64,
}

impl Sensors {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, counts: Arc::default(), places: Mutex::default(), drawing: Arc::default() }
    }

    /// Frames received from simulators and frames dropped for slow readers, since the start.
    pub(crate) fn frame_counts(&self) -> (u64, u64) {
        (self.counts.received.load(Ordering::Relaxed), self.counts.dropped.load(Ordering::Relaxed))
    }

    fn reserve(&self, server: &str) -> Result<Place> {
        let (mut places, limit) = (self.places.lock(), self.limit);
        places.retain(|_, room| Arc::strong_count(room) > 1);
        let fresh = || Arc::new(Semaphore::new(limit.min(Semaphore::MAX_PERMITS)));
        let room = places.entry(server.into()).or_insert_with(fresh).clone();
        let permit = room.try_acquire_owned().map_err(|_| too_many(server, limit))?;
        Ok(Place { _permit: permit, _descriptor: descriptors::reserve(Holder::Sensor)? })
    }
}

fn too_many(server: &str, limit: usize) -> Error {
    let message =
        format!("{server} may have {limit} sensors; attach fewer, or raise limits.sensors");
    Error::new(ErrorReason::LimitReached, message)
}
