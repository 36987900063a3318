//! Requests to end, from the terminal or a service manager.

use std::io;

use futures::future::select_all;
use nix::sys::signal::Signal;
use procfs::process::Process;
use tokio::signal::unix::{SignalKind, signal};

/// Takes over SIGINT, SIGTERM and SIGHUP at once; the future waits for the first of them.
/// Under `nohup`, SIGHUP stays ignored.
pub fn termination() -> io::Result<impl Future<Output = ()>> {
    let mut requests = vec![signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
    if !is_ignored(Signal::SIGHUP)? {
        requests.push(signal(SignalKind::hangup())?);
    }
    Ok(async move {
        select_all(requests.iter_mut().map(|request| Box::pin(request.recv()))).await;
    })
}

pub fn is_ignored(signal: Signal) -> io::Result<bool> {
    let status = Process::myself().and_then(|process| process.status());
    Ok(status.map_err(io::Error::other)?.sigign & (1 << (signal as i32 - 1)) != 0)
}
