//! Which map runs, and loading another.

use std::{sync::atomic::Ordering, time::Duration};

use carlad_api::v1::ErrorReason;
use carlad_wire::{ALL_MAP_LAYERS, Client, short_map_name};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{
    ReadClient, Simulator,
    maps::{layered_map_warning, load_error},
};
use crate::{Error, Result};

const LOAD_POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Episode {
    /// New after each map load.
    pub id: u64,
    /// Such as `Town03`.
    pub map: String,
}

/// The outcome of a map load.
#[derive(Debug)]
pub(crate) struct Loaded {
    /// The id of the episode before.
    pub replaced: u64,
    pub episode: Episode,
}

/// The settings of the episode that a map load begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AfterLoad {
    Defaults,
    KeepSettings,
}

impl Simulator {
    /// The episode as last seen. Another client's map load shows at the monitor's next probe.
    pub(crate) fn episode(&self) -> watch::Receiver<Episode> {
        self.episode.subscribe()
    }

    /// Asks the game thread, for as long as it takes.
    pub(crate) async fn probe(&self) -> Result<Episode> {
        let episode = self.ask_episode(&self.client()?.without_deadline()).await?;
        self.load_was_cut.store(false, Ordering::Relaxed);
        Ok(episode)
    }

    pub(crate) async fn current_episode(&self) -> Result<Episode> {
        self.ask_episode(&self.client()?).await
    }

    async fn ask_episode(&self, client: &ReadClient) -> Result<Episode> {
        let id = client.episode_info().await?.id;
        let known = self.episode.borrow().clone();
        if known.id == id && !known.map.is_empty() {
            return Ok(known);
        }
        let episode = Episode { id, map: short_map_name(&client.map_info().await?.name).into() };
        self.episode.send_replace(episode.clone());
        Ok(episode)
    }

    /// Loads a map, or with `""` the current one again, and returns when its episode runs.
    pub(crate) async fn load_map(
        &self,
        client: &Client,
        map: &str,
        after: AfterLoad,
        limit: Duration,
    ) -> Result<Loaded> {
        let found = if map.is_empty() { String::new() } else { self.find_map(map).await? };
        if let Some(warning) = layered_map_warning(map, &found) {
            tracing::warn!(server = self.name, "{warning}");
        }
        let (before, settings) = tokio::try_join!(client.episode_info(), client.settings())?;
        self.let_run(client, &settings).await?;
        let _loading = Loading::begin(self);
        // A synchronous world would need ticks to get through the load, so it loads without its settings.
        let asked = client.load_episode(&found, true, ALL_MAP_LAYERS).await;
        asked.map_err(|error| load_error(&found, error))?;
        let loaded = async {
            loop {
                match client.without_deadline().episode_info().await {
                    Ok(episode) if episode.id != before.id => return Ok(()),
                    Err(error) if !error.is_episode_not_ready() => return Err(error),
                    _ => sleep(LOAD_POLL).await,
                }
            }
        };
        timeout(limit, loaded).await.map_err(|_| {
            let message =
                format!("the map did not load within {limit:?}; look at the server's log");
            Error::new(ErrorReason::SimulatorTimeout, message)
        })??;
        match after {
            AfterLoad::KeepSettings => drop(client.set_settings(&settings).await?),
            // The reset leaves streams waiting for slow readers; only this call ends that.
            AfterLoad::Defaults if settings.synchronous_mode => {
                client.set_settings(&client.settings().await?).await?;
            }
            AfterLoad::Defaults => {}
        }
        Ok(Loaded { replaced: before.id, episode: self.current_episode().await? })
    }

    /// Whether a load of ours is under way.
    pub(crate) fn is_loading_map(&self) -> bool {
        self.map_loads.load(Ordering::Relaxed) > 0
    }

    /// Whether a simulator that has gone was last seen in a load of ours.
    pub(crate) fn was_loading_map(&self) -> bool {
        self.is_loading_map() || self.load_was_cut.load(Ordering::Relaxed)
    }
}

struct Loading<'a>(&'a Simulator);

impl<'a> Loading<'a> {
    fn begin(simulator: &'a Simulator) -> Self {
        simulator.map_loads.fetch_add(1, Ordering::Relaxed);
        Self(simulator)
    }
}

impl Drop for Loading<'_> {
    fn drop(&mut self) {
        self.0.load_was_cut.store(self.0.client().is_err(), Ordering::Relaxed);
        self.0.map_loads.fetch_sub(1, Ordering::Relaxed);
    }
}
