//! Waits that end at a timeout or at Ctrl-C.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::report::Inconclusive::Skip;

/// Bounds a wait for a stream. Calls are never dropped, so that no actor's id is lost.
#[derive(Clone, Debug)]
pub struct Waiter {
    pub timeout: Duration,
    pub interrupted: CancellationToken,
}

impl Waiter {
    /// `None` if it takes longer than `limit`.
    pub async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = T>,
    ) -> Result<Option<T>> {
        tokio::select! {
            biased;
            () = self.interrupted.cancelled() => bail!(Skip("interrupted".into())),
            outcome = timeout(limit, work) => Ok(outcome.ok()),
        }
    }

    pub async fn wait_for<T>(&self, what: &str, work: impl Future<Output = T>) -> Result<T> {
        let limit = self.timeout;
        self.within(limit, work).await?.with_context(|| format!("{what} did not come in {limit:?}"))
    }
}
