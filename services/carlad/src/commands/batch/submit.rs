//! `carlad batch submit` and `cancel`.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use carlad_batch::{
    BatchFile, Folder,
    submit::{Draft, Engine, cancel, submitted_items},
};
use clap::{Arg, Args, ValueEnum};
use serde_json::json;
use tokio::time::sleep;

use super::{
    file::{FileArgs, check_program},
    simulators::SimulatorArgs,
    status::plan_in,
    typed::Typed,
};
use crate::{
    common::Common,
    failure::Usage,
    output::{Output, notify},
    text::counted,
};

/// Longer than either engine lets a task live after SIGTERM, unless it is told otherwise.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(120);
/// The engine is asked ever less often, up to this pause.
const MAX_CANCEL_INTERVAL: Duration = Duration::from_secs(5);
/// Slurm chooses a task's GPU, and tasks that share a node cannot share a port.
const NOT_FOR_SLURM: [&str; 5] = ["--gpu", "--gpus", "--pool", "--port", "--window"];

#[derive(Debug, Args)]
#[command(mut_args = hide_unless_for_slurm)]
pub struct SubmitArgs {
    #[command(flatten)]
    file: FileArgs,
    /// The engine, whose table in the batch file says how
    #[arg(long, value_name = "ENGINE")]
    to: To,
    /// Print the scripts or the manifest, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten, next_help_heading = "The simulator of each Slurm task")]
    simulator: Typed<SimulatorArgs>,
}

fn hide_unless_for_slurm(arg: Arg) -> Arg {
    let is_refused = NOT_FOR_SLURM.iter().any(|it| it.strip_prefix("--") == arg.get_long());
    if is_refused { arg.hide(true) } else { arg }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum To {
    Slurm,
    Kubernetes,
}

#[derive(Debug, Args)]
pub struct CancelArgs {
    /// The batch's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl SubmitArgs {
    pub fn run(self, common: &Common) -> Result<()> {
        let (file, folder) = self.file.open(&self.simulator.args.launch.map)?;
        let (plan, engine) = (&file.plan, self.engine(&file)?);
        let lock = (!self.dry_run).then(|| folder.lock()).transpose()?;
        let submitted = match submitted_items(&folder, lock.as_ref()) {
            Err(error) if self.dry_run => {
                notify(format!("warning: {error}"));
                Default::default()
            }
            asked => asked?,
        };
        let is_slurm = matches!(self.to, To::Slurm);
        let standin = is_slurm.then(|| self.simulator.args.source.is_standin());
        let survey = self.file.survey(plan, &folder, &submitted, standin)?;
        // Only a warning, as a login node may lack what the other nodes have.
        if is_slurm
            && file.slurm.runs_this_binary()
            && let Err(error) =
                self.simulator.args.check_install().and(check_program(plan).map_err(Into::into))
        {
            notify(format!("warning: on this host, a task would fail: {error:#}"));
        }
        let draft = Draft::new(plan, &survey.to_do, &folder, engine)?;
        let (items, tasks, logs) =
            (survey.to_do.len(), draft.task_count(), draft.path().to_owned());
        let retry = if survey.failed > 0 { ", which --retry-failed submits" } else { "" };
        notify(format!(
            "of {}: {items} to submit, {} done, {} submitted earlier, {} failed{retry}",
            counted(plan.item_count(), "item"),
            survey.done,
            survey.submitted,
            survey.failed,
        ));
        let Some(lock) = lock else {
            return draft
                .texts()
                .iter()
                .filter(|_| items > 0)
                .try_for_each(|text| Output::line(text.trim_end()));
        };
        survey.prepare(plan, &folder, &lock)?;
        let mut jobs = Vec::new();
        if items > 0 {
            draft.send(&lock, |job| jobs.push(job)).inspect_err(|_| {
                if !jobs.is_empty() {
                    notify(format!(
                        "note: {} went through; submit again for the rest",
                        jobs.join(", ")
                    ));
                }
            })?;
        }
        match items {
            _ if common.json => {
                Output::json_line(&json!({ "items": items, "tasks": tasks, "jobs": jobs }))
            }
            0 => Output::line("nothing to submit"),
            _ => Output::line(format!(
                "submitted {} as {} of {}; see {}",
                counted(items, "item"),
                counted(tasks, "task"),
                jobs.join(", "),
                logs.display()
            )),
        }
    }

    fn engine<'a>(&'a self, file: &'a BatchFile) -> Result<Engine<'a>, Usage> {
        let Typed { args, words } = &self.simulator;
        let mut options = words.iter().filter_map(|word| word.split('=').next());
        let refusal = match (self.to, &file.kubernetes) {
            (To::Slurm, _) => match options.find(|option| NOT_FOR_SLURM.contains(option)) {
                Some(option) => {
                    format!("each task has a simulator, a GPU and ports of its own; drop {option}")
                }
                None => {
                    let needs_gpu = !args.source.is_standin() && !args.launch.nullrhi;
                    return Ok(Engine::Slurm { settings: &file.slurm, options: words, needs_gpu });
                }
            },
            (To::Kubernetes, Some(settings)) => match options.next() {
                Some(option) => format!("the tasks lease from the chart's pool; drop {option}"),
                None => return Ok(Engine::Kubernetes(settings)),
            },
            (To::Kubernetes, None) => {
                "kubernetes: the batch file needs this table, with image, claim and mount_path"
                    .into()
            }
        };
        Err(Usage(refusal))
    }
}

impl CancelArgs {
    /// Waits for the tasks to end, so that the items can be submitted again at once.
    pub async fn run(self) -> Result<()> {
        let folder = Folder::at(&self.folder)?;
        plan_in(&folder)?;
        let lock = folder.lock()?;
        let (tasks, began) = (cancel(&folder, &lock)?, Instant::now());
        while !submitted_items(&folder, None)?.is_empty() {
            ensure!(
                began.elapsed() < CANCEL_TIMEOUT,
                "the tasks are cancelled, but some are still ending"
            );
            sleep((began.elapsed() / 4).clamp(Duration::from_millis(200), MAX_CANCEL_INTERVAL))
                .await;
        }
        Output::line(format!("cancelled {}", counted(tasks, "task")))
    }
}
