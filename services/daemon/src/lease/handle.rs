//! One lease: its terms, its lifetime, and the teardown that every end shares.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use carlad_api::v1::{
    self, ErrorReason,
    lease::{EndReason, State},
};
use futures::future::{BoxFuture, OptionFuture};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::Instant};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Change, changes::Changes};
use crate::{Error, Result, journal::Journal, sensor::Rig, server::Server, simulator::Simulator};

/// What was agreed when a lease was granted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub server_id: String,
    pub generation: u64,
    pub holder: String,
    pub exclusive: bool,
    /// `None` if a call carries the lease.
    pub ttl: Option<Duration>,
    pub request_id: String,
    /// The map that the end of an exclusive lease goes back to.
    pub map: String,
    pub created: SystemTime,
}

#[derive(Debug)]
pub(super) struct Standing {
    pub renewed: Instant,
    /// The calls that keep it alive.
    pub holds: usize,
    /// Set once, when the lease begins to end.
    pub end: Option<(EndReason, String)>,
    /// How the latest try at the last teardown came out.
    pub outcome: Option<Result<()>>,
    /// It is left in the journal for the next daemon, so nothing here may end it.
    pub handed_over: bool,
}

#[derive(Debug, Default)]
struct Streams {
    stop: CancellationToken,
    tasks: TaskTracker,
}

/// One more step of a teardown.
pub(super) struct Undo(pub Box<dyn Fn() -> BoxFuture<'static, Result<()>> + Send + Sync>);

#[derive(Debug)]
pub(crate) struct Lease {
    pub id: String,
    pub terms: Terms,
    pub server: Arc<Server>,
    pub simulator: Arc<Simulator>,
    pub rig: Rig,
    pub(super) journal: Arc<Journal>,
    pub(super) standing: watch::Sender<Standing>,
    changes: tokio::sync::Mutex<Changes>,
    streams: Mutex<Streams>,
    pub(super) undo: Mutex<Option<Undo>>,
    /// Makes a second teardown wait for the streams that the first is stopping.
    stopping: tokio::sync::Mutex<()>,
    /// The part of the view that never changes.
    granted: v1::Lease,
}

/// Keeps a lease alive, and renews it when dropped.
#[derive(Debug)]
pub(crate) struct InUse(Arc<Lease>);

/// Keeps a lease alive, and ends it when dropped.
#[derive(Debug)]
pub(crate) struct Hold(InUse);

impl Lease {
    pub(super) fn new(
        id: String,
        (terms, changes): (Terms, Changes),
        (server, simulator): (Arc<Server>, Arc<Simulator>),
        journal: Arc<Journal>,
        granted: v1::Lease,
    ) -> Self {
        let standing = Standing {
            renewed: Instant::now(),
            holds: 0,
            end: None,
            outcome: None,
            handed_over: false,
        };
        Self {
            id,
            terms,
            server,
            simulator,
            rig: Rig::default(),
            journal,
            standing: watch::Sender::new(standing),
            changes: changes.into(),
            streams: Mutex::default(),
            undo: Mutex::default(),
            stopping: Default::default(),
            granted,
        }
    }

    pub(crate) fn name(&self) -> String {
        format!("leases/{}", self.id)
    }

    pub(crate) fn owns_clock(&self) -> bool {
        self.simulator.clock_owner.lock().as_ref() == Some(&self.granted.name)
    }

    /// Refuses if another lease owns the clock.
    pub(crate) fn check_clock(&self) -> Result<()> {
        let owner = self.simulator.clock_owner.lock();
        let rival = owner.as_ref().filter(|owner| **owner != self.granted.name);
        rival.map_or(Ok(()), |rival| Err(clock_owned(rival)))
    }

    pub(crate) fn view(&self) -> v1::Lease {
        let mut view = v1::Lease { owns_clock: self.owns_clock(), ..self.granted.clone() };
        let standing = self.standing.borrow();
        let Some((reason, detail)) = &standing.end else {
            let idle = if standing.holds > 0 { Duration::ZERO } else { standing.renewed.elapsed() };
            view.remaining_seconds =
                self.terms.ttl.unwrap_or_default().saturating_sub(idle).as_secs_f64();
            view.set_state(State::Active);
            return view;
        };
        view.set_end_reason(*reason);
        view.set_state(if standing.outcome == Some(Ok(())) { State::Ended } else { State::Ending });
        view.end_detail = match &standing.outcome {
            Some(Err(error)) => format!("{detail}; its teardown is being retried: {error}"),
            _ => detail.clone(),
        };
        view
    }

    pub(crate) fn check_active(&self) -> Result<()> {
        let standing = self.standing.borrow();
        match &standing.end {
            Some((reason, detail)) => Err(ended(&self.granted.name, *reason, detail)),
            None if standing.handed_over => Err(Error::shutting_down()),
            None => Ok(()),
        }
    }

    pub(crate) fn keep_alive(&self) -> Result<()> {
        self.standing.send_modify(|standing| standing.renewed = Instant::now());
        self.check_active()
    }

    pub(crate) fn in_use(self: &Arc<Self>) -> InUse {
        self.standing.send_modify(|standing| standing.holds += 1);
        InUse(self.clone())
    }

    pub(crate) fn hold(self: &Arc<Self>) -> Hold {
        Hold(self.in_use())
    }

    /// Begins the end, which runs whether or not anyone waits. The first reason counts.
    pub(crate) fn end(&self, reason: EndReason, detail: impl Into<String>) {
        self.standing.send_if_modified(|standing| {
            let first = standing.end.is_none() && !standing.handed_over;
            if first {
                standing.end = Some((reason, detail.into()));
            }
            first
        });
    }

    /// Waits until the lease begins to end, and gives the error that says why.
    pub(crate) async fn ending(&self) -> Error {
        let mut standing = self.standing.subscribe();
        let _ = standing.wait_for(|standing| standing.end.is_some() || standing.handed_over).await;
        self.check_active().err().unwrap_or_else(Error::shutting_down)
    }

    /// Waits for the lease's end and its teardown. One that fails is retried in the background.
    pub(crate) async fn finished(&self) -> Result<()> {
        let mut standing = self.standing.subscribe();
        let done = standing.wait_for(|standing| standing.outcome.is_some() || standing.handed_over);
        let outcome = done.await.ok().and_then(|standing| standing.outcome.clone());
        outcome.unwrap_or_else(|| Err(Error::shutting_down()))
    }

    /// Waits for the lease's turn to change the world.
    pub(crate) async fn change(&self) -> Result<Change<'_>> {
        self.check_active()?;
        let change = self.change_regardless().await;
        self.check_active()?;
        Ok(change)
    }

    pub(super) async fn change_regardless(&self) -> Change<'_> {
        Change { lease: self, changes: self.changes.lock().await }
    }

    /// Runs a subscription or anything else that must stop first in a teardown, which drops it.
    pub(crate) fn spawn_stream(&self, work: impl Future<Output = ()> + Send + 'static) {
        let streams = self.streams.lock();
        if self.check_active().is_ok() {
            streams.tasks.spawn(streams.stop.clone().run_until_cancelled_owned(work));
        }
    }

    /// What the next teardown cancels first, and what it then waits for.
    pub(crate) fn stream_controls(&self) -> Result<(CancellationToken, TaskTracker)> {
        let streams = self.streams.lock();
        self.check_active()?;
        Ok((streams.stop.clone(), streams.tasks.clone()))
    }

    /// Stops every stream, destroys the actors in one batch and restores the settings. Each step
    /// is tried even if the one before failed, and all of it may be repeated.
    pub(crate) async fn tear_down(&self) -> Result<v1::TearDownResponse> {
        self.stop_streams().await;
        let mut change = self.change_regardless().await;
        // A change that was under way may have started more.
        self.stop_streams().await;
        let destroyed = change.destroy(|_| true).await;
        let undo = self.undo.lock().as_ref().map(|Undo(undo)| undo());
        let undone = OptionFuture::from(undo).await.transpose();
        let restored = change.restore_settings().await;
        let destroyed_count = destroyed?;
        undone?;
        // It may refer to this lease, which would then never be freed.
        self.undo.lock().take();
        Ok(v1::TearDownResponse { destroyed_count, settings_restored: restored? })
    }

    pub(super) async fn stop_streams(&self) {
        let _turn = self.stopping.lock().await;
        let tasks = {
            let mut streams = self.streams.lock();
            streams.stop.cancel();
            self.rig.close(self.check_active().err());
            std::mem::take(&mut *streams).tasks
        };
        tasks.close();
        tasks.wait().await;
    }
}

impl fmt::Debug for Undo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Undo")
    }
}

impl Hold {
    pub(crate) fn lease(&self) -> &Arc<Lease> {
        &self.0.0
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.lease().end(EndReason::CallEnded, "the call that held it ended");
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.0.standing.send_modify(|standing| {
            standing.holds -= 1;
            standing.renewed = Instant::now();
        });
    }
}

pub(super) fn clock_owned(owner: &str) -> Error {
    let message = format!("{owner} owns this world's clock; wait for it to end, or release it");
    Error::new(ErrorReason::ClockOwned, message)
}

pub(super) fn ended(name: &str, reason: EndReason, detail: &str) -> Error {
    Error::new(ErrorReason::LeaseEnded, format!("{name} is over, as {detail}; acquire a new one"))
        .with("end_reason", reason.as_str_name())
}
