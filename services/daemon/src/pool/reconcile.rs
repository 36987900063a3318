//! Starts and stops servers to match the configured pools, and never touches a leased one.
//!
//! A server that crashed or hung is replaced by its own supervisor, under the pool's restart policy.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use carlad_api::v1::server::State;
use futures::StreamExt;
use tokio::{
    task::JoinSet,
    time::{Instant, timeout},
};

use super::{Pool, Pools};
use crate::{
    Result,
    config::Slot,
    server::{ServerSource, is_terminal},
};

/// Some changes come with no signal, such as the end of a back-off.
const INTERVAL: Duration = Duration::from_secs(1);
const FIRST_BACKOFF: Duration = Duration::from_secs(5);
const MAX_BACKOFF: Duration = Duration::from_secs(300);

/// How long a server has been DEGRADED, and how often in a row that made us restart it.
#[derive(Debug, Default)]
struct Degradation {
    since: Option<Instant>,
    restarts: u32,
}

impl Degradation {
    /// Takes in the server's state, and says whether to restart it now.
    fn is_due(&mut self, state: State, now: Instant) -> bool {
        match state {
            State::Ready => *self = Self::default(),
            State::Degraded => {
                let wait = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(self.restarts));
                if now - *self.since.get_or_insert(now) >= wait.min(MAX_BACKOFF) {
                    *self = Self { since: None, restarts: self.restarts + 1 };
                    return true;
                }
            }
            _ => self.since = None,
        }
        false
    }
}

struct Reconciler<'a> {
    all: &'a Pools,
    degraded: HashMap<String, Degradation>,
    /// The servers that no pool wants any more, and whose deletion is requested.
    deleting: BTreeSet<String>,
    deletions: JoinSet<Result<()>>,
}

impl Pools {
    /// Runs for as long as it is polled.
    pub(crate) async fn reconcile(&self) {
        let mut changes = self.leases.changes_with_servers();
        let (degraded, deleting, deletions) = Default::default();
        let mut reconciler = Reconciler { all: self, degraded, deleting, deletions };
        loop {
            let _ = timeout(INTERVAL, changes.next()).await;
            if !self.leases.is_closed() {
                reconciler.delete_surplus();
                self.pools.iter().for_each(|pool| reconciler.fill(pool));
            }
            self.pools.iter().for_each(|pool| pool.wake.send_replace(()));
        }
    }
}

impl Reconciler<'_> {
    fn delete_surplus(&mut self) {
        let Pools { config, servers, leases, .. } = self.all;
        let leased = leases.leased_servers();
        for server in servers.list() {
            let id = server.id.clone();
            let surplus = !server.watch().borrow().view.pool.is_empty()
                && !config.pools.iter().any(|pool| pool.has_server(&id));
            if surplus && !leased.contains(&id) && self.deleting.insert(id.clone()) {
                tracing::info!(server = id, "deleting it, as no pool has a place for it");
                leases.forget_uses(&id);
                let servers = servers.clone();
                self.deletions.spawn(async move { servers.delete(&id).await });
            }
        }
    }

    fn fill(&mut self, pool: &Pool) {
        let _no_grants = pool.queue.lock();
        let leased = self.all.leases.leased_servers();
        let unleased = pool.slots.iter().filter(|slot| !leased.contains(&slot.id));
        let refusals: Vec<_> = unleased
            .filter_map(|slot| {
                let error = self.fill_slot(pool, slot).err()?;
                Some(format!("servers/{} cannot start: {error}", slot.id))
            })
            .collect();
        let refusal = refusals.into_iter().next();
        let before = std::mem::replace(&mut *pool.refusal.lock(), refusal.clone());
        if let Some(new) = refusal.filter(|refusal| before.as_ref() != Some(refusal)) {
            tracing::warn!(pool = pool.name, "{new}");
        }
    }

    fn fill_slot(&mut self, pool: &Pool, slot: &Slot) -> Result<()> {
        let Pools { servers, leases, counters, .. } = self.all;
        let source = || ServerSource::Launch { spec: slot.spec.clone(), pool: pool.name.clone() };
        let Ok(server) = servers.get(&slot.id) else {
            return servers.start(&slot.id, source()).map(drop);
        };
        if server.is_changing() {
            return Ok(());
        }
        let view = server.status().view;
        // A start is refused if someone's own server has the name, and that says what to do.
        if is_terminal(&view) || view.pool.is_empty() {
            servers.start(&slot.id, source())?;
        } else if !pool.matches_slot(slot, &view) {
            tracing::info!(server = slot.id, "replacing it, as its pool has changed");
            counters.restarting(&slot.id, "RECONFIGURED");
            server.stop(view.generation)?;
        } else {
            let degradation = self.degraded.entry(slot.id.clone()).or_default();
            if degradation.is_due(view.state(), Instant::now()) {
                leases.recycle(&server, view.generation, "DEGRADED");
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds for which a server stays DEGRADED before it is restarted.
    fn wait(degradation: &mut Degradation) -> u64 {
        let start = Instant::now();
        assert!(!degradation.is_due(State::Starting, start));
        let due = |seconds: &u64| {
            degradation.is_due(State::Degraded, start + Duration::from_secs(*seconds))
        };
        (0..1000).find(due).unwrap()
    }

    #[test]
    fn a_degraded_server_waits_longer_each_time_until_it_is_ready() {
        let mut degradation = Degradation::default();
        let waits: Vec<_> = (0..8).map(|_| wait(&mut degradation)).collect();
        assert_eq!(waits, [5, 10, 20, 40, 80, 160, 300, 300]);
        assert!(!degradation.is_due(State::Ready, Instant::now()));
        assert_eq!(wait(&mut degradation), 5);
    }
}
