//! The steps that free a world for a replay, and that tidy it afterwards.

use std::{cmp::Reverse, sync::Arc};

use carlad_api::v1::{ErrorReason, lease::EndReason};
use carlad_launch::interrupt_holders;
use carlad_wire::{Actor, Client, Command};
use futures::future::try_join_all;

use super::{ReplayConfig, cast::Roll};
use crate::{
    Error, Result,
    lease::{Lease, Leases, SPAWNED_KINDS},
    simulator::Simulator,
};

/// The replayer's settings, which outlast a replay and a map load.
#[derive(Clone, Copy, Debug)]
pub(super) struct Switches {
    pub factor: f64,
    pub ignore_hero: bool,
    pub ignore_spectator: bool,
}

impl Switches {
    pub(super) const DEFAULT: Self =
        Self { factor: 1.0, ignore_hero: false, ignore_spectator: true };

    pub(super) async fn set(self, client: &Client) -> Result<(), carlad_wire::Error> {
        tokio::try_join!(
            client.set_replayer_time_factor(self.factor),
            client.set_replayer_ignore_hero(self.ignore_hero),
            client.set_replayer_ignore_spectator(self.ignore_spectator),
        )?;
        Ok(())
    }
}

/// Ends the other leases that have sensors in this world or own its clock, and waits for them.
pub(super) async fn preempt(
    leases: &Leases,
    simulator: &Arc<Simulator>,
    caller: Option<&Arc<Lease>>,
    recording: &str,
) -> Result<()> {
    let mut others = leases.list();
    others.retain(|lease| {
        Arc::ptr_eq(&lease.simulator, simulator)
            && caller.is_none_or(|caller| caller.id != lease.id)
            && (lease.owns_clock() || !lease.rig.is_empty() || lease.check_active().is_err())
    });
    for lease in &others {
        lease.end(EndReason::Preempted, format!("a replay of {recording} took the scene"));
    }
    try_join_all(others.iter().map(|lease| lease.finished())).await.map(drop)
}

/// So that no lease takes a replayed actor for the one that it had spawned.
pub(super) async fn disown_destroyed(leases: &Leases, simulator: &Arc<Simulator>) -> Result<()> {
    for lease in leases.list().iter().filter(|lease| Arc::ptr_eq(&lease.simulator, simulator)) {
        if let Ok(mut change) = lease.change().await {
            change.forget_destroyed().await?;
        }
    }
    Ok(())
}

/// Interrupts the local scripts that hold actors in this world. Warns of each that stays.
pub(super) async fn dismiss_holders(client: &Client, config: &ReplayConfig) -> Vec<String> {
    match interrupt_holders(client.peer(), &config.holders, config.holder_grace).await {
        Ok(holders) => {
            for holder in &holders.stopped {
                tracing::info!(holder.pid, ?holder.argv, "interrupted a holder of the scene");
            }
            let stayed = holders.stayed.iter().map(|holder| {
                let pid = holder.pid;
                format!("the holder script with pid {pid} did not end on SIGINT; stop it yourself")
            });
            stayed.collect()
        }
        Err(error) => vec![format!("cannot look for holder scripts: {error}")],
    }
}

/// Nobody is left to tick the world.
pub(super) async fn free_clock(client: &Client) -> Result<()> {
    let mut settings = client.settings().await?;
    if settings.synchronous_mode {
        (settings.synchronous_mode, settings.fixed_delta_seconds) = (false, None);
        client.set_settings(&settings).await?;
    }
    Ok(())
}

/// Vehicles, walkers, controllers and sensors.
pub(super) async fn traffic(simulator: &Simulator) -> Result<Vec<Actor>> {
    let (mut actors, _) = simulator.actors().await?;
    actors.retain(|actor| SPAWNED_KINDS.iter().any(|kind| actor.type_id().starts_with(kind)));
    Ok(actors)
}

/// Refuses a map load that would destroy what `keep_scene` promises to leave alone.
pub(super) async fn check_nothing_to_keep(
    simulator: &Simulator,
    caller: Option<&Arc<Lease>>,
    map: &str,
) -> Result<()> {
    let own = caller.map(|lease| lease.rig.actor_ids()).unwrap_or_default();
    let traffic = traffic(simulator).await?;
    let Some(actor) = traffic.iter().find(|actor| !own.contains(&actor.id)) else { return Ok(()) };
    let message = format!(
        "the scene cannot be kept, as loading {map} would destroy its actors, such as {} ({}); \
         do not keep the scene, or override the map with the one that is loaded",
        actor.id,
        actor.type_id()
    );
    Err(Error::new(ErrorReason::ReplayFailed, message))
}

pub(super) async fn remove(client: &Client, roll: &Roll) -> Result<()> {
    let ids: Vec<_> = roll.keys().copied().collect();
    let mut live = client.actors(&ids).await?;
    live.retain(|actor| roll.get(&actor.id).is_some_and(|blueprint| blueprint == actor.type_id()));
    destroy(client, live).await
}

/// In one batch, with sensors and controllers ahead of what they are attached to.
pub(super) async fn destroy(client: &Client, mut actors: Vec<Actor>) -> Result<()> {
    actors.sort_by_key(|actor| (actor.parent_id == 0, Reverse(actor.id)));
    let batch: Vec<_> = actors.iter().map(|actor| Command::Destroy(actor.id)).collect();
    if !batch.is_empty() {
        // A command fails only if its actor is gone already.
        client.apply_batch(&batch, false).await?;
    }
    Ok(())
}
