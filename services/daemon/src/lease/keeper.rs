//! The task that sees one lease to its end. Release, expiry and recovery all pass through here.

use std::{fs::File, sync::Arc, time::Duration};

use carlad_api::v1::{self, lease::EndReason, server::State};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::{Lease, Leases, Stage, reset, state};
use crate::{Error, Result, server::Status};

const PING_TIMEOUT: Duration = Duration::from_secs(2);
/// Covers the time from a crash until the supervisor has cleared it away and said why.
const DIAGNOSIS_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server that is about to be deleted gets to finish its output.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the reaper of a killed `carlad run` gets to end the command's processes, and say so.
const VACATE_TIMEOUT: Duration = Duration::from_secs(3);

/// Returns when nothing of the lease is left in its world, or it is handed over.
pub(super) async fn keep(leases: Leases, lease: Arc<Lease>) {
    if lease.journalled().await.is_err() {
        // No caller was told of it, so its world is untouched.
        lease.end(EndReason::Released, "it could not be journalled");
        return spawn_retirement(leases, lease, None);
    }
    await_end(&lease).await;
    if lease.end_reason().is_none() {
        return;
    }
    tracing::info!(lease = lease.id, "ending, as {}", lease.view().end_detail);
    // An open log outlasts the restart or the deletion of its server.
    let log = leases.servers.open_log(&lease.server.id, lease.grant().generation);
    lease.last_map.get_or_init(|| lease.simulator.episode().borrow().map.clone());
    // So that no later daemon takes a lease that is half torn down for one that goes on.
    lease.record.set_ending();
    leases.journal.flush().await;

    if leases.is_dedicated(&lease.server.id) {
        prepare_deletion(&lease).await;
    } else {
        if lease.is_occupied() && lease.end_reason() == Some(EndReason::CallEnded) {
            let _ = timeout(VACATE_TIMEOUT, lease.vacated.cancelled()).await;
        }
        clean_up_until_done(&leases, &lease).await;
    }
    spawn_retirement(leases, lease, log);
}

/// A server's stop waits for the keeper, so what waits for a stop runs in another task.
fn spawn_retirement(leases: Leases, lease: Arc<Lease>, log: Option<File>) {
    tokio::spawn(async move {
        let diagnosis = diagnosis(&lease).await;
        if leases.is_dedicated(&lease.server.id) {
            leases.discard(&lease.server.id).await;
            let _ = lease.undo(|_| true).await;
        }
        leases.retire(&lease, diagnosis, log).await;
    });
}

async fn await_end(lease: &Lease) {
    tokio::select! {
        biased;
        () = state::run_until_inactive(&lease.state) => lease.teardown.close(),
        () = lease.simulator.closing() => {
            let cause = lease.simulator.client().err().filter(|_| lease.simulator.has_ended());
            let detail = cause.map_or("its server was stopped".into(), |cause| {
                format!("its server is gone ({cause})")
            });
            lease.end(EndReason::ServerGone, detail);
        }
    }
}

/// A dedicated server's world goes with its process, so only its streams and output need an end.
async fn prepare_deletion(lease: &Arc<Lease>) {
    let ending = lease.clone();
    let output = tokio::spawn(async move { ending.undo(|stage| stage <= Stage::Output).await });
    let _ = timeout(OUTPUT_TIMEOUT, output).await;
    if is_cut_off(lease).await {
        // The holder may have seen a crash before the supervisor has.
        let _ = timeout(DIAGNOSIS_TIMEOUT, lease.simulator.closing()).await;
    }
}

/// Asks, since the end of the connection may still be on its way. A hung simulator is not cut off.
async fn is_cut_off(lease: &Lease) -> bool {
    let Ok(client) = lease.simulator.client() else { return true };
    client.with_deadline(PING_TIMEOUT).version().await.is_err() && client.is_closed()
}

/// A simulator that is hung now may come back, and must not come back with our actors.
async fn clean_up_until_done(leases: &Leases, lease: &Arc<Lease>) {
    let failure = Mutex::new(None);
    let attempt = || async {
        // A failure is shown only once it has turned out to be no crash.
        if let Some(error) = failure.lock().take().filter(|_| !lease.simulator.has_ended()) {
            lease.state.send_modify(|state| state.teardown_failed(error));
        }
        let outcome = clean_up(leases, lease).await.map_err(|error| lease.with_remains(error));
        *failure.lock() = outcome.clone().err();
        outcome
    };
    let _ = lease.simulator.retry(&format!("the teardown of {}", lease.name()), attempt).await;
}

async fn clean_up(leases: &Leases, lease: &Arc<Lease>) -> Result<()> {
    let undone = lease.undo(|_| true).await.map(drop);
    let answers = !undone.as_ref().is_err_and(Error::is_unanswered);
    if !(lease.grant().exclusive && answers) || lease.simulator.has_ended() {
        return undone;
    }
    reset::reset(leases, lease).await?;
    match undone {
        // The reset has removed what the simulator refused to undo.
        Err(_) => lease.undo(|_| true).await.map(drop),
        Ok(()) => Ok(()),
    }
}

/// Why the lease's generation failed, if it did.
async fn diagnosis(lease: &Lease) -> Option<v1::Diagnosis> {
    if !lease.simulator.has_ended() {
        return None;
    }
    let generation = lease.grant().generation;
    let judged = |Status { view, .. }: &Status| {
        view.generation != generation
            || matches!(view.state(), State::Failed | State::Stopping | State::Stopped)
    };
    let _ = timeout(DIAGNOSIS_TIMEOUT, lease.server.watch().wait_for(judged)).await;
    lease.server.status().view.diagnosis.filter(|diagnosis| diagnosis.generation == generation)
}
