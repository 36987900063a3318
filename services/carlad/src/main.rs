//! The one binary: the daemon, its command line and the stand-in.

// All output goes through `output`, which replaces control characters.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod cli;
mod commands;
mod common;
mod failure;
mod launch_args;
mod local;
mod log_format;
mod output;
mod secrets;
mod signals;
mod text;

use std::process::ExitCode;

use crate::cli::{Cli, Command};

fn main() -> ExitCode {
    let Cli { common, command } = Cli::read();
    match command {
        // It runs on plain threads and handles signals as CARLA does.
        Command::Standin { flags } => carlad_standin::run(flags),
        Command::Reaper { socket } => commands::run::reaper::main(socket, &common),
        Command::Launcher { socket, flags } => commands::run::harness::main(&socket, &flags),
        Command::Other(task) => {
            let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
                let outcome = runtime.block_on(task.run(&common));
                // A read of standard input may never return.
                runtime.shutdown_background();
                outcome
            });
            outcome.unwrap_or_else(|error| failure::report(&error, &common))
        }
    }
}
