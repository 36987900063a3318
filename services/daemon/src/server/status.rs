//! What a server's supervisor publishes, and what of it is journalled.

use std::{
    sync::Arc,
    time::{Instant, SystemTime},
};

use carlad_api::v1::{self, ErrorReason, server::State};
use carlad_launch::{Identity, OutputLog, ProcessGroup};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::gpu;
use crate::{
    Error,
    journal::{Entry, protobuf},
    names::{check_id, id_in},
    ros,
    simulator::{Origin, Simulator},
};

/// How the game thread answered the latest probe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Liveness {
    #[default]
    Answering,
    /// Not for a while, as in any map load.
    Silent,
    /// Not within the grace.
    Hung,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Status {
    pub view: v1::Server,
    pub liveness: Liveness,
    /// Set from the spawn until the generation is over.
    pub simulator: Option<Arc<Simulator>>,
    /// The serial of the latest desired state that this status reflects.
    pub(super) served: u64,
    /// The serial of the latest stop that was done, and its answer. A pool may start the server
    /// again before the caller has looked.
    pub(super) last_stop: Option<(u64, Arc<v1::Server>)>,
    pub(super) group: Option<Arc<ProcessGroup>>,
    pub(super) log: Option<OutputLog>,
    /// Apart from the view, as its figures change all the time.
    pub(super) gpu: Option<v1::Gpu>,
    /// Why nothing was spawned or attached.
    pub(super) refusal: Option<Error>,
    /// `None` unless it failed under this daemon.
    pub(super) failed_at: Option<Instant>,
}

impl Status {
    /// The view with the usage of this moment.
    pub(crate) async fn report(&self) -> v1::Server {
        let asked = gpu::requested_index(&self.view)
            .map(|index| v1::Gpu { requested_index: Some(index), ..Default::default() });
        let Some(group) = self.group.clone() else {
            return v1::Server { gpu: asked, ..self.view.clone() };
        };
        let usage = spawn_blocking(move || group.usage()).await.ok().map(|usage| v1::Usage {
            memory_bytes: usage.memory_bytes,
            cpu_seconds: usage.cpu_time.as_secs_f64(),
        });
        v1::Server { usage, gpu: self.gpu.clone().or(asked), ..self.view.clone() }
    }

    /// Sets the state of a server whose world has answered, from its liveness and its ROS 2 stage.
    pub(super) fn derive_state(&mut self) {
        let ros = self.view.ros.as_ref();
        let said = ros.map(|ros| ros.message.as_str()).unwrap_or_default();
        let (state, detail) = match (self.liveness, ros.map(|ros| ros::is_ready(ros.condition()))) {
            (Liveness::Silent, _) => {
                (State::Unresponsive, "the game thread does not answer; it may be loading a map")
            }
            (Liveness::Hung, _) => {
                (State::Unresponsive, "the game thread is hung; restart the server")
            }
            (Liveness::Answering, None | Some(Some(true))) => (State::Ready, said),
            (Liveness::Answering, Some(Some(false))) => (State::Degraded, said),
            (Liveness::Answering, Some(None)) => (State::WaitingForRos, said),
        };
        self.view.state_detail = detail.to_owned();
        self.view.set_state(state);
        if state == State::Ready {
            self.view.ready_time.get_or_insert_with(|| SystemTime::now().into());
        }
    }

    /// Whether a caller who waits for READY has its answer.
    pub(super) fn is_decided(&self) -> bool {
        match self.view.state() {
            State::Ready | State::Degraded | State::Stopped | State::Failed => true,
            State::Unresponsive => self.liveness == Liveness::Hung,
            State::Unspecified | State::Starting | State::WaitingForRos | State::Stopping => false,
        }
    }

    /// Why the server is not READY, as an error.
    pub(crate) fn not_ready(&self) -> Error {
        let error = self.not_ready_cause();
        match self.view.restart_time {
            Some(_) => error.followed_by("(carlad will start it again, unless you stop it)"),
            None => error,
        }
    }

    /// Why it failed before it was ever ready, if starting it again will not change that.
    pub(crate) fn permanent_failure(&self) -> Option<Error> {
        let v1::Server { diagnosis, ready_time, .. } = &self.view;
        let lasts = diagnosis.as_ref().is_some_and(|diagnosis| !diagnosis.retryable);
        (self.view.state() == State::Failed && ready_time.is_none() && lasts)
            .then(|| self.not_ready_cause())
    }

    fn not_ready_cause(&self) -> Error {
        let v1::Server { name, state_detail, .. } = &self.view;
        match (self.view.state(), &self.refusal, &self.view.diagnosis, &self.view.ros) {
            (State::Failed, Some(refusal), diagnosis, _) => {
                diagnosis.iter().fold(refusal.clone(), with_history_entry)
            }
            (State::Failed, _, Some(diagnosis), _) => failure(name, diagnosis),
            (State::Degraded, .., Some(ros)) => Error::new(
                ErrorReason::RosDegraded,
                format!("{name} runs, but is DEGRADED: {} {}", ros.message, ros.remedy),
            )
            .with("condition", ros.condition().as_str_name()),
            (state, ..) => {
                let advice = match state {
                    State::Stopped | State::Stopping => "start it again",
                    State::Unresponsive => state_detail,
                    _ => "wait until it is READY",
                };
                let message = format!("{name} is {}: {advice}", state.as_str_name());
                Error::new(ErrorReason::ServerNotReady, message)
            }
        }
    }
}

pub(super) fn failure(name: &str, diagnosis: &v1::Diagnosis) -> Error {
    let v1::Diagnosis { summary, remedy, warnings, history_entry, .. } = diagnosis;
    let mut message = format!("{name} failed. {summary} {remedy}");
    if !history_entry.is_empty() {
        message += &format!(" Its log: carlad history --log {}", id_in("history", history_entry));
    }
    let warnings: Vec<_> = warnings.iter().map(|warning| format!("warning: {warning}")).collect();
    let error = Error::new(ErrorReason::ServerFailed, message).followed_by_lines(&warnings);
    with_history_entry(error.with("cause", diagnosis.cause().as_str_name()), diagnosis)
}

fn with_history_entry(error: Error, diagnosis: &v1::Diagnosis) -> Error {
    match diagnosis.history_entry.as_str() {
        "" => error,
        name => error.with("history_entry", name),
    }
}

/// A server in the journal.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Record {
    #[serde(with = "protobuf")]
    pub view: v1::Server,
    /// Empty unless the server is attached.
    #[serde(with = "protobuf")]
    pub attachment: v1::AttachServerRequest,
    /// Set from before the program runs until its group has gone.
    pub process: Option<Identity>,
    pub renders: bool,
}

impl Record {
    pub(super) fn of(status: &Status) -> Self {
        let origin = status.simulator.as_ref().map(|simulator| simulator.origin());
        Self {
            view: status.view.clone(),
            attachment: match origin {
                Some(Origin::Attached(request)) => request.clone(),
                _ => v1::AttachServerRequest::default(),
            },
            process: status.group.as_ref().map(|group| group.identity().clone()),
            renders: origin.is_some_and(Origin::renders),
        }
    }
}

impl Entry for Record {
    const KIND: &'static str = "server";

    fn is_valid(&self, id: &str) -> bool {
        check_id("server", id).is_ok() && self.view.name == format!("servers/{id}")
    }
}

#[cfg(test)]
mod tests {
    use carlad_api::v1::ros_status::Condition;

    use super::*;

    #[test]
    fn the_released_entry_opens() {
        crate::journal::released::assert_opens_whole::<Record>();
    }

    #[test]
    fn the_state_follows_the_liveness_first_and_then_ros() {
        for (liveness, condition, state) in [
            (Liveness::Answering, None, State::Ready),
            (Liveness::Answering, Some(Condition::Probing), State::WaitingForRos),
            (Liveness::Answering, Some(Condition::WaitingForTick), State::Ready),
            (Liveness::Answering, Some(Condition::CannotVerify), State::Degraded),
            (Liveness::Silent, Some(Condition::Publishing), State::Unresponsive),
            (Liveness::Hung, None, State::Unresponsive),
        ] {
            let mut status = Status { liveness, ..Default::default() };
            status.view.ros = condition.map(|condition| v1::RosStatus {
                condition: condition.into(),
                ..Default::default()
            });
            status.derive_state();
            assert_eq!(status.view.state(), state, "{liveness:?} {condition:?}");
            assert_eq!(status.view.ready_time.is_some(), state == State::Ready);
        }
    }
}
