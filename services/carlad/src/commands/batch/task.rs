//! What each submitted task runs.

use std::{fs, path::PathBuf, pin::pin, process::ExitCode, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use carlad_batch::{
    Folder, Item, Plan, State, now,
    submit::{ITEMS_FAILED, Submission},
};
use clap::Args;
use tokio::time::sleep;

use super::{
    driver::Driver,
    file::check_program,
    progress::{Counts, Progress},
    simulators::{SimulatorArgs, Simulators, wait_for_daemon},
};
use crate::{common::Common, failure, output::notify, signals::termination};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Args)]
pub struct TaskArgs {
    submission: PathBuf,
    #[arg(long)]
    index: usize,
    #[command(flatten)]
    simulator: SimulatorArgs,
}

impl TaskArgs {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let mut interrupted = pin!(termination()?);
        let submission = Submission::open(&self.submission)?;
        let (plan, folder) = (submission.plan(), submission.folder()?);
        let all = submission.items_of(self.index).context("the submission has no such task")?;
        let counts = Counts { all: all.len(), ..Counts::default() };
        let mut progress = Progress::new(counts, common.output())?;

        // A task that is run again may have nothing left to do, and then starts no simulator.
        let prepare = async {
            let items = unfinished(plan, all, &folder, &mut progress).await?;
            let Some(first) = items.first() else { return Ok(None) };
            match self.simulators(plan, common).await {
                Ok(simulators) => Ok(Some((items, simulators))),
                Err(error) => {
                    let detail = failure::describe(&error, common);
                    record_blocked(&folder, &plan.item(*first), &detail)?;
                    Err(anyhow!(detail))
                }
            }
        };
        let prepared = tokio::select! {
            prepared = prepare => prepared?,
            () = &mut interrupted => bail!("interrupted"),
        };
        if let Some((items, simulators)) = prepared {
            let driver = Driver { plan, folder: &folder, simulators: &simulators, lock: None };
            let outcome = driver.run(&items, &mut progress, interrupted).await;
            outcome.and(simulators.close().await)?;
        }
        Ok(if progress.counts.failed == 0 { ExitCode::SUCCESS } else { ITEMS_FAILED.into() })
    }

    async fn simulators(&self, plan: &Plan, common: &Common) -> Result<Simulators> {
        check_program(plan)?;
        if self.simulator.pool.is_none() {
            return self.simulator.start_pool(Some(1), 1).await;
        }
        wait_for_daemon(&common.connect_options()).await;
        let pool = self.simulator.find_pool(common).await?.context("the daemon has no pool")?;
        Ok(pool.with_parallel(Some(1)))
    }
}

async fn unfinished(
    plan: &Plan,
    all: &[usize],
    folder: &Folder,
    progress: &mut Progress,
) -> Result<Vec<usize>> {
    let mut items = Vec::new();
    for (index, item) in all.iter().map(|index| (*index, plan.item(*index))) {
        let place = folder.item(&item.name);
        // An engine also requeues the task of a node that it has only lost touch with.
        if let Some(host) = place.running_elsewhere()? {
            notify(format!("waiting for {host}, which is running {}", item.name));
        }
        while place.running_elsewhere()?.is_some() {
            sleep(POLL_INTERVAL).await;
        }
        match place.settle(plan, &item)? {
            Some(result) => progress.item_ended(&result),
            None => items.push(index),
        }
    }
    Ok(items)
}

/// Puts the cause where `batch status` finds it.
fn record_blocked(folder: &Folder, item: &Item, detail: &str) -> Result<()> {
    let place = folder.item(&item.name).begin_attempt(item)?;
    let mut attempt = place.read();
    (attempt.state, attempt.end_time) = (State::Blocked, Some(now()));
    (attempt.cause, attempt.detail) = ("cannot start".into(), detail.into());
    place.write(&attempt)?;
    Ok(fs::write(place.output(), format!("{detail}\n"))?)
}
