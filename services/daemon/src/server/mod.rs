//! Servers: simulators under carlad's watch.
//!
//! ```text
//! STARTING → WAITING_FOR_ROS → READY ⇄ UNRESPONSIVE     any → STOPPING → STOPPED
//!                 ↓              ↑                       any → FAILED → STARTING, by policy
//!              DEGRADED ─────────┘
//! ```
//!
//! One task, the supervisor, owns each server and alone changes its status. Callers place
//! orders through a [`Server`]. `orders`, `restarts` and `status` hold the decisions, and need
//! neither a process nor a clock.

mod diagnosis;
mod generation;
mod handle;
mod launcher;
mod logs;
mod monitor;
mod orders;
mod restarts;
mod status;
mod supervisor;
mod trust;

use std::{collections::BTreeMap, sync::Arc};

use carlad_api::v1::ErrorReason;
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::launcher::Launcher;
pub(crate) use self::{
    handle::{Server, Ticket},
    orders::Source,
    status::{Pulse, Status},
};
use self::{
    orders::{Request, is_at_rest},
    status::Record,
    supervisor::Supervisor,
};
use crate::{
    Config, Error, Result,
    journal::Journal,
    names::{check_id, id_in, suggestion},
};

/// Stopped and failed servers stay listed until they are deleted, up to this many in all.
const MAX_LISTED: usize = 10_000;

/// What every supervisor works with.
#[derive(Debug)]
struct Context {
    config: Arc<Config>,
    journal: Arc<Journal>,
    launcher: Launcher,
    table: Mutex<Table>,
    changes: watch::Sender<()>,
}

#[derive(Debug, Default)]
struct Table {
    servers: BTreeMap<String, Arc<Server>>,
    closed: bool,
}

#[derive(Debug)]
pub(crate) struct Servers(Arc<Context>);

impl Servers {
    /// Takes over whatever the journal says that an earlier daemon left.
    pub(crate) fn recover(config: Arc<Config>, journal: Arc<Journal>) -> Result<Self> {
        let context = Arc::new(Context {
            launcher: Launcher::new(config.clone())?,
            config,
            journal,
            table: Mutex::default(),
            changes: watch::Sender::default(),
        });
        for (id, record) in context.journal.all::<Record>()? {
            let server = Supervisor::resume(&context, &id, record)?;
            context.table.lock().servers.insert(id, server);
        }
        Ok(Self(context))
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

    /// In order of name.
    pub(crate) fn list(&self) -> Vec<Arc<Server>> {
        self.0.table.lock().servers.values().cloned().collect()
    }

    /// Signals a change of any server's status.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }

    pub(crate) fn launcher(&self) -> &Launcher {
        &self.0.launcher
    }

    /// A request that can never work is refused here, before the server is listed.
    pub(crate) fn start(&self, name: &str, source: Source) -> Result<Ticket> {
        let id = id_in("servers", name);
        check_id("server", id)?;
        match &source {
            Source::Launch { spec, .. } => drop(self.0.launcher.resolve(spec)?),
            Source::Attach(request) => drop(self.0.launcher.attach_target(request)?),
        }

        let mut table = self.0.table.lock();
        table.admit(id, self.0.config.limits.servers)?;
        let server =
            table.servers.entry(id.into()).or_insert_with(|| Supervisor::create(&self.0, id));
        server.request(Request::Start(Box::new(source)))
    }

    /// Generation 0 is whichever runs.
    pub(crate) fn restart(&self, name: &str, generation: u64) -> Result<Ticket> {
        let server = self.get(name)?;
        let table = self.0.table.lock();
        table.admit(&server.id, self.0.config.limits.servers)?;
        server.request(Request::Restart { generation })
    }

    pub(crate) async fn delete(&self, name: &str) -> Result<()> {
        self.get(name)?.request(Request::Delete)?.served().await.map(drop)
    }

    /// Stops every simulator that we started, unless they are to be kept for the next daemon.
    pub(crate) async fn shutdown(&self) {
        self.0.table.lock().closed = true;
        let orders = self.list().into_iter().filter_map(|server| {
            let view = server.status().view;
            let leave = self.0.config.keep_servers || view.attached || is_at_rest(&view);
            let stop = !leave || (server.is_changing() && !self.0.config.keep_servers);
            server.request(if stop { Request::Stop { generation: 0 } } else { Request::Leave }).ok()
        });
        join_all(orders.map(Ticket::served)).await;
        self.0.launcher.ros.shutdown().await;
    }
}

impl Table {
    fn admit(&self, id: &str, limit: usize) -> Result<()> {
        if self.closed {
            return Err(Error::shutting_down());
        }
        let others = self.servers.values().filter(|server| server.id != id);
        let running = others
            .filter(|server| server.is_changing() || !is_at_rest(&server.status.borrow().view));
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
