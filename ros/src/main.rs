//! carlad's two ROS 2 nodes. They are a program of their own because an rcl process has one domain
//! and one middleware, and ends on a bad environment.

mod probe;

use std::env;

use clap::Parser;

/// carlad's ROS 2 nodes. Arguments from --ros-args on go to ROS.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Print what /clock and /carla/map carry on ROS_DOMAIN_ID, as lines of JSON
    Probe,
}

fn main() -> anyhow::Result<()> {
    match Command::parse_from(env::args_os().take_while(|arg| arg != "--ros-args")) {
        Command::Probe => probe::run(),
    }
}
