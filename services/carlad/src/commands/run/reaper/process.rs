//! The reaper's own process.

use std::{
    io,
    os::{
        fd::{FromRawFd, RawFd},
        unix::net::UnixStream,
    },
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use carlad_launch::Descendants;
use nix::{
    libc::EINVAL,
    sys::{
        prctl::{set_name, set_pdeathsig},
        signal::{SigSet, SigmaskHow, Signal, kill},
    },
    unistd::{Pid, getpgrp, setpgid},
};
use rustix::{
    io::{Errno, FdFlags, fcntl_setfd},
    process::{WaitOptions, wait},
};
use tokio::signal::unix::{SignalKind, signal};

use super::messages::{self, Order, Report, Sender};
use crate::{
    commands::run::{cleanup::Cleanup, command::Invocation},
    common::Common,
    failure,
};

/// For what a command that has exited leaves to finish, such as a `tee` of its output.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);
/// From SIGTERM to SIGKILL: time enough to save a checkpoint.
const KILL_TIMEOUT: Duration = Duration::from_secs(10);

struct Reaper {
    reports: Sender<Report>,
    descendants: Descendants,
    /// The process group of `carlad run`.
    group: Option<Pid>,
    /// The signal mask that the command gets.
    mask: SigSet,
    /// Set until the command is reaped, so the number cannot be another process's.
    command: Option<Pid>,
}

pub fn main(socket: RawFd, common: &Common) -> ExitCode {
    serve(socket, common)
        .map_or_else(|error| failure::report(&error, common), |()| ExitCode::SUCCESS)
}

#[allow(unsafe_code)]
fn serve(socket: RawFd, common: &Common) -> Result<()> {
    // Before there are threads. A scheduler signals every process of a job, and the reaper must stay.
    let mut blocked = SigSet::all();
    blocked.remove(Signal::SIGCHLD);
    let mask = blocked.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    // SAFETY: `carlad run` passes this descriptor to this process alone, and nothing else owns it.
    let socket = unsafe { UnixStream::from_raw_fd(socket) };
    fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    set_name(c"run-reaper")?;
    // No limit of the caller's may keep it from reading /proc.
    carlad_launch::raise_file_limit()?;
    // It leaves the group, so that a SIGKILL of the whole group spares it. A group whose leader is
    // outside this PID namespace has no number, and the command could not join it again.
    let group = Some(getpgrp()).filter(|group| group.as_raw() != 0);
    group.map_or(Ok(()), |_| setpgid(Pid::from_raw(0), Pid::from_raw(0)))?;

    let (reports, orders) = messages::open(socket);
    let reaper = Reaper { reports, descendants: Descendants::adopt()?, group, mask, command: None };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(reaper.follow(orders, common))
}

impl Reaper {
    async fn follow(
        mut self,
        mut orders: messages::Receiver<Order>,
        common: &Common,
    ) -> Result<()> {
        let (mut exits, mut cleanup) = (signal(SignalKind::child())?, None::<Cleanup>);
        loop {
            let order = tokio::select! {
                order = orders.messages.recv() => order,
                _ = exits.recv() => {
                    let _ = self.reap();
                    continue;
                }
            };
            match order {
                None => break,
                Some(Order::Dismiss) => return Ok(()),
                Some(Order::Cleanup(latest)) => cleanup = Some(*latest),
                Some(Order::Start(invocation)) => self.start(invocation),
                Some(Order::Signal(number)) => self.signal(number),
                Some(Order::EndAll { has_exited }) => {
                    let _ = orders.closed.run_until_cancelled(self.ask_to_end(has_exited)).await;
                    let outcome = self.kill_all().await;
                    self.reports.send(&Report::Ended(outcome));
                }
            }
        }
        let is_gone = self.kill_all().await.is_ok();
        match cleanup {
            Some(cleanup) => cleanup.after_kill(is_gone, common).await,
            None => Ok(()),
        }
    }

    #[allow(unsafe_code)]
    fn start(&mut self, invocation: Invocation) {
        let group = if invocation.has_own_group { Some(Pid::from_raw(0)) } else { self.group };
        let (mut command, mask) = (invocation.into_command(), self.mask);
        if let Some(group) = group {
            command.process_group(group.as_raw());
        }
        carlad_launch::use_original_file_limit(&mut command);
        // SAFETY: the closure makes two system calls and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                set_pdeathsig(Signal::SIGKILL)?;
                Ok(mask.thread_set_mask()?)
            })
        };
        // Not through tokio, which would reap it behind the back of `reap`.
        let spawned = command.as_std_mut().spawn();
        self.command = spawned.as_ref().ok().map(|child| Pid::from_raw(child.id() as i32));
        self.reports.send(&match spawned {
            Ok(_) => Report::Started,
            Err(error) => Report::CannotRun { errno: error.raw_os_error().unwrap_or(EINVAL) },
        });
    }

    fn signal(&self, number: i32) {
        if let Some((command, signal)) = self.command.zip(Signal::try_from(number).ok()) {
            let _ = kill(command, signal);
        }
    }

    /// Reaps the command and its orphans. Fails with `ECHILD` if there is no child at all.
    fn reap(&mut self) -> Result<(), Errno> {
        while let Some((pid, status)) = wait(WaitOptions::NOHANG)? {
            if self.command.take_if(|it| it.as_raw() == pid.as_raw_nonzero().get()).is_some() {
                self.reports.send(&Report::Exited(status.as_raw()));
            }
        }
        Ok(())
    }

    async fn ask_to_end(&mut self, has_exited: bool) -> io::Result<()> {
        self.command = None;
        if self.reap() == Err(Errno::CHILD) {
            return Ok(());
        }
        if !(has_exited && self.descendants.wait(EXIT_TIMEOUT).await?) {
            self.descendants.terminate()?;
            self.descendants.wait(KILL_TIMEOUT).await?;
        }
        Ok(())
    }

    /// The kernel has the last word, as `/proc` can hide processes.
    async fn kill_all(&mut self) -> Result<(), String> {
        self.command = None;
        if self.reap() == Err(Errno::CHILD) {
            return Ok(());
        }
        let left = self.descendants.kill().await;
        match (self.reap(), left) {
            (Err(Errno::CHILD), _) => Ok(()),
            (_, Ok(pids)) => {
                Err(format!("some of the command's processes cannot be ended: {pids:?}"))
            }
            (_, Err(error)) => Err(format!("cannot find the command's processes: {error}")),
        }
    }
}
