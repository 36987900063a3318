//! The engine's origin in each frame. On a large map it follows the hero, and a sensor's header has
//! a pose relative to it, while the world state has global ones.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use carlad_wire::{Vec3, WorldFrame, may_shift_origin};
use tokio::{
    sync::broadcast::{Receiver, error::RecvError},
    time::timeout,
};

use crate::{
    Result,
    simulator::{Simulator, WorldFeed},
};

/// A picture may arrive some frames late, and so needs an origin that is past.
const SHIFTS_KEPT: usize = 8;
/// The wait for a world state. Meanwhile the sensor is not read, which can freeze a synchronous world.
const STATE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct Origins {
    simulator: Arc<Simulator>,
    episode: u64,
    feed: WorldFeed,
    frames: Receiver<WorldFrame>,
    /// The latest frame whose origin is known.
    reached: Option<u64>,
    /// Each origin with the first frame that had it, oldest first.
    shifts: VecDeque<(u64, Vec3)>,
}

impl Origins {
    /// `None` on a map whose origin never moves, where a sensor thus needs no world states.
    pub(super) async fn follow(simulator: &Arc<Simulator>, episode: u64) -> Result<Option<Self>> {
        let known = simulator.episode().borrow().clone();
        if known.id == episode && !may_shift_origin(&known.map) {
            return Ok(None);
        }
        let (simulator, feed) = (simulator.clone(), simulator.feed().await?);
        let (frames, shifts) = (feed.every_frame(), VecDeque::new());
        Ok(Some(Self { simulator, episode, feed, frames, reached: None, shifts }))
    }

    /// Waits for the world state of this frame, which comes on another connection. `None` if a map
    /// load has replaced the world.
    pub(super) async fn at(&mut self, number: u64) -> Result<Option<Vec3>> {
        while self.reached < Some(number) {
            let Ok(next) = timeout(STATE_TIMEOUT, self.next_frame()).await else {
                // The feed may be muted. The origin moves seldom, so the last one has to do.
                self.feed.invalidate();
                if self.shifts.is_empty() { continue } else { break }
            };
            let Some(frame) = next? else { continue };
            if frame.state.episode_id() == self.episode {
                self.note(&frame);
            } else if self.simulator.client()?.episode_info().await?.id != self.episode {
                return Ok(None);
            }
        }
        let shift = self.shifts.iter().rfind(|(first, _)| *first <= number);
        Ok(shift.or(self.shifts.front()).map(|(_, origin)| *origin))
    }

    async fn next_frame(&mut self) -> Result<Option<WorldFrame>> {
        match self.frames.recv().await {
            Ok(frame) => Ok(Some(frame)),
            Err(RecvError::Lagged(_)) => Ok(None),
            Err(RecvError::Closed) => {
                self.feed = self.simulator.feed().await?;
                self.frames = self.feed.every_frame();
                self.feed.latest()
            }
        }
    }

    fn note(&mut self, frame: &WorldFrame) {
        let origin = Vec3::from(frame.state.header.map_origin.map(|metres| metres as f32));
        self.reached = Some(frame.frame);
        if self.shifts.back().is_none_or(|(_, last)| *last != origin) {
            self.shifts.push_back((frame.frame, origin));
        }
        if self.shifts.len() > SHIFTS_KEPT {
            self.shifts.pop_front();
        }
    }
}
