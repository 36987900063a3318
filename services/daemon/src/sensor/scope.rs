//! Lets a teardown stop work that runs in its caller's task.

use std::{sync::Arc, time::Duration};

use carlad_api::v1::ErrorReason;
use tokio::time::sleep;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Error, Result, lease::Lease};

/// How long a teardown waits for work that should not be cut short.
const GRACE: Duration = Duration::from_secs(1);

/// The time until a lease's next teardown.
#[derive(Debug)]
pub(super) struct Scope {
    lease: Arc<Lease>,
    stop: CancellationToken,
    tasks: TaskTracker,
}

impl Scope {
    pub(super) fn of(lease: &Arc<Lease>) -> Result<Self> {
        let (stop, tasks) = lease.stream_controls()?;
        Ok(Self { lease: lease.clone(), stop, tasks })
    }

    /// Fails once the teardown has begun.
    pub(super) fn check(&self) -> Result<()> {
        if self.stop.is_cancelled() { Err(self.interruption()) } else { Ok(()) }
    }

    /// Runs work that a teardown cuts short. Poll it to its end or drop it: the teardown waits.
    pub(super) async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.run_until(self.stop.cancelled(), work).await
    }

    /// As [`Self::run`], but work that has begun gets a moment to end.
    pub(super) async fn finish<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let overdue = async {
            self.stop.cancelled().await;
            sleep(GRACE).await;
        };
        self.run_until(overdue, work).await
    }

    async fn run_until<T>(&self, stop: impl Future, work: impl Future<Output = T>) -> Result<T> {
        let _running = self.tasks.token();
        self.check()?;
        tokio::select! {
            biased;
            _ = stop => Err(self.interruption()),
            done = work => Ok(done),
        }
    }

    fn interruption(&self) -> Error {
        self.lease.check_active().err().unwrap_or_else(|| {
            let message = format!("{} was torn down during this call", self.lease.name());
            Error::new(ErrorReason::SensorDestroyed, message)
        })
    }
}
