//! Tells a holder why its simulator failed, in the error of the call that met the failure.

use std::time::Duration;

use carlad_api::v1::{ErrorReason, lease::EndReason};
use tokio::time::{sleep, timeout};

use super::{Lease, Leases};
use crate::Error;

/// The longest that an error waits for its diagnosis.
const MAX_WAIT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_millis(20);

impl Leases {
    /// Adds the diagnosis to an error that a crash has caused. The connection breaks before the
    /// supervisor has judged the exit, so this waits for that.
    pub(crate) async fn diagnosed(&self, lease: &str, error: Error) -> Error {
        if !matches!(error.reason(), ErrorReason::SimulatorUnreachable | ErrorReason::LeaseEnded) {
            return error;
        }
        if let Some(lease) = self.find(lease) {
            let _ = timeout(MAX_WAIT, retired_if_crashed(&lease)).await;
        }
        let Some(diagnosis) = self.view(lease).ok().and_then(|view| view.diagnosis) else {
            return error;
        };
        let error = error.with("cause", diagnosis.cause().as_str_name());
        if error.to_string().contains(&diagnosis.summary) {
            return error;
        }
        error.followed_by(&format!("({} {})", diagnosis.summary, diagnosis.remedy))
    }
}

/// Returns early if the simulator answers, or if the lease has ended for another reason.
async fn retired_if_crashed(lease: &Lease) {
    while lease.check_active().is_ok() {
        if let Ok(client) = lease.simulator.client()
            && client.version().await.is_ok()
        {
            return;
        }
        sleep(PING_INTERVAL).await;
    }
    if lease.end_reason() == Some(EndReason::ServerGone) {
        let _ = lease.finished().await;
    }
}
