//! Parses the command line, and runs the command that it names.

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::{
    commands::{
        batch, capture, console, dataset, demo, history, inspect, lease, recording, replay, report,
        run, sensor, serve, server, verify,
    },
    common::Common,
    output::Output,
};

/// The control plane for the CARLA driving simulator.
#[derive(Debug, Parser)]
#[command(version, after_help = "New here? 'carlad demo' runs the whole job and needs no CARLA.")]
pub struct Cli {
    #[command(flatten)]
    pub common: Common,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    #[command(flatten)]
    Other(Box<Task>),
    /// Run the stand-in, which speaks CARLA's protocols and is not CARLA
    #[command(disable_help_flag = true)]
    Standin {
        /// CARLA's own flags; --help lists the stand-in's
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        flags: Vec<String>,
    },
    /// The process between 'carlad run' and its command
    #[command(hide = true)]
    Reaper {
        #[arg(value_parser = clap::value_parser!(i32).range(3..))]
        socket: i32,
    },
    /// What a command under 'carlad run' starts as CarlaUE4.sh
    #[command(hide = true)]
    Launcher { socket: String, flags: Vec<String> },
}

#[derive(Debug, Subcommand)]
pub enum Task {
    /// Run the whole job: start a simulator, replay a recording, save sensor data, clean up
    Demo(demo::DemoArgs),
    /// Run the daemon
    Serve(serve::ServeArgs),
    /// Serve a page that shows what the daemon's simulators are doing
    Console(console::ConsoleArgs),
    /// Show which CARLA a path holds and the exact command that would start it
    Detect(inspect::InspectArgs),
    /// Check what a start needs
    Doctor(inspect::InspectArgs),
    /// Start, watch and stop simulators
    Server(server::ServerArgs),
    /// Acquire, show and release leases
    Lease(lease::LeaseArgs),
    /// Play recordings
    Replay(replay::ReplayArgs),
    /// Stream sensors
    Sensor(sensor::SensorArgs),
    /// Turn a recording and a rig into a dataset
    Capture(capture::CaptureArgs),
    /// Check, preview and export captured datasets
    Dataset(dataset::DatasetArgs),
    /// Make, keep and query recordings
    Recording(recording::RecordingArgs),
    /// Run a command with a simulator of its own
    Run(run::RunArgs),
    /// Run a command or a capture for each item of a list, here or on a cluster
    Batch(batch::BatchArgs),
    /// Look up the servers, leases and runs that have ended, with their diagnoses and logs
    History(history::HistoryArgs),
    /// Pack what a bug report needs into one archive, without secrets
    Report(report::ReportArgs),
    /// Check carlad's assumptions against a running simulator
    Verify(verify::VerifyArgs),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    /// Exits on bad usage.
    pub fn read() -> Self {
        let matches = without_empty_variables(Self::command()).get_matches();
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

/// Shells and templates set a variable to nothing where they mean to leave it out.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    command.mut_subcommands(without_empty_variables).mut_args(|arg| {
        let value = arg.get_env().and_then(std::env::var_os);
        if value.is_some_and(|value| value.is_empty()) { arg.env(None) } else { arg }
    })
}

impl Task {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        match self {
            Self::Doctor(args) => return inspect::doctor(args, common).await,
            Self::Run(args) => return args.run(common).await,
            Self::Batch(args) => return args.run(common).await,
            Self::Verify(args) => return args.run(common).await,
            Self::Dataset(args) => return args.run(common).await,
            Self::Demo(args) => args.run(common).await?,
            Self::Serve(args) => args.run(common).await?,
            Self::Console(args) => args.run(common).await?,
            Self::Detect(args) => inspect::detect(args, common)?,
            Self::Server(args) => args.run(common).await?,
            Self::Lease(args) => args.run(common).await?,
            Self::History(args) => args.run(common).await?,
            Self::Report(args) => args.run(common).await?,
            Self::Replay(args) => args.run(common).await?,
            Self::Sensor(args) => args.run(common).await?,
            Self::Capture(args) => args.run(common).await?,
            Self::Recording(args) => args.run(common).await?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "carlad", &mut script);
                Output::line(String::from_utf8(script)?.trim_end())?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
