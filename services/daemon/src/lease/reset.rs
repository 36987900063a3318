//! Makes a world fresh again after an exclusive lease, whose holder may have done anything to it.

use std::{sync::Arc, time::Duration};

use carlad_api::v1::ErrorReason;
use carlad_wire::same_map;

use super::{Guard, Lease, Leases};
use crate::{
    Error, Result,
    simulator::{AfterLoad, layered_map_warning},
};

/// What a map never has by itself.
pub(crate) const SPAWNED_KINDS: [&str; 4] = ["vehicle.", "walker.", "controller.", "sensor."];

/// Reloads the episode, or recycles the process if that is due or the reload fails.
pub(super) async fn reset(leases: &Leases, lease: &Arc<Lease>) -> Result<()> {
    if let Some(cause) = leases.count_use(lease).await {
        recycle(leases, lease, cause).await;
        return Ok(());
    }
    let simulator = &lease.simulator;
    let launched = simulator.is_launched();
    if launched && lease.is_occupied() {
        recycle(leases, lease, "NOT_VACATED").await;
        return Ok(());
    }
    let guard = lease.guard_with(lease.teardown.admit_now()).for_undo();
    let reloaded = tokio::select! {
        biased;
        // A process that is about to end needs no reload.
        () = simulator.closing(), if launched => return Ok(()),
        reloaded = reload(&guard, &lease.grant().map, leases.config.simulator.hang_grace) => reloaded,
    };
    match reloaded {
        // A crash is for the supervisor to diagnose.
        Err(error) if launched && error.reason() != ErrorReason::SimulatorUnreachable => {
            tracing::warn!(lease = lease.id, %error, "the world is not fresh; restarting it");
            recycle(leases, lease, "RESET_FAILED").await;
            Ok(())
        }
        reloaded => reloaded,
    }
}

async fn recycle(leases: &Leases, lease: &Lease, cause: &'static str) {
    if lease.simulator.has_ended() {
        return;
    }
    leases.recycle(&lease.server, lease.simulator.generation, cause);
    // Until the stop is in the journal, only the lease there says that this world is used.
    lease.simulator.closing().await;
}

async fn reload(guard: &Guard, map: &str, timeout: Duration) -> Result<()> {
    let mut change = guard.change().await?;
    let (simulator, client) = (guard.simulator(), guard.client()?);
    client.stop_replayer(true).await?;
    let unregister = async {
        // The port will be another lease's one day, whose client would look for this holder's.
        let Some(port) = guard.lease().and_then(|lease| lease.traffic_manager_port()) else {
            return Ok(false);
        };
        client.unregister_traffic_manager(port).await
    };
    tokio::try_join!(client.stop_recorder(), unregister)?;
    // The replayer's switches outlast a map load.
    client.set_replayer_time_factor(1.0).await?;
    client.set_replayer_ignore_hero(false).await?;
    client.set_replayer_ignore_spectator(true).await?;
    // A generated world is on no list of maps, and can only be reloaded.
    let loaded = same_map(&simulator.current_episode().await?.map, map);
    let wanted = if loaded { "" } else { map };
    let episode = change.load_map(wanted, AfterLoad::Defaults, timeout).await?;

    let (actors, _) = simulator.actors().await?;
    let spawned = |id: &&str| SPAWNED_KINDS.iter().any(|kind| id.starts_with(kind));
    let flaw = if let Some(left) = actors.iter().map(|actor| actor.type_id()).find(spawned) {
        format!("holds a {left}")
    } else if client.settings().await?.synchronous_mode {
        "is synchronous".to_owned()
    } else if !same_map(&episode.map, map) && layered_map_warning(map, &episode.map).is_none() {
        format!("is on {} instead of {map}", episode.map)
    } else {
        return Ok(());
    };
    let message =
        format!("the reloaded world {flaw}; is a client of the last holder still at work?");
    Err(Error::new(ErrorReason::SimulatorRefused, message))
}
