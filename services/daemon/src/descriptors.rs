//! Shares out the process's file descriptors, so that enough remain to stop and clean up.
//!
//! The API's connections get a quarter of the limit, and health and metrics a 32nd each. What is
//! left, less a fixed part, goes to servers, leases, sensors, loops and transfers. Each reserves
//! the most that it needs until its end, so ending one never asks for more.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use carlad_api::v1::ErrorReason;
use nix::sys::resource::{Resource, getrlimit};

use crate::{Error, Result};

/// For the runtime, the listeners, the journal, and files that are open for a moment.
const FIXED: usize = 40;

/// The limit belongs to the process, and so does this count.
static RESERVED: AtomicUsize = AtomicUsize::new(0);

/// What holds descriptors.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Holder {
    Server,
    Lease,
    Sensor,
    /// A loop's channel, or the offer of one.
    Channel,
    /// A streaming call that reads or writes a file.
    Transfer,
}

impl Holder {
    fn descriptors(self) -> usize {
        match self {
            // Its process, its log, its connections, a ROS 2 probe's pipes, and a start or a stop.
            Self::Server => 16,
            // The claim on its Traffic Manager's port. One lease of a server at a time steps, and
            // what that takes counts with the server.
            Self::Lease => 1,
            Self::Sensor => 1,
            // A listener, a connection, and the shared memory.
            Self::Channel => 3,
            Self::Transfer => 2,
        }
    }
}

/// Gives its descriptors back when it is dropped.
#[derive(Debug)]
#[must_use]
pub(crate) struct Reservation(usize);

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.0, Relaxed);
    }
}

/// Refuses new work that the limit has no room for.
pub(crate) fn reserve(holder: Holder) -> Result<Reservation> {
    let (limit, wanted) = (limit(), holder.descriptors());
    let room = limit.saturating_sub(FIXED + api_connections() + 2 * side_connections());
    let add = |reserved| Some(reserved + wanted).filter(|total| *total <= room);
    RESERVED.fetch_update(Relaxed, Relaxed, add).map(|_| Reservation(wanted)).map_err(|_| {
        let message = format!(
            "the daemon's limit of {limit} open files has no room for more; stop a server, remove \
             sensors, or start the daemon under a higher 'ulimit -n' (LimitNOFILE in systemd)"
        );
        Error::new(ErrorReason::LimitReached, message)
    })
}

/// Counts work that cannot be refused, such as an adopted server.
pub(crate) fn reserve_anyway(holder: Holder) -> Reservation {
    RESERVED.fetch_add(holder.descriptors(), Relaxed);
    Reservation(holder.descriptors())
}

/// The most connections that the limit allows the API.
pub(crate) fn api_connections() -> usize {
    (limit() / 4).max(1)
}

/// The most connections that the limit allows the health listener, and the metrics listener.
pub(crate) fn side_connections() -> usize {
    (limit() / 32).max(1)
}

/// Read each time, since `prlimit` can change it.
fn limit() -> usize {
    let (soft, _) = getrlimit(Resource::RLIMIT_NOFILE).expect("Linux has this resource");
    soft.try_into().unwrap_or(usize::MAX)
}
