//! Waits for a server of a pool.

use std::time::Duration;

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
/// A call that lasted this long was queued at a daemon, as a failed connection ends sooner.
const QUEUED_AFTER: Duration = Duration::from_secs(10);

/// Without a `timeout`, it waits for as long as it takes.
pub async fn lease_from_pool(
    daemon: &ConnectOptions,
    pool: &str,
    holder: String,
    timeout: Option<Duration>,
) -> Result<HeldLease> {
    let request = v1::AcquireLeaseRequest { holder, ..Default::default() };
    HeldLease::hold(wait_in_queue(daemon, pool, request, timeout).await?, daemon).await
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
