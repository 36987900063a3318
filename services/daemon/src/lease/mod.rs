//! Leases: who owns what in each world.
//!
//! ```text
//! ACTIVE → ENDING → ENDED
//! ```
//!
//! Anyone may begin the end. One task for each lease, its keeper, carries it out.

mod changes;
mod handle;
mod keeper;
mod reset;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::{Duration, SystemTime},
};

use carlad_api::v1::{self, ErrorReason, lease::EndReason};
use futures::future::join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use self::changes::Changes;
pub(crate) use self::{
    changes::Change,
    handle::{Hold, Lease, Terms},
};
use crate::{
    Config, Error, Result,
    journal::{Entry, Journal},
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

#[derive(Debug, Default)]
struct Table {
    live: BTreeMap<String, Arc<Lease>>,
    ended: VecDeque<v1::Lease>,
    closed: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Leases {
    config: Arc<Config>,
    journal: Arc<Journal>,
    table: Arc<Mutex<Table>>,
    changes: watch::Sender<()>,
}

impl Leases {
    /// Takes over the leases of an earlier daemon. An exclusive one goes on, since its holder
    /// talks to the simulator directly. Any other is torn down.
    pub(crate) async fn recover(
        config: Arc<Config>,
        journal: Arc<Journal>,
        servers: &Servers,
    ) -> Result<Self> {
        let leases =
            Self { config, journal, table: Arc::default(), changes: watch::Sender::default() };
        for (id, Record { terms, changes, ending }) in leases.journal.all()? {
            let server = servers.get(&terms.server_id).ok();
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
        Ok(leases)
    }

    pub(crate) fn grant(&self, server: &Arc<Server>, wish: Wish) -> Result<Arc<Lease>> {
        let simulator = server.simulator()?;
        let view = server.status().view;
        let mut table = self.table.lock();
        if let Some(lease) = table.repeat_of(&wish.request_id) {
            return Ok(lease);
        }
        table.admit(&simulator, &wish, self.config.limits.leases)?;

        let Wish { holder, exclusive, ttl, request_id } = wish;
        let terms = Terms {
            server_id: server.id.clone(),
            generation: simulator.generation,
            holder,
            exclusive,
            ttl,
            request_id,
            map: view.map,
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
        let (terms, view) = (&record.0, place.0.status().view);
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
            create_time: Some(terms.created.into()),
            ..Default::default()
        };
        Arc::new(Lease::new(id, record, place, self.journal.clone(), granted))
    }

    fn keep(&self, table: &mut Table, lease: Arc<Lease>) {
        table.live.insert(lease.id.clone(), lease.clone());
        self.changes.send_replace(());
        let leases = self.clone();
        lease.simulator.clone().spawn_user(async move {
            if keeper::keep(&lease, &leases.config).await {
                leases.retire(&lease);
            }
        });
    }

    fn retire(&self, lease: &Lease) {
        self.journal.remove::<Record>(&lease.id);
        let mut table = self.table.lock();
        table.live.remove(&lease.id);
        lease.standing.send_modify(|standing| standing.outcome = Some(Ok(())));
        if table.ended.len() == REMEMBERED {
            table.ended.pop_front();
        }
        table.ended.push_back(lease.view());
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
                "this daemon knows no lease {id}; it ended long ago, or another daemon owns it"
            );
            Error::new(ErrorReason::LeaseNotFound, message)
        })
    }

    /// Those that are in force or being torn down, in order of name.
    pub(crate) fn list(&self) -> Vec<Arc<Lease>> {
        self.table.lock().live.values().cloned().collect()
    }

    /// Refuses a change to a world that someone else holds exclusively.
    pub(crate) fn check_open(&self, simulator: &Simulator) -> Result<()> {
        let table = self.table.lock();
        let holder = table.on(simulator).find(|lease| lease.terms.exclusive);
        holder.map_or(Ok(()), |lease| Err(leased(lease)))
    }

    /// Takes no new lease, and tears down each one that the next daemon will not take over.
    pub(crate) async fn shutdown(&self) {
        self.table.lock().closed = true;
        let endings = self.list().into_iter().map(|lease| async move {
            if self.config.keep_servers && lease.terms.exclusive && lease.terms.ttl.is_some() {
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

impl Table {
    fn on(&self, simulator: &Simulator) -> impl Iterator<Item = &Arc<Lease>> {
        self.live.values().filter(move |lease| std::ptr::eq(&*lease.simulator, simulator))
    }

    fn repeat_of(&self, request_id: &str) -> Option<Arc<Lease>> {
        let same = |lease: &&Arc<Lease>| {
            lease.terms.request_id == request_id && lease.check_active().is_ok()
        };
        self.live.values().filter(|_| !request_id.is_empty()).find(same).cloned()
    }

    fn admit(&self, simulator: &Simulator, wish: &Wish, limit: usize) -> Result<()> {
        if self.closed {
            return Err(Error::shutting_down());
        }
        if self.live.len() >= limit {
            let message = format!(
                "{limit} leases are held, which is the limit; release one, or raise limits.leases"
            );
            return Err(Error::new(ErrorReason::LimitReached, message));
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
