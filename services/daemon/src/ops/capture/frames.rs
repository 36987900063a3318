//! Steps a replay, and gives each frame's ground truth and measurements.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use carlad_api::v1::{self, ErrorReason, replay::State, replay_actor::Match};
use carlad_dataset::{DatasetSpec, FrameTruth, Reading};
use carlad_recording::Tracks;
use carlad_wire::{ActorId, Transform, WorldFrame};
use tokio::task::spawn_blocking;

use super::{collision::CollisionKeeper, motion, track_check::TrackCheck};
use crate::{
    Error, Result,
    lease::Guard,
    replay::Replay,
    sensor::{self, ActorCache, Sensor, Stepper},
};

#[derive(Debug)]
pub(super) struct FrameSource {
    pub spec: Arc<DatasetSpec>,
    sensors: Vec<Arc<Sensor>>,
    pub guard: Guard,
    replay: Arc<Replay>,
    stepper: Stepper,
    actor_cache: ActorCache,
    /// The next frame of the dataset.
    index: u64,
    /// The live actors of the frame before, and their recorded ids.
    recorded_ids: BTreeMap<ActorId, Option<ActorId>>,
    /// `None` for a file that only the simulator can read.
    tracks: Option<Tracks>,
    check: TrackCheck,
    collision: CollisionKeeper,
    warnings: Vec<String>,
}

impl FrameSource {
    pub(super) fn new(
        spec: DatasetSpec,
        sensors: Vec<Arc<Sensor>>,
        guard: Guard,
        replay: Arc<Replay>,
        stepper: Stepper,
        tracks: Option<Tracks>,
        warnings: Vec<String>,
    ) -> Self {
        let (actor_cache, index, recorded_ids, check) = Default::default();
        let spec = Arc::new(spec);
        Self {
            spec,
            sensors,
            guard,
            replay,
            stepper,
            actor_cache,
            index,
            recorded_ids,
            tracks,
            check,
            collision: CollisionKeeper::default(),
            warnings,
        }
    }

    pub(super) fn keeping(self, collision: CollisionKeeper) -> Self {
        Self { collision, ..self }
    }

    /// The next frame and its measurements, or `None` after the last.
    pub(super) async fn next(&mut self) -> Result<Option<(FrameTruth, Vec<Reading>)>> {
        let (index, frames) = (self.index, self.spec.span.frames);
        if index == frames {
            return Ok(None);
        }
        let (mut tracks, time) = (self.tracks.take(), self.spec.span.seconds_at(index));
        let reading_on = spawn_blocking(move || {
            tracks.iter_mut().try_for_each(|tracks| tracks.advance_to(time)).map(|()| tracks)
        });
        let sensor::Bundle { world, mut readings, .. } = self.stepper.next().await?;
        self.tracks = reading_on.await??;
        self.check_in_step(&world)?;
        self.check_sensors()?;
        let truth = self.truth(&world).await?;
        self.index += 1;
        if self.index == frames {
            readings.extend(self.last_events().await?);
        }
        let placed = readings.into_iter().filter_map(|reading| {
            let age = world.frame.checked_sub(reading.header.frame)?;
            Some(Reading {
                sensor: self.spec.sensors.iter().position(|it| it.id == reading.sensor.id)?,
                index: index.checked_sub(age)?,
                frame: sensor::frame(reading),
            })
        });
        let mut placed: Vec<_> = placed.collect();
        for reading in &mut placed {
            motion::correct(&self.spec, reading, &truth, self.tracks.as_ref());
        }
        Ok(Some((truth, placed)))
    }

    /// Another client can stop the replay, change its speed or tick the world.
    fn check_in_step(&self, world: &WorldFrame) -> Result<()> {
        let view = self.replay.view();
        let (due, shown) = (self.spec.span.seconds_at(self.index), self.replay.position_in(world));
        let why = if matches!(view.state(), State::Stopped | State::Failed) {
            view.state_detail
        } else if (shown - due).abs() * self.spec.span.rate > 0.5 {
            format!(
                "it is at {shown:.3} s, so another client changed its speed or ticked its world"
            )
        } else {
            return Ok(());
        };
        let message = format!("the replay broke off at {due:.3} s: {why}; capture again");
        Err(Error::new(ErrorReason::ReplayFailed, message))
    }

    /// Stepping goes on without a sensor that was stopped on request, but a dataset would have a hole.
    fn check_sensors(&self) -> Result<()> {
        let ended = self.sensors.iter().find(|it| it.state() != v1::sensor::State::Running);
        ended.map_or(Ok(()), |ended| {
            let message = "it was stopped during the capture; capture again";
            Err(sensor::about(&ended.id, &Error::new(ErrorReason::SensorDestroyed, message)))
        })
    }

    async fn truth(&mut self, world: &WorldFrame) -> Result<FrameTruth> {
        let actors = self.actor_cache.actors(self.guard.simulator(), world).await?;
        let live: BTreeSet<_> = actors.iter().map(|actor| actor.id).collect();
        if self.index == 0 || !live.iter().eq(self.recorded_ids.keys()) {
            let replayed = self.replay.actors_in(world.clone()).await?;
            let recorded: BTreeMap<_, _> =
                replayed.iter().map(|actor| (actor.live_id, actor.recorded_id)).collect();
            self.recorded_ids = live.iter().map(|id| (*id, recorded.get(id).copied())).collect();
        }
        self.collision.after_frame(&self.guard, &self.replay, self.index, &actors).await?;
        let v1::Replay { actors: replayed, mut warnings, .. } = self.replay.view();
        warnings.retain(|warning| !self.warnings.contains(warning));
        self.warnings.extend(warnings);
        let missing = replayed.iter().filter(|actor| actor.r#match() == Match::Missing);
        self.check.missing.extend(missing.map(|actor| actor.recorded_id));
        let mut truth = FrameTruth {
            index: self.index,
            number: world.frame,
            parent_poses: self.parent_poses(world)?,
            actors,
            recorded_ids: self.recorded_ids.clone(),
            warnings: self.warnings.clone(),
        };
        if let Some(tracks) = &self.tracks {
            self.check.compare(&truth, tracks);
        }
        motion::correct_parents(&mut truth, self.tracks.as_ref());
        truth.warnings.extend(self.check.warnings());
        truth.warnings.extend(self.collision.warning());
        Ok(truth)
    }

    fn parent_poses(&self, world: &WorldFrame) -> Result<BTreeMap<ActorId, Transform>> {
        let find = |id: ActorId| {
            let state = world.state.actors().find(|state| state.id == id).ok_or_else(|| {
                let time = self.spec.span.seconds_at(self.index);
                let message = format!(
                    "actor {id}, which carries sensors, is gone at {time:.3} s; capture up to there"
                );
                Error::new(ErrorReason::ActorNotFound, message)
            })?;
            Ok((id, state.transform))
        };
        self.spec.sensors.iter().filter_map(|sensor| sensor.parent).map(find).collect()
    }

    /// Nothing waits for events, so those of the last frame come with one more.
    async fn last_events(&mut self) -> Result<Vec<sensor::Reading>> {
        if self.spec.sensors.iter().all(|sensor| sensor.kind.is_periodic()) {
            return Ok(Vec::new());
        }
        // A replay that is over refuses, and stands still as it is.
        let _ = self.replay.set_speed(&self.guard, 0.0).await;
        Ok(self.stepper.next().await?.readings)
    }
}
