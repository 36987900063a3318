//! Whether and when a simulator that ended by itself is started again.

use std::time::Duration;

use carlad_api::v1::{self, restart_policy::When};

use crate::{Result, names::seconds_or};

const DEFAULT_LIMIT: u32 = 5;
const DEFAULT_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// A generation that was up this long shows that the failures before it are over.
pub(super) const HEALTHY_FOR: Duration = Duration::from_secs(600);

#[derive(Debug, Default)]
pub(super) struct Restarts {
    when: When,
    limit: u32,
    backoff: Duration,
    in_a_row: u32,
}

impl Restarts {
    pub(super) fn new(policy: Option<v1::RestartPolicy>) -> Result<Self> {
        let policy = policy.unwrap_or_default();
        Ok(Self {
            when: policy.when(),
            limit: if policy.max_restarts == 0 { DEFAULT_LIMIT } else { policy.max_restarts },
            backoff: seconds_or("backoff_seconds", policy.backoff_seconds, DEFAULT_BACKOFF)?,
            in_a_row: 0,
        })
    }

    /// Without a restart to follow, killing a hung simulator would only destroy the evidence.
    pub(super) fn kills_hung(&self) -> bool {
        matches!(self.when, When::OnFailure | When::Always)
    }

    /// The wait before the next start, if there is to be one. No `failure` is a clean exit.
    pub(super) fn next(
        &mut self,
        failure: Option<&v1::Diagnosis>,
        up_for: Duration,
    ) -> Option<Duration> {
        if up_for >= HEALTHY_FOR {
            self.in_a_row = 0;
        }
        let wanted = match self.when {
            When::Unspecified | When::Never => false,
            When::OnFailure => failure.is_some_and(|diagnosis| diagnosis.retryable),
            When::Always => true,
        };
        if !wanted || self.in_a_row >= self.limit {
            return None;
        }
        let doubled = self.backoff.saturating_mul(2_u32.saturating_pow(self.in_a_row));
        self.in_a_row += 1;
        Some(doubled.min(MAX_BACKOFF.max(self.backoff)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn restarts(when: When, max_restarts: u32) -> Restarts {
        let policy = v1::RestartPolicy { when: when.into(), max_restarts, backoff_seconds: 10.0 };
        Restarts::new(Some(policy)).unwrap()
    }

    fn failure(retryable: bool) -> v1::Diagnosis {
        v1::Diagnosis { retryable, ..Default::default() }
    }

    #[test]
    fn the_wait_doubles_up_to_a_minute_until_the_limit() {
        let mut restarts = restarts(When::Always, 5);
        let waits: Vec<_> =
            (0..6).map(|_| restarts.next(None, Duration::ZERO).map(|d| d.as_secs())).collect();
        assert_eq!(waits, [Some(10), Some(20), Some(40), Some(60), Some(60), None]);
    }

    #[test]
    fn a_healthy_spell_resets_the_count() {
        let mut restarts = restarts(When::Always, 1);
        assert!(restarts.next(None, Duration::ZERO).is_some());
        assert_eq!(restarts.next(None, HEALTHY_FOR), Some(Duration::from_secs(10)));
    }

    #[test]
    fn on_failure_retries_only_what_a_retry_can_help() {
        let next = |when, failure| restarts(when, 0).next(failure, Duration::ZERO).is_some();
        let (transient, hopeless) = (failure(true), failure(false));
        assert!(next(When::OnFailure, Some(&transient)));
        assert!(!next(When::OnFailure, Some(&hopeless)));
        assert!(!next(When::OnFailure, None));
        assert!(!next(When::Never, Some(&transient)));
    }
}
