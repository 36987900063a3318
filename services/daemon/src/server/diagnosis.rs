//! A [`v1::Diagnosis`] for each way that a generation can fail.

use std::{
    io,
    time::{Duration, SystemTime},
};

use carlad_api::v1::{self, ErrorReason, diagnosis::Cause, install::Shape};
use carlad_launch::{Conditions, Context, Engine, Exit, OutputLog, Rendering, Retry};

use tokio::{task::spawn_blocking, time::timeout};

use super::{
    Status, gpu, restarts::HEALTHY_FOR, supervisor::Supervisor, surroundings::Surroundings,
};
use crate::Error;

/// Well within the time that a lease waits for its diagnosis.
const GPU_TIMEOUT: Duration = Duration::from_secs(5);

/// Why the simulator exited, or `None` if it had answered and then exited with status 0.
pub(super) async fn exited(
    supervisor: &Supervisor,
    exit: Exit,
    loading_map: bool,
    surroundings: &Surroundings,
) -> Option<v1::Diagnosis> {
    let mut failure = Failure::of(supervisor);
    if exit == Exit::Code(0) && failure.context.was_ready {
        return None;
    }
    failure.context = Context { exit: Some(exit), loading_map, ..failure.context };
    failure.conditions.kernel_killed_for_memory = surroundings.kernel_killed_for_memory();
    failure.conditions.near_map_load = surroundings.near_map_load();
    Some(failure.diagnose(supervisor).await)
}

/// The world did not answer within the start's time.
pub(super) async fn timed_out(supervisor: &Supervisor, after: Duration) -> v1::Diagnosis {
    let mut diagnosis = Failure::of(supervisor).diagnose(supervisor).await;
    if diagnosis.cause() == Cause::NotAnswering {
        diagnosis.summary = format!("The server runs, but was not ready within {after:?}.");
    }
    diagnosis
}

pub(super) async fn hung(supervisor: &Supervisor, grace: Duration) -> v1::Diagnosis {
    let diagnosis = Failure::of(supervisor).diagnose(supervisor).await;
    if diagnosis.cause() != Cause::NotAnswering {
        return diagnosis;
    }
    let summary = format!("the game thread did not answer for {grace:?}");
    let remedy = "restart it; if it was only loading a map, raise simulator.hang_grace_seconds";
    v1::Diagnosis { evidence: diagnosis.evidence, ..new(Cause::Hung, &summary, remedy, true) }
}

/// The journal has a simulator that is no longer there.
pub(super) fn vanished(supervisor: &Supervisor, log: Option<OutputLog>) -> v1::Diagnosis {
    let mut failure = Failure { log, before: None, ..Failure::of(supervisor) };
    failure.context.exit = Some(Exit::Unknown);
    let diagnosis = failure.read_log();
    let is_silent = diagnosis.cause() == Cause::NoGraphics && diagnosis.evidence.is_empty();
    if !(diagnosis.cause() == Cause::Exited || is_silent) {
        return diagnosis;
    }
    let summary = "the server ended while no carlad was watching";
    v1::Diagnosis {
        evidence: diagnosis.evidence,
        ..new(Cause::Vanished, summary, "start it again", true)
    }
}

/// Adds what holds for every failure of the generation that `view` shows.
pub(super) fn complete(mut failure: v1::Diagnosis, view: &v1::Server) -> v1::Diagnosis {
    failure.generation = view.generation;
    failure.time = Some(SystemTime::now().into());
    failure.at_boot = !has_answered(view);
    if failure.at_boot {
        failure.warnings.clone_from(&view.warnings);
    }
    // A refusal booted nothing, and says itself whether it will pass.
    let is_repeat = view.diagnosis.as_ref().is_some_and(|it| failure.repeats_at_boot(it));
    if is_repeat && failure.retryable && failure.cause() != Cause::Refused {
        failure.retryable = false;
        failure.summary += " The start before failed in the same way.";
    }
    failure
}

/// A simulator ran that the journal did not have.
pub(super) fn lost() -> v1::Diagnosis {
    let summary = "the journal had lost this server, so carlad stopped its simulator";
    new(Cause::Vanished, summary, "start it again", true)
}

pub(super) fn refused(refusal: &Error) -> v1::Diagnosis {
    let transient = matches!(
        refusal.reason(),
        ErrorReason::DiskFull | ErrorReason::PortUnavailable | ErrorReason::LimitReached
    );
    new(
        Cause::Refused,
        &refusal.to_string(),
        "run 'carlad doctor' with the same options",
        transient,
    )
}

pub(super) fn attach_refused(refusal: &Error) -> v1::Diagnosis {
    new(Cause::Refused, &refusal.to_string(), "delete this server", false)
}

pub(super) fn map_not_found(error: &Error) -> v1::Diagnosis {
    new(
        Cause::MapNotFound,
        &error.to_string(),
        "add that map, or start with one that it has",
        false,
    )
}

pub(super) fn broken_map(error: &Error) -> v1::Diagnosis {
    new(
        Cause::BadStandinOption,
        &error.to_string(),
        "correct that file, or choose another map",
        false,
    )
}

pub(super) fn port_taken(port: u16) -> v1::Diagnosis {
    let summary = format!("another program took port {port} while the server was starting");
    new(Cause::PortInUse, &summary, "choose another port, or let carlad pick", true)
}

pub(super) fn unreachable(error: &Error) -> v1::Diagnosis {
    new(Cause::Unreachable, &error.to_string(), "attach again when the simulator runs", true)
}

pub(super) fn unstoppable(error: &io::Error) -> v1::Diagnosis {
    new(Cause::Unstoppable, &error.to_string(), "stop it again once the process has gone", false)
}

pub(super) fn has_answered(view: &v1::Server) -> bool {
    !view.map.is_empty()
}

/// What is known of a generation that failed, before its log is read.
#[derive(Clone)]
struct Failure {
    log: Option<OutputLog>,
    context: Context,
    conditions: Conditions,
    /// The cause that this generation was a retry of.
    before: Option<Cause>,
}

impl Failure {
    fn of(supervisor: &Supervisor) -> Self {
        let Status { view, log, simulator, .. } = supervisor.status.borrow().clone();
        let (started, spec) = (view.start_time.map(SystemTime::try_from), view.spec.as_ref());
        let context = Context {
            uptime: started.and_then(|time| time.ok()?.elapsed().ok()).unwrap_or_default(),
            quality: spec.and_then(|spec| supervisor.context.launcher.quality(spec)),
            was_ready: has_answered(&view),
            ..Context::default()
        };
        let mut conditions = Conditions::default();
        conditions.engine = engine(&view);
        conditions.is_standin =
            view.install.as_ref().is_some_and(|it| it.shape() == Shape::Standin);
        conditions.rendering = simulator.map(|it| match it.origin().renders() {
            false => Rendering::Off,
            true if spec.is_some_and(|spec| spec.window) => Rendering::Window,
            true => Rendering::OffScreen,
        });
        Self { log, context, conditions, before: view.diagnosis.map(|it| it.cause()) }
    }

    /// The driver is asked what else is on the GPU only where that matters, as it can be slow.
    async fn diagnose(mut self, supervisor: &Supervisor) -> v1::Diagnosis {
        let diagnosis = self.read_log_async().await;
        let renders = self.conditions.rendering != Some(Rendering::Off);
        if diagnosis.cause() != Cause::OutOfVideoMemory || !renders {
            return diagnosis;
        }
        let others = timeout(GPU_TIMEOUT, gpu::shared_with(supervisor)).await;
        self.conditions.gpu_shared_with = others.ok();
        self.read_log_async().await
    }

    /// A log can be many megabytes, so it is read off the runtime's threads.
    async fn read_log_async(&self) -> v1::Diagnosis {
        let failure = self.clone();
        let reading = spawn_blocking(move || failure.read_log()).await;
        reading.unwrap_or_else(|_| Self { log: None, ..self.clone() }.read_log())
    }

    fn read_log(&self) -> v1::Diagnosis {
        let Self { log, context, conditions, before } = self;
        let lines = log.iter().flat_map(OutputLog::lines);
        let found = carlad_launch::diagnose_under(lines, context, conditions);
        let cause = Cause::from_str_name(found.cause.reason()).unwrap_or(Cause::Exited);
        let retryable = match found.retry {
            // A repeat at boot is for `complete` to judge.
            Retry::Once if !context.was_ready => true,
            Retry::Once => *before != Some(cause) || context.uptime >= HEALTHY_FOR,
            retry => matches!(retry, Retry::Yes | Retry::OnOtherPorts),
        };
        let exit_status = context.exit.and_then(|exit| match exit {
            Exit::Code(code) => Some(code),
            Exit::Signal(signal) => Some(128 + signal),
            Exit::Unknown => None,
        });
        let diagnosis = new(cause, &found.summary, &found.remedy, retryable);
        v1::Diagnosis { evidence: found.evidence, exit_status, ..diagnosis }
    }
}

fn engine(view: &v1::Server) -> Option<Engine> {
    view.install.as_ref()?.engine.parse().ok()
}

fn new(cause: Cause, summary: &str, remedy: &str, retryable: bool) -> v1::Diagnosis {
    let (summary, remedy) = (sentence(summary), sentence(remedy));
    v1::Diagnosis { cause: cause.into(), summary, remedy, retryable, ..Default::default() }
}

fn sentence(clause: &str) -> String {
    let mut text = clause.to_owned();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    if !text.ends_with(['.', '?', '!']) {
        text.push('.');
    }
    text
}
