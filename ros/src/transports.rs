//! Fast DDS's transports. r2r takes its settings only from the environment and the arguments, so a
//! node that needs others executes this program again.

use std::{env, process::Command};

const VARIABLE: &str = "FASTDDS_BUILTIN_TRANSPORTS";
/// Fast DDS takes a size for its buffers from 2.14 on.
const TAKES_SIZES: bool =
    !matches!(option_env!("ROS_DISTRO"), Some(it) if matches!(it.as_bytes(), b"humble" | b"iron"));
const BRIDGE_SOCKET_MEGABYTES: u64 = 16;
/// The shared memory is twice the sockets' size, and may take a quarter of what is free.
const FREE_BYTES_PER_SOCKET_MEGABYTE: u64 = 8_000_000;

/// This program with its arguments.
pub fn again() -> Command {
    let mut command = Command::new(env::current_exe().unwrap_or_else(|_| "/proc/self/exe".into()));
    command.args(env::args_os().skip(1));
    command
}

/// The variable for the probe, unless the user has set it. Shared memory finds a publisher of
/// another user or container, but carries no data. The large buffer takes a map in one go.
pub fn for_probe() -> Option<(&'static str, &'static str)> {
    let value = if TAKES_SIZES { "UDPv4?sockets_size=4MB" } else { "UDPv4" };
    env::var_os(VARIABLE).is_none().then_some((VARIABLE, value))
}

/// The variable for a bridge that may have a rig, unless the user has set it. The default half
/// megabyte of shared memory overflows within one picture, which is then sent again and again.
pub fn for_bridge() -> Option<(&'static str, String)> {
    let mut arguments = env::args_os().map(|it| it.to_string_lossy().into_owned());
    let may_have_rig = arguments.any(|it| it.contains("rig:=") || it == "--params-file");
    let memory = rustix::fs::statvfs("/dev/shm").ok()?;
    let room = memory.f_bavail * memory.f_frsize / FREE_BYTES_PER_SOCKET_MEGABYTE;
    let value = format!("DEFAULT?sockets_size={}MB", room.min(BRIDGE_SOCKET_MEGABYTES));
    let is_wanted = may_have_rig && TAKES_SIZES && room > 0 && env::var_os(VARIABLE).is_none();
    is_wanted.then_some((VARIABLE, value))
}
