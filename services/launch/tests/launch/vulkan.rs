//! The fallback for a container that has NVIDIA's driver and no manifest of it.

use std::ffi::OsStr;
use std::path::PathBuf;

use carlad_launch::*;

use crate::support::*;

const NVIDIA: &str = r#"{"ICD": {"library_path": "libGLX_nvidia.so.0"}}"#;
const SOFTWARE: &str = r#"{"ICD": {"library_path": "libvulkan_lvp.so"}}"#;

/// `None` on a host whose own `/etc` has a manifest, as no variable hides that folder.
fn container() -> Option<(Tree, Environment)> {
    let host = ["/etc/vulkan/icd.d", "/usr/local/etc/vulkan/icd.d"];
    if host.into_iter().flat_map(std::fs::read_dir).flatten().next().is_some() {
        return None;
    }
    let tree = Tree::with(&["CarlaUE4.sh"]);
    let env = tree.env().with("XDG_CONFIG_DIRS", "etc").with("XDG_DATA_DIRS", "share");
    let env = env.with("CARLAD_NVIDIA_MANIFEST", tree.write("fallback.json", NVIDIA));
    Some((tree, env))
}

/// The manifests that a simulator is told to load. None leaves the search to the loader.
fn named(tree: &Tree, options: &LaunchOptions, env: &Environment) -> Vec<PathBuf> {
    let vars = plan(&tree.install(), options, Ports::default(), env).unwrap().command.vars();
    vars.get(OsStr::new("VK_ICD_FILENAMES")).into_iter().flat_map(std::env::split_paths).collect()
}

#[tokio::test]
async fn the_fallback_comes_before_other_drivers_and_the_doctor_knows_it() {
    let Some((tree, env)) = container() else { return };
    let (options, software) =
        (LaunchOptions::default(), tree.write("share/vulkan/icd.d/lvp_icd.json", SOFTWARE));
    assert_eq!(named(&tree, &options, &env), [tree.root.join("fallback.json"), software]);

    let checks = doctor(&tree.install(), &options, None, &env).await;
    let vulkan = checks.iter().find(|check| check.name == "vulkan").unwrap();
    assert!(vulkan.detail.contains("fallback.json"), "{}", vulkan.detail);
}

#[test]
fn the_fallback_never_lists_a_gpu_twice() {
    for mounted in ["etc/vulkan/icd.d/nvidia_icd.x86_64.json", "share/vulkan/icd.d/nvidia_icd.json"]
    {
        let Some((tree, env)) = container() else { return };
        tree.write(mounted, NVIDIA);
        assert!(named(&tree, &LaunchOptions::default(), &env).is_empty(), "{mounted}");
    }
}

#[test]
fn the_fallback_yields_to_a_choice_of_drivers() {
    let Some((tree, env)) = container() else { return };
    let mut options = LaunchOptions::default();
    let chosen = env.clone().with("VK_ICD_FILENAMES", "own.json");
    assert_eq!(named(&tree, &options, &chosen), [PathBuf::from("own.json")]);
    options.extra_env.insert("VK_DRIVER_FILES".into(), "own.json".into());
    assert!(named(&tree, &options, &env).is_empty());
}
