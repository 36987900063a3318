//! Servers that are started for one lease, and deleted at its end.

use std::sync::Arc;

use carlad_api::v1::{self, ErrorReason, server::State};
use serde::{Deserialize, Serialize};

use super::{Lease, LeaseRequest, Leases};
use crate::{
    Error, Result,
    journal::Entry,
    names::{check_id, fresh_id},
    server::{Server, ServerSource},
};

/// In the journal under a server's ID, from before its start until after its deletion.
#[derive(Debug, Serialize, Deserialize)]
struct Dedicated {}

impl Entry for Dedicated {
    const KIND: &'static str = "dedicated";

    fn is_valid(&self, id: &str) -> bool {
        check_id("server", id).is_ok()
    }
}

/// Deletes the server if the start is abandoned.
struct Starting<'a> {
    leases: &'a Leases,
    id: Option<String>,
}

impl Drop for Starting<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id.take() {
            self.leases.discard_later(id);
        }
    }
}

impl Leases {
    /// Starts a server and leases it exclusively. Dropping the future leaves nothing behind.
    /// See [`Lease::journalled`].
    pub(crate) async fn launch(
        &self,
        spec: v1::LaunchSpec,
        request: LeaseRequest,
    ) -> Result<Arc<Lease>> {
        if let Some(lease) = self.repeat_of(&request.request_id) {
            return Ok(lease);
        }
        self.table.lock().check_room(self.config.limits.leases)?;
        let id = format!("lease-{}", fresh_id());
        self.table.lock().dedicated.insert(id.clone());
        let mut starting = Starting { leases: self, id: Some(id.clone()) };

        self.journal.put(&id, &Dedicated {}).await?;
        let outcome =
            self.start_and_grant(&id, spec, LeaseRequest { exclusive: true, ..request }).await;
        // A retry that ran beside this call may have been granted first, on its own server.
        if !outcome.as_ref().is_ok_and(|lease| lease.server.id == id) {
            self.discard(&id).await;
        }
        starting.id = None;
        outcome
    }

    async fn start_and_grant(
        &self,
        id: &str,
        spec: v1::LaunchSpec,
        request: LeaseRequest,
    ) -> Result<Arc<Lease>> {
        let pending = self.servers.start(id, ServerSource::Launch { spec, pool: String::new() })?;
        let server = self.servers.get(id)?;
        pending.ready().await.map_err(|error| with_evidence(error, &server))?;
        self.grant_managed(&server, request)
    }

    pub(super) fn recover_dedicated(&self) {
        let ids = self.journal.take::<Dedicated>().into_iter().map(|(id, _)| id);
        self.table.lock().dedicated.extend(ids);
    }

    pub(super) fn is_dedicated(&self, server_id: &str) -> bool {
        self.table.lock().dedicated.contains(server_id)
    }

    /// A server that cannot be deleted now stays in the journal, for the next daemon.
    pub(super) async fn discard(&self, id: &str) {
        match self.servers.delete(id).await {
            Err(error) if error.reason() != ErrorReason::ServerNotFound => {
                tracing::warn!(server = id, %error, "it outlives its lease");
            }
            _ => self.journal.remove::<Dedicated>(id),
        }
        self.table.lock().dedicated.remove(id);
    }

    fn discard_later(&self, id: String) {
        let leases = self.clone();
        tokio::spawn(async move { leases.discard(&id).await });
    }

    /// Deletes those of an earlier daemon whose lease is gone, or was never granted.
    pub(super) fn discard_unclaimed(&self) {
        let leased = self.leased_servers();
        let unclaimed = &self.table.lock().dedicated - &leased;
        unclaimed.into_iter().for_each(|id| self.discard_later(id));
    }
}

/// The server is deleted, so its caller cannot ask it for the evidence.
fn with_evidence(error: Error, server: &Server) -> Error {
    let view = server.status().view;
    let failed = view.state() == State::Failed;
    error.followed_by_lines(&view.diagnosis.filter(|_| failed).unwrap_or_default().evidence)
}

#[test]
fn the_released_entry_opens() {
    crate::journal::released::assert_opens_whole::<Dedicated>();
}
