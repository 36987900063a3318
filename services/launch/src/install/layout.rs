//! Where each engine and shape keeps its files.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Engine, Shape};
use crate::environment::children;

pub(super) const ENGINES: [Engine; 2] = [Engine::Ue4, Engine::Ue5];

/// Launchers in search order. A `*` ends a folder name and matches any rest of it.
pub(super) const LAUNCHERS: [(Shape, Engine, &[&str]); 4] = [
    (Shape::Package, Engine::Ue4, &["CarlaUE4.sh", "LinuxNoEditor/CarlaUE4.sh", "bin/CarlaUE4.sh"]),
    (Shape::Package, Engine::Ue5, &["CarlaUnreal.sh", "Linux/CarlaUnreal.sh"]),
    (Shape::Dist, Engine::Ue4, &["Dist/CARLA_*/LinuxNoEditor/CarlaUE4.sh"]),
    (
        Shape::Dist,
        Engine::Ue5,
        &[
            "Build/Package/Carla-*/Linux/CarlaUnreal.sh",
            "Build/Package/Carla-*/CarlaUnreal.sh",
            "Build/*/Package/Carla-*/Linux/CarlaUnreal.sh",
            "Build/*/Package/Carla-*/CarlaUnreal.sh",
        ],
    ),
];

impl Engine {
    fn project_name(self) -> &'static str {
        match self {
            Self::Ue4 => "CarlaUE4",
            Self::Ue5 => "CarlaUnreal",
        }
    }

    pub(super) fn launcher_name(self) -> String {
        format!("{}.sh", self.project_name())
    }

    pub(super) fn project_file(self) -> String {
        format!("Unreal/{0}/{0}.uproject", self.project_name())
    }

    pub(super) fn editor_binary(self) -> &'static str {
        match self {
            Self::Ue4 => "Engine/Binaries/Linux/UE4Editor",
            Self::Ue5 => "Engine/Binaries/Linux/UnrealEditor",
        }
    }

    pub(crate) fn how_to_package(self) -> &'static str {
        match self {
            Self::Ue4 => "run 'make package' in it",
            Self::Ue5 => "run 'cmake --build Build --target package' in it",
        }
    }

    /// The variable that names the engine's tree.
    pub(crate) fn root_variable(self) -> &'static str {
        match self {
            Self::Ue4 => "UE4_ROOT",
            Self::Ue5 => "CARLA_UNREAL_ENGINE_PATH",
        }
    }
}

/// The files that match, best first: a package's in the order given, cooked builds newest first.
pub(super) fn launchers(root: &Path, shape: Shape, patterns: &[&str]) -> Vec<PathBuf> {
    let mut found: Vec<_> = patterns.iter().flat_map(|pattern| expand(root, pattern)).collect();
    if shape == Shape::Dist {
        sort_newest_first(&mut found);
    }
    found
}

fn sort_newest_first(paths: &mut [PathBuf]) {
    paths.sort_by_cached_key(|path| Reverse(path.metadata().and_then(|meta| meta.modified()).ok()));
}

fn expand(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![root.to_owned()];
    for part in pattern.split('/') {
        paths = match part.strip_suffix('*') {
            None => paths.iter().map(|path| path.join(part)).collect(),
            Some(prefix) => paths
                .iter()
                .flat_map(|path| children(path))
                .filter(|path| {
                    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix))
                })
                .collect(),
        };
    }
    paths.retain(|path| path.is_file());
    paths
}

/// The folders that may be a package's root: Debian's launcher, and UE 5.8's, is one level down.
fn package_roots(launcher: &Path) -> impl Iterator<Item = &Path> {
    let nested = launcher.parent().is_some_and(|dir| {
        ["bin", "Linux", "LinuxNoEditor"].iter().any(|name| dir.ends_with(name))
    });
    launcher.ancestors().skip(1).take(if nested { 2 } else { 1 })
}

pub(super) fn cooked_binary(engine: Engine, launcher: &Path) -> Option<PathBuf> {
    let name = engine.project_name();
    let configurations = ["-Linux-Shipping", "", "-Linux-Test", "-Linux-DebugGame", "-Linux-Debug"];
    package_roots(launcher)
        .flat_map(|top| {
            configurations.map(|suffix| top.join(format!("{name}/Binaries/Linux/{name}{suffix}")))
        })
        .find(|path| path.is_file())
}

pub(super) fn version(launcher: &Path) -> Option<String> {
    let text =
        package_roots(launcher).find_map(|top| fs::read_to_string(top.join("VERSION")).ok())?;
    Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
        .filter(|version| !version.is_empty())
}

/// What the checkout's last build was asked for.
pub(super) fn ros2_built(engine: Engine, checkout: &Path) -> Option<bool> {
    match engine {
        Engine::Ue4 => {
            let text =
                fs::read_to_string(checkout.join("Unreal/CarlaUE4/Config/OptionalModules.ini"))
                    .ok()?;
            text.split_whitespace()
                .skip_while(|word| *word != "Ros2")
                .nth(1)
                .map(|value| value == "ON")
        }
        Engine::Ue5 => {
            let mut caches = [
                expand(checkout, "Build/CMakeCache.txt"),
                expand(checkout, "Build/*/CMakeCache.txt"),
            ]
            .concat();
            sort_newest_first(&mut caches);
            let text = fs::read_to_string(caches.first()?).ok()?;
            let (_, value) =
                text.lines().find_map(|line| line.strip_prefix("ENABLE_ROS2:"))?.split_once('=')?;
            Some(
                ["ON", "TRUE", "YES", "Y", "1"]
                    .iter()
                    .any(|truth| truth.eq_ignore_ascii_case(value.trim())),
            )
        }
    }
}
