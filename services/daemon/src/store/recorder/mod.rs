//! Each server's recorder.
//!
//! CARLA never says that its recorder has stopped, and a map load, a replay or a crash all stop it.
//! So every end takes one path, [`Run::finish`], which keeps the whole frames that were written.

mod run;
mod take;

use std::{collections::HashMap, sync::Arc, time::Duration};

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
    server::Servers,
    simulator::{Origin, Simulator},
};

/// A server's latest run.
#[derive(Debug, Default)]
struct Slot {
    /// Held while a run begins.
    turn: tokio::sync::Mutex<()>,
    run: Mutex<Option<Arc<Run>>>,
}

#[derive(Debug)]
pub(crate) struct Recorders {
    files: Arc<Files>,
    journal: Arc<Journal>,
    /// By the server's name.
    slots: Mutex<HashMap<String, Arc<Slot>>>,
}

impl Recorders {
    /// Goes on with the runs of an earlier daemon, or saves what they wrote.
    pub(super) fn recover(
        files: Arc<Files>,
        journal: Arc<Journal>,
        servers: &Servers,
        leases: &Leases,
    ) -> Result<Self> {
        let recorders = Self { files, journal, slots: Mutex::default() };
        for (server, plan) in recorders.journal.all::<Plan>()? {
            let simulator = servers.get(&server).ok().and_then(|server| server.status().simulator);
            let simulator = simulator.filter(|simulator| simulator.generation == plan.generation);
            let lease = leases.active(&plan.lease).ok();
            let run = Run::new(&recorders, &server, plan, simulator, lease);
            *recorders.slot(&server).run.lock() = Some(run.clone());
            run.watch();
        }
        Ok(recorders)
    }

    /// Saves the server's recording, if one is being made, before `cause` ends it.
    pub(crate) async fn interrupt(&self, simulator: &Simulator, cause: &str) {
        // It takes no turn: a start holds that while it waits for the replay that calls this.
        if let Some(run) = self.slot(&simulator.name).latest()
            && let Err(error) = run.finish(cause).await
        {
            tracing::warn!(server = simulator.name, %error, "the recording is not saved yet");
        }
    }

    fn slot(&self, server: &str) -> Arc<Slot> {
        self.slots.lock().entry(server.into()).or_default().clone()
    }
}

impl Slot {
    fn latest(&self) -> Option<Arc<Run>> {
        self.run.lock().clone()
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

    let slot = recorders.slot(&simulator.name);
    let _turn = slot.turn.lock().await;
    let episode = simulator.current_episode().await?.id;
    if let Some(earlier) = slot.latest() {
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
    *slot.run.lock() = Some(run.clone());
    run.watch();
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
    daemon.store.recorders.slot(&server).latest().ok_or_else(|| {
        let message = format!("{server} has recorded nothing; start its recorder first");
        Error::new(ErrorReason::RecorderFailed, message)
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
