//! carlad's ROS 2 nodes. They are a program of their own because an rcl process has one domain and
//! one middleware, and ends on a bad environment.

mod bridge;
mod probe;
mod spin;
mod transports;
mod wait;

use std::{env, process::ExitCode};

use clap::Parser;

/// carlad's ROS 2 nodes. Arguments from --ros-args on go to ROS.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Print what /clock and /carla/map carry on ROS_DOMAIN_ID, as lines of JSON
    Probe,
    /// Offer one server of the daemon at CARLAD_ADDR to ROS; with -p rig:=FILE, drive in it
    Bridge,
    /// Exit with status 0 once the bridge says that it is ready
    Wait(wait::Options),
}

fn main() -> ExitCode {
    let outcome = match Command::parse_from(env::args_os().take_while(|arg| arg != "--ros-args")) {
        Command::Probe => probe::run(),
        Command::Bridge => bridge::run(),
        Command::Wait(options) => wait::run(&options),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// The QoS of a topic whose last sample also reaches a late subscriber.
fn latched() -> r2r::QosProfile {
    r2r::QosProfile::default().reliable().transient_local().keep_last(1)
}
