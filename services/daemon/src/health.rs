//! The gRPC health service: `""` is the daemon's life, and `carlad.ready` its readiness.

use std::sync::Arc;

use futures::StreamExt;
use tonic::{codec::CompressionEncoding, service::Routes};
use tonic_health::{ServingStatus, server::health_reporter};

use crate::daemon::Daemon;

const READINESS: &str = "carlad.ready";
/// A request names a service and no more, and comes from callers without credentials.
const MAX_REQUEST_BYTES: usize = 1024;

pub(crate) fn is_ready(daemon: &Daemon) -> bool {
    !daemon.leases.is_closed()
        && daemon.pools.views().iter().all(|pool| pool.ready_count > 0 || pool.size == 0)
}

/// The service, and the work that keeps its answers true.
pub(crate) async fn service(daemon: Arc<Daemon>) -> (Routes, impl Future<Output = ()>) {
    let (reporter, service) = health_reporter();
    let status = |ready| if ready { ServingStatus::Serving } else { ServingStatus::NotServing };
    let mut ready = is_ready(&daemon);
    reporter.set_service_status(READINESS, status(ready)).await;
    let follow = async move {
        let mut changes = daemon.leases.changes_with_servers();
        while changes.next().await.is_some() {
            if is_ready(&daemon) != ready {
                ready = !ready;
                tracing::info!(ready, "the readiness changed");
                reporter.set_service_status(READINESS, status(ready)).await;
            }
        }
    };
    let service = service.accept_compressed(CompressionEncoding::Gzip);
    (Routes::new(service.max_decoding_message_size(MAX_REQUEST_BYTES)), follow)
}
