//! `carlad batch run`.

use std::{collections::HashMap, fs, pin::pin, process::ExitCode};

use anyhow::{Result, ensure};
use carlad_batch::{Folder, Plan, Work, submit::submitted_items};
use clap::Args;

use super::{
    driver::Driver,
    file::{FileArgs, capture_words, check_program},
    progress::{Counts, Progress},
    simulators::SimulatorArgs,
};
use crate::{
    common::Common,
    local::LocalDaemon,
    output::{Output, notify},
    signals::termination,
    text::counted,
};

#[derive(Debug, Args)]
pub struct RunArgs {
    #[command(flatten)]
    file: FileArgs,
    /// Items at a time [default: the pool's size, or one for each GPU]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=64))]
    parallel: Option<u16>,
    /// Print the command of each unfinished item, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    simulator: SimulatorArgs,
}

impl RunArgs {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let (file, folder) = self.file.open(&self.simulator.launch.map)?;
        let plan = file.plan;
        check_program(&plan)?;
        let pool = self.simulator.find_pool(common).await?;
        let standin =
            pool.as_ref().map_or(Some(self.simulator.source.is_standin()), |it| it.standin);
        let survey = || self.file.survey(&plan, &folder, &HashMap::new(), standin);
        if self.dry_run {
            return show_commands(&plan, &survey()?.to_do, &folder).map(|()| ExitCode::SUCCESS);
        }
        let lock = folder.lock()?;
        let submitted = submitted_items(&folder, Some(&lock))?.len();
        ensure!(
            submitted == 0,
            "submitted tasks still have {}; wait for them, or run 'carlad batch cancel'",
            counted(submitted, "item")
        );
        let survey = survey()?;
        survey.prepare(&plan, &folder, &lock)?;
        remove_earlier_state(&folder);

        let counts = Counts { all: plan.item_count(), done: survey.done, failed: survey.failed };
        if survey.to_do.is_empty() {
            return conclude(counts, &folder, Ok(()), common);
        }
        let interrupted = pin!(termination()?);
        let simulators = match pool {
            Some(pool) => pool.with_parallel(self.parallel),
            None => self.simulator.start_pool(self.parallel, survey.to_do.len()).await?,
        };
        simulators.local().inspect(|local| note_state(&folder, local));
        let (items, parallel) = (counted(survey.to_do.len(), "item"), simulators.parallel);
        notify(format!("{items} to run, {parallel} at a time"));
        let mut progress = Progress::new(counts, common.output())?;
        let driver =
            Driver { plan: &plan, folder: &folder, simulators: &simulators, lock: Some(&lock) };
        let outcome = driver.run(&survey.to_do, &mut progress, interrupted).await;
        let counts = progress.counts;
        drop(progress);
        let closed = simulators.close().await;
        remove_earlier_state(&folder);
        conclude(counts, &folder, outcome.and(closed), common)
    }
}

/// What only a running attempt knows, such as `{port}`, stays a placeholder.
fn show_commands(plan: &Plan, items: &[usize], folder: &Folder) -> Result<()> {
    items.iter().map(|index| plan.item(*index)).try_for_each(|item| {
        let out = folder.item(&item.name).out();
        let words = match &item.recipe.work {
            Work::Command(words) => {
                let out = [("out", &*out.to_string_lossy())];
                words.iter().map(|word| item.expand(word, &out)).collect()
            }
            Work::Capture { .. } => {
                let words = capture_words(&item, "SERVER", &plan.directory, &out);
                [vec!["carlad".into(), "capture".into()], words].concat()
            }
        };
        Output::line(format!("{}: {words:?}", item.name))
    })
}

/// Links to the private daemon's temporary folder, so that the next driver removes it after a kill.
fn note_state(folder: &Folder, local: &LocalDaemon) {
    let _ = std::os::unix::fs::symlink(local.state_dir(), folder.path().join("driver.state"));
}

fn remove_earlier_state(folder: &Folder) {
    let link = folder.path().join("driver.state");
    fs::read_link(&link).iter().for_each(|state| LocalDaemon::remove_abandoned(state));
    let _ = fs::remove_file(link);
}

fn conclude(
    counts: Counts,
    folder: &Folder,
    outcome: Result<()>,
    common: &Common,
) -> Result<ExitCode> {
    let Counts { all, done, failed } = counts;
    let mut text = format!("{done} of {} done", counted(all, "item"));
    if counts.left() > 0 {
        text += &format!("; {} unfinished, which the same command will run", counts.left());
    }
    if failed > 0 {
        let folder = folder.path().display();
        text += &format!(
            "; {failed} failed: see 'carlad batch status {folder}', or add --retry-failed"
        );
    }
    if common.json {
        notify(text);
    } else {
        let _ = Output::line(text);
    }
    outcome.map(|()| if done == all { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
