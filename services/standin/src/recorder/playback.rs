//! One replay: reads the file a frame at a time and moves the actors as CARLA's replayer would.

use std::collections::HashMap;

use carlad_recording::{ActorKind, Frame, Reader, Spawn};
use carlad_wire::{
    ActorId, AttributeValue, Description, ReplayOptions, Rotation, Transform, Vec3, VehicleControl,
};

use super::replayer::ReplayerSettings;
use super::transform;
use crate::world::{Actor, Entry, World, shorter_turn};

const FOLLOW_OFFSET: Transform =
    Transform::new(Vec3::new(-10.0, 0.0, 5.0), Rotation::new(-25.0, 0.0, 0.0));
/// From this time factor up, poses are not blended.
const NO_BLENDING: f64 = 2.0;

#[derive(Debug)]
pub(super) struct Playback {
    reader: Reader,
    options: ReplayOptions,
    time: f64,
    end: f64,
    /// The start and the duration of the frame that `time` lies in.
    span: Option<(f64, f64)>,
    /// Live ids by recorded id.
    ids: HashMap<ActorId, ActorId>,
    /// Poses by recorded id, in the last list of them that was read and in the one before.
    poses: HashMap<ActorId, Transform>,
    previous_poses: HashMap<ActorId, Transform>,
}

impl Playback {
    pub fn new(reader: Reader, options: ReplayOptions, time: f64, end: f64) -> Self {
        let (ids, poses, previous_poses) = Default::default();
        Self { reader, options, time, end, span: None, ids, poses, previous_poses }
    }

    pub fn is_over(&self) -> bool {
        self.time >= self.end
    }

    pub fn advance(&mut self, world: &mut World, settings: ReplayerSettings, seconds: f64) {
        self.read_on(world, settings, seconds);
        self.move_actors(world, settings);
    }

    /// Runs the events, and moves nothing. Until its first frame, a replay has done only this.
    pub fn read_on(&mut self, world: &mut World, settings: ReplayerSettings, seconds: f64) {
        self.time += seconds;
        while self.span.is_none_or(|(start, duration)| self.time >= start + duration) {
            let Ok(Some(view)) = self.reader.next_frame() else { return };
            // The last frame has no duration, so no moment lies in it and its poses are never shown.
            let span = view.duration().map(|duration| (view.time(), duration));
            let (frame, lists) = (view.to_frame(), Vec::from_iter(view.position_lists()));
            self.span = span.filter(|(start, duration)| self.time < start + duration);
            self.run_events(world, settings, &frame);
            if self.span.is_some() {
                self.show(world, &frame);
                for list in lists {
                    let poses = list.iter().map(|it| (it.id, transform(it.pose))).collect();
                    self.previous_poses = std::mem::replace(&mut self.poses, poses);
                }
            }
        }
    }

    fn live<'a>(&self, world: &'a mut World, recorded: ActorId) -> Option<&'a mut Actor> {
        world.actors.get_mut(self.ids.get(&recorded)?)
    }

    fn run_events(&mut self, world: &mut World, settings: ReplayerSettings, frame: &Frame) {
        for spawn in &frame.spawns {
            if let Some(id) = self.create(world, settings, spawn) {
                self.ids.insert(spawn.id, id);
            }
        }
        for id in frame.destroyed.iter().filter_map(|recorded| self.ids.remove(recorded)) {
            let _ = world.destroy(id);
        }
        for parenting in &frame.parentings {
            if let (Some(&child), Some(&parent)) =
                (self.ids.get(&parenting.child), self.ids.get(&parenting.parent))
                && world.actor(child).is_ok_and(|child| child.mount.is_none())
            {
                let _ = world.attach(child, parent);
            }
        }
    }

    /// The live actor for a recorded one. Failures are silent.
    fn create(
        &self,
        world: &mut World,
        settings: ReplayerSettings,
        spawn: &Spawn,
    ) -> Option<ActorId> {
        let (name, pose) = (spawn.blueprint.as_str(), transform(spawn.pose));
        if (settings.ignore_hero && spawn.is_hero())
            || (settings.ignore_spectator && name == "spectator")
        {
            return None;
        }
        if name.starts_with("traffic.") {
            let mut lights =
                world.actors.values().filter(|actor| actor.body.kind == ActorKind::TrafficLight);
            return lights
                .find(|light| {
                    (light.pose.location - pose.location).length() < world.map.town.light_tolerance
                })
                .map(|light| light.id);
        }
        if name.starts_with("sensor.") && !self.options.replay_sensors {
            return None;
        }
        let build = world.server.switches.build;
        let takes_over = !build.is_development() && !build.is_ue5_dev();
        // Only ue4-dev knows that the type codes of version 1 start one lower than its own.
        let shift = u8::from(build.is_development() && self.reader.header().version == 1);
        let id = match world.actors.get(&spawn.id) {
            Some(same) if takes_over && same.description.id == name => same.id,
            _ => world.spawn(description(spawn, shift), pose, Entry::Replayed(spawn.id)).ok()?,
        };
        let keeps_collision = build.follows_0_9_16();
        let actor = world.actor(id).ok()?;
        actor.place(pose);
        actor.set_physics(false);
        actor.lacks_collision = actor.is_mobile() && !keeps_collision;
        Some(id)
    }

    fn show(&mut self, world: &mut World, frame: &Frame) {
        for &carlad_recording::VehicleControl { id, steer, throttle, brake, hand_brake, gear } in
            &frame.controls
        {
            if let Some(actor) = self.live(world, id) {
                let (reverse, manual_gear_shift) = (gear < 0, false);
                actor.control = VehicleControl {
                    throttle,
                    steer,
                    brake,
                    hand_brake,
                    reverse,
                    manual_gear_shift,
                    gear,
                };
            }
        }
        for lights in &frame.vehicle_lights {
            if let Some(actor) = self.live(world, lights.id) {
                actor.vehicle_lights = lights.bits;
            }
        }
        for light in &frame.traffic_lights {
            if let Some(actor) = self.live(world, light.id) {
                actor.set_signal(light.state);
                (actor.signal.frozen, actor.signal.elapsed_time) = (light.frozen, light.elapsed);
            }
        }
    }

    /// Blends from the previous frame's poses to this one's, and so runs a frame behind the file.
    fn move_actors(&self, world: &mut World, settings: ReplayerSettings) {
        let Some((start, duration)) = self.span else { return };
        let share = if settings.time_factor >= NO_BLENDING {
            0.0
        } else {
            ((self.time - start) / duration) as f32
        };
        let spectator = world.spectator;
        // Before 0.9.16, the replayer takes the spectator's id to be 1.
        let spared = if world.server.switches.build.follows_0_9_16() { spectator } else { 1 };
        for (recorded, &to) in &self.poses {
            let from = self.previous_poses.get(recorded).copied().unwrap_or(to);
            // The poses of an actor that was not spawned go to whichever live one has its id.
            let id = *self.ids.get(recorded).unwrap_or(recorded);
            if let Some(actor) = world.actors.get_mut(&id)
                && !(settings.ignore_spectator && id == spared)
            {
                actor.place(blend(from, to, share));
            }
        }
        let followed = self
            .ids
            .get(&self.options.follow_id)
            .and_then(|id| world.actors.get(id))
            .map(|actor| actor.pose);
        if let (Some(pose), Ok(spectator)) = (followed, world.actor(spectator)) {
            spectator.place(pose.compose(self.options.follow_offset.unwrap_or(FOLLOW_OFFSET)));
        }
    }
}

fn description(spawn: &Spawn, code_shift: u8) -> Description {
    let attributes = spawn.attributes.iter().map(|attribute| AttributeValue {
        id: attribute.key.clone(),
        type_code: attribute.type_code.saturating_add(code_shift),
        value: attribute.value.clone(),
    });
    Description {
        uid: spawn.blueprint_index,
        id: spawn.blueprint.clone(),
        attributes: attributes.collect(),
    }
}

fn blend(from: Transform, to: Transform, share: f32) -> Transform {
    let (Rotation { pitch, yaw, roll }, turn) =
        (from.rotation, shorter_turn(from.rotation, to.rotation));
    Transform::new(
        from.location + (to.location - from.location) * share,
        Rotation::new(pitch + turn.pitch * share, yaw + turn.yaw * share, roll + turn.roll * share),
    )
}
