//! One subscription to the world state, which exists only while something needs it.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering},
};

use carlad_api::v1::ErrorReason;
use carlad_wire::WorldFrame;
use tokio::sync::{Mutex, broadcast, watch};
use tokio_util::task::AbortOnDropHandle;

use super::Simulator;
use crate::{Error, Result};

/// How far a reader of every frame may fall behind.
const FRAMES_KEPT: usize = 64;

pub(super) type Slot = Mutex<Weak<StateReader>>;

/// Always drains the socket, since a stalled reader freezes a synchronous world.
#[derive(Debug)]
pub(super) struct StateReader {
    latest: watch::Receiver<Result<Option<WorldFrame>>>,
    all: broadcast::WeakSender<WorldFrame>,
    invalid: AtomicBool,
    _task: AbortOnDropHandle<()>,
}

/// The latest frame of the world. An unticked synchronous world sends none.
#[derive(Clone, Debug)]
pub(crate) struct WorldFeed(Arc<StateReader>);

impl Simulator {
    /// The simulator does not acknowledge a subscription, so a new feed may miss the next frame.
    pub(crate) async fn feed(&self) -> Result<WorldFeed> {
        let mut slot = self.feed.lock().await;
        if let Some(feed) = slot.upgrade().map(WorldFeed).filter(WorldFeed::is_usable) {
            return Ok(feed);
        }
        let mut states = self.client()?.world_states().await?;
        let (sender, latest) = watch::channel(Ok(None));
        let every = broadcast::Sender::new(FRAMES_KEPT);
        let all = every.downgrade();
        let task = tokio::spawn(async move {
            let end = loop {
                match states.next().await {
                    Ok(Some(frame)) => {
                        // Mostly there is no such reader.
                        let _ = every.send(frame.clone());
                        drop(sender.send_replace(Ok(Some(frame))));
                    }
                    Ok(None) => break closed(),
                    Err(error) => break error.into(),
                }
            };
            drop(sender.send_replace(Err(end)));
        });
        let (invalid, _task) = (AtomicBool::new(false), AbortOnDropHandle::new(task));
        let reader = Arc::new(StateReader { latest, all, invalid, _task });
        *slot = Arc::downgrade(&reader);
        Ok(WorldFeed(reader))
    }
}

impl WorldFeed {
    pub(crate) fn latest(&self) -> Result<Option<WorldFrame>> {
        self.0.latest.borrow().clone()
    }

    /// For a feed that missed a frame: whoever asks next gets a new subscription.
    pub(crate) fn invalidate(&self) {
        self.0.invalid.store(true, Ordering::Relaxed);
    }

    fn is_usable(&self) -> bool {
        self.latest().is_ok() && !self.0.invalid.load(Ordering::Relaxed)
    }

    /// Each frame from now on. When it closes, [`Self::latest`] says why.
    pub(crate) fn every_frame(&self) -> broadcast::Receiver<WorldFrame> {
        self.0.all.upgrade().unwrap_or_else(|| broadcast::Sender::new(1)).subscribe()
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

fn closed() -> Error {
    Error::new(
        ErrorReason::SimulatorUnreachable,
        "the simulator ended its stream of world states; see whether the server still runs",
    )
}
