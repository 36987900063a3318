//! What the checks have done to the world, and how it is undone.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use carlad_wire::{
    ALL_MAP_LAYERS, Actor, ActorId, Client, Command, Error, Settings, Transform, Weather,
};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Lenient::Skip, actors::MARK, clock::Clock, replay::Take};

/// The least that a restore waits for an answer, and for a map.
const RESTORE_PATIENCE: Duration = Duration::from_secs(120);
/// How far past the last known id to look for an actor whose spawn was never answered.
const STRAY_IDS: u32 = 4096;

#[derive(Debug)]
pub struct Trial {
    pub client: Client,
    pub patience: Patience,
    pub cameras: bool,
    /// The settings as found. Set before the first change.
    pub found: Option<Settings>,
    pub clock: Option<Clock>,
    pub car: Option<(Actor, Transform)>,
    /// Ours, and alive.
    pub spawned: Vec<ActorId>,
    pub highest_id: ActorId,
    pub recording: bool,
    pub take: Option<Take>,
    /// Set while only a reload can undo what was done.
    pub reload_owed: bool,
    /// What a reload resets.
    pub scenery: Option<(Option<Weather>, Transform)>,
    /// Why the remaining checks are skipped.
    halted: Option<&'static str>,
}

/// Bounds a wait for a stream. Calls are never dropped, so that no actor's id is lost.
#[derive(Clone, Debug)]
pub struct Patience {
    pub limit: Duration,
    interrupted: CancellationToken,
}

impl Patience {
    /// `None` if it takes longer than `limit`.
    pub async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = T>,
    ) -> Result<Option<T>> {
        tokio::select! {
            biased;
            () = self.interrupted.cancelled() => bail!(Skip("interrupted".into())),
            outcome = timeout(limit, work) => Ok(outcome.ok()),
        }
    }

    pub async fn wait_for<T>(&self, what: &str, work: impl Future<Output = T>) -> Result<T> {
        let limit = self.limit;
        self.within(limit, work).await?.with_context(|| format!("{what} did not come in {limit:?}"))
    }
}

impl Trial {
    pub fn new(
        client: Client,
        limit: Duration,
        cameras: bool,
        interrupted: CancellationToken,
    ) -> Self {
        Self {
            client,
            patience: Patience { limit, interrupted },
            cameras,
            found: None,
            clock: None,
            car: None,
            spawned: Vec::new(),
            highest_id: 0,
            recording: false,
            take: None,
            reload_owed: false,
            scenery: None,
            halted: None,
        }
    }

    pub fn halt(&mut self, reason: &'static str) {
        self.halted.get_or_insert(reason);
    }

    /// Gives up on a simulator that would only make every other check fail too.
    pub fn note(&mut self, outcome: &Result<String>) {
        match outcome.as_ref().err().and_then(|error| error.downcast_ref::<Error>()) {
            Some(Error::Timeout { .. }) => self.halt("the simulator stopped answering"),
            Some(error) if error.is_episode_not_ready() => self.halt("no map is running yet"),
            Some(_) if self.client.is_closed() => self.halt("the connection is lost"),
            _ => {}
        }
    }

    pub fn check_usable(&self) -> Result<()> {
        ensure!(!self.patience.interrupted.is_cancelled(), Skip("interrupted".into()));
        self.halted.map_or(Ok(()), |reason| bail!(Skip(reason.into())))
    }

    /// Returns once the new episode runs, with the default settings.
    pub async fn reload(&mut self) -> Result<()> {
        self.clock = None;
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
        let limit = self.patience.limit.max(RESTORE_PATIENCE);
        timeout(limit, loaded).await.with_context(|| format!("no new episode in {limit:?}"))??;
        self.reload_owed = false;
        self.spawned.clear();
        Ok(())
    }

    /// Tries every step even if one fails.
    pub async fn restore(&mut self) -> Result<String> {
        let Some(found) = self.found.clone() else { bail!(Skip("nothing was changed".into())) };
        // An unread stream would freeze a synchronous world.
        self.clock = None;
        if self.client.is_closed() {
            self.client = Client::connect(self.client.peer()).await?;
        }
        self.client = self.client.with_deadline(self.patience.limit.max(RESTORE_PATIENCE));

        let steps = [self.remove_traces().await, self.restore_scenery().await, {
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

    async fn remove_traces(&mut self) -> Result<()> {
        if self.recording {
            self.client.stop_recorder().await?;
        }
        if self.reload_owed {
            self.client.stop_replayer(true).await?;
            return self.reload().await;
        }
        let later: Vec<_> = (self.highest_id..).take(STRAY_IDS as usize).collect();
        let strays = self.client.actors(&later).await?.into_iter();
        let strays = strays.filter(|actor| actor.description.attribute(MARK).is_some());
        self.spawned.extend(strays.map(|actor| actor.id));
        // Children come before their parents.
        let ours: Vec<_> = self.spawned.drain(..).rev().collect();
        let commands: Vec<_> = ours.iter().copied().map(Command::Destroy).collect();
        self.client.apply_batch(&commands, false).await?;
        let left = self.client.actors(&ours).await?.len();
        ensure!(left == 0, "{left} of our actors could not be destroyed");
        Ok(())
    }

    async fn restore_scenery(&self) -> Result<()> {
        let Some((weather, viewpoint)) = self.scenery else { return Ok(()) };
        self.client.set_transform(self.client.spectator().await?.id, viewpoint).await?;
        if let Some(weather) = weather {
            self.client.set_weather(weather).await?;
        }
        Ok(())
    }
}
