//! `carlad batch`: a command or a capture for each item of a matrix.
//!
//! ```text
//! carlad batch run, or task ── carlad batch attempt ── reaper ── the command
//! ```
//!
//! `driver` starts one process of `attempt` for each try, on a server of the pool that `simulators`
//! finds or starts. `carlad-batch` has the file, the folder and the engines.

mod attempt;
mod driver;
mod file;
mod progress;
mod run;
mod simulators;
mod status;
mod submit;
mod task;
mod typed;
mod verdict;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::common::Common;

#[derive(Debug, Args)]
pub struct BatchArgs {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Work through the unfinished items, on this host or on a daemon's pool
    Run(run::RunArgs),
    /// Hand the unfinished items to Slurm or Kubernetes
    Submit(submit::SubmitArgs),
    /// Show counts, failures by cause and the slowest items; exit with 0 only if all are done
    Status(status::StatusArgs),
    /// End the submitted tasks; their items stay unfinished
    Cancel(submit::CancelArgs),
    /// What each submitted task runs
    #[command(hide = true)]
    Task(task::TaskArgs),
    /// One try at one item
    #[command(hide = true)]
    Attempt(attempt::AttemptArgs),
}

impl BatchArgs {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        match self.action {
            Action::Run(args) => args.run(common).await,
            Action::Task(args) => args.run(common).await,
            Action::Status(args) => args.run(common),
            Action::Submit(args) => args.run(common).map(|()| ExitCode::SUCCESS),
            Action::Cancel(args) => args.run().await.map(|()| ExitCode::SUCCESS),
            Action::Attempt(args) => args.run(common).await.map(|()| ExitCode::SUCCESS),
        }
    }
}
