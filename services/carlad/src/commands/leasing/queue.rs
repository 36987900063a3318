//! Waits for a server of a pool.

use std::{future::pending, time::Duration};

use anyhow::Result;
use carlad_api::{
    Client, ConnectOptions, error_reason,
    v1::{
        self,
        ErrorReason::{PoolExhausted, ShuttingDown},
        acquire_lease_request::Target,
    },
};
use tokio::time::{Instant, sleep};
use tonic::Request;

use super::{held::HeldLease, messages::say};

/// How often in a row to queue again. A daemon that restarts, or a replaced pod, loses its queue.
const MAX_RECONNECTS: u32 = 30;
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
const POOL_INTERVAL: Duration = Duration::from_secs(1);
/// A call that lasted this long was queued at a daemon, as a failed connection ends sooner.
const QUEUED_AFTER: Duration = Duration::from_secs(10);

/// Without a `timeout`, it waits for as long as it takes.
pub async fn lease_from_pool(
    daemon: &ConnectOptions,
    pool: &str,
    request: v1::AcquireLeaseRequest,
    timeout: Option<Duration>,
) -> Result<HeldLease> {
    let waiting = wait_in_queue(daemon, pool, request, timeout);
    HeldLease::hold(warn_of_failing_pool(&Client::new(daemon)?, pool, waiting).await?, daemon).await
}

/// Awaits a pool's lease, and says if none of the pool's own servers can start. With peers to ask,
/// that fails no call.
pub async fn warn_of_failing_pool(
    client: &Client,
    pool: &str,
    acquiring: impl Future<Output = Result<v1::Lease>>,
) -> Result<v1::Lease> {
    let watch = async {
        loop {
            sleep(POOL_INTERVAL).await;
            let pools = client.leases().list_pools(v1::ListPoolsRequest {}).await;
            let mut pools = pools.into_iter().flat_map(|reply| reply.into_inner().pools);
            let found = pools.find(|it| pool.is_empty() || it.name == pool);
            if let Some(v1::Pool { name, detail, .. }) = found.filter(|it| it.cannot_start) {
                say(&format!(
                    "warning: no server of the pool {name:?} starts, so only a peer can grant the \
                     lease: {detail}"
                ));
                return pending().await;
            }
        }
    };
    let lease = tokio::select! {
        lease = acquiring => lease?,
        never = watch => never,
    };
    lease.warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
    Ok(lease)
}

async fn wait_in_queue(
    daemon: &ConnectOptions,
    pool: &str,
    mut request: v1::AcquireLeaseRequest,
    timeout: Option<Duration>,
) -> Result<v1::Lease> {
    request.target = Some(Target::Pool(pool.into()));
    request.provisional = true;
    let at_once = v1::AcquireLeaseRequest { no_wait: true, ..request.clone() };
    match Client::new(daemon)?.leases().acquire_lease(at_once).await {
        Err(status) if matches!(error_reason(&status), Some(PoolExhausted | ShuttingDown)) => {}
        outcome => return Ok(outcome?.into_inner()),
    }
    say(&format!("waiting for a free server of the pool {pool:?}"));
    let deadline = timeout.map(|timeout| Instant::now() + timeout);
    let mut failures = 0;
    loop {
        let (mut call, asked) = (Request::new(request.clone()), Instant::now());
        if let Some(deadline) = deadline {
            call.set_timeout(deadline - asked);
        }
        // A new connection, which a Service sends to a pod that is ready.
        let status = match Client::new(daemon)?.leases().acquire_lease(call).await {
            Ok(lease) => return Ok(lease.into_inner()),
            Err(status) => status,
        };
        failures = if asked.elapsed() > QUEUED_AFTER { 1 } else { failures + 1 };
        let is_late = deadline.is_some_and(|at| at < Instant::now() + 2 * RECONNECT_PAUSE);
        if !matches!(error_reason(&status), None | Some(ShuttingDown))
            || is_late
            || failures > MAX_RECONNECTS
        {
            return Err(status.into());
        }
        sleep(RECONNECT_PAUSE).await;
    }
}
