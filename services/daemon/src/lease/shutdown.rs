//! What becomes of the leases when the daemon ends.

use std::{sync::Arc, time::Duration};

use carlad_api::v1::lease::EndReason;
use futures::future::join_all;
use tokio::time::timeout;

use super::{Lease, Leases, Stage, state::LeaseState};

const TEARDOWN_TIMEOUT: Duration = Duration::from_secs(15);

impl Leases {
    /// Takes no new lease from now on.
    pub(crate) fn close(&self) {
        self.table.lock().closed = true;
        self.changes.send_replace(());
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.table.lock().closed
    }

    /// Waits until no lease is left that a shutdown would end.
    pub(crate) async fn drained(&self) {
        let mut changes = self.changes();
        while !self.list().iter().all(|lease| self.hands_over(lease)) {
            let _ = changes.changed().await;
        }
    }

    fn hands_over(&self, lease: &Lease) -> bool {
        self.config.keep_servers && lease.grant().exclusive && lease.grant().ttl.is_some()
    }

    /// Tears down each lease that the next daemon will not take over.
    pub(crate) async fn shutdown(&self) {
        self.close();
        join_all(self.list().iter().map(|lease| self.shut_down_one(lease))).await;
    }

    async fn shut_down_one(&self, lease: &Arc<Lease>) {
        if self.hands_over(lease) && lease.state.send_if_modified(LeaseState::hand_over) {
            lease.teardown.close();
            let _ = timeout(TEARDOWN_TIMEOUT, lease.undo(|stage| stage == Stage::Streams)).await;
            return;
        }
        lease.end(EndReason::DaemonStopped, "the daemon shut down");
        let finished = timeout(TEARDOWN_TIMEOUT, lease.finished()).await;
        if finished != Ok(Ok(())) && (self.config.keep_servers || !lease.simulator.is_launched()) {
            let remains = lease.teardown.remains().join("; ");
            tracing::warn!(lease = lease.id, remains, "its teardown is left to the next daemon");
        }
    }
}
