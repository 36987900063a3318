//! A [`v1::Diagnosis`] for each way that a generation can fail.

use std::{
    io,
    time::{Duration, SystemTime},
};

use carlad_api::v1::{self, ErrorReason, diagnosis::Cause};
use carlad_launch::{Context, Exit, OutputLog, Retry};

use super::{Status, restarts::HEALTHY_FOR};
use crate::Error;

/// Why the simulator exited, or `None` if it had answered and then exited with status 0.
pub(super) async fn exited(
    exit: Exit,
    status: &Status,
    loading_map: bool,
) -> Option<v1::Diagnosis> {
    if exit == Exit::Code(0) && has_answered(&status.view) {
        return None;
    }
    let context = Context { exit: Some(exit), loading_map, ..context(&status.view) };
    Some(from_log_async(status, context).await)
}

/// The world did not answer within the start's time.
pub(super) async fn timed_out(status: &Status, after: Duration) -> v1::Diagnosis {
    let mut diagnosis = from_log_async(status, context(&status.view)).await;
    if diagnosis.cause() == Cause::NotAnswering {
        diagnosis.summary = format!("The server runs, but was not ready within {after:?}.");
    }
    diagnosis
}

pub(super) async fn hung(status: &Status, grace: Duration) -> v1::Diagnosis {
    let diagnosis = from_log_async(status, context(&status.view)).await;
    if diagnosis.cause() != Cause::NotAnswering {
        return diagnosis;
    }
    let summary = format!("the game thread did not answer for {grace:?}");
    let remedy = "restart it; if it was only loading a map, raise simulator.hang_grace_seconds";
    v1::Diagnosis { evidence: diagnosis.evidence, ..new(Cause::Hung, &summary, remedy, true) }
}

/// The journal has a simulator that is no longer there.
pub(super) fn vanished(log: Option<&OutputLog>, view: &v1::Server) -> v1::Diagnosis {
    let diagnosis = from_log(log, &Context { exit: Some(Exit::Unknown), ..context(view) }, None);
    if !matches!(diagnosis.cause(), Cause::Exited | Cause::NoGraphics) {
        return diagnosis;
    }
    let summary = "the server ended while no carlad was watching";
    v1::Diagnosis {
        evidence: diagnosis.evidence,
        ..new(Cause::Vanished, summary, "start it again", true)
    }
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
    new(Cause::MapNotFound, &error.to_string(), "start it with one of its maps", false)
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

fn context(view: &v1::Server) -> Context {
    let started = view.start_time.and_then(|time| SystemTime::try_from(time).ok());
    Context {
        uptime: started.and_then(|time| time.elapsed().ok()).unwrap_or_default(),
        quality: view.spec.as_ref().and_then(|spec| spec.quality.parse().ok()),
        was_ready: has_answered(view),
        ..Context::default()
    }
}

/// A log can be many megabytes, so it is read off the runtime's threads.
async fn from_log_async(status: &Status, context: Context) -> v1::Diagnosis {
    let log = status.log.clone();
    let before = status.view.diagnosis.as_ref().map(v1::Diagnosis::cause);
    let reading = tokio::task::spawn_blocking(move || from_log(log.as_ref(), &context, before));
    reading.await.unwrap_or_else(|_| from_log(None, &context, before))
}

/// `before` is the cause that this generation was a retry of.
fn from_log(log: Option<&OutputLog>, context: &Context, before: Option<Cause>) -> v1::Diagnosis {
    let found = carlad_launch::diagnose(log.into_iter().flat_map(OutputLog::lines), context);
    let cause = Cause::from_str_name(found.cause.reason()).unwrap_or(Cause::Exited);
    let retryable = match found.retry {
        Retry::Once => before != Some(cause) || context.uptime >= HEALTHY_FOR,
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

fn new(cause: Cause, summary: &str, remedy: &str, retryable: bool) -> v1::Diagnosis {
    let (summary, remedy) = (sentence(summary), sentence(remedy));
    v1::Diagnosis { cause: cause.into(), summary, remedy, retryable, ..Default::default() }
}

fn sentence(clause: &str) -> String {
    let mut text = clause.to_owned();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    if !text.ends_with(['.', '?']) {
        text.push('.');
    }
    text
}
