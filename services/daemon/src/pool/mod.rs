//! Pools: servers that are kept warm, and handed to one holder at a time.
//!
//! A pool stores only its queue of callers. What is free follows from the servers' statuses and the
//! leases, so there is nothing more to recover after a restart. `reconcile` starts and stops
//! servers as configured, `queue` serves the callers in order, and `peers` asks other daemons.

mod peers;
mod queue;
mod reconcile;

use std::{collections::VecDeque, sync::Arc};

use carlad_api::v1::{self, ErrorReason, server::State};
use parking_lot::Mutex;
use tokio::sync::watch;

pub(crate) use self::peers::PEER_HEADER;
use self::peers::Peers;
use crate::{
    Config, Error, Result,
    config::Slot,
    counters::Counters,
    lease::Leases,
    names::suggestion,
    server::{Liveness, Server, Servers, Status},
};

#[derive(Debug)]
pub(crate) struct Pools {
    config: Arc<Config>,
    servers: Arc<Servers>,
    leases: Leases,
    counters: Arc<Counters>,
    pools: Vec<Pool>,
    peers: Option<Peers>,
}

#[derive(Debug)]
struct Pool {
    name: String,
    slots: Vec<Slot>,
    /// The callers who wait. Whoever leases or restarts one of the servers holds this lock.
    queue: Mutex<VecDeque<u64>>,
    /// Wakes the callers in the queue.
    wake: watch::Sender<()>,
    /// Why the start of a server was refused.
    refusal: Mutex<Option<String>>,
}

impl Pools {
    pub(crate) fn new(
        config: Arc<Config>,
        servers: Arc<Servers>,
        leases: Leases,
        counters: Arc<Counters>,
    ) -> Self {
        let pools = config.pools.iter().map(|pool| Pool {
            name: pool.name.clone(),
            slots: pool.slots(),
            queue: Mutex::default(),
            wake: watch::Sender::default(),
            refusal: Mutex::default(),
        });
        let peers = (!config.peers.addresses.is_empty()).then(|| Peers::new(config.clone()));
        Self { pools: pools.collect(), peers, config, servers, leases, counters }
    }

    /// The empty name is the first pool.
    fn get(&self, name: &str) -> Result<&Pool> {
        self.pools.iter().find(|pool| name.is_empty() || pool.name == name).ok_or_else(|| {
            let names: Vec<_> = self.pools.iter().map(|pool| pool.name.as_str()).collect();
            let message = if names.is_empty() {
                "this daemon has no pool; declare one under [[pools]] in its configuration".into()
            } else {
                let hint = suggestion(name, names.iter().copied());
                format!("there is no pool {name:?} among {}{hint}", names.join(", "))
            };
            Error::new(ErrorReason::PoolNotFound, message)
        })
    }

    pub(crate) fn views(&self) -> Vec<v1::Pool> {
        self.pools.iter().map(|pool| pool.view(self)).collect()
    }
}

impl Pool {
    /// The servers that run as configured, answer, and have no holder.
    fn free(&self, all: &Pools) -> Vec<Arc<Server>> {
        // In this order, since a lease that ends in a restart requests it before it goes.
        let leased = all.leases.leased_servers();
        let unleased = self.slots.iter().filter(|slot| !leased.contains(&slot.id));
        let free = unleased.filter_map(|slot| {
            let server = all.servers.get(&slot.id).ok().filter(|it| !it.is_changing())?;
            let Status { view, simulator, .. } = server.status();
            let answers = view.state() == State::Ready && simulator?.client().is_ok();
            (answers && self.matches_slot(slot, &view)).then_some(server)
        });
        free.collect()
    }

    /// The first server's failure, if none of them can start until someone repairs the host.
    fn permanent_failure(&self, all: &Pools) -> Option<Error> {
        let failures = self.slots.iter().map(|slot| {
            let status = all.servers.get(&slot.id).ok()?.status();
            status.permanent_failure().filter(|_| self.matches_slot(slot, &status.view))
        });
        failures.collect::<Option<Vec<_>>>()?.into_iter().next()
    }

    /// As [`Self::permanent_failure`], but also while the servers are being tried again.
    fn why_none_starts(&self, all: &Pools) -> Option<String> {
        let problems = self.slots.iter().map(|slot| {
            let status = all.servers.get(&slot.id).ok()?.status();
            let lasts =
                status.view.diagnosis.as_ref().is_some_and(|it| it.at_boot && !it.retryable);
            let is_down = matches!(status.view.state(), State::Failed | State::Starting);
            (lasts && is_down && self.matches_slot(slot, &status.view)).then(|| problem(&status))
        });
        problems.collect::<Option<Vec<_>>>()?.into_iter().next()
    }

    fn matches_slot(&self, slot: &Slot, server: &v1::Server) -> bool {
        server.pool == self.name && server.spec.as_ref() == Some(&slot.spec)
    }

    fn view(&self, all: &Pools) -> v1::Pool {
        let leased = all.leases.leased_servers();
        let mut view = v1::Pool {
            name: self.name.clone(),
            size: self.slots.len() as u32,
            free_count: self.free(all).len() as u32,
            waiting_count: self.queue.lock().len() as u32,
            detail: self.refusal.lock().clone().unwrap_or_default(),
            cannot_start: self.why_none_starts(all).is_some(),
            ..Default::default()
        };
        for server in self.slots.iter().filter_map(|slot| all.servers.get(&slot.id).ok()) {
            let status = server.status();
            if status.view.pool != self.name {
                continue;
            }
            view.leased_count += u32::from(leased.contains(&server.id));
            if is_ready(&status) {
                view.ready_count += 1;
            } else if view.detail.is_empty() {
                view.detail = problem(&status);
            }
        }
        view
    }
}

/// A holder's map load silences the game thread and the topics for a while, and is no fault.
fn is_ready(status: &Status) -> bool {
    let was_ready = status.view.ready_time.is_some();
    match status.view.state() {
        State::Ready => true,
        State::Unresponsive => was_ready && status.liveness == Liveness::Silent,
        State::WaitingForRos => was_ready,
        _ => false,
    }
}

fn problem(status: &Status) -> String {
    let v1::Server { name, diagnosis, .. } = &status.view;
    match (status.view.state(), diagnosis) {
        (State::Failed | State::Degraded, _) => status.not_ready().to_string(),
        (State::Starting, Some(v1::Diagnosis { summary, remedy, .. })) => {
            format!("{name} is STARTING again. {summary} {remedy}")
        }
        (state, _) => format!("{name} is {}.", state.as_str_name()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_that_was_ready_gets_a_grace() {
        for (state, liveness, was_ready, ready) in [
            (State::Ready, Liveness::Answering, true, true),
            (State::Starting, Liveness::Answering, true, false),
            (State::WaitingForRos, Liveness::Answering, false, false),
            (State::WaitingForRos, Liveness::Answering, true, true),
            (State::Degraded, Liveness::Answering, true, false),
            (State::Unresponsive, Liveness::Silent, true, true),
            (State::Unresponsive, Liveness::Silent, false, false),
            (State::Unresponsive, Liveness::Hung, true, false),
        ] {
            let mut status = Status::default();
            status.liveness = liveness;
            status.view.set_state(state);
            status.view.ready_time = was_ready.then(Default::default);
            assert_eq!(is_ready(&status), ready, "{state:?} {liveness:?} {was_ready}");
        }
    }
}
