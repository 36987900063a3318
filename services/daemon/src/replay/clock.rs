//! A replay's timeline, driven by the frames of its world.

use carlad_wire::WorldFrame;
use tokio::sync::broadcast::{self, error::TryRecvError};

use super::timeline::Timeline;
use crate::simulator::WorldFeed;

#[derive(Debug, Default)]
pub(super) struct ReplayClock {
    timeline: Timeline,
    episode: u64,
    /// The latest timestamp of the episode.
    now: f64,
    /// Held only while the replay runs.
    feed: Option<WorldFeed>,
    /// Until the first frame comes, of a world that had sent none at the start.
    first: Option<broadcast::Receiver<WorldFrame>>,
}

impl ReplayClock {
    /// For a replay that has begun since the feed's latest frame.
    pub(super) fn start(mut timeline: Timeline, episode: u64, feed: WorldFeed) -> Self {
        let frames = feed.every_frame();
        let latest = feed.latest().ok().flatten();
        let latest = latest.filter(|frame| frame.state.episode_id() == episode);
        if let Some(frame) = &latest {
            timeline.begin(frame.timestamp);
        }
        let now = latest.as_ref().map_or(0.0, |frame| frame.timestamp);
        let first = latest.is_none().then_some(frames);
        Self { timeline, episode, now, feed: Some(feed), first }
    }

    pub(super) fn now(&mut self) -> f64 {
        let latest = self.feed.as_ref().and_then(|feed| feed.latest().ok().flatten());
        if let Some(frame) = latest.filter(|frame| frame.state.episode_id() == self.episode) {
            self.now = frame.timestamp;
            if let Some(frames) = self.first.take() {
                let first = self.first_of(frames).unwrap_or(frame);
                self.timeline.begin(first.timestamp - f64::from(first.state.header.delta_seconds));
            }
        }
        self.now
    }

    fn first_of(&self, mut frames: broadcast::Receiver<WorldFrame>) -> Option<WorldFrame> {
        loop {
            match frames.try_recv() {
                Ok(frame) if frame.state.episode_id() == self.episode => return Some(frame),
                Ok(_) | Err(TryRecvError::Lagged(_)) => {}
                Err(_) => return None,
            }
        }
    }

    pub(super) fn position(&mut self) -> f64 {
        let now = self.now();
        self.timeline.position_at(now)
    }

    pub(super) fn position_at(&mut self, timestamp: f64) -> f64 {
        self.now();
        self.timeline.position_at(timestamp)
    }

    pub(super) fn change_speed(&mut self, factor: f64) {
        let now = self.now();
        self.timeline.change_speed(now, factor);
    }

    /// Takes a new feed in place of one that broke.
    pub(super) fn follow(&mut self, feed: &WorldFeed) {
        self.now();
        if let Some(held) = &mut self.feed {
            held.clone_from(feed);
        }
    }

    /// Lets go of the feed. The position stays where it is.
    pub(super) fn stop(&mut self) {
        self.now();
        (self.feed, self.first) = (None, None);
    }
}
