//! The GPUs that this process may use, as Vulkan counts them.
//!
//! Slurm names a task's GPUs in `CUDA_VISIBLE_DEVICES`, which CARLA ignores. Vulkan has an order of
//! its own, so the two are matched by UUID.

use super::devices::{self, Device, Gpus};
use crate::Environment;

const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AssignedGpu {
    /// For `--gpu`.
    pub index: u32,
    /// What `CUDA_VISIBLE_DEVICES` takes for it. `None` if that is not known.
    pub cuda_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AssignedGpus {
    /// Empty leaves the choice to the engine.
    pub gpus: Vec<AssignedGpu>,
    /// There are several, and without `vulkaninfo` their order was taken from `nvidia-smi`.
    pub is_guess: bool,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{VARIABLE} names the GPU {0:?}, which {1} does not list; run 'carlad doctor' here, or unset it"
)]
pub struct UnknownGpu(String, &'static str);

/// Those in `CUDA_VISIBLE_DEVICES`, or else all that are no software.
pub async fn assigned_gpus(env: &Environment) -> Result<AssignedGpus, UnknownGpu> {
    let Gpus { vulkan, nvidia, .. } = devices::probe(env).await;
    let is_guess = vulkan.is_none() && nvidia.len() > 1;
    let vulkan = vulkan.unwrap_or_else(|| if is_guess { nvidia.clone() } else { Vec::new() });
    let gpu = |(index, device): (u32, &Device)| {
        let is_nvidia = nvidia.iter().any(|it| it.uuid == device.uuid);
        AssignedGpu { index, cuda_name: is_nvidia.then(|| format!("GPU-{}", device.uuid)) }
    };
    let mut all = Vec::from_iter((0..).zip(&vulkan).filter(|(_, it)| !it.software).map(gpu));
    // An integrated GPU beside NVIDIA's is too small for CARLA.
    let has_nvidia = all.iter().any(|gpu| gpu.cuda_name.is_some());
    all.retain(|gpu| gpu.cuda_name.is_some() == has_nvidia);

    let named = env.get(VARIABLE).map(|names| names.to_string_lossy()).filter(|_| has_nvidia);
    // CUDA itself stops at a negative number.
    let names = named.iter().flat_map(|names| names.split(',')).map(str::trim);
    let find = |name: &str| {
        let device = match name.parse::<usize>() {
            Ok(index) => nvidia.get(index),
            Err(_) => nvidia.iter().find(|it| format!("GPU-{}", it.uuid).starts_with(name)),
        };
        let uuid = &device.ok_or_else(|| UnknownGpu(name.into(), "nvidia-smi"))?.uuid;
        let found = all.iter().find(|gpu| vulkan[gpu.index as usize].uuid == *uuid);
        found.cloned().ok_or_else(|| UnknownGpu(name.into(), "vulkaninfo"))
    };
    let names = names.take_while(|name| !name.is_empty() && !name.starts_with('-'));
    let named: Vec<_> = names.map(find).collect::<Result<_, _>>()?;
    Ok(AssignedGpus { gpus: if named.is_empty() { all } else { named }, is_guess })
}
