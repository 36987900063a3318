//! What is in the world in each frame of a capture, from the simulator and the recording.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use carlad_api::v1::{self, ErrorReason, actor::Detail, replay_actor::Match};
use carlad_dataset::{
    DatasetSpec, FrameTruth,
    geometry::transform,
    truth::{Actor, LightState, TrafficLight, Truth, mend_box},
};
use carlad_recording::Tracks;
use carlad_wire::{ActorId, Transform, WorldFrame, models::is_vehicle_or_walker};

use super::{
    collision::CollisionKeeper,
    level::{Level, is_prop},
    motion::{self, narrow},
    track_check::TrackCheck,
};
use crate::{
    Error, Result, convert, lease::Guard, names::listing, replay::Replay, sensor::ActorCache,
};

/// An actor this far below the map's lowest spawn point is underground.
const UNDERGROUND_METRES: f32 = 25.0;
/// A recorded traffic light is the world's that stands this near.
const SAME_LIGHT_METRES: f32 = 1.0;

#[derive(Debug)]
pub(super) struct GroundTruth {
    spec: Arc<DatasetSpec>,
    replay: Arc<Replay>,
    /// The height below which an actor is underground.
    floor: f32,
    actor_cache: ActorCache,
    /// The vehicles, walkers and props of the frame before, and their recorded ids.
    recorded_ids: Option<BTreeMap<ActorId, Option<ActorId>>>,
    level: Level,
    check: TrackCheck,
    collision: CollisionKeeper,
    /// The blueprints whose boxes were faulty.
    mended: BTreeSet<String>,
    warnings: Vec<String>,
}

impl GroundTruth {
    pub(super) async fn new(
        guard: &Guard,
        spec: Arc<DatasetSpec>,
        replay: Arc<Replay>,
        collision: CollisionKeeper,
        warnings: Vec<String>,
    ) -> Result<Self> {
        let spawn_points = guard.client()?.map_info().await?.spawn_points;
        let lowest = spawn_points.iter().map(|point| point.location.z).reduce(f32::min);
        let floor = lowest.unwrap_or(0.0) - UNDERGROUND_METRES;
        let (actor_cache, recorded_ids, level, check, mended) = Default::default();
        Ok(Self {
            spec,
            replay,
            floor,
            actor_cache,
            recorded_ids,
            level,
            check,
            collision,
            mended,
            warnings,
        })
    }

    /// The dataset's frame `index`, which `world` shows. `tracks` are at its time.
    pub(super) async fn of(
        &mut self,
        guard: &Guard,
        index: u64,
        world: &WorldFrame,
        tracks: Option<&Tracks>,
    ) -> Result<FrameTruth> {
        let mut all = self.actor_cache.all(guard.simulator(), world).await?;
        all.sort_by_key(|actor| actor.id);
        for actor in &mut all {
            if mend_box(actor) {
                self.mended.insert(actor.blueprint.clone());
            }
        }
        let time = self.spec.span.seconds_at(index);
        let parent_poses = self.parent_poses(world, time)?;
        let ego = self.spec.sensors.iter().find_map(|sensor| sensor.parent);
        self.level.follow(guard, world, &mut all, ego.map(|id| parent_poses[&id].location)).await?;
        let lights = Vec::from_iter(all.iter().filter_map(live_light));
        all.retain(|actor| is_vehicle_or_walker(&actor.blueprint) || is_prop(actor));

        let (mut line, mut actors) = (Truth { frame: index, time, ..Truth::default() }, Vec::new());
        let recorded_ids = self.recorded_ids(world, &all).await?;
        for (mut actor, recorded_id) in all.into_iter().zip(recorded_ids) {
            motion::of_actor(&mut actor, recorded_id, tracks);
            let lives = |id| tracks.and_then(|tracks| tracks.earlier_lives(id)).unwrap_or(0);
            let entry = Actor::new(&actor, recorded_id.map(|id| (id, lives(id))), self.floor);
            if Some(actor.id) == ego {
                line.ego = Some(entry.as_ego());
            }
            if is_prop(&actor) {
                line.props.push(entry);
            } else {
                line.actors.push(entry);
                actors.push(actor);
            }
        }
        line.traffic_lights =
            tracks.map_or_else(|| lights.clone(), |tracks| recorded_lights(tracks, &lights));

        self.collision.after_frame(guard, &self.replay, index, &actors).await?;
        if let Some(tracks) = tracks {
            self.check.compare(&line, tracks);
        }
        Ok(FrameTruth {
            line,
            number: world.frame,
            parent_poses,
            actors,
            map_objects: self.level.objects.clone(),
            lights: lights.iter().filter_map(|light| Some((light.id?, light.state))).collect(),
            warnings: self.warnings(),
        })
    }

    /// One for each of `actors`, which are in order of id.
    async fn recorded_ids(
        &mut self,
        world: &WorldFrame,
        actors: &[v1::Actor],
    ) -> Result<Vec<Option<ActorId>>> {
        let live = || actors.iter().map(|actor| actor.id);
        let known = match self.recorded_ids.take() {
            Some(known) if live().eq(known.keys().copied()) => known,
            _ => {
                let replayed = self.replay.actors_in(world.clone()).await?;
                let recorded: BTreeMap<_, _> =
                    replayed.iter().map(|actor| (actor.live_id, actor.recorded_id)).collect();
                live().map(|id| (id, recorded.get(&id).copied())).collect()
            }
        };
        Ok(self.recorded_ids.insert(known).values().copied().collect())
    }

    fn parent_poses(&self, world: &WorldFrame, time: f64) -> Result<BTreeMap<ActorId, Transform>> {
        let find = |id: ActorId| {
            let state = world.state.actors().find(|state| state.id == id).ok_or_else(|| {
                let message = format!(
                    "actor {id}, which carries sensors, is gone at {time:.3} s; capture up to there"
                );
                Error::new(ErrorReason::ActorNotFound, message)
            })?;
            Ok((id, state.transform))
        };
        self.spec.sensors.iter().filter_map(|sensor| sensor.parent).map(find).collect()
    }

    /// All so far.
    fn warnings(&mut self) -> Vec<String> {
        let v1::Replay { actors: replayed, mut warnings, .. } = self.replay.view();
        warnings.retain(|warning| !self.warnings.contains(warning));
        self.warnings.extend(warnings);
        let missing = replayed.iter().filter(|actor| actor.r#match() == Match::Missing);
        self.check.missing.extend(missing.map(|actor| actor.recorded_id));
        let mended = (!self.mended.is_empty()).then(|| {
            format!(
                "the simulator's boxes of {} are faulty, so carlad's own are used",
                listing(&self.mended)
            )
        });
        let of_frames = self.check.warnings().chain(self.collision.warning()).chain(mended);
        self.warnings.iter().cloned().chain(of_frames).chain(self.level.warning.clone()).collect()
    }
}

fn live_light(actor: &v1::Actor) -> Option<TrafficLight> {
    let Some(Detail::TrafficLight(light)) = &actor.detail else { return None };
    let location = transform(actor.pose).location.into();
    Some(TrafficLight {
        id: Some(actor.id),
        recorded_id: None,
        location,
        state: light.state().into(),
    })
}

fn recorded_lights(tracks: &Tracks, live: &[TrafficLight]) -> Vec<TrafficLight> {
    let lights = tracks.traffic_lights().map(|(light, place)| {
        let place = narrow(place);
        let is_near =
            |it: &&TrafficLight| (place - it.location.into()).length() <= SAME_LIGHT_METRES;
        TrafficLight {
            id: live.iter().find(is_near).and_then(|it| it.id),
            recorded_id: Some(light.id),
            location: place.into(),
            state: LightState::from(convert::recorded_light(light)),
        }
    });
    lights.collect()
}
