//! The reaper: a process between `carlad run` and the command, so that no descendant outlives either.
//!
//! Both are child subreapers. If `carlad run` is killed, the reaper ends the command's processes,
//! and if the reaper is killed, `carlad run` does. If both are, nobody vacates the lease, and the
//! daemon restarts the server.

mod messages;
mod process;

use std::{
    io,
    os::{
        fd::AsRawFd,
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    process::ExitStatus,
};

use anyhow::{Context, Result};
use carlad_launch::Descendants;
use nix::sys::signal::Signal;
use rustix::io::{FdFlags, fcntl_setfd};
use tokio::process::{Child, Command};

use self::messages::{Receiver, Report};
pub use self::{
    messages::{Order, Sender},
    process::main,
};
use super::command::{CannotRun, Invocation};
use crate::{commands::leasing::say, common::Common, local::THIS_PROGRAM};

#[derive(Debug, thiserror::Error)]
#[error("the process that runs the command was killed, and the command with it; run it again")]
pub struct ReaperLost;

/// The reaper, as `carlad run` sees it.
pub struct Reaper {
    process: Child,
    orders: Sender<Order>,
    reports: Receiver<Report>,
    descendants: Descendants,
}

impl Reaper {
    /// Must be called before this process starts any other, which would inherit the socket.
    pub fn spawn(common: &Common) -> Result<Self> {
        let descendants = Descendants::adopt().context("cannot read /proc")?;
        let (ours, theirs) = UnixStream::pair()?;
        fcntl_setfd(&theirs, FdFlags::empty())?;
        // This very binary, even if an upgrade has replaced its file.
        let process = (Command::new(THIS_PROGRAM).arg0("carlad"))
            .args(["--addr", &common.addr, "reaper", &theirs.as_raw_fd().to_string()])
            .spawn()
            .context("cannot start the process that runs the command")?;
        let (orders, reports) = messages::open(ours);
        Ok(Self { process, orders, reports, descendants })
    }

    pub fn orders(&self) -> Sender<Order> {
        self.orders.clone()
    }

    pub fn descendants(&self) -> Descendants {
        self.descendants.clone()
    }

    pub async fn start(&mut self, invocation: Invocation) -> Result<()> {
        let program = invocation.program.clone();
        self.orders.send(&Order::Start(invocation));
        match self.reports.messages.recv().await.ok_or(ReaperLost)? {
            Report::CannotRun { errno } => {
                Err(CannotRun { program, error: io::Error::from_raw_os_error(errno) }.into())
            }
            _ => Ok(()),
        }
    }

    /// Waits for the command itself. Safe to cancel.
    pub async fn exited(&mut self) -> Result<ExitStatus, ReaperLost> {
        loop {
            if let Report::Exited(status) = self.reports.messages.recv().await.ok_or(ReaperLost)? {
                return Ok(ExitStatus::from_raw(status));
            }
        }
    }

    pub fn signal(&self, signal: Signal) {
        self.orders.send(&Order::Signal(signal as i32));
    }

    /// Ends the command and its descendants, and says whether they are sure to be gone.
    pub async fn end_all(&mut self, has_exited: bool) -> bool {
        self.orders.send(&Order::EndAll { has_exited });
        while let Some(report) = self.reports.messages.recv().await {
            if let Report::Ended(outcome) = report {
                return outcome.inspect_err(|cause| say(&format!("warning: {cause}"))).is_ok();
            }
        }
        false
    }

    /// Call it when this process has no other children: what a killed reaper left is ended here.
    pub async fn dismiss(mut self) -> Result<()> {
        self.orders.send(&Order::Dismiss);
        if !self.process.wait().await?.success() {
            self.descendants.kill().await?;
        }
        Ok(())
    }
}
