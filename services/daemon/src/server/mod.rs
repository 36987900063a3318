//! Servers: simulators under carlad's watch.
//!
//! ```text
//! STARTING → WAITING_FOR_ROS → READY ⇄ UNRESPONSIVE     any → STOPPING → STOPPED
//!                 ↓              ↑                       any → FAILED → STARTING, by policy
//!              DEGRADED ─────────┘
//! ```
//!
//! One task, the supervisor, owns each server and alone changes its status. Callers set its
//! desired state through a [`Server`]. `desired`, `restarts` and `status` hold the decisions, and
//! need neither a process nor a clock.

mod attach;
mod desired;
mod diagnosis;
mod generation;
mod gpu;
mod handle;
mod history;
mod launcher;
mod logs;
mod monitor;
mod recovery;
mod restarts;
mod standin;
mod status;
mod supervisor;
mod surroundings;
mod trust;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use carlad_api::v1::{ErrorReason, server::State};
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

pub use self::launcher::Launcher;
use self::{desired::Request, supervisor::Supervisor, trust::Author};
pub(crate) use self::{
    desired::{ServerSource, is_terminal},
    handle::{PendingRequest, Server},
    status::{Liveness, Status},
};
use crate::{
    Config, Error, Result,
    history::History,
    journal::Journal,
    names::{check_id, id_in, suggestion},
    simulator::Simulator,
};

/// Stopped servers stay listed until they are deleted, up to this many servers in all.
const MAX_LISTED: usize = 10_000;
/// At shutdown. The stop of an attached server can last, and the next daemon goes on with it.
const ATTACHED_STOP_TIMEOUT: Duration = Duration::from_secs(1);

/// What every supervisor works with.
#[derive(Debug)]
struct Context {
    config: Arc<Config>,
    journal: Arc<Journal>,
    history: History,
    launcher: Launcher,
    gpus: gpu::GpuReadings,
    table: Mutex<Table>,
    changes: watch::Sender<()>,
    /// Cancelled when the daemon has recovered everything, which supervisors wait for.
    resumed: CancellationToken,
    /// Held while an attached simulator is compared with the others.
    identifying: tokio::sync::Mutex<()>,
}

#[derive(Debug, Default)]
struct Table {
    servers: BTreeMap<String, Arc<Server>>,
    closed: bool,
}

#[derive(Debug)]
pub(crate) struct Servers(Arc<Context>);

impl Servers {
    pub(crate) fn new(config: Arc<Config>, journal: Arc<Journal>) -> Result<Self> {
        let launcher = Launcher::new(config.clone())?;
        let (gpus, table, changes, resumed, identifying) = Default::default();
        Ok(Self(Arc::new(Context {
            history: History::of(&config),
            config,
            journal,
            gpus,
            launcher,
            table,
            changes,
            resumed,
            identifying,
        })))
    }

    pub(crate) fn get(&self, name: &str) -> Result<Arc<Server>> {
        let id = id_in("servers", name);
        check_id("server", id)?;
        let table = self.0.table.lock();
        table.servers.get(id).cloned().ok_or_else(|| {
            let hint = suggestion(id, table.servers.keys().map(String::as_str));
            let hint = if hint.is_empty() { "; start or attach it first" } else { &hint };
            Error::new(ErrorReason::ServerNotFound, format!("there is no server {id:?}{hint}"))
        })
    }

    /// A server and its simulator, if that generation of it still runs.
    pub(crate) fn find_generation(
        &self,
        name: &str,
        generation: u64,
    ) -> Option<(Arc<Server>, Arc<Simulator>)> {
        let server = self.get(name).ok()?;
        let simulator = server.status().simulator.filter(|it| it.generation == generation)?;
        Some((server, simulator))
    }

    /// In order of name.
    pub(crate) fn list(&self) -> Vec<Arc<Server>> {
        self.0.table.lock().servers.values().cloned().collect()
    }

    /// Signals a change of any server's status.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }

    pub(crate) fn history(&self) -> &History {
        &self.0.history
    }

    pub(crate) fn launcher(&self) -> &Launcher {
        &self.0.launcher
    }

    /// A request that can never work is refused here, before the server is listed.
    pub(crate) fn start(&self, name: &str, source: ServerSource) -> Result<PendingRequest> {
        let id = id_in("servers", name);
        check_id("server", id)?;
        match &source {
            ServerSource::Launch { spec, pool } => {
                drop(self.0.launcher.resolve(spec, Author::of_pool(pool))?)
            }
            ServerSource::Attach(request) => drop(self.0.launcher.attach_target(request)?),
        }

        let mut table = self.0.table.lock();
        table.admit(id, self.0.config.limits.servers)?;
        let server =
            table.servers.entry(id.into()).or_insert_with(|| Supervisor::create(&self.0, id));
        server.request(Request::Start(Box::new(source)))
    }

    /// Generation 0 is whichever runs.
    pub(crate) fn restart(&self, name: &str, generation: u64) -> Result<PendingRequest> {
        let server = self.get(name)?;
        let table = self.0.table.lock();
        table.admit(&server.id, self.0.config.limits.servers)?;
        server.request(Request::Restart { generation })
    }

    pub(crate) async fn delete(&self, name: &str) -> Result<()> {
        self.get(name)?.delete()?.served().await.map(drop)
    }

    /// Stops every simulator that we started, unless they are to be kept for the next daemon.
    /// Fails if one of them could not be stopped.
    pub(crate) async fn shutdown(&self) -> Result<()> {
        self.0.table.lock().closed = true;
        let requests = self.list().into_iter().filter_map(|server| {
            let view = server.status().view;
            let leave = self.0.config.keep_servers || view.attached || is_terminal(&view);
            let stop = !leave || (server.is_changing() && !self.0.config.keep_servers);
            let request = if stop { Request::Stop { generation: 0 } } else { Request::Leave };
            let limit = if view.attached { ATTACHED_STOP_TIMEOUT } else { Duration::MAX };
            Some(timeout(limit, server.request(request).ok()?.served()))
        });
        join_all(requests).await;
        self.0.launcher.ros.shutdown().await;

        let statuses = self.list().into_iter().map(|server| server.status());
        let left: Vec<_> = statuses
            .filter(|status| status.group.is_some() && !self.0.config.keep_servers)
            .map(|Status { view, .. }| format!("{} (pid {})", view.name, view.pid))
            .collect();
        if left.is_empty() {
            return Ok(());
        }
        let message = format!(
            "could not stop {}; the log says why. End those process groups, or start carlad on \
             the same state folder and stop them there",
            left.join(", ")
        );
        Err(Error::new(ErrorReason::ServerFailed, message))
    }
}

impl Context {
    /// Deletes the servers that failed longest ago, beyond the number that stay listed.
    fn delete_surplus_failures(&self) {
        // The lock keeps a start of one of them from coming in between.
        let table = self.table.lock();
        let failed = table.servers.values().filter(|server| !server.is_changing());
        let failed = failed.filter_map(|server| {
            let Status { view, group, failed_at, .. } = &*server.status.borrow();
            let is_over = view.state() == State::Failed && is_terminal(view) && group.is_none();
            let started = view.start_time.map(|time| (time.seconds, time.nanos));
            (is_over && view.pool.is_empty()).then_some(((*failed_at, started), server))
        });
        let mut failed: Vec<_> = failed.collect();
        failed.sort_by_key(|(age, _)| std::cmp::Reverse(*age));
        for (_, server) in failed.into_iter().skip(self.config.limits.failed_servers) {
            tracing::info!(server = server.id, "deleting it, as limits.failed_servers is reached");
            let _ = server.delete();
        }
    }
}

impl Table {
    fn admit(&self, id: &str, limit: usize) -> Result<()> {
        if self.closed {
            return Err(Error::shutting_down());
        }
        let others = self.servers.values().filter(|server| server.id != id);
        let running = others
            .filter(|server| server.is_changing() || !is_terminal(&server.status.borrow().view));
        let refusal = if running.count() >= limit {
            format!("{limit} servers run, which is the limit; stop one, or raise limits.servers")
        } else if self.servers.len() >= MAX_LISTED && !self.servers.contains_key(id) {
            format!("{MAX_LISTED} servers are listed, which is the limit; delete stopped ones")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorReason::LimitReached, refusal))
    }
}
