//! The leases of this moment, and the rules on who may have another.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, Weak},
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
    pub visits: Vec<Weak<Visit>>,
}

/// A change without a lease that is under way. No exclusive lease begins on its world meanwhile.
#[derive(Debug)]
pub(crate) struct Visit(Arc<Simulator>);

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

    pub(super) fn visit(&mut self, simulator: &Arc<Simulator>) -> Result<Arc<Visit>> {
        if let Some(holder) = self.on(simulator).find(|lease| lease.terms.exclusive) {
            return Err(leased(holder));
        }
        let visit = Arc::new(Visit(simulator.clone()));
        self.visits.retain(|visit| visit.strong_count() > 0);
        self.visits.push(Arc::downgrade(&visit));
        Ok(visit)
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
        let mut visits = self.visits.iter().filter_map(Weak::upgrade);
        if wish.exclusive && visits.any(|visit| std::ptr::eq(&*visit.0, simulator)) {
            let message =
                format!("another client's call is changing {}; try again soon", simulator.name);
            return Err(Error::new(ErrorReason::ServerLeased, message));
        }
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
