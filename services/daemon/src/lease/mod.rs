//! Leases: who owns what in each world.
//!
//! ```text
//! ACTIVE → ENDING → ENDED
//! ```
//!
//! Anyone may begin the end. One task for each lease, its keeper, carries it out.

mod changes;
mod dedicated;
mod handle;
mod keeper;
mod recycle;
mod reset;
mod table;

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, SystemTime},
};

use carlad_api::v1::{self, ErrorReason, lease::EndReason};
use futures::future::join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub(crate) use self::{
    changes::Change,
    handle::{Hold, Lease, Terms},
    keeper::lapse_unless_confirmed,
    reset::SPAWNED_KINDS,
    table::Visit,
};
use self::{changes::Changes, table::Table};
use crate::{
    Config, Error, Result,
    journal::{Entry, Journal},
    metrics::Metrics,
    names::{check_id, fresh_id, id_in, seconds_or},
    server::{Server, Servers},
    simulator::Simulator,
};

const DEFAULT_TTL: Duration = Duration::from_secs(30);
const TTL_SECONDS: std::ops::RangeInclusive<u64> = 1..=86_400;
const MAX_TEXT_BYTES: usize = 256;
/// How many ended leases are remembered, so that their holders can learn why.
const REMEMBERED: usize = 1024;
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(15);

/// A lease in the journal.
#[derive(Debug, Serialize, Deserialize)]
struct Record {
    terms: Terms,
    changes: Changes,
    ending: bool,
}

impl Entry for Record {
    const KIND: &'static str = "lease";
}

/// What a caller asks for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Wish {
    pub holder: String,
    pub exclusive: bool,
    /// `None` if a call carries the lease.
    pub ttl: Option<Duration>,
    pub request_id: String,
}

impl Wish {
    pub(crate) fn of(request: &v1::AcquireLeaseRequest) -> Result<Self> {
        let ttl = seconds_or("ttl_seconds", request.ttl_seconds, DEFAULT_TTL)?;
        if !TTL_SECONDS.contains(&ttl.as_secs()) {
            return Err(Error::invalid(
                "ttl_seconds must be from 1 to 86400, or 0 for the default",
            ));
        }
        if request.holder.len().max(request.request_id.len()) > MAX_TEXT_BYTES {
            return Err(Error::invalid("holder and request_id take up to 256 bytes each"));
        }
        Ok(Self {
            holder: request.holder.clone(),
            exclusive: request.exclusive,
            ttl: Some(ttl),
            request_id: request.request_id.clone(),
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Leases {
    config: Arc<Config>,
    journal: Arc<Journal>,
    servers: Arc<Servers>,
    metrics: Arc<Metrics>,
    table: Arc<Mutex<Table>>,
    changes: watch::Sender<()>,
}

impl Leases {
    /// Takes over the leases of an earlier daemon. An exclusive one goes on, since its holder
    /// talks to the simulator directly. Any other is torn down.
    pub(crate) async fn recover(
        config: Arc<Config>,
        journal: Arc<Journal>,
        servers: Arc<Servers>,
        metrics: Arc<Metrics>,
    ) -> Result<Self> {
        let table = Table { dedicated: dedicated::recorded(&journal)?, ..Table::default() };
        let (table, changes) = (Arc::new(table.into()), watch::Sender::default());
        let leases = Self { config, journal, servers, metrics, table, changes };
        for (id, Record { terms, changes, ending }) in leases.journal.all()? {
            let server = leases.servers.get(&terms.server_id).ok();
            let simulator = server.as_ref().and_then(|server| server.status().simulator);
            let simulator = simulator.filter(|simulator| simulator.generation == terms.generation);
            let Some(place) = server.zip(simulator) else {
                leases.journal.remove::<Record>(&id);
                continue;
            };
            let goes_on = terms.exclusive && terms.ttl.is_some() && !ending;
            let had_clock = changes.clock.is_some();
            let lease = leases.make(id, (terms, changes), place);
            if had_clock {
                lease.change_regardless().await.take_clock()?;
            }
            if goes_on {
                tokio::spawn(keeper::drop_sensors(lease.clone()));
            } else {
                lease.end(EndReason::DaemonStopped, "the daemon was restarted");
            }
            leases.keep(&mut leases.table.lock(), lease);
        }
        leases.discard_unclaimed();
        Ok(leases)
    }

    /// Leases a server that the caller named.
    pub(crate) fn grant(&self, server: &Arc<Server>, wish: Wish) -> Result<Arc<Lease>> {
        self.check_unmanaged(&server.id)?;
        self.grant_managed(server, wish)
    }

    /// Leases a server that the daemon chose.
    pub(crate) fn grant_managed(&self, server: &Arc<Server>, wish: Wish) -> Result<Arc<Lease>> {
        let simulator = server.simulator()?;
        let view = server.status().view;
        let mut table = self.table.lock();
        if let Some(lease) = table.repeat_of(&wish.request_id) {
            return Ok(lease);
        }
        table.admit(&simulator, &wish, self.config.limits.leases)?;

        let Wish { holder, exclusive, ttl, request_id } = wish;
        let pool_map = self.config.pool(&view.pool).map(|pool| pool.map.clone());
        let terms = Terms {
            server_id: server.id.clone(),
            generation: simulator.generation,
            holder,
            exclusive,
            ttl,
            request_id,
            map: pool_map.filter(|map| !map.is_empty()).unwrap_or(view.map),
            created: SystemTime::now(),
        };
        let record = Record { terms, changes: Changes::default(), ending: false };
        let id = fresh_id();
        self.journal.put(&id, &record)?;
        let lease = self.make(id, (record.terms, record.changes), (server.clone(), simulator));
        self.keep(&mut table, lease.clone());
        Ok(lease)
    }

    fn make(
        &self,
        id: String,
        record: (Terms, Changes),
        place: (Arc<Server>, Arc<Simulator>),
    ) -> Arc<Lease> {
        let (terms, mut view) = (&record.0, place.0.status().view);
        // An adopted server may date from a daemon with another address.
        if let Some(endpoint) = view.endpoint.as_mut().filter(|_| !view.attached) {
            endpoint.host = self.config.simulator_host();
        }
        let granted = v1::Lease {
            name: format!("leases/{id}"),
            server: view.name,
            generation: terms.generation,
            holder: terms.holder.clone(),
            exclusive: terms.exclusive,
            ttl_seconds: terms.ttl.unwrap_or_default().as_secs_f64(),
            endpoint: view.endpoint,
            ros: view.ros,
            pool: view.pool,
            daemon: self.config.name.clone(),
            daemon_address: self.config.advertised_address().unwrap_or_default(),
            create_time: Some(terms.created.into()),
            ..Default::default()
        };
        Arc::new(Lease::new(id, record, place, self.journal.clone(), granted))
    }

    fn keep(&self, table: &mut Table, lease: Arc<Lease>) {
        table.live.insert(lease.id.clone(), lease.clone());
        self.changes.send_replace(());
        lease.simulator.clone().spawn_user(keeper::keep(self.clone(), lease));
    }

    fn retire(&self, lease: &Lease, diagnosis: Option<v1::Diagnosis>) {
        self.journal.remove::<Record>(&lease.id);
        let mut table = self.table.lock();
        table.live.remove(&lease.id);
        lease.standing.send_modify(|standing| standing.outcome = Some(Ok(())));
        if table.ended.len() == REMEMBERED {
            table.ended.pop_front();
        }
        let view = v1::Lease { diagnosis, ..lease.view() };
        self.metrics.lease_ended(&view);
        table.ended.push_back(view);
        self.changes.send_replace(());
    }

    /// A lease that is in force or being torn down.
    pub(crate) fn find(&self, name: &str) -> Option<Arc<Lease>> {
        self.table.lock().live.get(id_in("leases", name)).cloned()
    }

    /// A lease that is in force.
    pub(crate) fn active(&self, name: &str) -> Result<Arc<Lease>> {
        match self.find(name) {
            Some(lease) => lease.check_active().map(|()| lease),
            None => {
                let over = self.view(name)?;
                Err(handle::ended(&over.name, over.end_reason(), &over.end_detail))
            }
        }
    }

    pub(crate) fn view(&self, name: &str) -> Result<v1::Lease> {
        let id = id_in("leases", name);
        check_id("lease", id)?;
        let table = self.table.lock();
        let remembered =
            || table.ended.iter().rfind(|over| id_in("leases", &over.name) == id).cloned();
        table.live.get(id).map(|lease| lease.view()).or_else(remembered).ok_or_else(|| {
            let message = format!(
                "this daemon knows no lease {id}; call the daemon_address that came with it, or \
                 acquire a new one if it ended long ago"
            );
            Error::new(ErrorReason::LeaseNotFound, message)
        })
    }

    /// Those that are in force or being torn down, in order of name.
    pub(crate) fn list(&self) -> Vec<Arc<Lease>> {
        self.table.lock().live.values().cloned().collect()
    }

    /// The IDs of the servers that have a lease in force or being torn down.
    pub(crate) fn leased_servers(&self) -> BTreeSet<String> {
        self.table.lock().live.values().map(|lease| lease.server.id.clone()).collect()
    }

    /// The lease in force that was granted for this `request_id`.
    pub(crate) fn repeat_of(&self, request_id: &str) -> Option<Arc<Lease>> {
        self.table.lock().repeat_of(request_id)
    }

    /// Signals each grant, each finished teardown, and the close.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Refuses a caller's own use of a server that belongs to a pool or to one lease.
    pub(crate) fn check_unmanaged(&self, name: &str) -> Result<()> {
        let id = id_in("servers", name);
        let configured = || self.config.pools.iter().find(|pool| pool.has_server(id));
        let pool = match self.servers.get(id) {
            Ok(server) => server.status().view.pool,
            Err(_) => configured().map(|pool| pool.name.clone()).unwrap_or_default(),
        };
        let refusal = if !pool.is_empty() {
            format!(
                "servers/{id} belongs to the pool {pool:?}; acquire a lease from the pool, and \
                 work through that lease"
            )
        } else if self.table.lock().dedicated.contains(id) {
            format!("servers/{id} was started for one lease; work through it, or release it")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorReason::ServerNotManaged, refusal))
    }

    /// Refuses a change without a lease to a world that is someone else's.
    pub(crate) fn visit(&self, simulator: &Arc<Simulator>) -> Result<Arc<Visit>> {
        self.check_unmanaged(&simulator.name)?;
        self.table.lock().visit(simulator)
    }

    /// Takes no new lease from now on.
    pub(crate) fn close(&self) {
        self.table.lock().closed = true;
        self.changes.send_replace(());
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.table.lock().closed
    }

    /// Waits until no lease is left that a shutdown would end.
    pub(crate) async fn drained(&self) {
        let mut changes = self.changes();
        while !self.list().iter().all(|lease| self.hands_over(lease)) {
            let _ = changes.changed().await;
        }
    }

    fn hands_over(&self, lease: &Lease) -> bool {
        self.config.keep_servers && lease.terms.exclusive && lease.terms.ttl.is_some()
    }

    /// Tears down each lease that the next daemon will not take over.
    pub(crate) async fn shutdown(&self) {
        self.close();
        let endings = self.list().into_iter().map(|lease| async move {
            if self.hands_over(&lease) {
                lease
                    .standing
                    .send_modify(|standing| standing.handed_over = standing.end.is_none());
                lease.stop_streams().await;
            }
            lease.end(EndReason::DaemonStopped, "the daemon shut down");
            // What cannot be done now stays in the journal.
            let _ = tokio::time::timeout(SHUTDOWN_PATIENCE, lease.finished()).await;
        });
        join_all(endings).await;
    }
}

#[test]
fn the_released_entry_opens() {
    crate::journal::released::assert_opens_whole::<Record>();
}
