//! Each server's recorder.
//!
//! CARLA never says that its recorder has stopped, and a map load, a replay or a crash all stop it.
//! So every end takes one path, [`Run::finish`], which keeps the whole frames that were written.

mod run;
mod target;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use carlad_api::v1::{self, ErrorReason, recorder::State};
use parking_lot::Mutex;

use self::run::RunEntry;
pub(crate) use self::{run::Run, target::Target};
use crate::{
    Error, Result,
    journal::Journal,
    lease::{Guard, Leases, Undo},
    server::{Server, Servers},
    store::Store,
};

/// What a caller wants recorded.
#[derive(Debug)]
pub(crate) struct RecordOptions {
    pub target: Target,
    /// In simulated time; zero for no limit.
    pub duration: Duration,
    pub additional_data: bool,
}

/// A server's latest run.
#[derive(Debug)]
struct Latest {
    /// Tells this server from a later one with its name.
    server: Weak<Server>,
    run: Arc<Run>,
}

#[derive(Debug)]
pub(crate) struct Recorders {
    store: Arc<Store>,
    journal: Arc<Journal>,
    servers: Arc<Servers>,
    leases: Leases,
    /// By the server's name.
    latest: Mutex<HashMap<String, Latest>>,
}

impl Recorders {
    pub(crate) fn new(
        journal: Arc<Journal>,
        servers: Arc<Servers>,
        leases: Leases,
        store: Arc<Store>,
    ) -> Self {
        Self { store, journal, servers, leases, latest: Mutex::default() }
    }

    /// Goes on with the runs of an earlier daemon, or saves what they wrote.
    pub(crate) fn recover(&self) {
        for (server, entry) in self.journal.take::<RunEntry>() {
            let simulator = self.servers.find_generation(&server, entry.generation);
            let guard = simulator.map(|(_, it)| self.leases.recovered_guard(&it, &entry.lease));
            self.keep(&server, Run::new(self, &server, entry, guard.as_ref()), guard.as_ref());
        }
    }

    /// Refuses a start that is sure to fail, before the world is touched. Returns the recorder if
    /// it is already recording to this target.
    pub(crate) async fn check(
        &self,
        guard: &Guard,
        RecordOptions { target, .. }: &RecordOptions,
    ) -> Result<Option<v1::Recorder>> {
        let simulator = guard.simulator();
        if simulator.is_launched() && matches!(target, Target::OnServer { .. }) {
            return Err(Error::new(
                ErrorReason::NotAllowed,
                "only an attached server keeps files of its own; record to the store instead",
            ));
        }
        let episode = simulator.current_episode().await?.id;
        if let Some(earlier) = self.latest(&simulator.name) {
            match earlier.recording_to(simulator, episode) {
                Some(same) if same.id() == target.id() => return Ok(Some(earlier.view())),
                Some(other) => {
                    let (server, id) = (&simulator.name, other.id());
                    let message =
                        format!("{server} is recording to {id:?}; stop that recorder first");
                    return Err(Error::new(ErrorReason::RecorderFailed, message));
                }
                None => earlier.finish(Some(guard), "").await?,
            }
        }
        target.check(&self.store).await.map(|()| None)
    }

    /// For options that [`Self::check`] has passed, in a world where nothing plays.
    pub(crate) async fn start(
        &self,
        guard: &Guard,
        options: RecordOptions,
    ) -> Result<v1::Recorder> {
        let simulator = guard.simulator();
        let entry = RunEntry {
            target: options.target,
            generation: simulator.generation,
            episode: simulator.current_episode().await?.id,
            lease: guard.lease().map(|lease| lease.name()).unwrap_or_default(),
            duration: options.duration.as_secs_f64(),
            first_time: None,
        };
        let run = Run::new(self, &simulator.name, entry, Some(guard));
        let begun = run.begin(guard, options.additional_data).await;
        if !run.is_finished() {
            self.keep(&simulator.name, run.clone(), Some(guard));
        }
        begun.map(|()| run.view())
    }

    /// A server's latest run.
    pub(crate) fn get(&self, server: &str) -> Result<Arc<Run>> {
        let server = format!("servers/{}", self.servers.get(server)?.id);
        self.latest(&server).ok_or_else(|| {
            let message = format!("{server} has recorded nothing; start its recorder first");
            Error::new(ErrorReason::RecorderNotFound, message)
        })
    }

    /// Saves the world's recording, if one is being made, before `cause` ends it.
    pub(crate) async fn interrupt(&self, guard: &Guard, cause: &str) {
        let server = &guard.simulator().name;
        if let Some(run) = self.latest(server)
            && let Err(error) = run.finish(Some(guard), cause).await
        {
            tracing::warn!(server, %error, "the recording is not saved yet");
        }
    }

    /// Without a guard, its simulator is gone.
    fn keep(&self, name: &str, run: Arc<Run>, guard: Option<&Guard>) {
        guard.inspect(|guard| guard.on_teardown(run.clone()));
        // Not the lease's guard, since a recorder goes on through a TearDown call.
        let guard = guard.map(|guard| self.leases.background_guard(guard.simulator()));
        tokio::spawn(run.clone().watch(guard));
        self.latest.lock().insert(name.into(), Latest { server: self.server(name), run });
    }

    /// Forgets the runs of deleted servers, once they are over.
    fn latest(&self, name: &str) -> Option<Arc<Run>> {
        let mut latest = self.latest.lock();
        latest.retain(|name, Latest { server, run }| {
            let is_there = server.strong_count() > 0 && server.ptr_eq(&self.server(name));
            is_there || run.view().state() == State::Recording
        });
        latest.get(name).map(|latest| latest.run.clone())
    }

    fn server(&self, name: &str) -> Weak<Server> {
        self.servers.get(name).as_ref().map(Arc::downgrade).unwrap_or_default()
    }
}
