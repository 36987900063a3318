//! A play, in its order: check, stop what runs, load the map, clear the scene, start.

use std::{sync::Arc, time::SystemTime};

use carlad_api::v1::{self, replay::State};
use carlad_wire::{Actor, ActorId, same_map};
use futures::{FutureExt, TryFutureExt, future::OptionFuture};
use tokio::sync::watch;
use tracing::Instrument;

use super::{
    Replay,
    cast::{Cast, Roll},
    checks::{Checked, check},
    clock::Clock,
    follower::follow,
    job::{Running, Work, set_speed},
    lookout::Lookout,
    plan::{Plan, listing},
    record::{Ledger, Record},
    scene::{self, Switches},
    stage::Stage,
    timeline::Timeline,
};
use crate::{
    Error, Result,
    daemon::{Access, Daemon},
    names::fresh_id,
    sensor::park,
    simulator::AfterLoad,
};

const MAX_REQUEST_ID_BYTES: usize = 256;
/// Ids count on from a recording's highest. The search for actors does not follow an absurd one.
const MAX_SEARCHED_ID: ActorId = 1 << 20;

/// Runs to its end even if the caller goes away.
pub(crate) async fn play(
    daemon: &Arc<Daemon>,
    request: v1::PlayReplayRequest,
) -> Result<Arc<Replay>> {
    let daemon = daemon.clone();
    tokio::spawn(async move { take_turn(&daemon, request).await }.in_current_span()).await?
}

async fn take_turn(daemon: &Daemon, request: v1::PlayReplayRequest) -> Result<Arc<Replay>> {
    let v1::PlayReplayRequest { server, lease, source, options, request_id } = request;
    if request_id.len() > MAX_REQUEST_ID_BYTES {
        return Err(Error::invalid(format!("request_id takes up to {MAX_REQUEST_ID_BYTES} bytes")));
    }
    let stage = daemon.replays.stage(&match lease.as_str() {
        "" => daemon.servers.get(&server)?,
        lease => daemon.leases.active(lease)?.server.clone(),
    });
    let _turn = stage.turn.lock().await;
    if let Some(replay) = stage.repeat_of(&request_id) {
        return Ok(replay);
    }

    let (access, wishes) = (daemon.access(&server, &lease)?, options.unwrap_or_default());
    // Shows whether this build's frames can be read, without which there is no position.
    let _feed = access.simulator.feed().await?;
    access.simulator.snapshot().await?;
    let checked = check(daemon, &access, source, &wishes).await?;
    // The checks take a while, in which the caller's lease may end.
    daemon.access(&server, &lease)?;
    Play { daemon, stage: &stage, access, wishes, request_id }.run(checked).await
}

struct Play<'a> {
    daemon: &'a Daemon,
    stage: &'a Arc<Stage>,
    access: Access,
    wishes: v1::ReplayOptions,
    request_id: String,
}

impl Play<'_> {
    async fn run(&self, mut checked: Checked) -> Result<Arc<Replay>> {
        let Self { daemon, stage, access: Access { simulator, lease, .. }, wishes, .. } = self;
        let earlier = stage.latest();
        if let Some(earlier) = earlier.as_ref().filter(|earlier| !earlier.simulator.has_ended()) {
            earlier.halt(State::Stopped, "another replay took its place").await?;
        }
        // Another client's replay too, whose remaining spawns CARLA would run at the start of ours.
        simulator.client()?.stop_replayer(true).await?;
        daemon.store.recorders.interrupt(simulator, "a replay began").await;
        if !wishes.keep_scene {
            scene::preempt(&daemon.leases, simulator, lease.as_ref(), &checked.recording).await?;
            let stayed = scene::dismiss_holders(&simulator.client()?, &daemon.config.replay).await;
            checked.plan.warnings.extend(stayed);
        }

        let must_load = !same_map(&simulator.current_episode().await?.map, &checked.map);
        let disturbs = must_load || !wishes.keep_scene;
        let Some(lease) = lease.as_ref().filter(|lease| disturbs && !lease.rig.is_empty()) else {
            return self.set_scene_and_start(checked, must_load).await;
        };
        let old_cast = earlier.map(|earlier| earlier.view().actors).unwrap_or_default();
        let parked = park(lease).await?;
        let replay = match self.set_scene_and_start(checked, must_load).await {
            Ok(replay) => replay,
            Err(error) => {
                parked.restore(|_| None).await;
                return Err(error);
            }
        };
        // The sensors should not miss the start.
        let paused = replay.pause().await;
        let new_cast = replay.view().actors;
        let warnings = parked.restore(|parent| successor(parent, &old_cast, &new_cast)).await;
        replay.view.send_modify(|view| view.warnings.extend(warnings));
        paused.and(replay.resume().await).map(|()| replay)
    }

    async fn set_scene_and_start(&self, mut checked: Checked, load: bool) -> Result<Arc<Replay>> {
        let Self { daemon, stage, access: Access { simulator, lease, .. }, wishes, .. } = self;
        let own_clock = lease.as_ref().is_some_and(|lease| lease.owns_clock());
        let keep_clock = own_clock || wishes.keep_scene;
        if load {
            let after = if keep_clock { AfterLoad::KeepSettings } else { AfterLoad::Defaults };
            simulator.load_map(&checked.map, after, daemon.config.simulator.hang_grace).await?;
        }
        let client = simulator.client()?;
        if !keep_clock {
            scene::free_clock(&client).await?;
        } else if !own_clock && client.settings().await?.synchronous_mode {
            let warning = "the world is synchronous, so the replay advances only when it is ticked";
            checked.plan.warnings.push(warning.into());
        }
        if !wishes.keep_scene {
            // Earlier replays' props are not traffic, but must go as well.
            for earlier in stage.replays() {
                earlier.remove_actors().await?;
            }
            scene::destroy(&client, scene::traffic(simulator).await?).await?;
        }
        stage.prune().await?;
        scene::disown_destroyed(&daemon.leases, simulator).await?;

        // A teardown of the lease waits for this, and then finds the replay to undo.
        let mut change =
            OptionFuture::from(lease.as_ref().map(|lease| lease.change())).await.transpose()?;
        let replay = self.start(checked).await?;
        stage.add(replay.clone());
        if let Some((change, lease)) = change.as_mut().zip(lease.as_ref()) {
            let (stage, lease) = (Arc::clone(stage), lease.name());
            change.on_teardown(move || stage.clone().undo(lease.clone()).boxed());
        }
        let counted = replay.look(&mut *replay.work.lock().await, None).await;
        simulator.spawn_user(follow(replay.clone()));
        counted.map(|()| replay)
    }

    async fn start(&self, mut checked: Checked) -> Result<Arc<Replay>> {
        let Self { daemon, access: Access { simulator, lease, .. }, wishes, .. } = self;
        let (feed, episode) = (simulator.feed().await?, simulator.current_episode().await?.id);
        let before = self.bystanders(&mut checked).await?;
        let mut view = self.view(&checked);
        let Checked { path, file, scene, survey, plan, options, .. } = checked;
        let highest = plan.parts.iter().map(|part| part.spawn.id).max().unwrap_or(0);
        let highest_id = highest.min(MAX_SEARCHED_ID);
        simulator.saw_new_actor(highest_id);
        let cast = Cast::new(plan.parts, plan.start, &before);
        let record = Record {
            view: view.clone(),
            began: SystemTime::now(),
            episode,
            ends_with_daemon: lease.as_ref().is_some_and(|lease| !lease.terms.exclusive),
            highest_id,
            running: true,
            claim: cast.claim(),
        };
        let mut ledger = Ledger::open(daemon.replays.journal.clone(), record)?;

        // The call runs every event up to the start, which in a long recording takes a while.
        let client = simulator.client()?.with_deadline(daemon.config.simulator.hang_grace);
        let (ignore_hero, ignore_spectator) = (wishes.ignore_hero, !wishes.replay_spectator);
        let switches = Switches { factor: plan.factor, ignore_hero, ignore_spectator };
        let started = switches.set(&client).and_then(|()| client.replay(&path, &options));
        view.summary = match started.await {
            Ok(summary) => summary.text,
            Err(refusal @ carlad_wire::Error::Recording(_)) => {
                ledger.settle(Roll::new());
                Switches::DEFAULT.set(&client).await?;
                return Err(refusal.into());
            }
            Err(unknown_outcome) => {
                let error = Error::from(unknown_outcome);
                self.stage.take_back(ledger.abandon(simulator.clone(), &error));
                return Err(error);
            }
        };
        let timeline = Timeline::new(plan.start, plan.end, plan.factor);
        let mut clock = Clock::start(timeline, episode, feed);

        let mut lookout = Lookout::new(cast, scene);
        lookout.allow_for(plan.factor);
        let running = Some(Running { lookout, began: clock.now(), pauses: 0, _file: file });
        Ok(Arc::new(Replay {
            simulator: simulator.clone(),
            episode,
            request_id: self.request_id.clone(),
            info: survey.info,
            view: watch::Sender::new(view),
            clock: clock.into(),
            work: Work { running, ledger }.into(),
        }))
    }

    /// The live actors that will never be this replay's to remove.
    async fn bystanders(&self, checked: &mut Checked) -> Result<Vec<Actor>> {
        let Plan { parts, start, .. } = &checked.plan;
        // One that comes later would not be claimed by an early stop.
        let spawns =
            parts.iter().filter(|part| part.lives_in(*start, *start)).map(|part| &part.spawn);
        let expected: Roll = spawns.map(|spawn| (spawn.id, spawn.blueprint.clone())).collect();
        let (mut before, _) = self.access.simulator.actors().await?;
        // The replayer takes over a live actor that has a recorded one's id and blueprint.
        for earlier in self.stage.replays() {
            let inherited = earlier.hand_over(&expected).await;
            before.retain(|actor| !inherited.contains_key(&actor.id));
        }
        let taken_over = before.iter().filter(|actor| {
            let is_scenery = actor.type_id().starts_with("static.");
            !is_scenery && expected.get(&actor.id).is_some_and(|name| name == actor.type_id())
        });
        let taken_over: Vec<_> = taken_over.map(|actor| actor.id).collect();
        if !taken_over.is_empty() {
            checked.plan.warnings.push(format!(
                "the replay will move the live actors {}, which have a recorded actor's id and \
                 blueprint",
                listing(taken_over)
            ));
        }
        Ok(before)
    }

    fn view(&self, checked: &Checked) -> v1::Replay {
        let (Access { simulator, lease, .. }, plan) = (&self.access, &checked.plan);
        let mut view = v1::Replay {
            name: format!("{}/replay", simulator.name),
            uid: fresh_id(),
            recording: checked.recording.clone(),
            map: checked.map.clone(),
            generation: simulator.generation,
            lease: lease.as_ref().map(|lease| lease.name()).unwrap_or_default(),
            total_seconds: checked.survey.duration,
            start_seconds: plan.start,
            end_seconds: plan.end,
            position_seconds: plan.start,
            follow_id: plan.follow_id,
            warnings: plan.warnings.clone(),
            skipped_checks: checked.skipped_checks.clone(),
            ..Default::default()
        };
        set_speed(&mut view, plan.factor);
        view
    }
}

/// The new live actor for the recorded one that `parent` played in the replay before.
fn successor(parent: ActorId, old: &[v1::ReplayActor], new: &[v1::ReplayActor]) -> Option<ActorId> {
    let part =
        |actor: &'_ v1::ReplayActor| v1::ReplayActor { live_id: 0, r#match: 0, ..actor.clone() };
    let played = part(old.iter().find(|actor| actor.live_id == parent)?);
    new.iter().find(|actor| part(actor) == played).map(|actor| actor.live_id).filter(|id| *id != 0)
}
