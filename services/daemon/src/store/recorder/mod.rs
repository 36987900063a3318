//! Each server's recorder.
//!
//! CARLA never says that its recorder has stopped, and a map load, a replay or a crash all stop it.
//! So every end takes one path, [`Run::finish`], which keeps the whole frames that were written.

mod run;
mod take;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use carlad_api::v1::{self, ErrorReason, recorder::State, start_recorder_request};
use parking_lot::Mutex;

use self::{
    run::{Plan, Run},
    take::Target,
};
use super::{Files, shelf};
use crate::{
    Error, Result,
    daemon::Daemon,
    journal::Journal,
    lease::Leases,
    names::seconds_or,
    server::{Server, Servers},
    simulator::{Origin, Simulator},
};

/// A server's latest run.
#[derive(Debug)]
struct Latest {
    /// Tells this server from a later one with its name.
    server: Weak<Server>,
    run: Arc<Run>,
}

#[derive(Debug)]
pub(crate) struct Recorders {
    files: Arc<Files>,
    journal: Arc<Journal>,
    servers: Arc<Servers>,
    /// By the server's name.
    latest: Mutex<HashMap<String, Latest>>,
}

impl Recorders {
    /// Goes on with the runs of an earlier daemon, or saves what they wrote.
    pub(super) fn recover(
        files: Arc<Files>,
        journal: Arc<Journal>,
        servers: &Arc<Servers>,
        leases: &Leases,
    ) -> Result<Self> {
        let recorders = Self { files, journal, servers: servers.clone(), latest: Mutex::default() };
        for (server, plan) in recorders.journal.all::<Plan>()? {
            let simulator = servers.get(&server).ok().and_then(|server| server.status().simulator);
            let simulator = simulator.filter(|simulator| simulator.generation == plan.generation);
            let lease = leases.active(&plan.lease).ok();
            recorders.keep(&server, Run::new(&recorders, &server, plan, simulator, lease));
        }
        Ok(recorders)
    }

    /// Saves the server's recording, if one is being made, before `cause` ends it.
    pub(crate) async fn interrupt(&self, simulator: &Simulator, cause: &str) {
        if let Some(run) = self.latest(&simulator.name)
            && let Err(error) = run.finish(cause).await
        {
            tracing::warn!(server = simulator.name, %error, "the recording is not saved yet");
        }
    }

    fn keep(&self, name: &str, run: Arc<Run>) {
        run.watch();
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

pub(crate) async fn start(
    daemon: &Daemon,
    request: v1::StartRecorderRequest,
) -> Result<v1::Recorder> {
    let access = daemon.access(&request.server, &request.lease)?;
    let (simulator, recorders) = (access.simulator, &daemon.store.recorders);
    let target = target(request.target, &simulator)?;
    let duration = seconds_or("duration_seconds", request.duration_seconds, Duration::ZERO)?;

    let _turn = daemon.replays.turn(&daemon.servers.get(&simulator.name)?).await;
    let episode = simulator.current_episode().await?.id;
    if let Some(earlier) = recorders.latest(&simulator.name) {
        match earlier.recording_to(&simulator, episode) {
            Some(same) if same.id() == target.id() => return Ok(earlier.view()),
            Some(other) => {
                let (server, id) = (&simulator.name, other.id());
                let message = format!("{server} is recording to {id:?}; stop that recorder first");
                return Err(Error::new(ErrorReason::RecorderFailed, message));
            }
            None => earlier.finish("").await?,
        }
    }
    target.check(&recorders.files).await?;

    let plan = Plan {
        target,
        generation: simulator.generation,
        episode,
        lease: access.lease.as_ref().map(|lease| lease.name()).unwrap_or_default(),
        duration: duration.as_secs_f64(),
        first_time: None,
    };
    daemon.replays.interrupt(&simulator, "a recording began").await;
    let run = Run::new(recorders, &simulator.name, plan, Some(simulator.clone()), access.lease);
    run.begin(&simulator, request.additional_data).await?;
    recorders.keep(&simulator.name, run.clone());
    Ok(run.view())
}

pub(crate) fn get(daemon: &Daemon, name: &str) -> Result<v1::Recorder> {
    Ok(latest(daemon, name)?.view())
}

pub(crate) async fn stop(
    daemon: &Daemon,
    request: v1::StopRecorderRequest,
) -> Result<v1::Recorder> {
    let run = latest(daemon, &request.name)?;
    // One that is over can be asked for even though its server or its lease is gone.
    if run.is_wanted() {
        daemon.access(server_of(&request.name), &request.lease)?;
    }
    run.finish("").await?;
    let view = run.view();
    match view.state() {
        State::Failed => Err(Error::new(ErrorReason::RecorderFailed, view.state_detail)),
        _ => Ok(view),
    }
}

fn server_of(name: &str) -> &str {
    name.strip_suffix("/recorder").filter(|server| *server != "servers").unwrap_or(name)
}

fn latest(daemon: &Daemon, name: &str) -> Result<Arc<Run>> {
    let server = format!("servers/{}", daemon.servers.get(server_of(name))?.id);
    daemon.store.recorders.latest(&server).ok_or_else(|| {
        let message = format!("{server} has recorded nothing; start its recorder first");
        Error::new(ErrorReason::RecorderNotFound, message)
    })
}

fn target(asked: Option<start_recorder_request::Target>, simulator: &Simulator) -> Result<Target> {
    use start_recorder_request::Target::{RecordingId, ServerFile};
    match (asked, simulator.origin()) {
        (None, _) => Err(Error::invalid("give a recording_id to record to")),
        (Some(RecordingId(id)), _) => Ok(Target::in_store(shelf::id_of(&id)?)),
        (Some(ServerFile(name)), Origin::Attached(_)) => {
            Ok(Target::OnServer { name: shelf::id_of(&name)? })
        }
        (Some(ServerFile(_)), Origin::Launched { .. }) => Err(Error::new(
            ErrorReason::NotAllowed,
            "only an attached server keeps files of its own; record to the store instead",
        )),
    }
}
