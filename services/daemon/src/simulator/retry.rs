//! Repeats work until the simulator answers.

use std::time::Duration;

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Simulator;
use crate::Result;

const INTERVAL: Duration = Duration::from_secs(1);

impl Simulator {
    /// Tries until an attempt succeeds, since a simulator that is hung now may come back. Once the
    /// generation has ended there is one last attempt. `what` names the work in the log.
    pub(crate) async fn retry<T, F>(&self, what: &str, attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.retry_until(&CancellationToken::new(), what, attempt).await
    }

    /// As [`Self::retry`], but `cancelled` also makes the next attempt the last.
    pub(crate) async fn retry_until<T, F>(
        &self,
        cancelled: &CancellationToken,
        what: &str,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut logged = None;
        loop {
            cancelled.run_until_cancelled(timeout(INTERVAL, self.connected())).await;
            let is_last = self.has_ended() || cancelled.is_cancelled();
            let error = match attempt().await {
                Err(error) if !is_last => error,
                outcome => return outcome,
            };
            let ended = cancelled.run_until_cancelled(timeout(INTERVAL, self.ended())).await;
            if matches!(ended, Some(Err(_))) && logged.as_ref() != Some(&error) {
                tracing::warn!(server = self.name, %error, "{what} failed, and is being retried");
                logged = Some(error);
            }
        }
    }
}
