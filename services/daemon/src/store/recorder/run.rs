//! One run of a recorder, from its start to its saved file.

use std::{future::pending, sync::Arc, time::Duration};

use carlad_api::v1::{self, ErrorReason, recorder::State};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Recorders, take::Target};
use crate::{
    Result,
    journal::{Entry, Journal},
    lease::Lease,
    simulator::Simulator,
    store::Files,
};

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const MAP_LOADED: &str = "a map was loaded";
const SERVER_ENDED: &str = "its server ended";
const CUT_OFF: &str = "its file was cut off inside a frame, which a crash or a full disk does";
const LEASE_ENDED: &str = "its lease ended";

/// A run in the journal, under its server's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Plan {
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

impl Entry for Plan {
    const KIND: &'static str = "recorder";
}

#[derive(Debug)]
pub(super) struct Run {
    server: String,
    plan: Plan,
    /// `None` if it was gone when this daemon took over.
    simulator: Option<Arc<Simulator>>,
    lease: Option<Arc<Lease>>,
    files: Arc<Files>,
    journal: Arc<Journal>,
    view: Mutex<v1::Recorder>,
    /// What ended it, once the simulator no longer writes. Held throughout a finish.
    cause: tokio::sync::Mutex<Option<String>>,
    halted: CancellationToken,
}

impl Run {
    pub(super) fn new(
        recorders: &Recorders,
        server: &str,
        plan: Plan,
        simulator: Option<Arc<Simulator>>,
        lease: Option<Arc<Lease>>,
    ) -> Arc<Self> {
        let (name, state) = (format!("{server}/recorder"), State::Recording.into());
        Arc::new(Self {
            server: server.into(),
            view: Mutex::new(v1::Recorder { name, state, ..plan.target.view() }),
            plan,
            simulator,
            lease,
            files: recorders.files.clone(),
            journal: recorders.journal.clone(),
            cause: Default::default(),
            halted: CancellationToken::new(),
        })
    }

    pub(super) fn view(&self) -> v1::Recorder {
        self.view.lock().clone()
    }

    /// False once it is over, or its server or lease is.
    pub(super) fn is_wanted(&self) -> bool {
        !self.halted.is_cancelled() && self.living_simulator().is_some() && !self.lost_its_lease()
    }

    /// Where it writes, if it still does in this episode.
    pub(super) fn recording_to(&self, simulator: &Simulator, episode: u64) -> Option<&Target> {
        let here = (simulator.generation, episode) == (self.plan.generation, self.plan.episode);
        (here && self.is_wanted()).then_some(&self.plan.target)
    }

    fn living_simulator(&self) -> Option<&Simulator> {
        self.simulator.as_deref().filter(|simulator| !simulator.has_ended())
    }

    fn lost_its_lease(&self) -> bool {
        match self.lease.as_ref().map(|lease| lease.check_active()) {
            // A lease that is handed to the next daemon goes on, and so does its recorder.
            Some(active) => active.is_err_and(|error| error.reason() != ErrorReason::ShuttingDown),
            None => !self.plan.lease.is_empty(),
        }
    }

    pub(super) async fn begin(&self, simulator: &Simulator, additional_data: bool) -> Result<()> {
        // Left to itself, CARLA would end a replay by running all of its remaining spawns.
        simulator.client()?.stop_replayer(true).await?;
        self.journal.put(&self.server, &self.plan)?;
        let begun = self.plan.target.begin(&self.files, simulator, additional_data).await;
        self.view.lock().server_path = begun.inspect_err(|_| self.forget())?;
        Ok(())
    }

    /// Finishes the run when anything but a request ends it.
    pub(super) fn watch(self: &Arc<Self>) {
        let run = self.clone();
        let work = async move {
            let cause = run.halted.run_until_cancelled(run.interruption()).await;
            // A hung simulator may come back, and must not come back recording.
            while let Err(error) = run.finish(cause.unwrap_or_default()).await {
                tracing::warn!(server = run.server, %error, "the recording is not saved yet");
                let Some(simulator) = &run.simulator else { return };
                if run.halted.is_cancelled() {
                    return;
                }
                let _ = timeout(RETRY_PAUSE, simulator.ended()).await;
            }
        };
        match &self.simulator {
            Some(simulator) => simulator.spawn_user(work),
            None => drop(tokio::spawn(work)),
        }
    }

    async fn interruption(&self) -> &'static str {
        let Some(simulator) = &self.simulator else { return SERVER_ENDED };
        let mut episodes = simulator.episode();
        let map_loaded = async {
            let _ =
                episodes.wait_for(|now| !now.map.is_empty() && now.id != self.plan.episode).await;
        };
        let lease_lost = async {
            if let Some(lease) = &self.lease {
                lease.ending().await;
            }
            if !self.lost_its_lease() {
                pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            () = simulator.closing() => SERVER_ENDED,
            () = lease_lost => LEASE_ENDED,
            () = map_loaded => MAP_LOADED,
            () = self.time_is_up(simulator), if self.plan.duration > 0.0 => "",
        }
    }

    async fn time_is_up(&self, simulator: &Simulator) {
        let mut plan = self.plan.clone();
        while let Err(error) = self.count_time(simulator, &mut plan).await {
            tracing::debug!(server = self.server, %error, "the recorder lost sight of the clock");
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn count_time(&self, simulator: &Simulator, plan: &mut Plan) -> Result<()> {
        let feed = simulator.feed().await?;
        if plan.first_time.is_none() {
            let before = feed.latest()?.map(|frame| frame.frame);
            let first = feed.wait(|frame| Some(frame.frame) != before).await?;
            plan.first_time = Some(first.timestamp);
            // The lock keeps this from reviving an entry that a finish has removed.
            let cause = self.cause.lock().await;
            if cause.is_none() {
                self.journal.note(&self.server, plan);
            }
        }
        let end = plan.first_time.unwrap_or_default() + plan.duration;
        feed.wait(|frame| frame.timestamp >= end).await.map(drop)
    }

    /// Stops the recorder and saves its file. After a failure the file stays, for another try.
    pub(super) async fn finish(&self, cause: &str) -> Result<()> {
        let mut known = self.cause.lock().await;
        if self.view.lock().state() != State::Recording {
            return Ok(());
        }
        if known.is_none() {
            *known = Some(self.halt(cause).await?.into());
        }
        let cause = known.as_deref().unwrap_or_default();
        self.halted.cancel();
        let mut notes =
            Vec::from_iter((!cause.is_empty()).then(|| format!("it ended early, as {cause}")));
        let kept = self.plan.target.keep(&self.files, self.living_simulator()).await;

        let mut view = self.view.lock();
        match kept {
            Ok(kept) => {
                (view.frame_count, view.duration_seconds) = (kept.frames, kept.duration);
                view.recording = kept.recording;
                notes.extend(kept.cut_off.then(|| CUT_OFF.into()));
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
        self.forget();
        Ok(())
    }

    /// Makes sure that the simulator no longer writes, and says what really ended the run.
    async fn halt<'a>(&self, cause: &'a str) -> Result<&'a str> {
        let Some(simulator) = self.living_simulator() else { return Ok(SERVER_ENDED) };
        let cause = if cause.is_empty() && self.lost_its_lease() { LEASE_ENDED } else { cause };
        // In another episode, a recorder that runs is not this one.
        if simulator.current_episode().await?.id != self.plan.episode {
            return Ok(if cause.is_empty() { MAP_LOADED } else { cause });
        }
        simulator.client()?.stop_recorder().await?;
        Ok(cause)
    }

    fn forget(&self) {
        self.plan.target.discard(&self.files);
        self.journal.remove::<Plan>(&self.server);
    }
}

#[test]
fn the_released_entry_opens() {
    crate::journal::released::assert_opens_whole::<Plan>();
}
