//! One run of a recorder, from its start to its saved file.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use carlad_api::v1::{self, ErrorReason, lease::EndReason, recorder::State};
use futures::FutureExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{Recorders, target::Target};
use crate::{
    Error, Result,
    journal::{Entry, Journal},
    lease::{Guard, Lease, Stage, Undo, Undone},
    simulator::Simulator,
    store::Store,
};

const MAP_LOADED: &str = "a map was loaded";
const SERVER_ENDED: &str = "its server ended";
const CUT_OFF: &str = "its file was cut off inside a frame, which a crash or a full disk does";
const UNANSWERED: &str = "the simulator did not answer its start";
const LEASE_ENDED: &str = "its lease ended";

/// A run in the journal, under its server's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct RunEntry {
    pub target: Target,
    pub generation: u64,
    pub episode: u64,
    /// Empty for none.
    pub lease: String,
    /// In simulated seconds; 0 for no limit.
    pub duration: f64,
    /// The simulator's clock when the limit began to count.
    pub first_time: Option<f64>,
}

impl Entry for RunEntry {
    const KIND: &'static str = "recorder";

    fn is_valid(&self, _: &str) -> bool {
        self.target.is_valid()
    }
}

#[derive(Debug)]
pub(crate) struct Run {
    server: String,
    entry: RunEntry,
    /// `None` if it was gone when this daemon took over.
    simulator: Option<Arc<Simulator>>,
    lease: Option<Arc<Lease>>,
    store: Arc<Store>,
    journal: Arc<Journal>,
    view: Mutex<v1::Recorder>,
    /// What ended it, once the simulator no longer writes. Held throughout a finish.
    cause: tokio::sync::Mutex<Option<String>>,
    halted: CancellationToken,
    /// Whether the outcome of its start is not known.
    unanswered: AtomicBool,
}

impl Run {
    /// Without a guard, its simulator is gone.
    pub(super) fn new(
        recorders: &Recorders,
        server: &str,
        entry: RunEntry,
        guard: Option<&Guard>,
    ) -> Arc<Self> {
        let (name, state) = (format!("{server}/recorder"), State::Recording.into());
        Arc::new(Self {
            server: server.into(),
            view: Mutex::new(v1::Recorder { name, state, ..entry.target.view() }),
            entry,
            simulator: guard.map(|guard| guard.simulator().clone()),
            lease: guard.and_then(Guard::lease).cloned(),
            store: recorders.store.clone(),
            journal: recorders.journal.clone(),
            cause: Default::default(),
            halted: CancellationToken::new(),
            unanswered: AtomicBool::default(),
        })
    }

    pub(crate) fn view(&self) -> v1::Recorder {
        self.view.lock().clone()
    }

    /// False once it is over, or its server or lease is.
    pub(crate) fn is_wanted(&self) -> bool {
        !self.halted.is_cancelled() && self.living_simulator().is_some() && !self.lost_its_lease()
    }

    /// Where it writes, if it still does in this episode.
    pub(super) fn recording_to(&self, simulator: &Simulator, episode: u64) -> Option<&Target> {
        let here = (simulator.generation, episode) == (self.entry.generation, self.entry.episode);
        (here && self.is_wanted() && !self.unanswered.load(Ordering::Relaxed))
            .then_some(&self.entry.target)
    }

    pub(crate) fn living_simulator(&self) -> Option<&Arc<Simulator>> {
        self.simulator.as_ref().filter(|simulator| !simulator.has_ended())
    }

    /// A lease that is handed to the next daemon goes on, and so does its recorder.
    fn lost_its_lease(&self) -> bool {
        self.lease
            .as_ref()
            .map_or(!self.entry.lease.is_empty(), |lease| lease.end_reason().is_some())
    }

    /// After a failure the run is finished, unless the simulator may have begun to record.
    pub(super) async fn begin(&self, guard: &Guard, additional_data: bool) -> Result<()> {
        let journalled = self.journal.put(&self.server, &self.entry);
        let begun = async {
            journalled.await?;
            self.entry.target.begin(&self.store, guard, additional_data).await
        };
        match begun.await {
            Ok(server_path) => {
                self.view.lock().server_path = server_path;
                Ok(())
            }
            Err(error) if error.is_unanswered() => {
                self.unanswered.store(true, Ordering::Relaxed);
                Err(error)
            }
            Err(error) => {
                self.view.lock().set_state(State::Failed);
                self.forget();
                Err(error)
            }
        }
    }

    /// Finishes the run when a map load or its time limit ends it. A teardown sees to the rest.
    pub(super) async fn watch(self: Arc<Self>, guard: Option<Guard>) {
        let Some(guard) = guard else { return drop(self.halt_and_try_to_save(None, "").await) };
        let interrupted = self.halted.run_until_cancelled(self.interruption(guard.simulator()));
        if let Ok(Some(cause)) = guard.run(interrupted).await {
            let finish = || self.halt_and_try_to_save(Some(&guard), cause);
            let _ = guard.retry("the stop of the recorder", finish).await;
        }
    }

    async fn interruption(&self, simulator: &Simulator) -> &'static str {
        if self.lost_its_lease() {
            return LEASE_ENDED;
        }
        if self.unanswered.load(Ordering::Relaxed) {
            return UNANSWERED;
        }
        let mut episodes = simulator.episode();
        let map_loaded =
            episodes.wait_for(|now| !now.map.is_empty() && now.id != self.entry.episode);
        tokio::select! {
            biased;
            () = map_loaded.map(drop) => MAP_LOADED,
            () = self.time_is_up(simulator), if self.entry.duration > 0.0 => "",
        }
    }

    async fn time_is_up(&self, simulator: &Simulator) {
        let first_time = Mutex::new(self.entry.first_time);
        let count = || self.count_time(simulator, &first_time);
        let _ = simulator.retry("the recorder's watch over the clock", count).await;
    }

    async fn count_time(&self, simulator: &Simulator, first: &Mutex<Option<f64>>) -> Result<()> {
        let feed = simulator.feed().await?;
        if first.lock().is_none() {
            let before = feed.latest()?.map(|frame| frame.frame);
            let first_time = Some(feed.wait(|frame| Some(frame.frame) != before).await?.timestamp);
            *first.lock() = first_time;
            // The lock keeps this from reviving an entry that a finish has removed.
            let cause = self.cause.lock().await;
            if cause.is_none() {
                self.journal.note(&self.server, &RunEntry { first_time, ..self.entry.clone() });
            }
        }
        let end = first.lock().unwrap_or_default() + self.entry.duration;
        feed.wait(|frame| frame.timestamp >= end).await.map(drop)
    }

    /// Finishes the run on request.
    pub(crate) async fn stop(&self, guard: Option<&Guard>) -> Result<v1::Recorder> {
        self.finish(guard, "").await?;
        let view = self.view();
        match view.state() {
            State::Failed => Err(Error::new(ErrorReason::RecorderFailed, view.state_detail)),
            _ => Ok(view),
        }
    }

    /// Fails only if the simulator may still be recording. A file that cannot be saved now waits
    /// for a stop.
    async fn halt_and_try_to_save(&self, guard: Option<&Guard>, cause: &str) -> Result<()> {
        match self.finish(guard, cause).await {
            Err(error) if self.halted.is_cancelled() => {
                tracing::warn!(server = self.server, %error, "the recording is not saved yet");
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Stops the recorder and saves its file. After a failure the file stays, for another try.
    pub(super) async fn finish(&self, guard: Option<&Guard>, cause: &str) -> Result<()> {
        let mut known = self.cause.lock().await;
        if self.view.lock().state() != State::Recording {
            return Ok(());
        }
        if known.is_none() {
            *known = Some(self.halt(guard, cause).await?.into());
        }
        let cause = known.as_deref().unwrap_or_default();
        self.halted.cancel();
        let mut notes =
            Vec::from_iter((!cause.is_empty()).then(|| format!("it ended early, as {cause}")));
        let saved =
            self.entry.target.save(&self.store, self.living_simulator().map(Arc::as_ref)).await;

        let mut view = self.view.lock();
        match saved {
            Ok(saved) => {
                (view.frame_count, view.duration_seconds) = (saved.frames, saved.duration);
                view.recording = saved.recording;
                notes.extend(saved.cut_off.then(|| CUT_OFF.into()));
                view.set_state(State::Saved);
            }
            Err(error) if error.reason() == ErrorReason::RecorderFailed => {
                notes.push(error.to_string());
                view.set_state(State::Failed);
            }
            Err(error) => {
                view.state_detail = format!("it is stopped, but not saved: {error}");
                return Err(error);
            }
        }
        view.state_detail = notes.join("; ");
        drop(view);
        self.forget();
        Ok(())
    }

    /// Makes sure that the simulator no longer writes, and says what really ended the run.
    async fn halt<'a>(&self, guard: Option<&Guard>, cause: &'a str) -> Result<&'a str> {
        let Some((simulator, guard)) = self.living_simulator().zip(guard) else {
            return Ok(SERVER_ENDED);
        };
        let cause = if cause.is_empty() && self.lost_its_lease() { LEASE_ENDED } else { cause };
        // In another episode, a recorder that runs is not this one.
        if simulator.current_episode().await?.id != self.entry.episode {
            return Ok(if cause.is_empty() { MAP_LOADED } else { cause });
        }
        guard.client()?.stop_recorder().await?;
        Ok(cause)
    }

    fn forget(&self) {
        self.entry.target.discard(&self.store);
        self.journal.remove::<RunEntry>(&self.server);
    }
}

/// The end of its lease or its server stops the recorder, before the actors are destroyed.
#[tonic::async_trait]
impl Undo for Run {
    fn stage(&self) -> Stage {
        Stage::Output
    }

    async fn undo(&self, guard: &Guard) -> Result<Undone> {
        let cause = match guard.lease().and_then(|lease| lease.end_reason()) {
            None | Some(EndReason::ServerGone) => SERVER_ENDED,
            Some(_) => LEASE_ENDED,
        };
        self.halt_and_try_to_save(Some(guard), cause).await.map(|()| Undone::default())
    }

    fn remains(&self) -> Option<String> {
        (!self.halted.is_cancelled()).then(|| "a running recorder".into())
    }

    fn is_finished(&self) -> bool {
        self.view.lock().state() != State::Recording
    }
}

#[test]
fn the_released_entry_opens() {
    crate::journal::released::assert_opens_whole::<RunEntry>();
}
