//! One run of a replay in front of a rig.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use carlad_api::v1::{self, ErrorReason, replay::State, replay_actor::Match};
use carlad_wire::{ActorId, Transform, WorldFrame};

use super::dataset::{Plan, Reading, Scene};
use crate::{
    Error, Result,
    replay::{Replay, listing},
    sensor::{self, Cast, Sensor, Stepper},
    simulator::Simulator,
};

#[derive(Debug)]
pub(super) struct Take {
    pub plan: Arc<Plan>,
    sensors: Vec<Arc<Sensor>>,
    simulator: Arc<Simulator>,
    replay: Arc<Replay>,
    stepper: Stepper,
    cast: Cast,
    /// The next frame of the dataset.
    index: u64,
    /// The live actors of the frame before, and their recorded ids.
    recorded_ids: BTreeMap<ActorId, Option<ActorId>>,
    /// The recorded ids of the actors that were ever missing from the world.
    missing: BTreeSet<ActorId>,
    doubts: Vec<String>,
}

impl Take {
    pub(super) fn new(
        plan: Plan,
        sensors: Vec<Arc<Sensor>>,
        simulator: Arc<Simulator>,
        replay: Arc<Replay>,
        stepper: Stepper,
        doubts: Vec<String>,
    ) -> Self {
        let (cast, index, recorded_ids, missing) = Default::default();
        let plan = Arc::new(plan);
        Self {
            plan,
            sensors,
            simulator,
            replay,
            stepper,
            cast,
            index,
            recorded_ids,
            missing,
            doubts,
        }
    }

    /// The next frame and its measurements, or `None` after the last.
    pub(super) async fn next(&mut self) -> Result<Option<(Scene, Vec<Reading>)>> {
        let (index, frames) = (self.index, self.plan.span.frames);
        if index == frames {
            return Ok(None);
        }
        let sensor::Bundle { world, mut readings } = self.stepper.next().await?;
        self.check_in_step(&world)?;
        self.check_sensors()?;
        let scene = self.scene(&world).await?;
        self.index += 1;
        if self.index == frames {
            readings.extend(self.last_events().await?);
        }
        let placed = readings.into_iter().filter_map(|reading| {
            let age = world.frame.checked_sub(reading.header.frame)?;
            Some(Reading {
                sensor: self.plan.sensors.iter().position(|it| it.id == reading.sensor.id)?,
                index: index.checked_sub(age)?,
                frame: sensor::frame(reading, true).0,
            })
        });
        Ok(Some((scene, placed.collect())))
    }

    /// Another client can stop the replay, change its speed or tick the world.
    fn check_in_step(&self, world: &WorldFrame) -> Result<()> {
        let view = self.replay.view();
        let (due, shown) =
            (self.plan.span.seconds_at(self.index), self.replay.position_at(world.timestamp));
        let why = if matches!(view.state(), State::Stopped | State::Failed) {
            view.state_detail
        } else if (shown - due).abs() * self.plan.span.rate > 0.5 {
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

    async fn scene(&mut self, world: &WorldFrame) -> Result<Scene> {
        let actors = self.cast.actors(&self.simulator, world).await?;
        let live: BTreeSet<_> = actors.iter().map(|actor| actor.id).collect();
        if self.index == 0 || !live.iter().eq(self.recorded_ids.keys()) {
            let replayed = self.replay.actors_in(world.clone()).await?;
            let recorded: BTreeMap<_, _> =
                replayed.iter().map(|actor| (actor.live_id, actor.recorded_id)).collect();
            self.recorded_ids = live.iter().map(|id| (*id, recorded.get(id).copied())).collect();
        }
        let replayed = self.replay.view().actors;
        let missing = replayed.iter().filter(|actor| actor.r#match() == Match::Missing);
        self.missing.extend(missing.map(|actor| actor.recorded_id));
        let mut doubts = self.doubts.clone();
        if !self.missing.is_empty() {
            let ids = listing(self.missing.iter().copied());
            doubts.push(format!("the recorded actors {ids} were missing from the world"));
        }
        Ok(Scene {
            index: self.index,
            number: world.frame,
            carriers: self.carriers(world)?,
            actors,
            recorded_ids: self.recorded_ids.clone(),
            doubts,
        })
    }

    fn carriers(&self, world: &WorldFrame) -> Result<BTreeMap<ActorId, Transform>> {
        let find = |id: ActorId| {
            let state = world.state.actors().find(|state| state.id == id).ok_or_else(|| {
                let time = self.plan.span.seconds_at(self.index);
                let message = format!(
                    "actor {id}, which carries sensors, is gone at {time:.3} s; capture up to there"
                );
                Error::new(ErrorReason::ActorNotFound, message)
            })?;
            Ok((id, state.transform))
        };
        self.plan.sensors.iter().filter_map(|sensor| sensor.parent).map(find).collect()
    }

    /// Nothing waits for events, so those of the last frame come with one more.
    async fn last_events(&mut self) -> Result<Vec<sensor::Reading>> {
        if self.plan.sensors.iter().all(|sensor| sensor.kind.is_periodic()) {
            return Ok(Vec::new());
        }
        // A replay that is over refuses, and stands still as it is.
        let _ = self.replay.set_speed(0.0).await;
        Ok(self.stepper.next().await?.readings)
    }
}
