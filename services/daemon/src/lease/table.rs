//! The leases and the worlds of this moment.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use carlad_api::v1::{self, ErrorReason};

use super::{
    Grant, Lease,
    admission::{Conflict, Occupancy},
    recycle::Uses,
    world::World,
};
use crate::{Error, Result, simulator::Simulator};

#[derive(Debug, Default)]
pub(super) struct Table {
    /// Those that are in force or being torn down.
    pub live: BTreeMap<String, Arc<Lease>>,
    pub ended: VecDeque<v1::Lease>,
    pub worlds: Vec<Arc<World>>,
    /// The servers that were started for one lease each.
    pub dedicated: BTreeSet<String>,
    /// By the server's ID.
    pub uses: HashMap<String, Uses>,
    pub closed: bool,
}

impl Table {
    pub(super) fn on(&self, simulator: &Simulator) -> impl Iterator<Item = &Arc<Lease>> {
        self.live.values().filter(move |lease| std::ptr::eq(&*lease.simulator, simulator))
    }

    pub(super) fn world(&self, simulator: &Simulator) -> Option<&Arc<World>> {
        self.worlds.iter().find(|world| std::ptr::eq(&*world.simulator, simulator))
    }

    pub(super) fn repeat_of(&self, request_id: &str) -> Option<Arc<Lease>> {
        let same = |lease: &&Arc<Lease>| {
            lease.grant().request_id == request_id && lease.check_active().is_ok()
        };
        self.live.values().filter(|_| !request_id.is_empty()).find(same).cloned()
    }

    pub(super) fn check_room(&self, limit: usize) -> Result<()> {
        if self.closed {
            return Err(Error::shutting_down());
        }
        if self.live.len() >= limit {
            let message = format!(
                "{limit} leases are held, which is the limit; release one, or raise limits.leases"
            );
            return Err(Error::new(ErrorReason::LimitReached, message));
        }
        Ok(())
    }

    /// Refuses a lease that conflicts with the world's users.
    pub(super) fn admit(&self, world: &World, exclusive: bool) -> Result<()> {
        let leases = self.on(&world.simulator).map(|lease| (lease, lease.grant().exclusive));
        let occupancy = Occupancy {
            leases: leases.collect(),
            has_unleased_change: world.has_unleased_change(),
        };
        let server = &world.simulator.name;
        let message = match occupancy.admit(exclusive) {
            Ok(()) => return Ok(()),
            Err(Conflict::UnleasedChange) => {
                format!("another client's call is changing {server}; try again soon")
            }
            Err(Conflict::Lease(other)) => {
                let Grant { holder, exclusive, .. } = other.grant();
                let how = if *exclusive { "exclusively " } else { "" };
                let who = if holder.is_empty() { String::new() } else { format!(" ({holder:?})") };
                format!(
                    "{server} is held {how}by {}{who}; wait for that lease to end, or use another \
                     server",
                    other.name()
                )
            }
        };
        Err(Error::new(ErrorReason::ServerLeased, message))
    }
}
