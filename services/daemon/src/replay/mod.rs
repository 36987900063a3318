//! Replays as jobs.
//!
//! CARLA's replayer reports errors as successful text, never reports progress or an end, and
//! leaves its actors behind. [`play`] checks first and then starts it; from there a [`Replay`]
//! works out the rest from the frames of the world.

mod cast;
mod checks;
mod clock;
mod ending;
mod follower;
mod job;
mod lookout;
mod plan;
mod play;
mod record;
mod scene;
mod stage;
mod survey;
mod timeline;

use std::{collections::HashMap, sync::Arc, time::Duration};

use carlad_api::v1::{ErrorReason, replay::State};
use carlad_launch::HolderPattern;
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, de};
use tokio::sync::{OwnedMutexGuard, oneshot};

pub(crate) use self::{job::Replay, plan::listing, play::play};
use self::{record::Record, stage::Stage};
use crate::{
    Error, Result,
    config::seconds,
    daemon::Daemon,
    journal::Journal,
    server::{Server, Servers},
    simulator::Simulator,
};

/// The `[replay]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ReplayConfig {
    /// More scripts to interrupt before a play, each a file name and the arguments it must have.
    #[serde(deserialize_with = "patterns")]
    pub holders: Vec<HolderPattern>,
    /// How long a play waits for the scripts that it interrupted.
    #[serde(rename = "holder_grace_seconds", deserialize_with = "seconds")]
    pub holder_grace: Duration,
}

impl Default for ReplayConfig {
    fn default() -> Self {
        Self { holders: Vec::new(), holder_grace: Duration::from_secs(20) }
    }
}

fn patterns<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<HolderPattern>, D::Error> {
    let texts = Vec::<String>::deserialize(input)?;
    texts.iter().map(|text| text.parse().map_err(de::Error::custom)).collect()
}

#[derive(Debug)]
pub(crate) struct Replays {
    journal: Arc<Journal>,
    /// By the server's name.
    stages: Mutex<HashMap<String, Arc<Stage>>>,
}

impl Replays {
    /// Takes over an earlier daemon's replays. Their clocks are lost, so none goes on.
    pub(crate) fn recover(journal: Arc<Journal>, servers: &Servers) -> Result<Self> {
        let replays = Self { journal: journal.clone(), stages: Mutex::default() };
        let mut records = journal.all::<Record>()?;
        records.sort_by_key(|(_, record)| record.began);
        for (uid, record) in records {
            let server = servers.get(server_name(&record.view.name)).ok();
            let simulator = server.as_ref().and_then(|server| server.status().simulator);
            let simulator = simulator.filter(|found| found.generation == record.view.generation);
            let Some((server, simulator)) = server.zip(simulator) else {
                journal.remove::<Record>(&uid);
                continue;
            };
            let (stage, replay) =
                (replays.stage(&server), record::recover(journal.clone(), record, simulator));
            stage.add(replay);
        }
        for stage in replays.stages.lock().values() {
            // Nothing else knows the stage yet, so its turn is free, and no play can come first.
            let (turn, left) = (stage.turn.clone().try_lock_owned(), stage.replays());
            tokio::spawn(async move {
                for replay in left {
                    record::wind_up(&replay).await;
                }
                drop(turn);
            });
        }
        Ok(replays)
    }

    fn stage(&self, server: &Arc<Server>) -> Arc<Stage> {
        let mut stages = self.stages.lock();
        stages.retain(|_, stage| stage.server.strong_count() > 0);
        let new = || Arc::new(Stage::new(server));
        let stage = stages.entry(format!("servers/{}", server.id)).or_insert_with(new);
        if !stage.server.ptr_eq(&Arc::downgrade(server)) {
            *stage = new();
        }
        stage.clone()
    }

    /// Keeps plays off a server, for something that a play would cut short.
    pub(crate) async fn turn(&self, server: &Arc<Server>) -> OwnedMutexGuard<()> {
        self.stage(server).turn.clone().lock_owned().await
    }

    /// The latest replay of this generation, running or not.
    fn latest_on(&self, simulator: &Simulator) -> Option<Arc<Replay>> {
        let latest = self.stages.lock().get(&simulator.name)?.latest();
        latest.filter(|replay| std::ptr::eq(&*replay.simulator, simulator))
    }

    /// Stops a running replay and keeps its actors, ahead of something that would stop it anyway.
    pub(crate) async fn interrupt(&self, simulator: &Simulator, why: &str) {
        let Some(replay) = self.latest_on(simulator) else { return };
        if let Err(error) = replay.halt(State::Stopped, why).await {
            tracing::warn!(server = simulator.name, %error, "cannot stop the replay");
        }
    }

    /// Runs `work` with any running replay at speed 0. It goes on even if this call is dropped.
    pub(crate) async fn while_paused<T>(
        &self,
        simulator: &Simulator,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Some(replay) = self.latest_on(simulator) else { return work.await };
        let ((tell, paused), (done, over)) = (oneshot::channel(), oneshot::channel::<()>());
        let holding = tokio::spawn(async move {
            let _ = tell.send(replay.pause().await);
            let _ = over.await;
            replay.resume().await
        });
        let outcome = match paused.await {
            Ok(Err(error)) => Err(error),
            _ => work.await,
        };
        drop(done);
        let resumed = holding.await?;
        outcome.and_then(|value| resumed.map(|()| value))
    }
}

fn server_name(name: &str) -> &str {
    name.strip_suffix("/replay").filter(|server| *server != "servers").unwrap_or(name)
}

/// A server's latest replay, by its own name or the server's.
pub(crate) fn latest(daemon: &Daemon, name: &str) -> Result<Arc<Replay>> {
    let server = daemon.servers.get(server_name(name))?;
    daemon.replays.stage(&server).latest().ok_or_else(|| {
        let message = format!("carlad has played nothing on servers/{}; play first", server.id);
        Error::new(ErrorReason::ReplayNotFound, message)
    })
}

pub(crate) async fn set_speed(
    daemon: &Daemon,
    name: &str,
    lease: &str,
    factor: f64,
) -> Result<Arc<Replay>> {
    let _access = daemon.access(server_name(name), lease)?;
    let replay = latest(daemon, name)?;
    replay.set_speed(factor).await.map(|()| replay)
}

/// Waits for a play that is under way, and stops that.
pub(crate) async fn stop(
    daemon: &Daemon,
    name: &str,
    lease: &str,
    keep_actors: bool,
) -> Result<Arc<Replay>> {
    let stage = daemon.replays.stage(&daemon.servers.get(server_name(name))?);
    let _turn = stage.turn.lock().await;
    let replay = latest(daemon, name)?;
    if replay.simulator.has_ended() {
        replay.ended().await;
    } else {
        let _access = daemon.access(server_name(name), lease)?;
        replay.stop(keep_actors).await?;
    }
    Ok(replay)
}

#[cfg(test)]
mod tests {
    use crate::Config;

    #[test]
    fn a_bad_holder_pattern_is_refused_with_the_configuration() {
        let error = toml::from_str::<Config>("[replay]\nholders = ['bin/run.py']").unwrap_err();
        assert!(error.to_string().contains("without a folder"), "{error}");
    }

    #[test]
    fn a_server_may_be_called_replay() {
        let names = ["servers/sim/replay", "sim", "servers/replay", "servers/replay/replay"];
        let servers = ["servers/sim", "sim", "servers/replay", "servers/replay"];
        assert_eq!(names.map(super::server_name), servers);
    }
}
