//! `carlad run`: a command, with a simulator of its own for as long as it runs.
//!
//! Standard output belongs to the command, so all that is said here goes to standard error.

mod child;
mod relay;
mod source;
mod tenancy;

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
    relay::Relay,
    source::{Source, WantArgs},
    tenancy::{Loss, Tenancy},
};
use crate::{cli::Common, commands::inspect, launch_args::variables, output::printable};

const CENSUS_INTERVAL: Duration = Duration::from_secs(2);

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
    want: WantArgs,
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
            inspect::show_plan(self.want.spec()?, common)?;
            return Ok(ExitCode::SUCCESS);
        }
        let outcome = self.supervise(common).await;
        if let Some(cannot) = outcome.as_ref().err().and_then(|e| e.downcast_ref::<CannotRun>()) {
            eprintln!("error: {cannot}");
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
        // A typing mistake should not cost a simulator's boot.
        child::check_exists(&self.command[0])?;
        let mut relay = Relay::install()?;
        let source = tokio::select! {
            source = Source::choose(&self.want, common) => source?,
            signal = relay.request_to_end() => return Ok(Outcome::Interrupted(signal)),
        };
        let outcome = self.with_retries(&source, &mut relay).await;
        tokio::select! {
            closed = source.close() => closed?,
            _ = relay.request_to_end() => {}
        }
        outcome
    }

    async fn with_retries(&self, source: &Source, relay: &mut Relay) -> Result<Outcome> {
        for retry in 1..=self.retries {
            let outcome = self.attempt(source, relay, retry).await;
            match &outcome {
                _ if relay.was_asked_to_end() => return outcome,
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
        self.attempt(source, relay, self.retries.saturating_add(1)).await
    }

    async fn attempt(&self, source: &Source, relay: &mut Relay, number: u32) -> Result<Outcome> {
        let mut tenancy = tokio::select! {
            tenancy = source.lease(&self.command[0]) => tenancy?,
            signal = relay.request_to_end() => return Ok(Outcome::Interrupted(signal)),
        };
        let mut child = match Child::spawn(&self.command, &tenancy, number) {
            Ok(child) => child,
            Err(cannot) => {
                tenancy.release(false).await;
                return Err(cannot.into());
            }
        };
        let outcome = see_out(&mut child, &mut tenancy, relay).await;
        let failed = matches!(&outcome, Ok(Outcome::Exited(status)) if !status.success());
        // The daemon finishes a release that we do not wait for.
        let late_loss = tokio::select! {
            loss = tenancy.release(failed) => loss,
            _ = relay.request_to_end() => None,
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

/// What is left running would find someone else's simulator on its port, and so is ended.
async fn see_out(child: &mut Child, tenancy: &mut Tenancy, relay: &mut Relay) -> Result<Outcome> {
    let mut census = interval(CENSUS_INTERVAL);
    census.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            status = child.wait() => {
                if relay.was_asked_to_end() {
                    child.end().await?;
                }
                return Ok(Outcome::Exited(status?));
            }
            received = relay.next() => {
                child.count_family()?;
                if !received.from_terminal {
                    child.signal(received.signal);
                }
            }
            loss = tenancy.lost() => {
                say(&loss.explanation);
                child.end().await?;
                return Ok(Outcome::Lost(loss));
            }
            _ = census.tick() => child.count_family()?,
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

/// Unlike `eprintln!`, this survives a terminal that has hung up.
fn say(text: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "carlad: {}", printable(text));
}
