//! One lease, as the rest of the daemon sees it.

use std::sync::{Arc, OnceLock};

use carlad_api::v1::{
    self, ErrorReason,
    lease::{EndReason, State},
};
use futures::future::Shared;
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    Cancellation, Grant, Guard, Stage, Undone,
    change::{DestroyActors, RestoreSettings},
    host_lock::HostLock,
    record::Record,
    state::{End, LeaseState, Phase},
    teardown::{Kept, Permit, Teardown},
    traffic_port::TrafficPort,
    world::World,
};
use crate::{Error, Result, journal::Commit, server::Server, simulator::Simulator};

#[derive(Debug)]
pub(crate) struct Lease {
    pub id: String,
    pub server: Arc<Server>,
    pub simulator: Arc<Simulator>,
    pub(super) world: Arc<World>,
    pub(super) record: Arc<Record>,
    pub(super) state: watch::Sender<LeaseState>,
    pub(super) teardown: Teardown,
    pub(super) host_lock: Mutex<Option<HostLock>>,
    pub(super) traffic_port: Mutex<Option<TrafficPort>>,
    /// The map that was loaded when it began to end.
    pub(super) last_map: OnceLock<String>,
    /// Cancelled once its holder has said that its processes are gone.
    pub(super) vacated: CancellationToken,
    /// The commit of its first row.
    journalled: Shared<Commit>,
    /// What features keep for each lease, by type.
    extensions: Mutex<http::Extensions>,
    /// The part of the view that never changes.
    pub(super) granted: v1::Lease,
}

/// What a lease is made of.
pub(super) struct Parts {
    pub record: Record,
    pub server: Arc<Server>,
    pub world: Arc<World>,
    pub state: LeaseState,
    pub host_lock: Option<HostLock>,
    pub traffic_port: Option<TrafficPort>,
    pub journalled: Shared<Commit>,
    pub granted: v1::Lease,
}

/// Keeps a lease alive, and renews it when dropped.
#[derive(Debug)]
pub(crate) struct InUse(Arc<Lease>);

/// Keeps a lease alive, and ends it when dropped.
#[derive(Debug)]
pub(crate) struct Hold(InUse);

impl Lease {
    pub(super) fn new(parts: Parts) -> Arc<Self> {
        let Parts { record, server, world, state, host_lock, traffic_port, journalled, granted } =
            parts;
        world.traffic_ports.lock().extend(record.grant.traffic_manager_port);
        if record.grant.runs_command {
            world.simulator.note_command();
        }
        let (record, teardown) = (Arc::new(record), Teardown::new());
        teardown.register(Arc::new(DestroyActors(record.clone())));
        teardown.register(Arc::new(RestoreSettings(record.clone())));
        Arc::new(Self {
            id: record.id.clone(),
            server,
            simulator: world.simulator.clone(),
            world,
            record,
            state: watch::Sender::new(state),
            teardown,
            host_lock: host_lock.into(),
            traffic_port: traffic_port.into(),
            last_map: OnceLock::new(),
            vacated: CancellationToken::new(),
            journalled,
            extensions: Mutex::default(),
            granted,
        })
    }

    pub(crate) fn name(&self) -> String {
        self.granted.name.clone()
    }

    pub(crate) fn grant(&self) -> &Grant {
        &self.record.grant
    }

    /// Waits until the grant is in the journal. Only then may a caller be told of it.
    pub(crate) async fn journalled(&self) -> Result<()> {
        self.journalled.clone().await
    }

    /// The value of this type that is kept with the lease.
    pub(crate) fn extension<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        self.extensions.lock().get_or_insert_default::<Arc<T>>().clone()
    }

    pub(crate) fn owns_clock(&self) -> bool {
        self.world.clock_owner().is_some_and(|owner| owner.id == self.id)
    }

    /// Refuses if another lease owns the clock.
    pub(crate) fn check_clock(&self) -> Result<()> {
        self.world.check_clock(&self.record)
    }

    pub(crate) fn view(&self) -> v1::Lease {
        let mut view = v1::Lease { owns_clock: self.owns_clock(), ..self.granted.clone() };
        let state = self.state.borrow();
        view.remaining_seconds = state.remaining(Instant::now()).as_secs_f64();
        let (shown, end, note) = match state.phase() {
            Phase::Active | Phase::HandedOver => (State::Active, None, None),
            Phase::Ending { end, failure } => {
                let note = |error| format!("; its teardown is being retried: {error}");
                (State::Ending, Some(end), failure.as_ref().map(note))
            }
            Phase::Ended(end, remains) => {
                let note = "; if the simulator still runs, its world still has";
                let note = (!remains.is_empty()).then(|| format!("{note} {}", remains.join("; ")));
                (State::Ended, Some(end), note)
            }
        };
        view.set_state(shown);
        if let Some(End { reason, detail }) = end {
            view.set_end_reason(*reason);
            view.end_detail = detail.clone() + &note.unwrap_or_default();
        }
        view
    }

    pub(crate) fn check_active(&self) -> Result<()> {
        match self.state.borrow().phase() {
            Phase::Active => Ok(()),
            Phase::HandedOver => Err(Error::shutting_down()),
            Phase::Ending { end, .. } | Phase::Ended(end, _) => {
                Err(ended(&self.granted.name, end.reason, &end.detail))
            }
        }
    }

    /// Why it is ending or has ended. A lease that is left to the next daemon has no reason.
    pub(crate) fn end_reason(&self) -> Option<EndReason> {
        match self.state.borrow().phase() {
            Phase::Active | Phase::HandedOver => None,
            Phase::Ending { end, .. } | Phase::Ended(end, _) => Some(end.reason),
        }
    }

    /// Completes "it is over, as ...".
    pub(super) fn end_detail(&self) -> String {
        match self.state.borrow().phase() {
            Phase::Active | Phase::HandedOver => String::new(),
            Phase::Ending { end, .. } | Phase::Ended(end, _) => end.detail.clone(),
        }
    }

    pub(crate) fn vacate(&self) {
        self.vacated.cancel();
    }

    /// Whether a process of its holder's command may still use the simulator.
    pub(super) fn is_occupied(&self) -> bool {
        self.grant().runs_command
            && !(self.vacated.is_cancelled() || self.state.borrow().is_unconfirmed())
    }

    pub(crate) fn keep_alive(&self) -> Result<()> {
        self.state.send_modify(|state| state.renew(Instant::now()));
        self.check_active()
    }

    pub(crate) fn in_use(self: &Arc<Self>) -> InUse {
        self.state.send_modify(LeaseState::hold);
        InUse(self.clone())
    }

    pub(crate) fn hold(self: &Arc<Self>) -> Hold {
        Hold(self.in_use())
    }

    /// Begins the end, which runs whether or not anyone waits. The first reason counts.
    pub(crate) fn end(&self, reason: EndReason, detail: impl Into<String>) {
        self.state.send_if_modified(|state| state.begin_end(End { reason, detail: detail.into() }));
        self.teardown.close();
    }

    /// Waits for the lease's end and its teardown. One that fails is retried in the background.
    pub(crate) async fn finished(&self) -> Result<()> {
        let mut states = self.state.subscribe();
        loop {
            match states.borrow_and_update().phase() {
                Phase::Ended(..) => return Ok(()),
                Phase::Ending { failure: Some(error), .. } => return Err(error.clone()),
                Phase::HandedOver => return Err(Error::shutting_down()),
                Phase::Active | Phase::Ending { .. } => {}
            }
            let _ = states.changed().await;
        }
    }

    /// Waits until the lease has ended, and gives what it could not undo in an attached world.
    pub(crate) async fn left_behind(&self) -> Vec<String> {
        let mut states = self.state.subscribe();
        loop {
            match states.borrow_and_update().phase() {
                Phase::Ended(_, remains) => return remains.clone(),
                Phase::HandedOver => return Vec::new(),
                Phase::Active | Phase::Ending { .. } => {}
            }
            let _ = states.changed().await;
        }
    }

    /// Admits a change under this lease, once any teardown that is under way is done.
    pub(crate) async fn guard(self: &Arc<Self>) -> Result<Guard> {
        let guard = self.guard_with(self.teardown.admit().await);
        self.check_active().map(|()| guard)
    }

    /// `permit` comes from this lease's teardown.
    pub(super) fn guard_with(self: &Arc<Self>, permit: Permit) -> Guard {
        Guard::new(&self.world, Some(self), permit, None)
    }

    /// For work that the next teardown should cut short, but not wait for.
    pub(crate) fn cancellation(self: &Arc<Self>) -> Cancellation {
        let (world, lease) = (self.world.clone(), Some(self.clone()));
        Cancellation { token: self.teardown.cancellation(), world, lease }
    }

    /// Undoes what the lease has changed, and leaves it in force.
    pub(crate) async fn tear_down(self: &Arc<Self>) -> Result<Undone> {
        self.tear_down_to(&Arc::default()).await
    }

    /// What it has changed so far.
    pub(crate) fn changes_so_far(&self) -> Arc<Kept> {
        let actors = self.record.actors().iter().map(|owned| owned.id).collect();
        Arc::new(Kept { actors, settings: self.record.settings().map(|it| it.applied) })
    }

    /// As [`Self::tear_down`], but leaves the actors and the settings of [`Self::changes_so_far`].
    pub(crate) async fn tear_down_to(self: &Arc<Self>, kept: &Arc<Kept>) -> Result<Undone> {
        let guard = |permit| {
            let mut guard = self.guard_with(permit).for_undo();
            guard.kept = Some(kept.clone());
            guard
        };
        let undone = self.teardown.run(|stage| stage != Stage::Output, guard).await;
        undone.map_err(|error| self.with_remains(error))
    }

    pub(super) async fn undo(self: &Arc<Self>, stages: impl Fn(Stage) -> bool) -> Result<Undone> {
        self.teardown.run(stages, |permit| self.guard_with(permit).for_undo()).await
    }

    /// Adds to a teardown's failure what is still in the world.
    pub(super) fn with_remains(&self, error: Error) -> Error {
        match self.teardown.remains().as_slice() {
            [] => error,
            remains => error.followed_by(&format!("(still in the world: {})", remains.join("; "))),
        }
    }
}

impl Hold {
    pub(crate) fn lease(&self) -> &Arc<Lease> {
        &self.0.0
    }

    pub(super) fn end(&self) {
        self.lease().end(EndReason::CallEnded, "the call that held it ended");
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.end();
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.0.state.send_modify(|state| state.release_hold(Instant::now()));
    }
}

pub(super) fn ended(name: &str, reason: EndReason, detail: &str) -> Error {
    Error::new(ErrorReason::LeaseEnded, format!("{name} is over, as {detail}; acquire a new one"))
        .with("end_reason", reason.as_str_name())
}
