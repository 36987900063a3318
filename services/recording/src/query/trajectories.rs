use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{ActorTable, require};
use crate::{Ending, Pose, Reader, Result, Selection, Spawn};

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
}

/// Samples in order of time, read as they are asked for. An error is the last item.
#[derive(Debug)]
pub struct Trajectories<R = File> {
    reader: Reader<R>,
    table: ActorTable,
    times: RangeInclusive<f64>,
    ready: VecDeque<Sample>,
    done: bool,
}

/// The poses of the selected actors within `times`; `0.0..=f64::INFINITY` gives them all.
pub fn trajectories<R: Read>(
    reader: Reader<R>,
    selection: &Selection,
    times: RangeInclusive<f64>,
) -> Result<Trajectories<R>> {
    let (start, end) = (*times.start(), *times.end());
    require(start >= 0.0, "the start", "0 s or more", start)?;
    require(end >= start, "the end", "no earlier than the start", end)?;
    let table = ActorTable::selecting(selection);
    Ok(Trajectories { reader, table, times, ready: VecDeque::new(), done: false })
}

impl<R: Read> Trajectories<R> {
    /// How the recording ends, if the samples have reached its last frame.
    pub fn ending(&self) -> Option<Ending> {
        self.reader.ending()
    }

    /// About how much memory it holds now, which grows with the number of living actors.
    pub fn memory_bytes(&self) -> usize {
        let ready = self.ready.capacity() * size_of::<Sample>();
        self.reader.buffer_bytes() + self.table.memory_bytes() + ready
    }

    /// Says whether there was another frame to read.
    fn read_frame(&mut self) -> Result<bool> {
        let Some(frame) = self.reader.next_frame_until(*self.times.end())? else {
            return self.check_selection().map(|()| false);
        };
        if frame.time() < *self.times.start() {
            self.table.apply_events(&frame);
            return Ok(true);
        }
        self.table.apply_frame(&frame, |actor| {
            self.ready.push_back(Sample {
                frame: frame.number(),
                time: frame.time(),
                actor_index: actor.index,
                spawn: Arc::clone(&actor.spawn),
                pose: actor.pose,
            });
        });
        Ok(true)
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
        while self.ready.is_empty() && !self.done {
            let outcome = self.read_frame();
            self.done = !matches!(outcome, Ok(true));
            if let Err(error) = outcome {
                return Some(Err(error));
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
