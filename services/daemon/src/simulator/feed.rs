//! The world state, which all who need it share. Only then is it subscribed to.

use std::sync::{Arc, Weak};

use carlad_api::v1::ErrorReason;
use carlad_wire::WorldFrame;
use tokio::sync::{Mutex, Notify, broadcast, watch};

use super::{Simulator, subscriptions::Subscriptions};
use crate::{Error, Result};

/// How far a reader of every frame may fall behind.
const FRAMES_KEPT: usize = 64;

pub(super) type Slot = Mutex<Weak<StateReader>>;

#[derive(Debug)]
pub(super) struct StateReader {
    latest: watch::Receiver<Result<Option<WorldFrame>>>,
    all: broadcast::WeakSender<WorldFrame>,
    pub doubted: Notify,
}

/// Passes on each frame once, whichever connection brings it first.
pub(super) struct Publisher {
    latest: watch::Sender<Result<Option<WorldFrame>>>,
    all: broadcast::Sender<WorldFrame>,
    count: u64,
    /// The simulator's wall clock and the number of the last frame. A map load may lower the number.
    last: Option<(f64, u64)>,
}

/// The latest frame of the world. An unticked synchronous world sends none.
#[derive(Clone, Debug)]
pub(crate) struct WorldFeed(Arc<StateReader>);

impl Simulator {
    /// The simulator does not acknowledge a subscription, so a new feed may miss the next frame.
    pub(crate) async fn feed(&self) -> Result<WorldFeed> {
        let mut slot = self.feed.lock().await;
        if let Some(feed) = slot.upgrade().map(WorldFeed).filter(|feed| feed.latest().is_ok()) {
            return Ok(feed);
        }
        let states = self.client()?.world_states().await?;
        let ((sender, latest), all) =
            (watch::channel(Ok(None)), broadcast::Sender::new(FRAMES_KEPT));
        let reader = Arc::new(StateReader { latest, all: all.downgrade(), doubted: Notify::new() });
        let publisher = Publisher { latest: sender, all, count: 0, last: None };
        Subscriptions::spawn(self, states, reader.clone(), publisher);
        *slot = Arc::downgrade(&reader);
        Ok(WorldFeed(reader))
    }
}

impl Publisher {
    pub(super) fn publish(&mut self, frame: WorldFrame) {
        let place = Some((frame.state.header.platform_time, frame.frame));
        if place <= self.last || self.latest.borrow().is_err() {
            return;
        }
        (self.last, self.count) = (place, self.count + 1);
        // Mostly there is no such reader.
        let _ = self.all.send(frame.clone());
        drop(self.latest.send_replace(Ok(Some(frame))));
    }

    pub(super) fn fail(&self, error: Error) {
        drop(self.latest.send_replace(Err(error)));
    }

    /// How many frames have come, and the simulator's wall clock at the last.
    pub(super) fn progress(&self) -> (u64, Option<f64>) {
        (self.count, self.last.map(|(time, _)| time))
    }
}

impl WorldFeed {
    pub(crate) fn latest(&self) -> Result<Option<WorldFrame>> {
        self.0.latest.borrow().clone()
    }

    /// For a feed that missed a frame: it subscribes anew, and goes on.
    pub(crate) fn invalidate(&self) {
        self.0.doubted.notify_one();
    }

    /// Each frame from now on.
    pub(crate) fn every_frame(&self) -> broadcast::Receiver<WorldFrame> {
        self.0.all.upgrade().unwrap_or_else(|| broadcast::Sender::new(1)).subscribe()
    }

    /// Why [`Self::every_frame`] has closed.
    pub(crate) fn failure(&self) -> Error {
        self.latest().err().unwrap_or_else(closed)
    }

    /// The latest frame once it is `wanted`. Frames in between may be skipped.
    pub(crate) async fn wait(&self, wanted: impl Fn(&WorldFrame) -> bool) -> Result<WorldFrame> {
        let mut latest = self.0.latest.clone();
        let found = latest.wait_for(|latest| match latest {
            Ok(frame) => frame.as_ref().is_some_and(&wanted),
            Err(_) => true,
        });
        found.await.map_err(|_| closed())?.clone()?.ok_or_else(closed)
    }
}

pub(super) fn closed() -> Error {
    Error::new(
        ErrorReason::SimulatorUnreachable,
        "the simulator ended its stream of world states; see whether the server still runs",
    )
}
