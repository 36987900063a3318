//! Who uses how much of each NVIDIA GPU's memory.

use super::tool;
use crate::Environment;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuUsage {
    pub name: String,
    /// Without the `GPU-` prefix, as Vulkan gives it.
    pub uuid: String,
    pub total_bytes: u64,
    pub free_bytes: u64,
    /// In a container, the driver may list none, or give the host's pids.
    pub processes: Vec<GpuProcess>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuProcess {
    pub pid: i32,
    /// The program's file name.
    pub name: String,
    /// 0 if the driver does not tell.
    pub memory_bytes: u64,
}

/// In the order of `nvidia-smi`, and empty without it. Only its full report lists the processes
/// that render.
pub async fn gpu_usage(env: &Environment) -> Vec<GpuUsage> {
    let report = tool::run("nvidia-smi", &["-q"], env).await;
    report.map(|report| parse(&String::from_utf8_lossy(&report.stdout))).unwrap_or_default()
}

fn parse(report: &str) -> Vec<GpuUsage> {
    let (mut gpus, mut section) = (Vec::<GpuUsage>::new(), "");
    for line in report.lines() {
        if line.starts_with("GPU ") {
            gpus.push(GpuUsage::default());
        }
        let Some(gpu) = gpus.last_mut() else { continue };
        let (key, value) = line.split_once(" : ").unwrap_or((line, ""));
        if !line.starts_with("     ") {
            section = key.trim();
        }
        let bytes = || Some(value.strip_suffix(" MiB")?.parse::<u64>().ok()? << 20);
        match (section, key.trim(), gpu.processes.last_mut()) {
            ("Product Name", ..) => gpu.name = value.into(),
            ("GPU UUID", ..) => gpu.uuid = value.trim_start_matches("GPU-").into(),
            ("FB Memory Usage", "Total", _) => gpu.total_bytes = bytes().unwrap_or(0),
            ("FB Memory Usage", "Free", _) => gpu.free_bytes = bytes().unwrap_or(0),
            ("Processes", "Process ID", _) => {
                let pid = value.parse().unwrap_or(0);
                gpu.processes.push(GpuProcess { pid, ..Default::default() });
            }
            // Some programs' names come with their arguments, which are not ours to show.
            ("Processes", "Name", Some(process)) => {
                let program = value.split(" -").next().unwrap_or_default();
                process.name = program.rsplit('/').next().unwrap_or_default().into();
            }
            ("Processes", "Used GPU Memory", Some(process)) => {
                process.memory_bytes = bytes().unwrap_or(0);
            }
            _ => {}
        }
    }
    gpus
}
