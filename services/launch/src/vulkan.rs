//! The manifests through which the Vulkan loader finds its drivers.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::Environment;
use crate::environment::children;

/// Each of these replaces the loader's search. Older loaders know only the second.
const CHOICE_VARIABLES: [&str; 2] = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"];
/// Names a manifest of NVIDIA's driver, for a container whose runtime mounts the driver without one.
const FALLBACK_VARIABLE: &str = "CARLAD_NVIDIA_MANIFEST";

/// The variable, and its value, that adds the fallback manifest to those that the loader finds.
///
/// `None` if NVIDIA's driver has a manifest already: with a second one, the loader would list each
/// GPU twice, and two values of `--gpu` would mean one GPU.
pub(crate) fn fallback(env: &Environment) -> Option<(&'static str, OsString)> {
    let fallback = env.resolve(env.get(FALLBACK_VARIABLE)?.as_ref());
    let found = manifests(env);
    let is_chosen = CHOICE_VARIABLES.iter().any(|name| env.get(name).is_some());
    if is_chosen || found.iter().any(|manifest| is_nvidia(manifest)) {
        return None;
    }
    // It goes first, so that a software renderer does not become GPU 0.
    let list = std::env::join_paths([fallback].into_iter().chain(found)).ok()?;
    Some((CHOICE_VARIABLES[1], list))
}

/// The environment in which a tool sees the devices that a simulator would.
pub(crate) fn with_fallback(env: &Environment) -> Environment {
    match fallback(env) {
        Some((name, value)) => env.clone().with(name, value),
        None => env.clone(),
    }
}

/// The file's name varies by distribution. The library is `libGLX_nvidia` or `libEGL_nvidia`.
fn is_nvidia(manifest: &Path) -> bool {
    fs::read_to_string(manifest).is_ok_and(|text| text.contains("_nvidia.so"))
}

/// The manifests that the Vulkan loader would read.
pub(crate) fn manifests(env: &Environment) -> Vec<PathBuf> {
    let list = |name: &str, default: &[&str]| match env.get(name) {
        Some(_) => env.path_list(name).collect::<Vec<_>>(),
        None => default.iter().map(|dir| env.resolve(dir.as_ref())).collect(),
    };
    let places = match CHOICE_VARIABLES.into_iter().find(|name| env.get(name).is_some()) {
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
