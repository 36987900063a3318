//! Tells the user why a command failed, and what to do next.

use std::{error::Error, io, process::ExitCode};

use carlad_api::{error_reason, is_broken_connection, v1::ErrorReason};
use carlad_dataset::rig;
use carlad_launch::with_remedy;
use tonic::{Code, Status};

use crate::{common::Common, output::notify};

/// A mistake in the command line that only shows after parsing.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub fn report(error: &anyhow::Error, common: &Common) -> ExitCode {
    // As under `| head`: the reader has all that it wants.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    notify(format!("error: {}", describe(error, common)));
    ExitCode::from(exit_status(error))
}

pub fn describe(error: &anyhow::Error, common: &Common) -> String {
    let mut parts = Vec::new();
    for cause in error.chain() {
        if let Some(status) = cause.downcast_ref::<Status>() {
            parts.push(explain(status, &common.addr));
            break;
        }
        parts.push(file_error(cause).map_or_else(|| cause.to_string(), with_remedy));
    }
    // The manual and the API name a failure by its reason.
    let label = reason(error).map(|reason| format!(" [{}]", reason.as_str_name()));
    parts.join(": ") + &label.unwrap_or_default()
}

pub fn exit_status(error: &anyhow::Error) -> u8 {
    let is_usage = error.is::<Usage>()
        || matches!(error.downcast_ref(), Some(carlad_batch::Error::Invalid(_)));
    if is_usage || reason(error) == Some(ErrorReason::InvalidRequest) { 2 } else { 1 }
}

pub fn reason(error: &anyhow::Error) -> Option<ErrorReason> {
    match error.chain().find_map(|cause| cause.downcast_ref()) {
        Some(status) => error_reason(status),
        None => error.downcast_ref().map(carlad_daemon::Error::reason),
    }
}

/// The file error that a cause is, or shows as its own text.
fn file_error<'a>(cause: &'a (dyn Error + 'static)) -> Option<&'a io::Error> {
    match (cause.downcast_ref(), cause.downcast_ref()) {
        (Some(carlad_recording::Error::Io(error)), _) | (_, Some(rig::Error::Io(error))) => {
            Some(error)
        }
        _ => cause.downcast_ref(),
    }
}

/// Whether nothing listens where the daemon should be.
pub fn is_no_daemon(status: &Status) -> bool {
    let refused = |cause: &(dyn Error + 'static)| {
        cause
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
    };
    anyhow::Chain::new(status).any(refused)
}

fn explain(status: &Status, address: &str) -> String {
    if error_reason(status).is_some() {
        return status.message().into();
    }
    if is_no_daemon(status) {
        return format!(
            "no daemon runs at {address}; start one with 'carlad serve', or point CARLAD_ADDR at yours"
        );
    }
    let cause = anyhow::Chain::new(status)
        .skip(1)
        .last()
        .map_or(status.message().into(), ToString::to_string);
    match status.code() {
        Code::Unimplemented => {
            format!("the daemon at {address} lacks this call; upgrade it to this carlad's version")
        }
        Code::DeadlineExceeded if status.source().is_none() => {
            format!("the daemon at {address} did not answer in time; allow a longer --timeout")
        }
        _ if is_broken_connection(status) => format!(
            "the connection to {address} broke during the call: {cause}; check the network, and \
             that the daemon still runs"
        ),
        _ => format!(
            "the call to {address} failed: {cause}; check that the daemon runs there, and set \
             CARLAD_TLS_CA if it uses TLS"
        ),
    }
}
