//! A play, in its order: check, stop what runs, take the scene from its holders, start.

use std::sync::Arc;

use carlad_api::v1::{self, ErrorReason, lease::EndReason};
use carlad_wire::{ActorId, same_map};
use futures::future::try_join_all;

use super::{WorldName, warnings};
use crate::{
    Error, Result,
    daemon::Daemon,
    lease::Guard,
    names::ReplayName,
    replay::{Checked, History, PlayOptions, Replay, ReplaySource, interrupt_holder_scripts},
    sensor::{Rig, take_out},
};

#[derive(Debug)]
pub(crate) struct Play {
    pub source: ReplaySource,
    pub options: PlayOptions,
    /// Makes a retry find its replay. Empty always plays anew.
    pub request_id: String,
}

impl Daemon {
    pub(crate) async fn play(&self, world: &WorldName, play: Play) -> Result<Arc<Replay>> {
        let history = self.replays.history(&self.resolve(world)?.0);
        // The play before may be loading a map, during which the server admits no change.
        history.idle().await;
        match history.repeat_of(&play.request_id) {
            Some(replay) => Ok(replay),
            None => self.play_under(&self.guard(world).await?, play).await,
        }
    }

    pub(crate) async fn play_under(&self, guard: &Guard, play: Play) -> Result<Arc<Replay>> {
        let (Play { source, options, request_id }, simulator) = (play, guard.simulator());
        let server = self.servers.get(&simulator.name)?;
        let history = self.replays.history(&server);
        let _turn = history.take_turn(guard).await?;
        if let Some(replay) = history.repeat_of(&request_id) {
            return Ok(replay);
        }
        let rig = guard.lease().map(|lease| Rig::of(lease)).unwrap_or_default();
        let check = async {
            // Shows whether this build's frames can be read, without which there is no position.
            let feed = simulator.feed().await?;
            simulator.snapshot().await?;
            Ok::<_, Error>((
                feed,
                self.replays.check(simulator, source, options, &rig.actor_ids()).await?,
            ))
        };
        let (_feed, mut checked) = guard.run(check).await??;

        history.stop_playing(guard, "another replay took its place").await?;
        self.recorders.interrupt(guard, "a replay began").await;
        if !checked.wanted.keep_scene {
            self.preempt(guard, &checked.recording).await?;
            checked.add_warnings(interrupt_holder_scripts(guard, &self.config.replay).await?);
            // The scripts may have taken a while.
            self.preempt(guard, &checked.recording).await?;
        }
        let must_load = !same_map(&simulator.current_episode().await?.map, &checked.map);
        let dialect = guard.client()?.dialect().await?;
        let replay = if rig.is_empty() || (checked.wanted.keep_scene && !must_load) {
            self.replays.start(guard, &history, checked, request_id).await?
        } else {
            self.start_with_sensors(guard, &history, checked, request_id).await?
        };
        warnings::add_to(&replay, guard, &server, dialect).await;
        Ok(replay)
    }

    /// Takes the lease's sensors out of the world for the start, and attaches them again.
    async fn start_with_sensors(
        &self,
        guard: &Guard,
        history: &Arc<History>,
        checked: Checked,
        request_id: String,
    ) -> Result<Arc<Replay>> {
        let old_actors = history.latest().map(|earlier| earlier.view().actors).unwrap_or_default();
        let taken_out = take_out(guard).await?;
        let replay = match self.replays.start(guard, history, checked, request_id).await {
            Ok(replay) => replay,
            Err(error) => {
                taken_out.restore(|_| None).await;
                return Err(error);
            }
        };
        // The sensors should not miss the start.
        let paused = replay.pause(guard).await;
        let new_actors = replay.view().actors;
        replay.add_warnings(taken_out.restore(|id| successor(id, &old_actors, &new_actors)).await);
        paused.and(replay.resume(&guard.for_undo()).await).and(guard.check()).map(|()| replay)
    }

    /// Ends the other leases that have sensors in this world or own its clock, and waits for them.
    async fn preempt(&self, guard: &Guard, recording: &str) -> Result<()> {
        guard.check()?;
        let mut others = self.leases.on(guard.simulator());
        others.retain(|lease| {
            guard.lease().is_none_or(|own| own.id != lease.id)
                && (lease.owns_clock()
                    || !Rig::of(lease).is_empty()
                    || lease.check_active().is_err())
        });
        for lease in &others {
            lease.end(EndReason::Preempted, format!("a replay of {recording} took the scene"));
        }
        guard.run(try_join_all(others.iter().map(|lease| lease.finished()))).await?.map(drop)
    }

    /// The server's latest replay, if the name fits it.
    pub(crate) fn replay(&self, name: &ReplayName) -> Result<Arc<Replay>> {
        let server = self.servers.get(&name.server)?;
        let not_found = |message| Error::new(ErrorReason::ReplayNotFound, message);
        let latest = self.replays.history(&server).latest().ok_or_else(|| {
            not_found(format!("carlad has played nothing on servers/{}; play first", server.id))
        })?;
        match &name.uid {
            Some(uid) if *uid != latest.view().uid => Err(not_found(format!(
                "the latest replay on servers/{} is {}, not {uid:?}; it was left alone",
                server.id,
                latest.view().uid
            ))),
            _ => Ok(latest),
        }
    }

    pub(crate) async fn set_replay_speed(
        &self,
        name: &ReplayName,
        lease: String,
        factor: f64,
    ) -> Result<Arc<Replay>> {
        let world = WorldName { server: name.server.clone(), lease };
        let (guard, replay) = (self.guard(&world).await?, self.replay(name)?);
        replay.set_speed(&guard, factor).await.map(|()| replay)
    }

    /// Waits for a play that is under way, and stops that if the name fits it.
    pub(crate) async fn stop_replay(
        &self,
        name: &ReplayName,
        lease: String,
        keep_actors: bool,
    ) -> Result<Arc<Replay>> {
        let history = self.replays.history(&self.servers.get(&name.server)?);
        history.idle().await;
        let replay = self.replay(name)?;
        if replay.has_lost_its_simulator() {
            replay.ended().await;
            return Ok(replay);
        }
        let guard = self.guard(&WorldName { server: name.server.clone(), lease }).await?;
        let _turn = history.take_turn(&guard).await?;
        let replay = self.replay(name)?;
        replay.stop(&guard, keep_actors).await.map(|()| replay)
    }
}

/// The new live actor for the recorded one that `parent` was in the replay before.
fn successor(parent: ActorId, old: &[v1::ReplayActor], new: &[v1::ReplayActor]) -> Option<ActorId> {
    let recorded =
        |actor: &'_ v1::ReplayActor| v1::ReplayActor { live_id: 0, r#match: 0, ..actor.clone() };
    let before = recorded(old.iter().find(|actor| actor.live_id == parent)?);
    new.iter().find(|it| recorded(it) == before).map(|it| it.live_id).filter(|id| *id != 0)
}
