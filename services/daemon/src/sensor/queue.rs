//! One reader's backlog of one sensor. It is bounded, and accounts for every frame that it loses.

use std::{collections::VecDeque, sync::Arc};

use carlad_wire::stream::{Header, Payload};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::Error;

/// Two 1080p frames. The newest frame is kept whatever its size.
const BACKLOG_BYTES: usize = 16 << 20;
const BACKLOG_FRAMES: usize = 256;
/// Rounding must not push a frame that is due into the next period.
pub(super) const TOLERANCE: f64 = 1e-6;

#[derive(Clone, Debug)]
pub(super) struct Sample {
    pub header: Header,
    pub payload: Payload,
    pub bytes: usize,
    /// Frames lost just before this one.
    pub dropped: u64,
}

/// Why a sensor sends no more.
#[derive(Clone, Debug)]
pub(super) enum End {
    /// Its owner wanted that.
    Asked(&'static str),
    Failed(Error),
}

#[derive(Debug)]
pub(super) enum Next {
    Sample(Sample),
    /// With the frames lost after the last one.
    End(End, u64),
}

#[derive(Debug)]
pub(super) struct FrameQueue {
    backlog: Mutex<Backlog>,
    wake: Arc<Notify>,
    /// Set if the reader wants only this many of the newest frames, so that older ones are no loss.
    newest: Option<usize>,
}

#[derive(Debug, Default)]
struct Backlog {
    samples: VecDeque<Sample>,
    bytes: usize,
    /// Frames lost after the last of `samples`.
    dropped: u64,
    sampler: Option<Sampler>,
    end: Option<End>,
}

/// Picks the first frame of each period from a sensor that sends every frame.
#[derive(Debug)]
struct Sampler {
    period: f64,
    /// The number and the period of the frame before.
    last: Option<(u64, u64)>,
}

impl FrameQueue {
    /// With a `period`, it takes a frame that often, and counts those that the simulator skipped.
    pub(super) fn of_all(wake: &Arc<Notify>, period: Option<f64>) -> Arc<Self> {
        let sampler = period.map(|period| Sampler { period, last: None });
        let backlog = Backlog { sampler, ..Backlog::default() }.into();
        Arc::new(Self { backlog, wake: wake.clone(), newest: None })
    }

    pub(super) fn of_newest(wake: &Arc<Notify>, count: usize) -> Arc<Self> {
        Arc::new(Self { backlog: Mutex::default(), wake: wake.clone(), newest: Some(count) })
    }

    /// Never waits: the oldest frames make room. Returns how many the reader lost so.
    pub(super) fn push(&self, mut sample: Sample) -> u64 {
        let mut backlog = self.backlog.lock();
        if let Some(sampler) = &mut backlog.sampler {
            let Some(skipped) = sampler.admit(&sample.header) else { return 0 };
            sample.dropped = skipped;
        }
        backlog.bytes += sample.bytes;
        backlog.samples.push_back(sample);
        let most = self.newest.unwrap_or(BACKLOG_FRAMES);
        let mut lost = 0;
        while backlog.samples.len() > if backlog.bytes > BACKLOG_BYTES { 1 } else { most } {
            backlog.drop_oldest();
            lost += u64::from(self.newest.is_none());
        }
        self.wake.notify_one();
        lost
    }

    pub(super) fn pop(&self) -> Option<Next> {
        let mut backlog = self.backlog.lock();
        let sample = backlog.take_oldest().map(Next::Sample);
        sample.or_else(|| Some(Next::End(backlog.end.clone()?, backlog.dropped)))
    }

    /// Follows the frames that are waiting. The first end counts.
    pub(super) fn end(&self, end: End) {
        self.backlog.lock().end.get_or_insert(end);
        self.wake.notify_one();
    }

    /// Has the reader look at its sensor again.
    pub(super) fn wake(&self) {
        self.wake.notify_one();
    }

    /// Drops the frames that are waiting.
    pub(super) fn cut(&self) {
        let mut backlog = self.backlog.lock();
        while !backlog.samples.is_empty() {
            backlog.drop_oldest();
        }
    }

    /// The frame numbers start anew, so their next gap is no loss.
    pub(super) fn restart(&self) {
        if let Some(sampler) = &mut self.backlog.lock().sampler {
            sampler.last = None;
        }
    }
}

impl Backlog {
    fn take_oldest(&mut self) -> Option<Sample> {
        self.samples.pop_front().inspect(|sample| self.bytes -= sample.bytes)
    }

    fn drop_oldest(&mut self) {
        let lost = self.take_oldest().map_or(0, |sample| sample.dropped + 1);
        *self.samples.front_mut().map_or(&mut self.dropped, |next| &mut next.dropped) += lost;
    }
}

impl Sampler {
    /// If the frame is due: how many that were due before it never came.
    fn admit(&mut self, header: &Header) -> Option<u64> {
        let every_frame = self.period <= TOLERANCE;
        let slot = if every_frame {
            header.frame
        } else {
            ((header.timestamp + TOLERANCE) / self.period) as u64
        };
        let Some((last_frame, last_slot)) = self.last.replace((header.frame, slot)) else {
            return Some(0);
        };
        let passed = header.frame.saturating_sub(last_frame).min(slot.saturating_sub(last_slot));
        (every_frame || passed > 0).then_some(passed.saturating_sub(1))
    }
}

impl std::fmt::Display for End {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Asked(what) => f.write_str(what),
            Self::Failed(error) => error.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sample(frame: u64, bytes: usize) -> Sample {
        let header = Header { frame, timestamp: frame as f64 * 0.05, ..Header::default() };
        Sample { header, payload: Payload::Gnss(Default::default()), bytes, dropped: 0 }
    }

    fn drain(queue: &FrameQueue) -> Vec<(u64, u64)> {
        let next = || match queue.pop()? {
            Next::Sample(sample) => Some((sample.header.frame, sample.dropped)),
            Next::End(..) => None,
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn a_period_picks_frames_and_counts_those_that_the_simulator_skipped() {
        let queue = FrameQueue::of_all(&Arc::default(), Some(0.15));
        for frame in (3..=9).chain(19..=21) {
            queue.push(sample(frame, 1));
        }
        assert_eq!(drain(&queue), [(3, 0), (6, 0), (9, 0), (19, 2), (21, 0)]);
    }

    #[test]
    fn a_frame_over_the_bound_is_kept_alone() {
        let queue = FrameQueue::of_all(&Arc::default(), None);
        let lost: u64 = (1..=3).map(|frame| queue.push(sample(frame, BACKLOG_BYTES + 1))).sum();
        assert_eq!((lost, drain(&queue)), (2, vec![(3, 2)]));
    }

    proptest! {
        #[test]
        fn every_frame_is_delivered_or_counted(
            steps in prop::collection::vec((1..3u64, 0..(9usize << 20), prop::bool::weighted(0.1)), 1..200),
        ) {
            let queue = FrameQueue::of_all(&Arc::default(), Some(0.0));
            queue.push(sample(1, 0));
            let (mut frame, mut accounted) = (1, 0);
            for (advance, bytes, read) in steps {
                frame += advance;
                queue.push(sample(frame, bytes));
                prop_assert!(queue.backlog.lock().bytes <= BACKLOG_BYTES);
                for (number, dropped) in if read { drain(&queue) } else { Vec::new() } {
                    accounted += dropped + 1;
                    prop_assert_eq!(number, accounted);
                }
            }
            queue.cut();
            queue.end(End::Asked("stopped"));
            let Some(Next::End(_, dropped)) = queue.pop() else { panic!("a frame outlived the cut") };
            prop_assert_eq!(accounted + dropped, frame);
        }
    }
}
