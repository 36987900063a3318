//! The task that sees one lease to its end. Release, expiry and recovery all pass through here.

use std::{future::pending, sync::Arc, time::Duration};

use carlad_api::v1::{self, lease::EndReason, server::State};
use tokio::time::{sleep_until, timeout};

use super::{Lease, Leases, reset};
use crate::{Result, server::Status};

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const PING_PATIENCE: Duration = Duration::from_secs(2);
const CONFIRM_WITHIN: Duration = Duration::from_secs(5);
/// Covers the time from a crash until the supervisor has cleared it away and said why.
const DIAGNOSIS_PATIENCE: Duration = Duration::from_secs(10);

/// Returns when nothing of the lease is left in its world, or it is handed over.
pub(super) async fn keep(leases: Leases, lease: Arc<Lease>) {
    await_end(&lease).await;
    if lease.standing.borrow().handed_over {
        return;
    }
    tracing::info!(lease = lease.id, "ending, as {}", lease.view().end_detail);
    lease.stop_streams().await;
    lease.change_regardless().await.note();

    let dedicated = leases.is_dedicated(&lease.server.id);
    if !dedicated {
        keep_cleaning(&leases, &lease).await;
    } else if is_cut_off(&lease).await {
        // The holder may have seen a crash before the supervisor has.
        let _ = timeout(DIAGNOSIS_PATIENCE, lease.simulator.closing()).await;
    }
    // A stop waits for this task, so what waits for a stop runs in another.
    tokio::spawn(async move {
        let diagnosis = diagnosis(&lease).await;
        if dedicated {
            leases.discard(&lease.server.id).await;
        }
        leases.retire(&lease, diagnosis);
    });
}

/// Asks, since the end of the connection may still be on its way. A hung simulator is not cut off.
async fn is_cut_off(lease: &Lease) -> bool {
    let Ok(client) = lease.simulator.client() else { return true };
    client.with_deadline(PING_PATIENCE).version().await.is_err() && client.is_closed()
}

async fn await_end(lease: &Lease) {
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
}

async fn keep_cleaning(leases: &Leases, lease: &Lease) {
    // A simulator that is hung now may come back, and must not come back with our actors.
    while let Err(error) = clean_up(leases, lease).await {
        if lease.simulator.has_ended() {
            break;
        }
        tracing::warn!(lease = lease.id, %error, "the teardown failed, and will be retried");
        if timeout(RETRY_PAUSE, lease.simulator.ended()).await.is_ok() {
            break;
        }
        lease.standing.send_modify(|standing| standing.outcome = Some(Err(error)));
    }
}

async fn clean_up(leases: &Leases, lease: &Lease) -> Result<()> {
    lease.simulator.connected().await;
    lease.tear_down().await?;
    if lease.terms.exclusive { reset::reset(leases, lease).await } else { Ok(()) }
}

/// Why the lease's generation failed, if it did.
async fn diagnosis(lease: &Lease) -> Option<v1::Diagnosis> {
    if !lease.simulator.has_ended() {
        return None;
    }
    let generation = lease.terms.generation;
    let judged = |Status { view, .. }: &Status| {
        view.generation != generation
            || matches!(view.state(), State::Failed | State::Stopping | State::Stopped)
    };
    let _ = timeout(DIAGNOSIS_PATIENCE, lease.server.watch().wait_for(judged)).await;
    lease.server.status().view.diagnosis.filter(|diagnosis| diagnosis.generation == generation)
}

/// Ends a fresh lease soon, unless someone shows that the grant reached them.
pub(crate) fn lapse_unless_confirmed(lease: Arc<Lease>) {
    let mut standing = lease.standing.subscribe();
    let granted = standing.borrow().renewed;
    tokio::spawn(async move {
        let confirmed = standing.wait_for(|now| now.renewed != granted || now.holds > 0);
        if timeout(CONFIRM_WITHIN, confirmed).await.is_err() {
            lease.end(EndReason::Expired, "it was provisional, and never confirmed");
        }
    });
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
