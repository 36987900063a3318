//! Starts a checked replay: loads its map, clears the scene, and starts the replayer.

use std::{sync::Arc, time::SystemTime};

use carlad_api::v1;
use carlad_dataset::weather::weather_view;
use carlad_wire::{Actor, ActorId, Release, Weather, same_map};
use futures::TryFutureExt;
use tokio::sync::watch;

use super::{
    Checked, History, Replay, Replays,
    clear::{self, ReplayerSettings},
    clock::ReplayClock,
    copy::PlayedCopy,
    handle::{Running, Work, set_speed},
    matching::{ActorSet, Matcher},
    plan::ReplayPlan,
    progress::follow,
    recovery::{JournalRow, Record},
    timeline::Timeline,
    tracker::Tracker,
    weather::{self, RestoreWeather},
};
use crate::{
    Error, Result,
    lease::{Change, Guard},
    names::{fresh_id, listing},
    simulator::{AfterLoad, Runs},
};

/// Ids count on from a recording's highest. The search for actors does not follow an absurd one.
const MAX_SEARCHED_ID: ActorId = 1 << 20;

impl Replays {
    /// The caller holds the history's turn, and has stopped what played before.
    pub(crate) async fn start(
        &self,
        guard: &Guard,
        history: &Arc<History>,
        mut checked: Checked,
        request_id: String,
    ) -> Result<Arc<Replay>> {
        let start = Start { replays: self, guard, history };
        let mut change = guard.change().await?;
        if !checked.wanted.keep_scene || checked.wanted.sets_weather() {
            RestoreWeather::for_others(guard, &self.leases).await?;
        }
        let before = weather::current(guard).await?;
        start.prepare_world(&mut change, &mut checked).await?;
        if let Some(found) = before.filter(|_| checked.wanted.sets_weather()) {
            RestoreWeather::register(guard, &self.journal, found).await?;
        }
        let weather = weather::set(guard, before, checked.wanted.weather.as_ref()).await?;
        let weather = weather.filter(|_| !checked.wanted.replay_weather);
        start.redirect_spectator(&mut checked).await?;
        let replay = start.start_replayer(checked, weather, request_id).await?;
        history.add(guard, replay.clone());
        let counted = replay.observe(&mut *replay.work.lock().await, None).await;
        // After a lost connection, the task that follows the replay tries again.
        let _ = guard.run(replay.restore_collision(guard, &[])).await;
        tokio::spawn(follow(replay.clone(), guard.for_background()));
        counted.map(|()| replay)
    }
}

struct Start<'a> {
    replays: &'a Replays,
    guard: &'a Guard,
    history: &'a Arc<History>,
}

impl Start<'_> {
    async fn prepare_world(&self, change: &mut Change<'_>, checked: &mut Checked) -> Result<()> {
        let Self { replays, guard, history } = self;
        let (simulator, keep_scene) = (guard.simulator(), checked.wanted.keep_scene);
        // Only a lease's own teardown gives up its clock.
        let keep_clock = keep_scene || change.is_clock_owned();
        if !same_map(&simulator.current_episode().await?.map, &checked.map) {
            let after = if keep_clock { AfterLoad::KeepSettings } else { AfterLoad::Defaults };
            let loading = change.load_map(&checked.map, after, replays.config.simulator.hang_grace);
            loading.await.map_err(|error| super::map::advise(error, &checked.wanted))?;
        }
        let own_clock = guard.lease().is_some_and(|it| it.owns_clock());
        let needs_ticks_of_another = match keep_clock {
            true => !own_clock && guard.client()?.settings().await?.synchronous_mode,
            false => clear::free_clock(guard).await? == Runs::AtTicksOfAnother,
        };
        if needs_ticks_of_another {
            let warning = "the world is synchronous, so the replay advances only when it is ticked";
            checked.plan.warnings.push(warning.into());
        }
        if !keep_scene {
            // Earlier replays' props are not traffic, but must go as well.
            for earlier in history.replays() {
                earlier.remove_actors(change).await?;
            }
            change.destroy(clear::traffic(simulator).await?).await?;
        }
        history.prune().await?;
        change.forget_destroyed(&replays.leases.on(simulator)).await
    }

    /// CARLA spawns no spectator. It gives the recorded one's poses to the live actor with that id,
    /// and the live spectator's id is known only once the map is loaded.
    async fn redirect_spectator(&self, checked: &mut Checked) -> Result<()> {
        let Checked { wanted, plan, original, copy, summary, .. } = checked;
        let recorded = &summary.recorded_actors;
        let spectator = recorded.iter().position(|it| it.spawn.blueprint == "spectator");
        let Some(index) = spectator.filter(|_| wanted.replay_spectator) else { return Ok(()) };
        let live = self.guard.client()?.spectator().await?.id;
        let holder = recorded
            .iter()
            .map(|it| &it.spawn)
            .find(|it| it.id == live && it.blueprint != "spectator");
        if let Some(other) = holder {
            plan.warnings.push(format!(
                "the spectator cannot move as recorded, as a recorded {} has its id, {live}",
                other.blueprint
            ));
        } else if let Some(original) = original.clone() {
            plan.changes.unspawned.insert(index, Some(live));
            *copy = Some(PlayedCopy::write(&self.replays.store, original, plan).await?);
        }
        Ok(())
    }

    async fn start_replayer(
        &self,
        mut checked: Checked,
        weather: Option<Weather>,
        request_id: String,
    ) -> Result<Arc<Replay>> {
        let Self { replays, guard, .. } = self;
        let simulator = guard.simulator();
        let (feed, episode) = (simulator.feed().await?, simulator.current_episode().await?.id);
        let takes_over = guard.client()?.dialect().await?.release() != Release::Development;
        let before = self.bystanders(&mut checked, takes_over).await?;
        let mut view = v1::Replay { weather: weather.map(weather_view), ..self.view(&checked) };
        let Checked { recording, wanted, mut copy, plan, options, .. } = checked;
        let path = copy.as_ref().map_or(recording, PlayedCopy::path);
        let scene = copy.as_mut().and_then(|copy| copy.scene.take());
        let highest = plan
            .recorded_actors
            .iter()
            .map(|recorded_actor| recorded_actor.spawn.id)
            .max()
            .unwrap_or(0);
        let highest_id = highest.min(MAX_SEARCHED_ID);
        simulator.saw_new_actor(highest_id);
        let mut matcher = Matcher::new(plan.recorded_actors, plan.start, &before);
        matcher.takes_over = takes_over;
        let record = Record {
            view: view.clone(),
            began: SystemTime::now(),
            episode,
            ends_with_daemon: guard.lease().is_some_and(|lease| !lease.grant().exclusive),
            highest_id,
            running: true,
            claim: matcher.claim(),
        };
        // The call runs every event up to the start, which in a long recording takes a while.
        let client = guard.client()?.with_deadline(replays.config.simulator.hang_grace);
        let mut journal_row = JournalRow::open(replays.journal.clone(), record).await?;

        let (ignore_hero, ignore_spectator) = (wanted.ignore_hero, !wanted.replay_spectator);
        let settings = ReplayerSettings { factor: plan.factor, ignore_hero, ignore_spectator };
        let started = settings.set(&client).and_then(|()| client.replay(&path, &options));
        view.summary = match started.await {
            Ok(summary) => summary.text,
            Err(refusal @ carlad_wire::Error::Recording(_)) => {
                journal_row.settle(ActorSet::new());
                ReplayerSettings::DEFAULT.set(&client).await?;
                return Err(refusal.into());
            }
            Err(unknown_outcome) => {
                let mut error = Error::from(unknown_outcome);
                if let Some(warning) = copy.as_ref().and_then(PlayedCopy::warning) {
                    error = Error::new(error.reason(), format!("{error}; {warning}"));
                }
                self.history.roll_back(guard, journal_row.abandon(simulator.clone(), &error));
                return Err(error);
            }
        };
        let timeline = Timeline::new(plan.start, plan.end, plan.factor);
        let mut clock = ReplayClock::start(timeline, episode, feed);

        let mut tracker = Tracker::new(matcher, scene);
        tracker.allow_for(plan.factor);
        let running = Some(Running { tracker, began: clock.now(), pauses: 0, copy });
        Ok(Arc::new(Replay {
            simulator: simulator.clone(),
            episode,
            request_id,
            view: watch::Sender::new(view),
            clock: clock.into(),
            collisions: Default::default(),
            work: Work { running, journal_row }.into(),
        }))
    }

    /// The live actors that will never be this replay's to remove.
    async fn bystanders(&self, checked: &mut Checked, takes_over: bool) -> Result<Vec<Actor>> {
        let ReplayPlan { recorded_actors, start, .. } = &checked.plan;
        // One that comes later would not be claimed by an early stop.
        let spawns = recorded_actors
            .iter()
            .filter(|recorded_actor| takes_over && recorded_actor.lives_in(*start, *start))
            .map(|recorded_actor| &recorded_actor.spawn);
        let expected: ActorSet = spawns.map(|spawn| (spawn.id, spawn.blueprint.clone())).collect();
        let (mut before, _) = self.guard.simulator().actors().await?;
        // A release's replayer takes over a live actor that has a recorded one's id and blueprint.
        for earlier in self.history.replays() {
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
        let (simulator, lease, plan) = (self.guard.simulator(), self.guard.lease(), &checked.plan);
        let mut view = v1::Replay {
            name: format!("{}/replay", simulator.name),
            uid: fresh_id(),
            recording: checked.recording.clone(),
            map: checked.map.clone(),
            generation: simulator.generation,
            lease: lease.map(|lease| lease.name()).unwrap_or_default(),
            total_seconds: checked.summary.duration,
            start_seconds: plan.start,
            end_seconds: plan.end,
            position_seconds: plan.start,
            follow_id: plan.follow_id,
            warnings: plan.warnings.clone(),
            substitutions: plan.substitutions.clone(),
            skipped_checks: checked.skipped_checks.clone(),
            ..Default::default()
        };
        set_speed(&mut view, plan.factor);
        view
    }
}
