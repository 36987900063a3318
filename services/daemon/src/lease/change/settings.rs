//! Changes a world's settings, and loads maps, which reset them.

use std::{sync::Arc, time::Duration};

use carlad_wire::Settings;

use super::Change;
use crate::{
    Result,
    lease::{
        Guard, Stage, Undo, Undone,
        record::{ChangedSettings, Record},
    },
    simulator::{AfterLoad, Episode},
};

impl Change<'_> {
    /// Takes the clock for the lease and changes the settings. Returns them as they now are.
    pub(crate) async fn update_settings(
        &mut self,
        update: impl FnOnce(&mut Settings),
    ) -> Result<Settings> {
        let (record, client, world) = (self.record()?, self.guard.client()?, self.guard.world());
        world.check_clock(record)?;
        let (current, episode) = tokio::try_join!(client.settings(), client.episode_info())?;
        let mut applied = current.clone();
        update(&mut applied);
        let found = record.settings().map_or_else(|| current.clone(), |earlier| earlier.found);

        world.take_clock(record)?;
        let episode = episode.id;
        record.set_settings(Some(ChangedSettings { episode, found, applied: applied.clone() }));
        record.put().await?;
        // On ue4-dev, the settings may be those of a client that has left.
        if applied != current || self.guard.simulator().clock_is_per_connection() {
            client.set_settings(&applied).await?;
        }
        Ok(applied)
    }

    /// Whether any lease owns the clock.
    pub(crate) fn is_clock_owned(&self) -> bool {
        self.guard.world().clock_owner().is_some()
    }

    /// Loads a map, or with `""` the current one again. A teardown waits for the load, since the
    /// settings that it restores could otherwise be replaced by those from before the load.
    pub(crate) async fn load_map(
        &mut self,
        map: &str,
        after: AfterLoad,
        timeout: Duration,
    ) -> Result<Episode> {
        let (client, simulator) = (self.guard.client()?, self.guard.simulator());
        let loaded = simulator.load_map(&client, map, after, timeout).await?;
        if after == AfterLoad::KeepSettings
            && simulator.clock_is_per_connection()
            && !self.is_clock_owned()
        {
            simulator.hand_back(&client, &client.settings().await?).await?;
        }
        // The clock's owner still answers for the settings that the load carried over.
        if after == AfterLoad::KeepSettings
            && let Some(owner) = self.guard.world().clock_owner()
            && let Some(settings) = owner.settings().filter(|it| it.episode == loaded.replaced)
        {
            owner.set_settings(Some(ChangedSettings { episode: loaded.episode.id, ..settings }));
        }
        Ok(loaded.episode)
    }

    /// Puts back the settings that the lease found, and returns whether it had to.
    pub(crate) async fn restore_settings(&mut self) -> Result<bool> {
        let (record, client) = (self.record()?, self.guard.client()?);
        let Some(changed) = record.settings() else { return Ok(false) };
        let (current, episode) = tokio::try_join!(client.settings(), client.episode_info())?;
        // Ours can outlast another client's map load. Any others in a later episode are theirs.
        let ours = episode.id == changed.episode || current == changed.applied;
        let simulator = self.guard.simulator();
        if ours {
            simulator.hand_back(&client, &changed.found).await?;
        } else if changed.applied.synchronous_mode
            && (!current.synchronous_mode || simulator.clock_is_per_connection())
        {
            // A load's reset leaves streams waiting for slow readers, and ue4-dev waiting for our
            // cues. Only applying settings ends that.
            simulator.hand_back(&client, &current).await?;
        }
        record.set_settings(None);
        self.guard.world().release_clock(record);
        Ok(ours)
    }
}

/// The step of a teardown that restores the settings that a lease found.
#[derive(Debug)]
pub(in crate::lease) struct RestoreSettings(pub Arc<Record>);

#[tonic::async_trait]
impl Undo for RestoreSettings {
    fn stage(&self) -> Stage {
        Stage::Settings
    }

    async fn undo(&self, guard: &Guard) -> Result<Undone> {
        if self.0.settings().is_none() {
            return Ok(Undone::default());
        }
        let mut change = guard.change().await?;
        if let Some(kept) = guard.kept.as_ref().and_then(|kept| kept.settings.as_ref()) {
            change.update_settings(|settings| settings.clone_from(kept)).await?;
            return Ok(Undone::default());
        }
        let settings_restored = change.restore_settings().await?;
        Ok(Undone { settings_restored, ..Undone::default() })
    }

    fn remains(&self) -> Option<String> {
        let ChangedSettings { found, applied, .. } = self.0.settings()?;
        let froze = applied.synchronous_mode && !found.synchronous_mode;
        Some(if froze { "synchronous mode" } else { "changed settings" }.into())
    }
}
