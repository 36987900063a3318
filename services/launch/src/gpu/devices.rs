//! The host's graphics devices.

use std::path::PathBuf;
use std::process::Output;

use super::tool::run;
use crate::{Environment, vulkan};

const NO_DEVICE_TEXTS: [&str; 3] =
    ["ERROR_INCOMPATIBLE_DRIVER", "Found no drivers", "Failed to detect any valid GPUs"];

#[derive(Debug)]
pub(crate) struct Gpus {
    /// In the order that `--gpu` counts. `None` if `vulkaninfo` is absent or gave no answer.
    pub vulkan: Option<Vec<Device>>,
    /// In the order of `nvidia-smi`.
    pub nvidia: Vec<Device>,
    /// The Vulkan drivers' manifests.
    pub drivers: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Device {
    pub name: String,
    pub uuid: String,
    pub software: bool,
}

pub(crate) async fn probe(env: &Environment) -> Gpus {
    let env = &vulkan::with_fallback(env);
    let (vulkan, nvidia) = tokio::join!(
        run("vulkaninfo", &["--summary"], env),
        run("nvidia-smi", &["--query-gpu=uuid,name", "--format=csv,noheader"], env),
    );
    let nvidia = nvidia
        .map(|output| parse_nvidia(&String::from_utf8_lossy(&output.stdout)))
        .unwrap_or_default();
    Gpus { vulkan: vulkan.as_ref().and_then(parse_vulkan), nvidia, drivers: vulkan::manifests(env) }
}

/// The device that `--gpu INDEX` names, if `vulkaninfo` lists it.
pub async fn vulkan_device(index: u32, env: &Environment) -> Option<Device> {
    let env = &vulkan::with_fallback(env);
    let devices = parse_vulkan(&run("vulkaninfo", &["--summary"], env).await?)?;
    devices.into_iter().nth(index as usize)
}

fn parse_vulkan(output: &Output) -> Option<Vec<Device>> {
    let text =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)).join("\n");
    let mut devices: Vec<Device> = Vec::new();
    for line in text.lines().map(str::trim) {
        if line
            .strip_prefix("GPU")
            .and_then(|rest| rest.strip_suffix(':'))
            .is_some_and(|index| index.parse::<u32>().is_ok())
        {
            devices.push(Device::default());
        } else if let (Some(device), Some((key, value))) =
            (devices.last_mut(), line.split_once('='))
        {
            match key.trim() {
                "deviceName" => device.name = value.trim().to_owned(),
                "deviceUUID" => device.uuid = value.trim().to_owned(),
                "deviceType" => device.software = value.ends_with("_CPU"),
                _ => {}
            }
        }
    }
    // Any other failure, such as a version without --summary, says nothing about the devices.
    (!devices.is_empty() || NO_DEVICE_TEXTS.iter().any(|none| text.contains(none)))
        .then_some(devices)
}

fn parse_nvidia(text: &str) -> Vec<Device> {
    let rows = text.lines().filter_map(|line| line.strip_prefix("GPU-")?.split_once(", "));
    rows.map(|(uuid, name)| Device {
        name: name.to_owned(),
        uuid: uuid.to_owned(),
        software: false,
    })
    .collect()
}
