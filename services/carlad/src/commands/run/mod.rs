//! `carlad run`: a command, with a simulator of its own for as long as it runs.
//!
//! Standard output belongs to the command, so all messages go to standard error.

mod child;
mod provider;
mod signal_listener;

use std::{
    ffi::OsString,
    os::unix::process::ExitStatusExt,
    process::{ExitCode, ExitStatus},
    time::Duration,
};

use anyhow::Result;
use carlad_api::{error_reason, v1::ErrorReason};
use nix::sys::signal::Signal;
use tokio::time::{MissedTickBehavior, interval};
use tonic::Status;

use self::{
    child::{CannotRun, Child},
    provider::{Provider, SimulatorArgs},
    signal_listener::SignalListener,
};
use crate::{
    commands::{
        inspect,
        leasing::{HeldLease, Loss, say},
    },
    common::Common,
    launch_args::variables,
    output::notify,
};

/// How often the command's process tree is read.
const SCAN_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug, clap::Args)]
#[command(
    after_help = "The command gets CARLA_HOST, CARLA_PORT, CARLA_TM_PORT and the ROS 2 variables.\n\
                        Example: carlad run -- python train.py --port {port} --tm-port {tm_port}"
)]
pub struct RunArgs {
    /// Run the command again on a fresh simulator, up to N times, if the simulator fails
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// What to run. {host}, {port} and {tm_port} in its arguments are replaced
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    simulator: SimulatorArgs,
}

enum Outcome {
    Exited(ExitStatus),
    /// A signal came while no command ran.
    Interrupted(Signal),
    Lost(Loss),
}

impl RunArgs {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        if variables()?.1.detect_only {
            inspect::show_plan(self.simulator.spec()?, common)?;
            return Ok(ExitCode::SUCCESS);
        }
        let outcome = self.supervise(common).await;
        if let Some(cannot) = outcome.as_ref().err().and_then(|e| e.downcast_ref::<CannotRun>()) {
            notify(format!("error: {cannot}"));
            return Ok(cannot.exit_code());
        }
        match outcome? {
            Outcome::Exited(status) => match status.signal() {
                Some(signal) => exit_by(signal),
                None => Ok(ExitCode::from(status.code().unwrap_or(1) as u8)),
            },
            Outcome::Interrupted(signal) => exit_by(signal as i32),
            Outcome::Lost(_) => Ok(ExitCode::FAILURE),
        }
    }

    async fn supervise(&self, common: &Common) -> Result<Outcome> {
        // Checked first, as a simulator takes long to start.
        child::check_exists(&self.command[0])?;
        let mut signals = SignalListener::install()?;
        let provider = tokio::select! {
            provider = Provider::choose(&self.simulator, common) => provider?,
            signal = signals.termination() => return Ok(Outcome::Interrupted(signal)),
        };
        let outcome = self.with_retries(&provider, &mut signals).await;
        tokio::select! {
            closed = provider.close() => closed?,
            _ = signals.termination() => {}
        }
        outcome
    }

    async fn with_retries(
        &self,
        provider: &Provider,
        signals: &mut SignalListener,
    ) -> Result<Outcome> {
        for retry in 1..=self.retries {
            let outcome = self.attempt(provider, signals, retry).await;
            match &outcome {
                _ if signals.is_terminating() => return outcome,
                Ok(Outcome::Lost(loss)) if loss.retryable => {}
                Err(error) => match error.downcast_ref::<Status>() {
                    Some(status) if error_reason(status) == Some(ErrorReason::ServerFailed) => {
                        say(status.message());
                    }
                    _ => return outcome,
                },
                Ok(_) => return outcome,
            }
            say(&format!("retry {retry} of {}, on a fresh simulator", self.retries));
        }
        self.attempt(provider, signals, self.retries.saturating_add(1)).await
    }

    async fn attempt(
        &self,
        provider: &Provider,
        signals: &mut SignalListener,
        number: u32,
    ) -> Result<Outcome> {
        let mut held = tokio::select! {
            held = provider.lease(&self.command[0]) => held?,
            signal = signals.termination() => return Ok(Outcome::Interrupted(signal)),
        };
        let mut child = match Child::spawn(&self.command, &held, number) {
            Ok(child) => child,
            Err(cannot) => {
                held.release(false).await;
                return Err(cannot.into());
            }
        };
        let outcome = wait_for_child(&mut child, &mut held, signals).await;
        let failed = matches!(&outcome, Ok(Outcome::Exited(status)) if !status.success());
        // The daemon finishes a release that we do not wait for.
        let late_loss = tokio::select! {
            loss = held.release(failed) => loss,
            _ = signals.termination() => None,
        };
        let outcome = outcome?;
        let Some(loss) = late_loss else { return Ok(outcome) };
        say(&loss.explanation);
        if !failed {
            return Ok(outcome);
        }
        // A command often notices a crash before the daemon does.
        child.end().await?;
        Ok(Outcome::Lost(loss))
    }
}

/// Passes signals on until the command exits. Ends it if the lease is lost, as it might then reach
/// someone else's simulator on the same port.
async fn wait_for_child(
    child: &mut Child,
    held: &mut HeldLease,
    signals: &mut SignalListener,
) -> Result<Outcome> {
    let mut scan = interval(SCAN_INTERVAL);
    scan.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            status = child.wait() => {
                if signals.is_terminating() {
                    child.end().await?;
                }
                return Ok(Outcome::Exited(status?));
            }
            received = signals.next() => {
                child.scan_tree()?;
                if !received.from_terminal {
                    child.signal(received.signal);
                }
            }
            loss = held.lost() => {
                say(&loss.explanation);
                child.end().await?;
                return Ok(Outcome::Lost(loss));
            }
            _ = scan.tick() => child.scan_tree()?,
        }
    }
}

fn exit_by(signal: i32) -> Result<ExitCode> {
    // A shell leaves its loop or script only if the command really died of the Ctrl-C.
    if signal == Signal::SIGINT as i32 {
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    Ok(ExitCode::from(128 + signal as u8))
}
