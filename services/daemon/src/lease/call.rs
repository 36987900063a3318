//! The lease of a streaming call: the caller's own, or one that the call carries.

use std::sync::Arc;

use super::{Hold, Lease, LeaseRequest, Leases};
use crate::{Error, Result, server::Server};

#[derive(Debug)]
pub(crate) struct CallLease {
    pub lease: Arc<Lease>,
    /// Ends a carried lease with the call, however that ends.
    hold: Option<Hold>,
}

impl CallLease {
    pub(crate) fn callers(lease: Arc<Lease>) -> Self {
        Self { lease, hold: None }
    }

    /// A shared lease that ends with the call.
    pub(crate) async fn carried(
        leases: &Leases,
        server: &Arc<Server>,
        holder: String,
    ) -> Result<Self> {
        let lease = leases.grant(server, LeaseRequest { holder, ..LeaseRequest::default() })?;
        let call = Self { hold: Some(lease.hold()), lease };
        call.lease.journalled().await.map(|()| call)
    }

    pub(crate) fn is_carried(&self) -> bool {
        self.hold.is_some()
    }

    /// Ends a carried lease, so that a caller who has the last message finds a clean world.
    pub(crate) async fn finish(&self) -> Result<()> {
        let Some(hold) = &self.hold else { return Ok(()) };
        hold.end();
        self.lease.finished().await
    }

    /// As [`Self::finish`] for a call that failed, whose caller needs the first cause.
    pub(crate) async fn fail(&self, error: Error) -> Error {
        let _ = self.finish().await;
        error
    }
}
