//! What the checks have done to the world, and how it is undone.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use carlad_wire::{
    ALL_MAP_LAYERS, Actor, ActorId, Client, Command, Error, Settings, Transform, Weather,
};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{drive::RecordedDrive, report::Inconclusive::Skip, ticker::Ticker, waiter::Waiter};

/// No blueprint has this attribute. The daemon finds a lease's actors again by one like it.
pub const MARK: &str = "carlad_verify";
/// The shortest timeout for the calls of a restore, and for a map load.
const RESTORE_TIMEOUT: Duration = Duration::from_secs(120);
/// How far past the last known id to look for an actor whose spawn was never answered.
const UNKNOWN_IDS: u32 = 4096;

#[derive(Debug)]
pub struct Checker {
    pub client: Client,
    pub waiter: Waiter,
    pub cameras: bool,
    /// The settings as found. Set before the first change.
    pub original_settings: Option<Settings>,
    pub ticker: Option<Ticker>,
    pub car: Option<(Actor, Transform)>,
    /// The live actors that the checks spawned.
    pub spawned: Vec<ActorId>,
    pub highest_id: ActorId,
    pub recording: bool,
    pub drive: Option<RecordedDrive>,
    /// Set while only a reload can undo what was done.
    pub needs_reload: bool,
    /// The weather and the spectator's pose, which a reload resets.
    pub original_view: Option<(Option<Weather>, Transform)>,
    /// Why the remaining checks are skipped.
    skip_reason: Option<&'static str>,
}

impl Checker {
    pub fn new(
        client: Client,
        limit: Duration,
        cameras: bool,
        interrupted: CancellationToken,
    ) -> Self {
        Self {
            client,
            waiter: Waiter { timeout: limit, interrupted },
            cameras,
            original_settings: None,
            ticker: None,
            car: None,
            spawned: Vec::new(),
            highest_id: 0,
            recording: false,
            drive: None,
            needs_reload: false,
            original_view: None,
            skip_reason: None,
        }
    }

    pub fn skip_rest(&mut self, reason: &'static str) {
        self.skip_reason.get_or_insert(reason);
    }

    /// Skips the remaining checks after an error that would fail them all.
    pub fn skip_rest_if_fatal(&mut self, outcome: &Result<String>) {
        match outcome.as_ref().err().and_then(|error| error.downcast_ref::<Error>()) {
            Some(Error::Timeout { .. }) => self.skip_rest("the simulator stopped answering"),
            Some(error) if error.is_episode_not_ready() => self.skip_rest("no map is running yet"),
            Some(_) if self.client.is_closed() => self.skip_rest("the connection is lost"),
            _ => {}
        }
    }

    pub fn check_usable(&self) -> Result<()> {
        ensure!(!self.waiter.interrupted.is_cancelled(), Skip("interrupted".into()));
        self.skip_reason.map_or(Ok(()), |reason| bail!(Skip(reason.into())))
    }

    /// Returns once the new episode runs, with the default settings.
    pub async fn reload(&mut self) -> Result<()> {
        self.stop_ticking().await;
        let before = self.client.episode_info().await?.id;
        self.client.load_episode("", true, ALL_MAP_LAYERS).await?;
        let loaded = async {
            loop {
                match self.client.without_deadline().episode_info().await {
                    Ok(episode) if episode.id != before => return Ok(()),
                    Err(error) if !error.is_episode_not_ready() => return Err(error),
                    _ => sleep(Duration::from_millis(20)).await,
                }
            }
        };
        let limit = self.waiter.timeout.max(RESTORE_TIMEOUT);
        timeout(limit, loaded).await.with_context(|| format!("no new episode in {limit:?}"))??;
        self.needs_reload = false;
        self.spawned.clear();
        Ok(())
    }

    /// Tries every step even if one fails.
    pub async fn restore(&mut self) -> Result<String> {
        let Some(found) = self.original_settings.clone() else {
            bail!(Skip("nothing was changed".into()))
        };
        // An unread stream would freeze a synchronous world.
        self.stop_ticking().await;
        if self.client.is_closed() {
            self.client = Client::connect(self.client.peer()).await?;
        }
        self.client = self.client.with_deadline(self.waiter.timeout.max(RESTORE_TIMEOUT));

        let steps = [self.remove_actors().await, self.restore_view().await, {
            let applied = self.client.set_settings(&found).await;
            applied.map(drop).map_err(Into::into)
        }];
        if let Some(error) = steps.into_iter().find_map(Result::err) {
            bail!("{error}; the world may be synchronous or hold our actors, so restart it");
        }
        let now = self.client.settings().await?;
        ensure!(now == found, "the settings were {found:?}, and are now {now:?}");
        Ok("our actors are gone, and the settings are as they were found".into())
    }

    async fn remove_actors(&mut self) -> Result<()> {
        if self.recording {
            self.client.stop_recorder().await?;
        }
        if self.needs_reload {
            self.client.stop_replayer(true).await?;
            return self.reload().await;
        }
        let later: Vec<_> = (self.highest_id..).take(UNKNOWN_IDS as usize).collect();
        let orphans = self.client.actors(&later).await?.into_iter();
        let orphans = orphans.filter(|actor| actor.description.attribute(MARK).is_some());
        self.spawned.extend(orphans.map(|actor| actor.id));
        // Children come before their parents.
        let ours: Vec<_> = self.spawned.drain(..).rev().collect();
        let commands: Vec<_> = ours.iter().copied().map(Command::Destroy).collect();
        self.client.apply_batch(&commands, false).await?;
        let left = self.client.actors(&ours).await?.len();
        ensure!(left == 0, "{left} of our actors could not be destroyed");
        Ok(())
    }

    async fn restore_view(&self) -> Result<()> {
        let Some((weather, viewpoint)) = self.original_view else { return Ok(()) };
        self.client.set_transform(self.client.spectator().await?.id, viewpoint).await?;
        if let Some(weather) = weather {
            self.client.set_weather(weather).await?;
        }
        Ok(())
    }
}
