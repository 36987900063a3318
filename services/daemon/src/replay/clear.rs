//! Clears a world for a replay, and removes a replay's actors afterwards.

use carlad_api::v1::ErrorReason;
use carlad_launch::interrupt_holders;
use carlad_wire::{Actor, ActorId, Client};

use super::matching::ActorSet;
use crate::{
    Error, ReplayConfig, Result,
    lease::{Change, Guard, SPAWNED_KINDS},
    simulator::{Runs, Simulator},
};

/// The replayer's settings, which outlast a replay and a map load.
#[derive(Clone, Copy, Debug)]
pub(super) struct ReplayerSettings {
    pub factor: f64,
    pub ignore_hero: bool,
    pub ignore_spectator: bool,
}

impl ReplayerSettings {
    pub(super) const DEFAULT: Self =
        Self { factor: 1.0, ignore_hero: false, ignore_spectator: true };

    pub(super) async fn set(self, client: &Client) -> Result<(), carlad_wire::Error> {
        let (factor, hero, spectator) = tokio::join!(
            client.set_replayer_time_factor(self.factor),
            client.set_replayer_ignore_hero(self.ignore_hero),
            client.set_replayer_ignore_spectator(self.ignore_spectator),
        );
        factor.and(hero).and(spectator)
    }
}

/// Interrupts the local scripts that hold actors in this world. Warns of each that stays.
pub(crate) async fn interrupt_holder_scripts(
    guard: &Guard,
    config: &ReplayConfig,
) -> Result<Vec<String>> {
    let server = guard.simulator().client()?.peer();
    Ok(match guard.run(interrupt_holders(server, &config.holders, config.holder_grace)).await? {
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
    })
}

/// Makes a synchronous world asynchronous, since nobody is left to tick it. On ue4-dev, another
/// client may keep it from that.
pub(super) async fn free_clock(guard: &Guard) -> Result<Runs> {
    let client = guard.client()?;
    let mut settings = client.settings().await?;
    let runs = guard.simulator().let_run(&client, &settings).await?;
    if settings.synchronous_mode && runs == Runs::ByItself {
        (settings.synchronous_mode, settings.fixed_delta_seconds) = (false, None);
        client.set_settings(&settings).await?;
    }
    Ok(runs)
}

/// Vehicles, walkers, controllers and sensors.
pub(super) async fn traffic(simulator: &Simulator) -> Result<Vec<Actor>> {
    let (mut actors, _) = simulator.actors().await?;
    actors.retain(|actor| SPAWNED_KINDS.iter().any(|kind| actor.type_id().starts_with(kind)));
    Ok(actors)
}

/// Refuses a map load that would destroy what `keep_scene` promises to leave alone. `own` are the
/// caller's sensors, which are attached again afterwards.
pub(super) async fn check_nothing_to_keep(
    simulator: &Simulator,
    own: &[ActorId],
    map: &str,
) -> Result<()> {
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

pub(super) async fn remove(change: &mut Change<'_>, actors: &ActorSet) -> Result<()> {
    let ids: Vec<_> = actors.keys().copied().collect();
    let mut live = change.guard.simulator().client()?.actors(&ids).await?;
    live.retain(|actor| {
        actors.get(&actor.id).is_some_and(|blueprint| blueprint == actor.type_id())
    });
    change.destroy(live).await
}
