//! The host's graphics devices.

use std::path::PathBuf;
use std::process::Output;

use super::tool::run;
use crate::Environment;
use crate::environment::children;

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
    let (vulkan, nvidia) = tokio::join!(
        run("vulkaninfo", &["--summary"], env),
        run("nvidia-smi", &["--query-gpu=uuid,name", "--format=csv,noheader"], env),
    );
    let nvidia = nvidia
        .map(|output| parse_nvidia(&String::from_utf8_lossy(&output.stdout)))
        .unwrap_or_default();
    Gpus { vulkan: vulkan.as_ref().and_then(parse_vulkan), nvidia, drivers: drivers(env) }
}

/// The device that `--gpu INDEX` names, if `vulkaninfo` lists it.
pub async fn vulkan_device(index: u32, env: &Environment) -> Option<Device> {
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

/// The manifests that the Vulkan loader would read.
fn drivers(env: &Environment) -> Vec<PathBuf> {
    let list = |name: &str, default: &[&str]| match env.get(name) {
        Some(_) => env.path_list(name).collect::<Vec<_>>(),
        None => default.iter().map(|dir| env.resolve(dir.as_ref())).collect(),
    };
    let places = match ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"]
        .into_iter()
        .find(|name| env.get(name).is_some())
    {
        Some(name) => list(name, &[]),
        None => [
            list("XDG_CONFIG_HOME", &["~/.config"]),
            list("XDG_CONFIG_DIRS", &["/etc/xdg"]),
            vec!["/etc".into(), "/usr/local/etc".into()],
            list("XDG_DATA_HOME", &["~/.local/share"]),
            list("XDG_DATA_DIRS", &["/usr/local/share", "/usr/share"]),
        ]
        .concat()
        .iter()
        .map(|dir| dir.join("vulkan/icd.d"))
        .chain(env.path_list("VK_ADD_DRIVER_FILES"))
        .collect(),
    };
    places
        .into_iter()
        .flat_map(|place| if place.is_file() { vec![place] } else { children(&place) })
        .collect()
}
