//! The guard: the only way to a call that changes a world.
//!
//! A teardown cancels every guard and waits until all are dropped. So:
//!
//! - Await a call that changes the world to its end. The simulator would run a dropped call anyway,
//!   perhaps after the teardown.
//! - Pass every other wait through [`Guard::run`].
//! - Keep a guard only in a task of its own. A reply stream is not polled while its client stalls,
//!   so it keeps a [`Cancellation`].
//! - Drop a guard before waiting for its own lease's teardown.

use std::{sync::Arc, time::Duration};

use carlad_api::v1::ErrorReason;
use carlad_wire::{Client, Command};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    Change, Lease,
    teardown::{Kept, Permit, Undo},
    world::{UnleasedChange, World},
};
use crate::{Error, Result, simulator::Simulator};

/// How long a teardown waits for work that should not be cut short.
const GRACE: Duration = Duration::from_secs(1);

/// Tells when the next teardown of a lease, or of a world without one, has begun.
#[derive(Clone, Debug)]
pub(crate) struct Cancellation {
    pub(super) token: CancellationToken,
    pub(super) world: Arc<World>,
    pub(super) lease: Option<Arc<Lease>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Guard {
    cancellation: Cancellation,
    _permit: Permit,
    /// Set for a call without a lease.
    _unleased: Option<UnleasedChange>,
    /// True if it is for undoing, and so is never cancelled.
    pub(super) undoes: bool,
    /// What its undoing leaves.
    pub(super) kept: Option<Arc<Kept>>,
}

impl Cancellation {
    /// Fails once the teardown has begun.
    pub(crate) fn check(&self) -> Result<()> {
        if self.token.is_cancelled() { Err(self.error()) } else { Ok(()) }
    }

    /// Runs work that changes nothing, until the teardown begins.
    pub(crate) async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.token.cancelled() => Err(self.error()),
            done = work => Ok(done),
        }
    }

    fn error(&self) -> Error {
        let Some(lease) = &self.lease else { return self.world.simulator.closing_error() };
        lease.check_active().err().unwrap_or_else(|| {
            let message = format!("{} was torn down during this call", lease.name());
            Error::new(ErrorReason::SensorDestroyed, message)
        })
    }
}

impl Guard {
    pub(super) fn new(
        world: &Arc<World>,
        lease: Option<&Arc<Lease>>,
        permit: Permit,
        unleased: Option<UnleasedChange>,
    ) -> Self {
        let (token, world, lease) = (permit.cancelled.clone(), world.clone(), lease.cloned());
        let cancellation = Cancellation { token, world, lease };
        Self { cancellation, _permit: permit, _unleased: unleased, undoes: false, kept: None }
    }

    pub(crate) fn simulator(&self) -> &Arc<Simulator> {
        &self.world().simulator
    }

    pub(super) fn world(&self) -> &Arc<World> {
        &self.cancellation.world
    }

    /// `None` for a change without a lease.
    pub(crate) fn lease(&self) -> Option<&Arc<Lease>> {
        self.cancellation.lease.as_ref()
    }

    /// The lease, for a change that needs an owner.
    pub(crate) fn require_lease(&self) -> Result<&Arc<Lease>> {
        self.lease().ok_or_else(|| Error::invalid("this needs a lease; acquire one first"))
    }

    /// The connection, for calls that change the world. Fails once the guard is cancelled.
    pub(crate) fn client(&self) -> Result<Client> {
        self.check()?;
        self.simulator().unguarded_client()
    }

    /// Runs commands that need no undoing, all before the next frame. `what` completes "the
    /// simulator refused ...". The other commands run even if one is refused.
    pub(crate) async fn apply(&self, what: &str, commands: &[Command]) -> Result<()> {
        let outcomes = self.client()?.apply_batch(commands, false).await?;
        outcomes.into_iter().find_map(Result::err).map_or(Ok(()), |refusal| {
            let message = format!("the simulator refused {what}: {refusal}");
            Err(Error::new(ErrorReason::SimulatorRefused, message))
        })
    }

    /// Waits for the world's lock, which spawns, destroys, settings and map loads need.
    pub(crate) async fn change(&self) -> Result<Change<'_>> {
        Change::begin(self).await
    }

    /// Has every teardown of this guard's owner run the step, until the step is finished.
    pub(crate) fn on_teardown(&self, step: Arc<dyn Undo>) {
        self.lease().map_or(&self.world().teardown, |lease| &lease.teardown).register(step);
    }

    /// A guard for work that outlives the call. Unlike the call, it holds up no exclusive lease.
    pub(crate) fn for_background(&self) -> Self {
        Self { _unleased: None, ..self.clone() }
    }

    /// A guard that is never cancelled, to take back what this one began. A teardown waits for it.
    pub(crate) fn for_undo(&self) -> Self {
        let mut guard = Self { undoes: true, ..self.clone() };
        guard.cancellation.token = CancellationToken::new();
        guard
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.cancellation.check()
    }

    /// Runs work that changes nothing, until the guard is cancelled.
    pub(crate) async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.cancellation.run(work).await
    }

    /// As [`Simulator::retry`], but it gives up once the guard is cancelled. An attempt that has
    /// begun runs to its end.
    pub(crate) async fn retry<T, F>(&self, what: &str, attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.simulator().retry_until(&self.cancellation.token, what, attempt).await
    }

    /// As [`Self::run`], but the work gets a moment to end after the cancellation.
    pub(crate) async fn run_with_grace<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let overdue = async {
            self.cancellation.token.cancelled().await;
            sleep(GRACE).await;
        };
        tokio::select! {
            biased;
            done = work => Ok(done),
            () = overdue => Err(self.cancellation.error()),
        }
    }
}
