//! The leases of this moment, and the rules on who may have another.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use carlad_api::v1::{self, ErrorReason};

use super::{Lease, Terms, Wish};
use crate::{Error, Result, simulator::Simulator};

#[derive(Debug, Default)]
pub(super) struct Table {
    pub live: BTreeMap<String, Arc<Lease>>,
    pub ended: VecDeque<v1::Lease>,
    /// The servers that were started for one lease each.
    pub dedicated: BTreeSet<String>,
    pub closed: bool,
}

impl Table {
    fn on(&self, simulator: &Simulator) -> impl Iterator<Item = &Arc<Lease>> {
        self.live.values().filter(move |lease| std::ptr::eq(&*lease.simulator, simulator))
    }

    pub(super) fn repeat_of(&self, request_id: &str) -> Option<Arc<Lease>> {
        let same = |lease: &&Arc<Lease>| {
            lease.terms.request_id == request_id && lease.check_active().is_ok()
        };
        self.live.values().filter(|_| !request_id.is_empty()).find(same).cloned()
    }

    pub(super) fn check_open(&self, simulator: &Simulator) -> Result<()> {
        let holder = self.on(simulator).find(|lease| lease.terms.exclusive);
        holder.map_or(Ok(()), |lease| Err(leased(lease)))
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

    pub(super) fn admit(&self, simulator: &Simulator, wish: &Wish, limit: usize) -> Result<()> {
        self.check_room(limit)?;
        let rival = self.on(simulator).find(|lease| wish.exclusive || lease.terms.exclusive);
        rival.map_or(Ok(()), |lease| Err(leased(lease)))
    }
}

fn leased(rival: &Lease) -> Error {
    let Terms { holder, exclusive, .. } = &rival.terms;
    let how = if *exclusive { "exclusively " } else { "" };
    let who = if holder.is_empty() { String::new() } else { format!(" ({holder:?})") };
    let message = format!(
        "{} is held {how}by {}{who}; wait for that lease to end, or use another server",
        rival.simulator.name,
        rival.name()
    );
    Error::new(ErrorReason::ServerLeased, message)
}
