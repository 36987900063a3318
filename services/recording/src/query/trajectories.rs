use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{ActorTable, require_range};
use crate::tracks::{NearbyFrames, REACH_SECONDS};
use crate::{
    Actor, Ending, Error, Motion, Pose, Reader, Result, Selection, Spawn, TrafficLight,
    VehicleControl,
};

/// Bounds the samples that wait for later frames in a file whose time stands still.
const MAX_WAITING: usize = 1 << 20;

/// One actor's pose in one frame.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    pub frame: u64,
    pub time: f64,
    /// The [`Actor::index`](crate::Actor::index), which tells two lives of one id apart.
    pub actor_index: usize,
    pub spawn: Arc<Spawn>,
    pub pose: Pose,
    /// Set by [`Trajectories::with_details`], for all but traffic lights.
    pub motion: Option<Motion>,
    /// Set by [`Trajectories::with_details`], for a vehicle.
    pub control: Option<VehicleControl>,
    /// Set by [`Trajectories::with_details`], for a traffic light.
    pub traffic_light: Option<TrafficLight>,
}

/// Samples in order of time, read as they are asked for. An error is the last item.
#[derive(Debug)]
pub struct Trajectories<R = File> {
    reader: Reader<R>,
    table: ActorTable,
    times: RangeInclusive<f64>,
    ready: VecDeque<Sample>,
    /// Set if the samples are to have details.
    pub(super) nearby: Option<NearbyFrames>,
    done: bool,
    failure: Option<Error>,
}

/// The poses of the selected actors within `times`; `0.0..=f64::INFINITY` gives them all.
pub fn trajectories<R: Read>(
    reader: Reader<R>,
    selection: &Selection,
    times: RangeInclusive<f64>,
) -> Result<Trajectories<R>> {
    require_range(&times)?;
    let table = ActorTable::selecting(selection);
    let (ready, nearby, done, failure) = Default::default();
    Ok(Trajectories { reader, table, times, ready, nearby, done, failure })
}

impl<R: Read> Trajectories<R> {
    /// Adds motion and controls to the samples, and samples of the selected traffic lights. Motion
    /// is fitted to the poses around each sample, so this is slower and reads a second ahead.
    pub fn with_details(self) -> Self {
        Self { nearby: Some(NearbyFrames::default()), ..self }
    }

    /// How the recording ends, if the samples have reached its last frame.
    pub fn ending(&self) -> Option<Ending> {
        self.reader.ending()
    }

    /// About how much memory it holds now, which grows with the number of living actors.
    pub fn memory_bytes(&self) -> usize {
        let ready = self.ready.capacity() * size_of::<Sample>();
        let nearby = self.nearby.as_ref().map_or(0, NearbyFrames::memory_bytes);
        self.reader.buffer_bytes() + self.table.memory_bytes() + ready + nearby
    }

    /// Says whether there was another frame to read.
    fn read_frame(&mut self) -> Result<bool> {
        let Some(frame) = self.reader.next_frame_until(*self.times.end())? else {
            self.read_past_the_end();
            return self.check_selection().map(|()| false);
        };
        let (start, first) = (*self.times.start(), self.ready.len());
        let sample = |actor: &Actor| Sample {
            frame: frame.number(),
            time: frame.time(),
            actor_index: actor.index,
            spawn: Arc::clone(&actor.spawn),
            pose: actor.pose,
            motion: None,
            control: None,
            traffic_light: None,
        };
        if frame.time() < start {
            self.table.apply_events(&frame);
        } else {
            self.table.apply_frame(&frame, |actor| self.ready.push_back(sample(actor)));
        }
        let Some(nearby) = &mut self.nearby else { return Ok(true) };
        if frame.time() > start - 2.0 * REACH_SECONDS {
            nearby.push(&frame, |id| self.table.selected(id).is_some());
            nearby.move_to(self.ready.front().map_or(frame.time(), |oldest| oldest.time));
        }
        if frame.time() >= start {
            let controls: HashMap<_, _> = frame.controls().map(|it| (it.id, it)).collect();
            for sample in self.ready.range_mut(first..) {
                sample.control = controls.get(&sample.spawn.id).copied();
            }
            self.ready.extend(frame.traffic_lights().filter_map(|light| {
                Some(Sample {
                    traffic_light: Some(light),
                    ..sample(self.table.selected(light.id)?)
                })
            }));
        }
        Ok(true)
    }

    /// The motion of the last samples needs later frames. Damage there is none of the range's.
    fn read_past_the_end(&mut self) {
        let Some((nearby, last)) = self.nearby.as_mut().zip(self.ready.back()) else { return };
        while !nearby.reaches(last.time)
            && let Ok(Some(frame)) = self.reader.next_frame()
        {
            self.table.apply_events(&frame);
            nearby.push(&frame, |id| self.table.selected(id).is_some());
        }
    }

    fn has_next(&self) -> bool {
        self.ready.front().is_some_and(|next| {
            self.nearby.as_ref().is_none_or(|it| it.reaches(next.time))
                || self.ready.len() > MAX_WAITING
        })
    }

    /// An actor that only comes after the range has no samples, but is no mistake.
    fn check_selection(&mut self) -> Result<()> {
        while self.table.check_selection().is_err()
            && let Some(frame) = self.reader.next_frame()?
        {
            self.table.apply_events(&frame);
        }
        self.table.check_selection()
    }
}

impl<R: Read> Iterator for Trajectories<R> {
    type Item = Result<Sample>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.has_next() && !self.done {
            let outcome = self.read_frame();
            self.done = !matches!(outcome, Ok(true));
            self.failure = outcome.err();
        }
        let Some(mut sample) = self.ready.pop_front() else { return self.failure.take().map(Err) };
        if let Some(nearby) = self.nearby.as_mut().filter(|_| sample.traffic_light.is_none()) {
            nearby.move_to(sample.time);
            sample.motion = nearby.motion(sample.spawn.id);
        }
        Some(Ok(sample))
    }
}
