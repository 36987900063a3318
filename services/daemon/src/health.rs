//! The gRPC health service: `""` is the daemon's life, and `carlad.ready` its readiness. Each
//! service of the API has a status under its own name, for load balancers.
//!
//! `""` serves during a drain too, or a liveness probe would end the leases that the drain waits for.

use std::{collections::BTreeSet, sync::Arc};

use carlad_api::v1::lease_service_server;
use futures::StreamExt;
use tonic::{codec::CompressionEncoding, service::Routes};
use tonic_health::{
    ServingStatus,
    server::{HealthReporter, health_reporter},
};

use crate::{daemon::Daemon, methods};

const READINESS: &str = "carlad.ready";
/// A request names a service and no more, and comes from callers without credentials.
const MAX_REQUEST_BYTES: usize = 1024;

pub(crate) fn is_ready(daemon: &Daemon) -> bool {
    !daemon.leases.is_closed()
        && daemon.pools.views().iter().all(|pool| pool.ready_count > 0 || pool.size == 0)
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Health {
    ready: bool,
    draining: bool,
}

impl Health {
    fn of(daemon: &Daemon) -> Self {
        Self { ready: is_ready(daemon), draining: daemon.leases.is_closed() }
    }

    fn status(self, service: &str) -> ServingStatus {
        let serves = match service {
            READINESS | lease_service_server::SERVICE_NAME => self.ready,
            _ => !self.draining,
        };
        if serves { ServingStatus::Serving } else { ServingStatus::NotServing }
    }

    /// Sets only the statuses that differ from `before`, since watchers are told of each one set.
    async fn report(self, reporter: &HealthReporter, before: Option<Self>) {
        let services: BTreeSet<_> = methods::all().map(|method| method.service.as_str()).collect();
        for service in services.into_iter().chain([READINESS]) {
            let status = self.status(service);
            if before.is_none_or(|before| before.status(service) != status) {
                reporter.set_service_status(service, status).await;
            }
        }
    }
}

/// The service, and the work that keeps its answers true.
pub(crate) async fn service(daemon: Arc<Daemon>) -> (Routes, impl Future<Output = ()>) {
    let (reporter, service) = health_reporter();
    let mut reported = Health::of(&daemon);
    reported.report(&reporter, None).await;
    let follow = async move {
        let mut changes = daemon.leases.changes_with_servers();
        while changes.next().await.is_some() {
            let now = Health::of(&daemon);
            if now.ready != reported.ready {
                tracing::info!(ready = now.ready, "the readiness changed");
            }
            if now != reported {
                now.report(&reporter, Some(reported)).await;
                reported = now;
            }
        }
    };
    let service = service.accept_compressed(CompressionEncoding::Gzip);
    (Routes::new(service.max_decoding_message_size(MAX_REQUEST_BYTES)), follow)
}
