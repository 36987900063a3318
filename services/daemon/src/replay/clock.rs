//! A replay's timeline, driven by the frames of its world.
//!
//! The replayer's clock is the sum of the frames' `delta_seconds`. The engine clamps those, so the
//! time stamps run ahead of that sum after a stall, and behind it in a very fast world.

use carlad_wire::{Settings, WorldFrame};
use tokio::sync::broadcast::{self, error::TryRecvError};

use super::timeline::Timeline;
use crate::simulator::WorldFeed;

#[derive(Debug, Default)]
pub(super) struct ReplayClock {
    timeline: Timeline,
    episode: u64,
    /// The latest frame of the episode, if the world has sent one.
    latest: Option<Tick>,
    /// The engine's seconds from the replay's start to that frame.
    seconds: f64,
    /// Held only while the replay runs.
    feed: Option<(WorldFeed, broadcast::Receiver<WorldFrame>)>,
}

#[derive(Clone, Copy, Debug)]
struct Tick {
    frame: u64,
    timestamp: f64,
    delta: f64,
}

impl Tick {
    fn of(frame: &WorldFrame) -> Self {
        let delta = frame.state.header.delta_seconds.into();
        Self { frame: frame.frame, timestamp: frame.timestamp, delta }
    }

    /// The engine's seconds from an earlier frame to this one. Frames in between, which were
    /// dropped, are taken to share the rest of the time evenly.
    fn since(self, earlier: Self) -> f64 {
        let Some(dropped) = self.frame.checked_sub(earlier.frame + 1) else { return 0.0 };
        // A stall hides how much of the time was theirs.
        let has_stalled = self.delta >= Settings::clamp_step(f64::INFINITY);
        let rest = self.timestamp - earlier.timestamp - self.delta;
        let each = if has_stalled { earlier.delta } else { rest / dropped.max(1) as f64 };
        self.delta + dropped as f64 * Settings::clamp_step(each)
    }
}

impl ReplayClock {
    /// For a replay that has begun since the feed's latest frame.
    pub(super) fn start(timeline: Timeline, episode: u64, feed: WorldFeed) -> Self {
        let frames = feed.every_frame();
        let latest = feed.latest().ok().flatten();
        let latest = latest.filter(|frame| frame.state.episode_id() == episode);
        let latest = latest.as_ref().map(Tick::of);
        Self { timeline, episode, latest, seconds: 0.0, feed: Some((feed, frames)) }
    }

    /// Counts the frames that have come. The feed keeps only a few, so call it for each.
    pub(super) fn catch_up(&mut self) {
        let Some((_, frames)) = &mut self.feed else { return };
        loop {
            let tick = match frames.try_recv() {
                Ok(frame) if frame.state.episode_id() == self.episode => Tick::of(&frame),
                Ok(_) | Err(TryRecvError::Lagged(_)) => continue,
                Err(_) => return,
            };
            if self.latest.is_none_or(|latest| tick.frame > latest.frame) {
                self.seconds += self.latest.map_or(tick.delta, |latest| tick.since(latest));
                self.latest = Some(tick);
            }
        }
    }

    /// The latest time stamp of the episode.
    pub(super) fn now(&mut self) -> f64 {
        self.catch_up();
        self.latest.map_or(0.0, |latest| latest.timestamp)
    }

    pub(super) fn position(&mut self) -> f64 {
        self.catch_up();
        self.timeline.position_at(self.seconds)
    }

    pub(super) fn position_in(&mut self, frame: &WorldFrame) -> f64 {
        self.catch_up();
        let age = self.latest.map_or(0.0, |latest| latest.since(Tick::of(frame)));
        self.timeline.position_at(self.seconds - age)
    }

    pub(super) fn change_speed(&mut self, factor: f64) {
        self.catch_up();
        self.timeline.change_speed(self.seconds, factor);
    }

    /// Takes a new feed in place of one that broke.
    pub(super) fn follow(&mut self, feed: &WorldFeed) {
        let new = (feed.clone(), feed.every_frame());
        self.catch_up();
        if let Some(held) = &mut self.feed {
            *held = new;
        }
    }

    /// Lets go of the feed. The position stays where it is.
    pub(super) fn stop(&mut self) {
        self.catch_up();
        self.feed = None;
    }
}

#[test]
fn dropped_frames_count_as_the_engine_clamped_them() {
    let tick = |frame, timestamp, delta| Tick { frame, timestamp, delta };
    for (earlier_delta, later, seconds) in [
        (0.05, tick(1, 9.0, 0.4), 0.4),
        (0.05, tick(4, 0.2, 0.05), 0.2),
        // A stall in the dropped frame, and in the one after two dropped ones.
        (0.05, tick(2, 9.0, 0.05), 0.45),
        (0.05, tick(3, 9.0, 0.4), 0.5),
        // At 4 kHz, and at 1 Hz.
        (0.0005, tick(400, 0.1, 0.0005), 0.2),
        (0.4, tick(3, 3.0, 0.4), 1.2),
        (0.05, tick(0, 0.0, 0.05), 0.0),
    ] {
        let found = later.since(tick(0, 0.0, earlier_delta));
        assert!((found - seconds).abs() < 1e-9, "{found} s to {later:?}");
    }
}
