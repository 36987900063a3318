//! Pools: servers that are kept warm, and handed to one holder at a time.
//!
//! A pool stores only its line of callers. What is free follows from the servers' statuses and the
//! leases, so there is nothing more to recover after a restart. `tend` brings the servers in line
//! with the configuration, `line` serves the callers in order, and `peers` asks other daemons.

mod line;
mod peers;
mod tend;

use std::{collections::VecDeque, sync::Arc};

use carlad_api::v1::{self, ErrorReason, server::State};
use parking_lot::Mutex;
use tokio::sync::watch;

use self::peers::Peers;
pub(crate) use self::{line::acquire, peers::PEER_HEADER, tend::tend};
use crate::{
    Config, Error, Result,
    config::Slot,
    daemon::Daemon,
    names::suggestion,
    server::{Pulse, Server, Status},
};

#[derive(Debug)]
pub(crate) struct Pools {
    pools: Vec<Pool>,
    peers: Option<Peers>,
}

#[derive(Debug)]
pub(crate) struct Pool {
    name: String,
    slots: Vec<Slot>,
    /// The callers who wait. Whoever leases or restarts one of the servers holds this lock.
    line: Mutex<VecDeque<u64>>,
    /// Tells those in line to look again.
    news: watch::Sender<()>,
    /// Why a server could not even be ordered.
    refusal: Mutex<Option<String>>,
}

impl Pools {
    pub(crate) fn new(config: &Arc<Config>) -> Self {
        let pools = config.pools.iter().map(|pool| Pool {
            name: pool.name.clone(),
            slots: pool.slots(),
            line: Mutex::default(),
            news: watch::Sender::default(),
            refusal: Mutex::default(),
        });
        let peers = (!config.peers.addresses.is_empty()).then(|| Peers::new(config.clone()));
        Self { pools: pools.collect(), peers }
    }

    /// The empty name is the first pool.
    pub(crate) fn get(&self, name: &str) -> Result<&Pool> {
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

    pub(crate) fn views(&self, daemon: &Daemon) -> Vec<v1::Pool> {
        self.pools.iter().map(|pool| pool.view(daemon)).collect()
    }
}

impl Pool {
    /// The servers that run as configured, answer, and have no holder.
    fn free(&self, daemon: &Daemon) -> Vec<Arc<Server>> {
        // In this order, since a lease that ends in a restart orders it before it goes.
        let leased = daemon.leases.leased_servers();
        let unleased = self.slots.iter().filter(|slot| !leased.contains(&slot.id));
        let free = unleased.filter_map(|slot| {
            let server = daemon.servers.get(&slot.id).ok().filter(|it| !it.is_changing())?;
            let Status { view, simulator, .. } = server.status();
            let answers = view.state() == State::Ready && simulator?.client().is_ok();
            (answers && self.fills(slot, &view)).then_some(server)
        });
        free.collect()
    }

    /// The first server's failure, if none of them can start until someone repairs the host.
    fn lasting_failure(&self, daemon: &Daemon) -> Option<Error> {
        let failures = self.slots.iter().map(|slot| {
            let status = daemon.servers.get(&slot.id).ok()?.status();
            status.lasting_failure().filter(|_| self.fills(slot, &status.view))
        });
        failures.collect::<Option<Vec<_>>>()?.into_iter().next()
    }

    fn fills(&self, slot: &Slot, server: &v1::Server) -> bool {
        server.pool == self.name && server.spec.as_ref() == Some(&slot.spec)
    }

    fn view(&self, daemon: &Daemon) -> v1::Pool {
        let leased = daemon.leases.leased_servers();
        let mut view = v1::Pool {
            name: self.name.clone(),
            size: self.slots.len() as u32,
            free_count: self.free(daemon).len() as u32,
            waiting_count: self.line.lock().len() as u32,
            detail: self.refusal.lock().clone().unwrap_or_default(),
            ..Default::default()
        };
        for server in self.slots.iter().filter_map(|slot| daemon.servers.get(&slot.id).ok()) {
            let status = server.status();
            if status.view.pool != self.name {
                continue;
            }
            view.leased_count += u32::from(leased.contains(&server.id));
            if is_ready(&status) {
                view.ready_count += 1;
            } else if view.detail.is_empty() {
                view.detail = trouble(&status);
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
        State::Unresponsive => was_ready && status.pulse == Pulse::Silent,
        State::WaitingForRos => was_ready,
        _ => false,
    }
}

fn trouble(status: &Status) -> String {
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
        for (state, pulse, was_ready, ready) in [
            (State::Ready, Pulse::Answering, true, true),
            (State::Starting, Pulse::Answering, true, false),
            (State::WaitingForRos, Pulse::Answering, false, false),
            (State::WaitingForRos, Pulse::Answering, true, true),
            (State::Degraded, Pulse::Answering, true, false),
            (State::Unresponsive, Pulse::Silent, true, true),
            (State::Unresponsive, Pulse::Silent, false, false),
            (State::Unresponsive, Pulse::Hung, true, false),
        ] {
            let mut status = Status::default();
            status.pulse = pulse;
            status.view.set_state(state);
            status.view.ready_time = was_ready.then(Default::default);
            assert_eq!(is_ready(&status), ready, "{state:?} {pulse:?} {was_ready}");
        }
    }
}
