//! Tells the user why a command failed, and what to do next.

use std::{error::Error, io, process::ExitCode};

use carlad_api::{error_reason, v1::ErrorReason};
use nix::errno::Errno;
use tonic::{Code, Status};

use crate::{cli::Common, output::printable};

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
    let mut parts = Vec::new();
    let mut reason = error.downcast_ref().map(carlad_daemon::Error::reason);
    for cause in error.chain() {
        if let Some(status) = cause.downcast_ref::<Status>() {
            reason = error_reason(status);
            parts.push(explain(status, &common.addr));
            break;
        }
        parts.push(cause.to_string());
    }
    let text = printable(&with_advice(parts.join(": ")));
    // The manual and the API name a failure by its reason.
    let label = reason.map(|reason| format!(" [{}]", reason.as_str_name())).unwrap_or_default();
    eprintln!("error: {text}{label}");
    let bad_usage = error.is::<Usage>() || reason == Some(ErrorReason::InvalidRequest);
    ExitCode::from(if bad_usage { 2 } else { 1 })
}

/// Adds the next step to a file error that has none. The daemon's errors hold theirs as text.
fn with_advice(text: String) -> String {
    let remedies = [
        (Errno::ENOENT, "check the path"),
        (Errno::EACCES, "check its permissions"),
        (Errno::ENOSPC, "free some space"),
    ];
    let remedy = remedies.into_iter().find(|(errno, _)| {
        let cause = io::Error::from(*errno).to_string();
        text.split_once(&cause).is_some_and(|(_, rest)| !rest.contains(';'))
    });
    remedy.map_or(text.clone(), |(_, remedy)| format!("{text}; {remedy}"))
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
        _ => format!(
            "the call to {address} failed: {cause}; check that the daemon runs there, and set \
             CARLAD_TLS_CA if it uses TLS"
        ),
    }
}
