//! The host's GPUs, as `vulkaninfo` and `nvidia-smi` show them.

pub(crate) mod devices;
mod tool;
mod usage;

pub use self::devices::{Device, vulkan_device};
pub use self::usage::{GpuProcess, GpuUsage, gpu_usage};
