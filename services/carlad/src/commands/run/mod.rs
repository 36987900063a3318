//! `carlad run`: a command, with a simulator of its own for as long as it runs.
//!
//! ```text
//! carlad run ── reaper ── the command ── its descendants, a launcher among them
//! ```
//!
//! `attempt` runs the command once, `reaper` owns its processes, `simulators` holds its leases, and
//! `record` keeps what happened. Standard output belongs to the command, so all messages go to
//! standard error.

mod attempt;
mod cleanup;
mod command;
mod embedded;
pub mod harness;
mod missing_calls;
mod outcome;
mod provider;
pub mod reaper;
mod record;
mod result_file;
mod signal_listener;
mod simulators;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use nix::sys::signal::Signal;

use self::{
    attempt::Attempt,
    command::CommandArgs,
    provider::{Provider, SimulatorArgs},
    reaper::Reaper,
    record::Record,
    result_file::ResultFile,
    signal_listener::SignalListener,
};
pub use self::{
    command::{CannotRun, Invocation, Job, check_exists},
    embedded::{Ended, run_once},
    outcome::Outcome,
    provider::fits_pool,
};
use crate::{
    commands::{inspect, leasing::say},
    common::Common,
    failure,
    launch_args::variables,
};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "The command gets CARLA_HOST, CARLA_PORT, CARLA_TM_PORT and the ROS 2 variables.\n\
                        Example: carlad run -- python train.py --port {port} --tm-port {tm_port}"
)]
pub struct RunArgs {
    /// Run the command again on a fresh simulator, up to N times, if the simulator fails
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// Write the state, attempts, times, diagnosis and logs' places to this file, as JSON
    #[arg(long, value_name = "FILE")]
    result: Option<PathBuf>,
    #[command(flatten)]
    what: CommandArgs,
    #[command(flatten)]
    simulator: SimulatorArgs,
}

impl RunArgs {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        if variables()?.1.detect_only {
            inspect::show_plan(self.simulator.spec()?, common)?;
            return Ok(ExitCode::SUCCESS);
        }
        let result_file = self.result.as_deref().map(ResultFile::prepare).transpose()?;
        let mut signals = SignalListener::install()?;
        let mut reaper = Reaper::spawn(common)?;
        let record = Record::new(&self.what.command, common, reaper.orders());

        let outcome = self.supervise(common, &mut reaper, &record, &mut signals).await;
        let outcome = outcome.unwrap_or_else(Outcome::Error);
        let mut is_usage = false;
        if let Outcome::Error(error) | Outcome::NoSimulator(error, _) = &outcome {
            is_usage = failure::report(error, common) == ExitCode::from(2);
        }
        let run = if is_usage { None } else { Some(record.finish(&outcome).await) };
        reaper.dismiss().await?;
        result_file.zip(run).map_or(Ok(()), |(file, run)| file.write(&run))?;

        // A shell leaves its loop or script only if the command really died of the Ctrl-C.
        if outcome.signal() == Some(Signal::SIGINT as i32) {
            signal_hook::low_level::emulate_default_handler(Signal::SIGINT as i32)?;
        }
        Ok(ExitCode::from(outcome.exit_status()))
    }

    async fn supervise(
        &self,
        common: &Common,
        reaper: &mut Reaper,
        record: &Record<'_>,
        signals: &mut SignalListener,
    ) -> Result<Outcome> {
        // Checked first, as a simulator takes long to start.
        check_exists(&self.what.command[0], Path::new(""))?;
        let provider = tokio::select! {
            provider = Provider::choose(&self.simulator, common, record) => provider?,
            signal = signals.termination() => return Ok(Outcome::Interrupted(signal)),
        };
        let attempt = Attempt { job: &self.what, provider: &provider, record, reaper, signals };
        let outcome = self.with_retries(attempt, common).await;
        tokio::select! {
            closed = provider.close() => closed?,
            _ = signals.termination() => {}
        }
        Ok(outcome)
    }

    async fn with_retries(
        &self,
        mut attempt: Attempt<'_, CommandArgs>,
        common: &Common,
    ) -> Outcome {
        let (mut number, mut before) = (1, None);
        loop {
            let outcome = attempt.run(number).await;
            let Some(loss) = outcome.loss() else { return outcome };
            if number > self.retries || attempt.signals.is_terminating() {
                return outcome;
            }
            let repeats = loss.diagnosis.as_ref().zip(before.as_ref());
            if repeats.is_some_and(|(now, before)| now.repeats_at_boot(before)) {
                say("no more retries, as two starts in a row failed in the same way");
                return outcome;
            } else if !loss.retryable {
                loss.diagnosis.as_ref().inspect(|_| say("no retry, as it would not help"));
                return outcome;
            }
            if let Outcome::NoSimulator(error, _) = &outcome {
                say(&failure::describe(error, common));
            }
            say(&format!("retry {number} of {}, on a fresh simulator", self.retries));
            (number, before) = (number.saturating_add(1), loss.diagnosis.clone());
        }
    }
}
