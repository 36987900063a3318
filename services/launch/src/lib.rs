//! Finds, checks, launches, stops and diagnoses CARLA installs.
//!
//! A start goes through [`detect`], [`doctor`], [`PortAllocator::reserve`], [`plan`] and
//! [`ProcessGroup::spawn_on`]. [`OutputLog`] bounds what the server prints, and [`diagnose`] explains
//! its end. Nothing here reads this process's variables: they come as an [`Environment`].

mod command;
mod diagnosis;
mod doctor;
mod environment;
mod file_error;
mod gpu;
mod holders;
mod install;
mod log;
mod memory_kills;
mod names;
mod options;
mod plan;
mod ports;
mod process;
mod receipt;
mod standin;
mod variables;
mod vulkan;

pub use command::Command;
pub use diagnosis::{
    Cause, Conditions, Context, Diagnosis, Rendering, Retry, Ros2Notice, diagnose, diagnose_under,
    is_fatal_line, ros2_notice,
};
pub use doctor::{Check, Status, check_ports, doctor};
pub use environment::Environment;
pub use file_error::with_remedy;
pub use gpu::{
    AssignedGpu, AssignedGpus, Device, GpuProcess, GpuUsage, UnknownGpu, assigned_gpus, gpu_usage,
    vulkan_device,
};
pub use holders::{Holder, HolderPattern, HolderPatternError, Holders, interrupt_holders};
pub use install::{DetectError, Engine, Install, Mode, ROOT_VARIABLES, Search, Shape, detect};
pub use log::{Entries, Entry, Follower, OutputLog, Start};
pub use memory_kills::memory_kills;
pub use names::UnknownName;
pub use options::{LaunchOptions, MAX_ROS_DOMAIN_ID, PlanError, Quality, Rmw, Ros2, WindowSize};
pub use plan::{Plan, plan};
pub use ports::{PortAllocator, PortError, PortReservation, Ports, TrafficManagerPort};
pub use process::{
    Descendants, Exit, Identity, PortOwner, ProcessGroup, SpawnError, SpawnOptions, Stopped, Usage,
    User, UserError, raise_file_limit, rpc_port_of, use_original_file_limit,
};
pub use receipt::{Receipts, Unconfirmed};
pub use standin::resolve_standin_switch;
pub use variables::{VariableError, Variables};
