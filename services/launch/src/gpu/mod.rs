//! The host's GPUs, as `vulkaninfo` and `nvidia-smi` show them.

mod assigned;
pub(crate) mod devices;
mod tool;
mod usage;

pub use self::assigned::{AssignedGpu, AssignedGpus, UnknownGpu, assigned_gpus};
pub use self::devices::{Device, vulkan_device};
pub use self::usage::{GpuProcess, GpuUsage, gpu_usage};
