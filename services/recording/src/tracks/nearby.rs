//! The frames around one time, from which poses between frames and motion are worked out.

use std::collections::{HashMap, HashSet, VecDeque};

use super::{Motion, REACH_SECONDS, ROUNDING_SECONDS};
use crate::{ActorId, FrameView, Pose, Position, TrafficLight, Vector, VehicleControl};

/// No engine makes frames this short. Leaving them out bounds the memory.
const SHORTEST_STEP_SECONDS: f64 = 1e-4;
/// A move is a teleport if it is faster than this, in metres a second. Real recordings have cars
/// that fall at 500.
const TOP_SPEED: f64 = 2000.0;
/// So is one that exceeds this many times the moves before and after it, by this many metres a
/// second. With a variable step, a steady drive has single moves at 2.5 times its speed.
const BURST: (f64, f64) = (3.0, 15.0);

const TRAFFIC_LIGHT: &str = "traffic.traffic_light";

#[derive(Debug, Default)]
pub(crate) struct NearbyFrames {
    frames: VecDeque<Poses>,
    time: f64,
    /// The index of the last frame that starts at or before `time`.
    current: usize,
    /// The ids whose latest actor so far is a vehicle or a walker.
    traffic: HashSet<ActorId>,
    /// The ids that were given to new actors since the last frame that was kept.
    created: HashSet<ActorId>,
    /// By id, how many actors had it before its latest.
    lives: HashMap<ActorId, u32>,
    light_places: HashMap<ActorId, Vector>,
}

#[derive(Debug)]
struct Poses {
    time: f64,
    /// In order of id.
    points: Vec<Point>,
    lights: Vec<TrafficLight>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub position: Position,
    pub is_traffic: bool,
    pub life: u32,
    pub control: Option<VehicleControl>,
    /// Whether an earlier pose with this id is another actor's.
    is_new: bool,
}

impl NearbyFrames {
    /// Takes the next frame, with the poses of the actors that are wanted.
    pub(crate) fn push(&mut self, frame: &FrameView<'_>, is_wanted: impl Fn(ActorId) -> bool) {
        self.note_spawns(frame);
        if self.frames.back().is_some_and(|it| frame.time() <= it.time + SHORTEST_STEP_SECONDS) {
            return;
        }
        let point = |position: Position| Point {
            position,
            is_traffic: self.traffic.contains(&position.id),
            life: self.lives.get(&position.id).copied().unwrap_or(0),
            control: None,
            is_new: self.created.contains(&position.id),
        };
        let mut points: Vec<_> =
            frame.positions().filter(|it| is_wanted(it.id)).map(point).collect();
        points.sort_by_key(|point| point.position.id);
        points.dedup_by_key(|point| point.position.id);
        for control in frame.controls() {
            if let Ok(index) = points.binary_search_by_key(&control.id, |it| it.position.id) {
                points[index].control = Some(control);
            }
        }
        let lights = frame.traffic_lights().collect();
        self.frames.push_back(Poses { time: frame.time(), points, lights });
        self.created.clear();
    }

    /// The name decides, as a recording's kinds differ between releases.
    fn note_spawns(&mut self, frame: &FrameView<'_>) {
        for id in frame.destroyed() {
            self.traffic.remove(&id);
        }
        let mut has_lights = false;
        for spawn in frame.raw_spawns() {
            self.created.insert(spawn.id);
            self.lives.entry(spawn.id).and_modify(|life| *life += 1).or_insert(0);
            has_lights |= spawn.blueprint == TRAFFIC_LIGHT.as_bytes();
            if spawn.blueprint.starts_with(b"vehicle.") || spawn.blueprint.starts_with(b"walker.") {
                self.traffic.insert(spawn.id);
            }
        }
        if has_lights {
            let lights = frame.spawns().filter(|spawn| spawn.blueprint == TRAFFIC_LIGHT);
            self.light_places.extend(lights.map(|spawn| (spawn.id, spawn.pose.location)));
        }
    }

    /// Whether it has every frame that this time needs.
    pub(crate) fn reaches(&self, time: f64) -> bool {
        self.frames.iter().nth_back(1).is_some_and(|it| it.time > time + REACH_SECONDS)
    }

    /// Drops the frames that neither this time nor a later one needs.
    pub(crate) fn move_to(&mut self, time: f64) {
        while self.frames.get(2).is_some_and(|third| third.time < time - REACH_SECONDS) {
            self.frames.pop_front();
        }
        let begun = self.frames.partition_point(|frame| frame.time <= time + ROUNDING_SECONDS);
        (self.time, self.current) = (time, begun.saturating_sub(1));
    }

    pub(super) fn time(&self) -> f64 {
        self.time
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let bytes = |it: &Poses| size_of_val(&*it.points) + size_of_val(&*it.lights);
        self.frames.iter().map(bytes).sum()
    }

    pub(crate) fn motion(&self, id: ActorId) -> Option<Motion> {
        let (mut first, mut last) = (self.current, self.current);
        self.point(id)?;
        while first > 0 && self.smooth_move(first - 1, id).is_some() {
            first -= 1;
        }
        while self.smooth_move(last, id).is_some() {
            last += 1;
        }
        let poses = self
            .frames
            .range(first..=last)
            .filter_map(|frame| Some((frame.time - self.time, frame.point(id)?.position.pose)));
        Some(Motion::fit(poses.collect()))
    }

    pub(super) fn points(&self) -> impl Iterator<Item = &Point> {
        self.frames.get(self.current).into_iter().flat_map(|frame| &frame.points)
    }

    pub(super) fn point(&self, id: ActorId) -> Option<&Point> {
        self.frames.get(self.current)?.point(id)
    }

    pub(super) fn traffic_lights(&self) -> impl Iterator<Item = (TrafficLight, Vector)> {
        let lights = self.frames.get(self.current).into_iter().flat_map(|frame| &frame.lights);
        lights.filter_map(|light| Some((*light, *self.light_places.get(&light.id)?)))
    }

    pub(super) fn position_of(&self, point: &Point) -> Position {
        let Position { id, pose } = point.position;
        let elapsed = (self.time - self.frames[self.current].time).max(0.0);
        let next = self.smooth_move(self.current, id);
        Position { id, pose: next.map_or(pose, |it| pose.blend(it.to, elapsed / it.seconds)) }
    }

    /// An actor's move from this frame to the next, unless it is a teleport.
    fn smooth_move(&self, index: usize, id: ActorId) -> Option<Move> {
        let ((times, more), this) = (BURST, self.plausible_move(index, id)?);
        let is_burst = this.speed > more && {
            let around = [index.checked_sub(1), Some(index + 1)].into_iter().flatten();
            let speeds = around.filter_map(|index| Some(self.plausible_move(index, id)?.speed));
            speeds.reduce(f64::max).is_some_and(|usual| this.speed > times * usual + more)
        };
        (!is_burst).then_some(this)
    }

    fn plausible_move(&self, index: usize, id: ActorId) -> Option<Move> {
        let (frame, next) = (self.frames.get(index)?, self.frames.get(index + 1)?);
        let from = frame.point(id)?.position.pose;
        let to = next.point(id).filter(|point| !point.is_new)?.position.pose;
        let seconds = next.time - frame.time;
        let speed = from.location.distance(to.location) / seconds;
        (speed <= TOP_SPEED).then_some(Move { to, seconds, speed })
    }
}

struct Move {
    to: Pose,
    seconds: f64,
    speed: f64,
}

impl Poses {
    fn point(&self, id: ActorId) -> Option<&Point> {
        let index = self.points.binary_search_by_key(&id, |point| point.position.id).ok()?;
        self.points.get(index)
    }
}
