//! The task that sees one lease to its end. Release, expiry and recovery all pass through here.

use std::{future::pending, sync::Arc, time::Duration};

use carlad_api::v1::lease::EndReason;
use tokio::time::{sleep_until, timeout};

use super::{Lease, reset};
use crate::{Config, Result};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Returns when nothing of the lease is left in its world, with `false` if it was handed over.
pub(super) async fn keep(lease: &Lease, config: &Config) -> bool {
    tokio::select! {
        biased;
        _ = lease.ending() => {}
        () = expiry(lease) => lease.end(EndReason::Expired, "it was not kept alive"),
        () = lease.simulator.closing() => {
            let cause = lease.simulator.client().err().filter(|_| lease.simulator.has_ended());
            let detail = cause.map_or("its server was stopped".into(), |cause| {
                format!("its server is gone ({cause})")
            });
            lease.end(EndReason::ServerGone, detail);
        }
    }
    if lease.standing.borrow().handed_over {
        return false;
    }
    tracing::info!(lease = lease.id, "ending, as {}", lease.view().end_detail);
    lease.stop_streams().await;
    lease.change_regardless().await.note();

    // A simulator that is hung now may come back, and must not come back with our actors.
    while let Err(error) = clean_up(lease, config).await {
        if lease.simulator.has_ended() {
            break;
        }
        tracing::warn!(lease = lease.id, %error, "the teardown failed, and will be retried");
        if timeout(RETRY_PAUSE, lease.simulator.ended()).await.is_ok() {
            break;
        }
        lease.standing.send_modify(|standing| standing.outcome = Some(Err(error)));
    }
    true
}

async fn clean_up(lease: &Lease, config: &Config) -> Result<()> {
    lease.simulator.connected().await;
    lease.tear_down().await?;
    if lease.terms.exclusive { reset::reset(lease, config).await } else { Ok(()) }
}

async fn expiry(lease: &Lease) {
    let Some(ttl) = lease.terms.ttl else { return pending().await };
    let mut standing = lease.standing.subscribe();
    loop {
        let (deadline, held) = {
            let standing = standing.borrow_and_update();
            (standing.renewed + ttl, standing.holds > 0)
        };
        tokio::select! {
            biased;
            _ = standing.changed() => {}
            () = sleep_until(deadline), if !held => return,
        }
    }
}

/// For a lease that outlived its daemon: the subscriptions did not, so the sensors serve no one.
pub(super) async fn drop_sensors(lease: Arc<Lease>) {
    let mut change = lease.change_regardless().await;
    lease.simulator.connected().await;
    if let Err(error) = change.destroy(|owned| owned.blueprint.starts_with("sensor.")).await {
        tracing::warn!(lease = lease.id, %error, "its sensors stay until it ends");
    }
}
