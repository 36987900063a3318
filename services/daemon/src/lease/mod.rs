//! Leases: who owns what in each world.
//!
//! ```text
//! Leases ─┬─ World      one for each running simulator: its lock, and who owns its clock
//!         └─ Lease ─┬─ LeaseState    when it expires and how it ends
//!                   ├─ Record        what it has changed, as the journal has it
//!                   └─ Teardown      its guards, and the ordered list of what to undo
//! ```
//!
//! Every change to a world needs a [`Guard`]. Anyone may begin a lease's end, and one task for each
//! lease, its keeper, carries it out. `state`, `admission` and `teardown` hold the rules, and need
//! no simulator.

mod admission;
mod call;
mod change;
mod dedicated;
mod failure;
mod guard;
mod handle;
mod history;
mod host_lock;
mod keeper;
mod record;
mod recovery;
mod recycle;
mod request;
mod reset;
mod shutdown;
mod state;
mod table;
mod teardown;
mod traffic_port;
mod world;

use std::{collections::BTreeSet, fs::File, sync::Arc, time::SystemTime};

use carlad_api::v1::{self, ErrorReason};
use futures::{FutureExt, Stream, stream};
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};
use tokio_stream::wrappers::WatchStream;

pub(crate) use self::{
    call::CallLease,
    change::Change,
    guard::{Cancellation, Guard},
    handle::{Hold, Lease},
    record::Grant,
    request::LeaseRequest,
    reset::SPAWNED_KINDS,
    teardown::{Stage, Undo, Undone},
};
use self::{
    handle::Parts, host_lock::HostLock, record::Record, state::LeaseState, table::Table,
    world::World,
};
use crate::{
    Config, Error, Result,
    counters::Counters,
    history::History,
    journal::Journal,
    names::{check_id, fresh_id, id_in},
    server::{Server, Servers},
    simulator::Simulator,
};

/// How many ended leases are remembered, so that their holders can learn why.
const REMEMBERED: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) struct Leases {
    config: Arc<Config>,
    journal: Arc<Journal>,
    history: History,
    servers: Arc<Servers>,
    counters: Arc<Counters>,
    table: Arc<Mutex<Table>>,
    changes: watch::Sender<()>,
}

impl Leases {
    pub(crate) fn new(
        config: Arc<Config>,
        journal: Arc<Journal>,
        servers: Arc<Servers>,
        counters: Arc<Counters>,
    ) -> Self {
        let (table, changes) = Default::default();
        Self {
            config,
            journal,
            history: servers.history().clone(),
            servers,
            counters,
            table,
            changes,
        }
    }

    /// Leases a server that the caller named. See [`Lease::journalled`].
    pub(crate) fn grant(&self, server: &Arc<Server>, request: LeaseRequest) -> Result<Arc<Lease>> {
        self.check_unmanaged(&server.id)?;
        self.grant_managed(server, request)
    }

    /// Leases a server that the daemon chose. See [`Lease::journalled`].
    pub(crate) fn grant_managed(
        &self,
        server: &Arc<Server>,
        request: LeaseRequest,
    ) -> Result<Arc<Lease>> {
        let LeaseRequest { holder, exclusive, ttl, provisional, request_id, runs_command } =
            request;
        let (simulator, view) = (server.simulator()?, server.status().view);
        let mut table = self.table.lock();
        if let Some(lease) = table.repeat_of(&request_id) {
            return Ok(lease);
        }
        table.check_room(self.config.limits.leases)?;
        let world = self.world(&mut table, &simulator);
        table.admit(&world, exclusive)?;
        let host_lock = if exclusive { HostLock::take(&simulator)? } else { None };
        let traffic_port = ttl.map(|_| self.new_traffic_port(server)).transpose()?;

        let pool_map = self.config.pool(&view.pool).map(|pool| pool.map.clone());
        let grant = Grant {
            server_id: server.id.clone(),
            generation: simulator.generation,
            holder,
            exclusive,
            ttl,
            request_id,
            map: pool_map.filter(|map| !map.is_empty()).unwrap_or(view.map),
            runs_command,
            created: SystemTime::now(),
            traffic_manager_port: traffic_port.as_ref().map(|port| port.number()),
        };
        let record = Record::new(fresh_id(), grant, self.journal.clone());
        let lease = Lease::new(Parts {
            granted: self.granted_view(&record, server),
            journalled: record.put().shared(),
            state: LeaseState::new(ttl, provisional, Instant::now()),
            server: server.clone(),
            record,
            world,
            host_lock,
            traffic_port,
        });
        table.live.insert(lease.id.clone(), lease.clone());
        self.spawn_keeper(lease.clone());
        Ok(lease)
    }

    fn granted_view(&self, Record { id, grant, .. }: &Record, server: &Server) -> v1::Lease {
        let mut view = server.status().view;
        // An adopted server may date from a daemon with another address.
        if let Some(endpoint) = view.endpoint.as_mut().filter(|_| !view.attached) {
            endpoint.host = self.config.simulator_host();
        }
        if let Some((endpoint, port)) = view.endpoint.as_mut().zip(grant.traffic_manager_port) {
            endpoint.traffic_manager_port = port.into();
        }
        v1::Lease {
            name: format!("leases/{id}"),
            server: view.name,
            generation: grant.generation,
            holder: grant.holder.clone(),
            exclusive: grant.exclusive,
            ttl_seconds: grant.ttl.unwrap_or_default().as_secs_f64(),
            endpoint: view.endpoint,
            ros: view.ros,
            pool: view.pool,
            warnings: view.warnings,
            daemon: self.config.name.clone(),
            daemon_address: self.config.advertised_address().unwrap_or_default(),
            create_time: Some(grant.created.into()),
            ..Default::default()
        }
    }

    fn spawn_keeper(&self, lease: Arc<Lease>) {
        self.changes.send_replace(());
        lease.simulator.clone().spawn_cleanup(keeper::keep(self.clone(), lease));
    }

    /// The simulator's world, which is made at its first use and lives until the server stops.
    fn world(&self, table: &mut Table, simulator: &Arc<Simulator>) -> Arc<World> {
        if let Some(world) = table.world(simulator) {
            return world.clone();
        }
        let (world, shared) = (World::new(simulator.clone()), self.table.clone());
        table.worlds.push(world.clone());
        let running = world.clone();
        simulator.spawn_cleanup(async move {
            running.run().await;
            shared.lock().worlds.retain(|world| !Arc::ptr_eq(world, &running));
        });
        world
    }

    /// Frees the server of a lease whose teardown is over.
    async fn retire(&self, lease: &Lease, diagnosis: Option<v1::Diagnosis>, log: Option<File>) {
        // A launched simulator's world has gone with its process.
        let remains = if lease.simulator.is_launched() { vec![] } else { lease.teardown.remains() };
        if !remains.is_empty() {
            tracing::warn!(lease = lease.id, ?remains, "carlad has lost its simulator");
        }
        lease.teardown.clear();
        let history_entry = self.add_to_history(lease, diagnosis.clone(), &remains, log).await;
        lease.record.remove();
        self.journal.flush().await;

        let mut table = self.table.lock();
        table.live.remove(&lease.id);
        lease.host_lock.lock().take();
        lease.give_back_traffic_port();
        lease.world.release_clock(&lease.record);
        lease.state.send_modify(|state| state.finish_end(remains));
        if table.ended.len() == REMEMBERED {
            table.ended.pop_front();
        }
        let view = v1::Lease { diagnosis, history_entry, ..lease.view() };
        self.counters.lease_ended(&view);
        table.ended.push_back(view);
        self.changes.send_replace(());
    }

    /// Admits one call's change without a lease, unless the world is someone else's.
    pub(crate) fn unleased_guard(&self, simulator: &Arc<Simulator>) -> Result<Guard> {
        self.check_unmanaged(&simulator.name)?;
        let mut table = self.table.lock();
        let world = self.world(&mut table, simulator);
        table.admit(&world, false).map(|()| world.call_guard())
    }

    /// A guard for the daemon's own work in a world, which only a stop of the server cancels.
    pub(crate) fn background_guard(&self, simulator: &Arc<Simulator>) -> Guard {
        self.world(&mut self.table.lock(), simulator).background_guard()
    }

    /// What the teardowns in a world have yet to undo.
    pub(crate) fn remains_in(&self, simulator: &Simulator) -> Vec<String> {
        let world = self.table.lock().world(simulator).cloned();
        let leased = self.on(simulator).into_iter().flat_map(|lease| lease.teardown.remains());
        leased.chain(world.into_iter().flat_map(|world| world.teardown.remains())).collect()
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

    /// Those of [`Self::list`] that are on this simulator.
    pub(crate) fn on(&self, simulator: &Simulator) -> Vec<Arc<Lease>> {
        self.table.lock().on(simulator).cloned().collect()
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
    fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Yields at once, and after each change of the leases or of a server.
    pub(crate) fn changes_with_servers(&self) -> impl Stream<Item = ()> + Unpin + use<> {
        let servers = WatchStream::new(self.servers.changes());
        stream::select(servers, WatchStream::from_changes(self.changes()))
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
        } else if self.is_dedicated(id) {
            format!("servers/{id} was started for one lease; work through it, or release it")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorReason::ServerNotManaged, refusal))
    }
}

#[cfg(test)]
fn on_paused_time(test: impl Future<Output = ()>) {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(test);
}
