//! The lease behind a streaming call: the caller's, or one that the call carries.

use std::sync::Arc;

use carlad_api::v1::{self, lease::EndReason};
use tracing::Instrument;

use super::attach;
use crate::{
    Error, Result,
    daemon::Daemon,
    lease::{Hold, Lease, Wish},
};

#[derive(Debug)]
pub(super) struct Source {
    pub lease: Arc<Lease>,
    /// Ends a carried lease with the call, however that ends.
    hold: Option<Hold>,
}

impl Source {
    pub(super) fn lease(daemon: &Daemon, name: &str, rig: Option<v1::Rig>) -> Result<Self> {
        if rig.is_some() {
            return Err(Error::invalid(
                "a rig goes with a server; on a lease, use AttachRig first",
            ));
        }
        Ok(Self { lease: daemon.leases.active(name)?, hold: None })
    }

    pub(super) async fn server(
        daemon: &Arc<Daemon>,
        name: &str,
        rig: Option<v1::Rig>,
        call: &str,
    ) -> Result<Self> {
        let wish = Wish { holder: format!("a call of {call}"), ..Wish::default() };
        let lease = daemon.leases.grant(&daemon.servers.get(name)?, wish)?;
        let source = Self { hold: Some(lease.hold()), lease };
        let Some(rig) = rig else { return Ok(source) };
        let daemon = daemon.clone();
        // A spawn that is cut short could reach the simulator after the teardown.
        let attaching = async move {
            match attach(&daemon, &source.lease, rig).await {
                Ok(_) => Ok(source),
                Err(error) => Err(source.fail(error).await),
            }
        };
        tokio::spawn(attaching.in_current_span()).await?
    }

    pub(super) fn missing() -> Error {
        Error::invalid("name a lease or a server")
    }

    /// Tears a carried lease down, so that a caller who has the last message finds a clean world.
    pub(super) async fn finish(&self) -> Result<()> {
        if self.hold.is_none() {
            return Ok(());
        }
        self.lease.end(EndReason::CallEnded, "the call that held it ended");
        self.lease.finished().await
    }

    pub(super) async fn fail(&self, error: Error) -> Error {
        // A teardown that fails is retried; the caller needs the first cause.
        let _ = self.finish().await;
        error
    }
}
