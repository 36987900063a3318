//! Gathers tracks and collisions in bounded memory.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{Point, between, distance};
use crate::query::{ActorTable, ContactTracker, require, require_range};
use crate::{Actor, Ending, Reader, Result, Selection, Spawn, Vector};

const MAX_TRACKS: usize = 2000;
/// Room beyond `MAX_TRACKS` that only heroes may take.
const HERO_TRACKS: usize = 100;
const MAX_POINTS: usize = 200_000;
const MAX_COLLISIONS: usize = 2000;
/// In metres. No map reaches this far, so a location beyond is a physics fault.
const WORLD_RADIUS: f64 = 1e6;
/// In metres. An actor that stays this close to where it was put has not set off.
const STANDING_RADIUS: f64 = 1.0;
/// A step longer than this many metres, and faster than this many a second, is a teleport.
const TELEPORT: (f64, f64) = (5.0, 150.0);

#[derive(Debug, Default)]
pub(super) struct PlotData {
    /// By actor index.
    pub tracks: BTreeMap<usize, Track>,
    pub collisions: Vec<Point>,
    pub all_collisions: usize,
    pub all_actors: usize,
    pub duration: f64,
    points: usize,
    /// The least distance between the points of a track, in metres.
    spacing: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Waypoint {
    pub at: Point,
    /// When the actor got here, in recorded seconds.
    pub time: f64,
    /// Whether the actor was put here, so that no line leads to it.
    pub starts_run: bool,
}

/// Where an actor travelled. Places where it only stood between teleports are left out, because
/// scenarios park actors far away or underground until they are needed.
#[derive(Debug)]
pub(super) struct Track {
    pub spawn: Arc<Spawn>,
    /// Empty if the actor never set off.
    pub waypoints: Vec<Waypoint>,
    /// Where it was put, until it sets off from there.
    standing: Option<Waypoint>,
    last: Vector,
    last_time: f64,
}

pub(super) fn collect(
    reader: &mut Reader<impl Read>,
    selection: &Selection,
    times: &RangeInclusive<f64>,
) -> Result<(PlotData, Ending)> {
    require_range(times)?;
    let (start, end) = (*times.start(), *times.end());
    let mut data = PlotData { spacing: 0.1, ..PlotData::default() };
    let (mut table, mut contacts) = (ActorTable::selecting(selection), ContactTracker::default());
    let is_drawable =
        |actor: &&Actor| actor.selected && actor.first_pose.is_some() && actor.created <= end;
    let ending = reader.for_each(|frame| {
        let before = std::mem::replace(&mut data.duration, frame.time());
        let is_shown = times.contains(&frame.time());
        table.apply_frame(frame, |actor| {
            if is_shown {
                data.follow(actor)
            }
        });
        if before >= start {
            data.all_actors += table.destroyed().iter().filter(is_drawable).count();
        }
        for contact in contacts.begun_in(frame).iter().filter(|_| is_shown) {
            let sides = [contact.actor, contact.other].map(|id| table.get_or_destroyed(id));
            if let Some(actor) = sides.into_iter().flatten().find(|actor| actor.selected) {
                data.mark_collision(actor.pose.location);
            }
        }
    })?;
    table.check_selection()?;
    require(start == 0.0 || start <= data.duration, "the start", "within the recording", start)?;
    data.all_actors += table.alive().filter(is_drawable).count();
    data.tracks.values_mut().for_each(Track::end_run);
    Ok((data, ending))
}

fn is_in_world(location: Vector) -> bool {
    location.distance(Vector::default()) < WORLD_RADIUS
}

fn from_above(location: Vector) -> Point {
    [location.x, location.y]
}

impl PlotData {
    fn follow(&mut self, actor: &Actor) {
        let (location, time) = (actor.pose.location, self.duration);
        if !is_in_world(location) {
            return;
        }
        if let Some(track) = self.tracks.get_mut(&actor.index) {
            let before = track.waypoints.len();
            track.extend(location, time, self.spacing);
            self.points += track.waypoints.len() - before;
            if self.points > MAX_POINTS {
                self.thin();
            }
        } else if self.tracks.len() < MAX_TRACKS + HERO_TRACKS * usize::from(actor.spawn.is_hero())
        {
            let track = Track {
                spawn: Arc::clone(&actor.spawn),
                waypoints: Vec::new(),
                standing: Some(Waypoint { at: from_above(location), time, starts_run: true }),
                last: location,
                last_time: time,
            };
            self.tracks.insert(actor.index, track);
        }
    }

    /// Frees at least a quarter of the points, so that thinning stays rare.
    fn thin(&mut self) {
        while self.points > MAX_POINTS * 3 / 4 {
            self.spacing *= 1.5;
            self.tracks.values_mut().for_each(|track| track.thin(self.spacing));
            self.points = self.tracks.values().map(|track| track.waypoints.len()).sum();
        }
    }

    fn mark_collision(&mut self, location: Vector) {
        self.all_collisions += 1;
        if is_in_world(location) && self.collisions.len() < MAX_COLLISIONS {
            self.collisions.push(from_above(location));
        }
    }
}

impl Track {
    /// Where the track starts and ends.
    pub fn ends(&self) -> [Point; 2] {
        [self.waypoints.first(), self.waypoints.last()]
            .map(|waypoint| waypoint.map_or(from_above(self.last), |waypoint| waypoint.at))
    }

    /// The parts between teleports.
    pub fn runs(&self) -> impl Iterator<Item = &[Waypoint]> {
        self.waypoints.chunk_by(|_, next| !next.starts_run)
    }

    /// Where it was at a time, if it was on a run then.
    pub fn place_at(&self, time: f64) -> Option<Point> {
        let next = self.waypoints.partition_point(|waypoint| waypoint.time < time);
        let (from, to) = (self.waypoints.get(next.checked_sub(1)?)?, self.waypoints.get(next)?);
        (!to.starts_run)
            .then(|| between(from.at, to.at, (time - from.time) / (to.time - from.time)))
    }

    fn extend(&mut self, location: Vector, time: f64, spacing: f64) {
        let (at, step) = (from_above(location), location.distance(self.last));
        if step > TELEPORT.0 && step > TELEPORT.1 * (time - self.last_time) {
            self.end_run();
            self.standing = Some(Waypoint { at, time, starts_run: true });
        }
        if let Some(start) = self.standing.take_if(|start| distance(start.at, at) > STANDING_RADIUS)
        {
            self.waypoints.push(start);
        }
        let is_far = |previous: &Waypoint| distance(previous.at, at) >= spacing;
        if self.standing.is_none() && self.waypoints.last().is_some_and(is_far) {
            self.waypoints.push(Waypoint { at, time, starts_run: false });
        }
        (self.last, self.last_time) = (location, time);
    }

    fn end_run(&mut self) {
        if self.standing.is_none() {
            let (at, time) = (from_above(self.last), self.last_time);
            self.waypoints.push(Waypoint { at, time, starts_run: false });
        }
    }

    fn thin(&mut self, spacing: f64) {
        let mut dropped_start = false;
        self.waypoints.dedup_by(|waypoint, kept| {
            waypoint.starts_run |= dropped_start;
            let is_near = distance(waypoint.at, kept.at) < spacing;
            dropped_start = is_near && waypoint.starts_run;
            is_near
        });
        self.waypoints.shrink_to_fit();
    }
}
