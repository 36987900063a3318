//! Whether a start can work, judged before anything is spawned. A FAIL is a certain failure.

mod binary;
mod elf;
mod facts;
mod libraries;

use self::facts::Facts;
use crate::command::quote;
use crate::gpu::devices::{Device, Gpus};
use crate::names::names;
use crate::{
    Cause, Engine, Environment, Install, LaunchOptions, PortAllocator, Quality, Shape, User,
};

const DRIVER_REMEDY: &str = "install the GPU's Vulkan driver (in a container, set NVIDIA_DRIVER_CAPABILITIES=all), or start with --nullrhi";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Pass,
    Warn,
    Fail,
}
names!(Status { Pass => "PASS", Warn => "WARN", Fail => "FAIL" });

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Check {
    /// A stable name, such as `vulkan`.
    pub name: &'static str,
    pub status: Status,
    pub detail: String,
    /// Empty for a pass.
    pub remedy: String,
}

impl Status {
    fn of(self, name: &'static str, detail: impl Into<String>, remedy: impl Into<String>) -> Check {
        Check { name, status: self, detail: detail.into(), remedy: remedy.into() }
    }

    fn failing_if(certain: bool) -> Self {
        if certain { Self::Fail } else { Self::Warn }
    }
}

fn pass(name: &'static str, detail: impl Into<String>) -> Check {
    Status::Pass.of(name, detail, "")
}

/// Runs the checks that apply to this launch, except [`check_ports`]: a start reserves its
/// ports instead. None of the install's code is run.
pub async fn doctor(
    install: &Install,
    options: &LaunchOptions,
    run_as: Option<&User>,
    env: &Environment,
) -> Vec<Check> {
    let facts = facts::gather(install, options, run_as, env).await;
    let mut checks = vec![program(install, &facts), user(install, &facts)];
    checks.extend(quality(install, options));
    if install.shape == Shape::Standin {
        return checks;
    }
    checks.extend(content(install, &facts).or_else(|| package(&facts)));
    checks.extend(binary::checks(&facts));
    checks.extend(options.window.map(|_| display(&facts)));
    match &facts.gpus {
        Some(gpus) => {
            checks.extend([nvidia(gpus), vulkan(gpus, options.gpu, facts.binary.is_some())])
        }
        None => checks.push(pass("vulkan", "not needed, as the server does not render")),
    }
    checks.extend(options.ros2.map(|_| ros2(install)));
    checks
}

/// Whether the ports from `rpc`, or any, could be reserved now.
pub fn check_ports(allocator: &PortAllocator, rpc: Option<u16>) -> Check {
    match allocator.reserve("doctor", rpc).map(|reservation| reservation.ports()) {
        Ok(ports) => pass(
            "ports",
            format!(
                "{} to {} and {} are free",
                ports.rpc,
                ports.secondary(),
                ports.traffic_manager
            ),
        ),
        Err(error) => Status::Fail.of("ports", error.to_string(), "give another --port, or none"),
    }
}

fn program(install: &Install, facts: &Facts) -> Check {
    let (name, remedy) = match install.shape {
        Shape::Editor => (
            "editor",
            format!(
                "build the engine, or point {} at a built one; to run this source checkout without the editor, {}",
                install.engine.root_variable(),
                install.engine.how_to_package()
            ),
        ),
        _ => ("launcher", format!("run chmod a+rx {}", quote(install.program.as_ref()))),
    };
    let path = install.program.display();
    let first_line = facts.launcher.as_deref().and_then(|script| script.split('\n').next());
    if first_line.is_some_and(|line| !line.starts_with("#!")) {
        let detail = format!("{path} is empty, or does not begin with a line such as #!/bin/sh");
        Status::Fail.of(name, detail, "add that line, or extract the archive again")
    } else if first_line.is_some_and(|line| line.ends_with('\r')) {
        let remedy = format!("run sed -i 's/\\r$//' {}", quote(install.program.as_ref()));
        Status::Fail.of(name, format!("{path} has Windows line ends"), remedy)
    } else if facts.program_runs {
        pass(name, path.to_string())
    } else {
        Status::Fail.of(name, format!("{path} is missing or not executable"), remedy)
    }
}

fn user(install: &Install, facts: &Facts) -> Check {
    let fail = |detail: String, remedy: &str| Status::Fail.of("user", detail, remedy);
    let as_root = facts.other_user.as_ref().map_or(facts.is_root, |user| user.uid == 0);
    match (&facts.other_user, &facts.unreadable) {
        _ if as_root && install.shape != Shape::Standin => {
            fail("CARLA refuses to run as root".into(), Cause::RunAsRoot.remedy())
        }
        (Some(user), _) if !facts.is_root => fail(
            format!("only root can start a program as {}", user.name),
            "drop --run-as, or run carlad as root",
        ),
        (Some(user), Some((path, error))) => fail(
            format!("{} cannot read {}: {error}", user.name, path.display()),
            &match &facts.closed_folder {
                Some(folder) => {
                    format!("move the install, or run chmod a+x {}", quote(folder.as_ref()))
                }
                None => format!("run chmod -R a+rX {}", quote(install.root.as_ref())),
            },
        ),
        (Some(user), None) => pass("user", format!("runs as {}", user.name)),
        (None, _) => pass("user", "runs as the same user as carlad"),
    }
}

fn content(install: &Install, facts: &Facts) -> Option<Check> {
    let path = install.content()?.display().to_string();
    let remedy = "download the content into it, as CARLA's build guide describes";
    Some(if facts.has_content {
        pass("content", path)
    } else {
        Status::Fail.of("content", format!("{path} is missing or empty"), remedy)
    })
}

/// A package whose extraction was cut off lacks what comes late in its archive.
fn package(facts: &Facts) -> Option<Check> {
    let detail = format!("{} is missing or empty", facts.missing_folder.as_ref()?.display());
    Some(Status::Warn.of("content", detail, Cause::IncompleteInstall.remedy()))
}

fn quality(install: &Install, options: &LaunchOptions) -> Option<Check> {
    let is_low = options.effective_quality() == Some(Quality::Low);
    (is_low && install.engine == Engine::Ue4 && options.renders(install)).then(|| {
        Status::Warn.of(
            "quality",
            "at Low quality CARLA 0.9 can crash on a map change, whoever makes it: --map, a replay, a client, or the reset after a lease",
            "use the quality Epic if the map will change",
        )
    })
}

fn display(facts: &Facts) -> Check {
    match &facts.display {
        Some(name) => pass("display", name),
        None => Status::Fail.of(
            "display",
            "a window needs a display, and DISPLAY is not set",
            "set DISPLAY, or start without --window",
        ),
    }
}

fn nvidia(gpus: &Gpus) -> Check {
    if gpus.nvidia.is_empty() {
        return Status::Warn.of(
            "nvidia",
            "nvidia-smi is absent or lists no GPU",
            "install NVIDIA's driver, unless the GPU is another maker's",
        );
    }
    let describe = |(index, gpu): (usize, &Device)| {
        let adapter = gpus.vulkan.iter().flatten().position(|device| device.uuid == gpu.uuid);
        format!(
            "GPU {index}: {}{}",
            gpu.name,
            adapter.map(|adapter| format!(" (--gpu {adapter})")).unwrap_or_default()
        )
    };
    pass("nvidia", gpus.nvidia.iter().enumerate().map(describe).collect::<Vec<_>>().join("; "))
}

fn vulkan(gpus: &Gpus, chosen: Option<u32>, real_binary: bool) -> Check {
    let Some(devices) = &gpus.vulkan else {
        if gpus.drivers.is_empty() {
            // A launcher of the user's own may bring its driver, in a container for one.
            return Status::failing_if(real_binary).of(
                "vulkan",
                "no Vulkan driver is installed, and vulkaninfo is absent or failed",
                DRIVER_REMEDY,
            );
        }
        let drivers: Vec<_> = gpus.drivers.iter().map(|path| path.display().to_string()).collect();
        let detail = format!(
            "vulkaninfo is absent or failed, so devices were not listed; the drivers are {}",
            drivers.join(", ")
        );
        return Status::Warn.of(
            "vulkan",
            detail,
            "install vulkan-tools to check the devices and see the index that --gpu needs",
        );
    };
    let describe = |(index, device): (usize, &Device)| format!("--gpu {index}: {}", device.name);
    let list = devices.iter().enumerate().map(describe).collect::<Vec<_>>().join("; ");
    let software = |remedy| {
        Status::Warn.of(
            "vulkan",
            format!("the server would use a software renderer, and may never answer ({list})"),
            remedy,
        )
    };
    match chosen.map(|index| (index, devices.get(index as usize))) {
        _ if devices.is_empty() => {
            Status::Fail.of("vulkan", "vulkaninfo finds no device", DRIVER_REMEDY)
        }
        Some((index, None)) => Status::Fail.of(
            "vulkan",
            format!("there is no Vulkan device {index} ({list})"),
            "give a listed --gpu",
        ),
        _ if devices.iter().all(|device| device.software) => software(DRIVER_REMEDY),
        Some((_, Some(device))) if device.software => software("give the --gpu of a real device"),
        _ => pass("vulkan", list),
    }
}

fn ros2(install: &Install) -> Check {
    let (setting, remedy) = match install.engine {
        Engine::Ue4 => ("Ros2 OFF", "rebuild it with ARGS=--ros2, or start without --ros2"),
        Engine::Ue5 => {
            ("ENABLE_ROS2=OFF", "rebuild it with -DENABLE_ROS2=ON, or start without --ros2")
        }
    };
    match install.ros2_built {
        Some(true) => pass("ros2", "the checkout was last built with ROS 2"),
        // A cooked build may be older than the setting.
        Some(false) => Status::failing_if(install.shape == Shape::Editor).of(
            "ros2",
            format!("the checkout was last built with {setting}"),
            remedy,
        ),
        None => pass(
            "ros2",
            "the install does not say whether it has ROS 2; the topics are checked after the start",
        ),
    }
}
