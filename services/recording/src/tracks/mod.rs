//! Where the recorded actors are at any time, also between two frames.

mod motion;

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::io::Read;

pub use self::motion::Motion;
use crate::query::require;
use crate::{ActorId, FrameView, Pose, Position, Reader, Result};

/// A frame that starts this little after a time counts as at that time.
pub(crate) const ROUNDING_SECONDS: f64 = 1e-9;
/// The frames this near to the current time are kept, and two more on either side.
const REACH_SECONDS: f64 = 1.0;
/// No engine makes frames this short. Leaving them out bounds the memory.
const SHORTEST_STEP_SECONDS: f64 = 1e-4;
/// A move is a teleport if it is faster than this, in metres a second. Real recordings have cars
/// that fall at 500.
const TOP_SPEED: f64 = 2000.0;
/// So is one that exceeds this many times the moves before and after it, by this many metres a
/// second. With a variable step, a steady drive has single moves at 2.5 times its speed.
const BURST: (f64, f64) = (3.0, 15.0);

/// The actors' tracks around one time. Between two frames an actor moves in a straight line and
/// turns the short way. Before a teleport, or the end of its life, it stays where it was.
///
/// It moves forward by reading only the frames in between; to go back, start a new one.
#[derive(Debug)]
pub struct Tracks<R = File> {
    reader: Reader<R>,
    frames: VecDeque<Poses>,
    time: f64,
    /// The index of the last frame that starts at or before `time`.
    current: usize,
    /// The ids whose latest actor so far is a vehicle or a walker.
    traffic: HashSet<ActorId>,
    /// The ids that were given to new actors since the last frame that was kept.
    created: HashSet<ActorId>,
}

#[derive(Debug)]
struct Poses {
    time: f64,
    /// In order of id.
    points: Vec<Point>,
}

#[derive(Clone, Copy, Debug)]
struct Point {
    position: Position,
    is_traffic: bool,
    /// Whether an earlier pose with this id is another actor's.
    is_new: bool,
}

impl<R: Read> Tracks<R> {
    /// Has no actors until the first [`Self::advance_to`].
    pub fn new(reader: Reader<R>) -> Self {
        let (frames, traffic, created) = Default::default();
        Self { reader, frames, time: 0.0, current: 0, traffic, created }
    }

    /// Moves on to `time`, which must not be before the last one.
    pub fn advance_to(&mut self, time: f64) -> Result<()> {
        require(time >= self.time, "the time", "at or after the last one", time)?;
        self.time = time;
        loop {
            while self.frames.get(2).is_some_and(|third| third.time < time - REACH_SECONDS) {
                self.frames.pop_front();
            }
            if self.frames.iter().nth_back(1).is_some_and(|it| it.time > time + REACH_SECONDS) {
                break;
            }
            let Some(frame) = self.reader.next_frame()? else { break };
            note_spawns(&frame, &mut self.created, &mut self.traffic);
            if self.frames.back().is_none_or(|it| frame.time() > it.time + SHORTEST_STEP_SECONDS) {
                self.frames.push_back(Poses::of(&frame, &self.created, &self.traffic));
                self.created.clear();
            }
        }
        let begun = self.frames.partition_point(|frame| frame.time <= time + ROUNDING_SECONDS);
        self.current = begun.saturating_sub(1);
        Ok(())
    }

    /// Every actor that has a position now, in order of id.
    pub fn positions(&self) -> impl Iterator<Item = Position> {
        self.points().map(|point| self.position_of(point))
    }

    /// The vehicles and walkers among [`Self::positions`].
    pub fn traffic(&self) -> impl Iterator<Item = Position> {
        self.points().filter(|point| point.is_traffic).map(|point| self.position_of(point))
    }

    /// How an actor moves now, by a fit to its poses around this time. A teleport is no motion.
    pub fn motion(&self, id: ActorId) -> Option<Motion> {
        let (mut first, mut last) = (self.current, self.current);
        self.frames.get(self.current)?.point(id)?;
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

    fn points(&self) -> impl Iterator<Item = &Point> {
        self.frames.get(self.current).into_iter().flat_map(|frame| &frame.points)
    }

    fn position_of(&self, point: &Point) -> Position {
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

/// The name decides, as a recording's kinds differ between releases.
fn note_spawns(
    frame: &FrameView<'_>,
    created: &mut HashSet<ActorId>,
    traffic: &mut HashSet<ActorId>,
) {
    for id in frame.destroyed() {
        traffic.remove(&id);
    }
    for spawn in frame.raw_spawns() {
        created.insert(spawn.id);
        if spawn.blueprint.starts_with(b"vehicle.") || spawn.blueprint.starts_with(b"walker.") {
            traffic.insert(spawn.id);
        }
    }
}

impl Poses {
    fn of(frame: &FrameView<'_>, created: &HashSet<ActorId>, traffic: &HashSet<ActorId>) -> Self {
        let point = |position: Position| Point {
            position,
            is_traffic: traffic.contains(&position.id),
            is_new: created.contains(&position.id),
        };
        let mut points: Vec<_> = frame.positions().map(point).collect();
        points.sort_by_key(|point| point.position.id);
        points.dedup_by_key(|point| point.position.id);
        Self { time: frame.time(), points }
    }

    fn point(&self, id: ActorId) -> Option<&Point> {
        let index = self.points.binary_search_by_key(&id, |point| point.position.id).ok()?;
        self.points.get(index)
    }
}
