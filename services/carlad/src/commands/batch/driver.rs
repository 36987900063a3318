//! Works through items, several at a time, until each has ended or the batch must stop.

use std::{
    collections::VecDeque,
    fs::File,
    os::unix::process::ExitStatusExt,
    pin::Pin,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use carlad_batch::{Attempt, AttemptFolder, DISK_FULL, Folder, Item, Lock, Plan, State, now};
use futures::{StreamExt, stream::FuturesUnordered};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio::{process::Command, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    progress::Progress,
    simulators::{Simulators, wait_for_daemon},
};
use crate::local::THIS_PROGRAM;

/// How often in a row each worker may get no simulator, where asking again can help.
const MAX_BLOCKED: usize = 3;
/// For the signal to reach this process too, when a scheduler has killed an attempt first.
const SIGNAL_DELAY: Duration = Duration::from_secs(1);

pub struct Driver<'a> {
    pub plan: &'a Plan,
    pub folder: &'a Folder,
    pub simulators: &'a Simulators,
    /// A task has none.
    pub lock: Option<&'a Lock>,
}

impl Driver<'_> {
    /// No process of an attempt is left when it returns. An error says why the batch stopped early.
    pub async fn run(
        &self,
        items: &[usize],
        progress: &mut Progress,
        mut interrupted: Pin<&mut impl Future<Output = ()>>,
    ) -> Result<()> {
        let (stop, mut outcome, mut blocked) = (CancellationToken::new(), Ok(()), 0);
        let (mut queue, mut running) =
            (VecDeque::from_iter(items.iter().copied()), FuturesUnordered::new());
        loop {
            while running.len() < self.simulators.parallel
                && outcome.is_ok()
                && let Some(index) = queue.pop_front()
            {
                let stop = &stop;
                running.push(async move { (index, self.try_item(index, stop).await) });
            }
            progress.set_running(running.len());
            let step = tokio::select! {
                biased;
                () = &mut interrupted, if outcome.is_ok() => Err(anyhow!("interrupted")),
                tried = running.next() => match tried {
                    None => return outcome,
                    Some((index, tried)) => tried.and_then(|(item, attempt)| {
                        self.follow_up(index, &item, attempt, &mut queue, &mut blocked, progress)
                    }),
                },
            };
            if step.is_err() {
                stop.cancel();
                outcome = outcome.and(step);
            }
        }
    }

    /// A retry waits behind all other items, so that one that always fails holds up none.
    fn follow_up(
        &self,
        index: usize,
        item: &Item,
        attempt: Option<Attempt>,
        queue: &mut VecDeque<usize>,
        blocked: &mut usize,
        progress: &mut Progress,
    ) -> Result<()> {
        if let Some(result) = self.folder.item(&item.name).settle(self.plan, item)? {
            *blocked = 0;
            progress.item_ended(&result);
            return Ok(());
        }
        queue.push_back(index);
        let Some(attempt) = attempt else { return Ok(()) };
        *blocked = if attempt.state == State::Blocked { *blocked + 1 } else { 0 };
        if *blocked > if attempt.retryable { MAX_BLOCKED * self.simulators.parallel } else { 0 } {
            let logs = self.folder.item(&item.name).attempt(attempt.number);
            let Attempt { detail, cause, .. } = attempt;
            return Err(anyhow!(
                "the batch cannot go on: {detail}\n  {cause}, in {}",
                logs.path().display()
            ));
        }
        progress.attempt_failed(item, &attempt);
        Ok(())
    }

    /// Makes no attempt if the item has ended, as an earlier driver may have been killed just before
    /// it could write the result.
    async fn try_item(
        &self,
        index: usize,
        stop: &CancellationToken,
    ) -> Result<(Item, Option<Attempt>)> {
        let item = self.plan.item(index);
        let place = self.folder.item(&item.name);
        if stop.is_cancelled() || place.settle(self.plan, &item)?.is_some() {
            return Ok((item, None));
        }
        let folder = place.begin_attempt(&item)?;
        let status = self.run_attempt(&folder, stop).await?;
        let mut attempt = folder.read();
        if matches!(attempt.state, State::Running | State::Interrupted) {
            stop.run_until_cancelled(sleep(SIGNAL_DELAY)).await;
            judge_cut_short(&mut attempt, status, stop.is_cancelled(), &folder);
            folder.write(&attempt)?;
        } else if attempt.state == State::Blocked && attempt.retryable {
            stop.run_until_cancelled(wait_for_daemon(self.simulators.daemon())).await;
        }
        Ok((item, Some(attempt)))
    }

    /// Call it on the main thread: an attempt ends with the thread that started it.
    async fn run_attempt(
        &self,
        folder: &AttemptFolder,
        stop: &CancellationToken,
    ) -> Result<ExitStatus> {
        let output = File::options().append(true).create(true).open(folder.output());
        let output =
            output.with_context(|| format!("cannot write {}", folder.output().display()))?;
        // This very binary, even if an upgrade has replaced its file.
        let mut command = Command::new(THIS_PROGRAM);
        command.arg0("carlad").args(["batch", "attempt"]).arg(folder.path());
        command.arg(format!("--parent={}", std::process::id()));
        command.args(self.plan.time_limit_seconds.map(|seconds| format!("--time-limit={seconds}")));
        self.simulators.point(&mut command);
        let input = self.lock.map(Lock::share).transpose()?.map_or(Stdio::null(), Stdio::from);
        command.stdin(input).stdout(output.try_clone()?).stderr(output);
        carlad_launch::use_original_file_limit(&mut command);
        let directory = &self.plan.directory;
        let started = command.current_dir(directory).env("PWD", directory).spawn();
        let mut child =
            started.with_context(|| format!("cannot run in {}", directory.display()))?;
        if stop.run_until_cancelled(child.wait()).await.is_none()
            && let Some(pid) = child.id()
        {
            kill(Pid::from_raw(pid as i32), Signal::SIGTERM)?;
        }
        Ok(child.wait().await?)
    }
}

/// For an attempt whose process got a signal, or ended without a verdict. Unless the batch is
/// stopping, a signal uses a try, or an item that sends it each time would run forever.
fn judge_cut_short(
    attempt: &mut Attempt,
    status: ExitStatus,
    is_stopping: bool,
    folder: &AttemptFolder,
) {
    let got_signal = attempt.state == State::Interrupted || status.signal().is_some();
    attempt.end_time = Some(now());
    attempt.detail = match got_signal {
        true => "a signal ended carlad's process for the attempt".into(),
        false => format!("carlad's process for the attempt ended with {status}"),
    };
    let (state, cause) = match got_signal {
        _ if is_stopping => (State::Interrupted, ""),
        true => (State::SimulatorFailed, "attempt killed"),
        false if folder.met_full_disk() => (State::Blocked, DISK_FULL),
        false => (State::Blocked, "error"),
    };
    (attempt.state, attempt.cause, attempt.retryable) =
        (state, cause.into(), state != State::Blocked);
}
