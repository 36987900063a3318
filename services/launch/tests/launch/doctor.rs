use carlad_launch::*;

use crate::support::*;

const BINARY: &str = "CarlaUE4/Binaries/Linux/CarlaUE4-Linux-Shipping";

async fn check(tree: &Tree, options: &LaunchOptions, name: &str) -> Check {
    let env = tree.env().with("PATH", "tools").with("VK_DRIVER_FILES", "icd.json");
    doctor(&tree.install(), options, None, &env)
        .await
        .into_iter()
        .find(|check| check.name == name)
        .unwrap()
}

/// A shell writes the tool: a file that this process had open for writing may be too busy to run.
fn tool(tree: &Tree, name: &str, output: &str) {
    tree.write("tools/source", format!("#!/bin/sh\n/bin/cat <<'END'\n{output}\nEND"));
    let copied = std::process::Command::new("cp")
        .args(["source", name])
        .current_dir(tree.root.join("tools"))
        .status();
    assert!(copied.unwrap().success());
}

#[tokio::test]
async fn rendering_needs_a_vulkan_device() {
    let tree = Tree::with(&["CarlaUE4.sh"]);
    let vulkan = async |gpu, nullrhi| {
        check(&tree, &LaunchOptions { gpu, nullrhi, ..Default::default() }, "vulkan").await.status
    };
    assert_eq!(vulkan(None, false).await, Status::Warn, "a custom launcher may bring its driver");
    tree.write(BINARY, std::fs::read("/bin/sh").unwrap());
    assert_eq!(vulkan(None, false).await, Status::Fail);
    tree.write("icd.json", "{}");
    assert_eq!(vulkan(None, false).await, Status::Warn);
    tool(&tree, "vulkaninfo", "vkCreateInstance failed with ERROR_INCOMPATIBLE_DRIVER");
    assert_eq!([vulkan(None, false).await, vulkan(None, true).await], [Status::Fail, Status::Pass]);

    tool(
        &tree,
        "vulkaninfo",
        "GPU0:\n deviceType = PHYSICAL_DEVICE_TYPE_CPU\nGPU1:\n deviceName = T4\n deviceUUID = ab-12",
    );
    tool(&tree, "nvidia-smi", "GPU-ab-12, T4");
    for (gpu, status) in [(0, Status::Warn), (1, Status::Pass), (2, Status::Fail)] {
        assert_eq!(vulkan(Some(gpu), false).await, status);
    }
    assert_eq!(
        check(&tree, &LaunchOptions::default(), "nvidia").await.detail,
        "GPU 0: T4 (--gpu 1)"
    );
}

#[tokio::test]
async fn a_binary_is_read_for_its_libraries_and_processor() {
    let (tree, options) = (Tree::with(&["CarlaUE4.sh"]), LaunchOptions::default());
    assert_eq!(check(&tree, &options, "binary").await.status, Status::Warn);
    let mut elf = std::fs::read("/bin/sh").unwrap();
    tree.write(BINARY, &elf);
    assert_eq!(check(&tree, &options, "libraries").await.status, Status::Pass);
    let name = elf.windows(9).position(|bytes| bytes == b"libc.so.6").unwrap();
    elf[name + 3] = b'Q';
    tree.write(BINARY, &elf);
    let libraries = check(&tree, &options, "libraries").await;
    assert_eq!(
        (libraries.status, libraries.detail.as_str()),
        (Status::Fail, "not found: libQ.so.6")
    );
    elf[18] = 243;
    tree.write(BINARY, &elf);
    assert_eq!(check(&tree, &options, "architecture").await.status, Status::Fail);
}

#[tokio::test]
async fn a_checkout_needs_its_editor_content_and_ros2() {
    let tree = Tree::with(&[UE4_PROJECT]);
    let options = LaunchOptions {
        ros2: Some(Ros2::default()),
        window: Some(WindowSize::default()),
        ..Default::default()
    };
    let modules = "Unreal/CarlaUE4/Config/OptionalModules.ini";
    tree.write(modules, "Fast_dds ON Ros2 OFF Chrono ON");
    assert_eq!(check(&tree, &options, "display").await.status, Status::Fail);
    for (name, file) in [
        ("editor", "Engine/Binaries/Linux/UE4Editor"),
        ("content", "Unreal/CarlaUE4/Content/Carla/Maps/a"),
        ("ros2", modules),
    ] {
        assert_eq!(check(&tree, &options, name).await.status, Status::Fail, "{name}");
        tree.write(file, "Ros2 ON");
        assert_eq!(check(&tree, &options, name).await.status, Status::Pass, "{name}");
    }
}

#[tokio::test]
async fn root_needs_a_user_who_can_read_the_install() {
    let (tree, user) = (Tree::with(&["CarlaUE4.sh"]), User::lookup("daemon").unwrap());
    let passes = async |install: &Install, user| {
        let checks = doctor(install, &LaunchOptions::default(), user, &tree.env()).await;
        checks.iter().any(|check| check.name == "user" && check.status == Status::Pass)
    };
    let (install, root) = (tree.install(), nix::unistd::geteuid().is_root());
    assert!(passes(&Install::standin("/bin/sh", ["standin"]), None).await);
    assert_eq!([passes(&install, None).await, passes(&install, Some(&user)).await], [!root, root]);
    tree.chmod("", 0o700);
    assert!(!passes(&install, Some(&user)).await);
}

/// The fixtures are real outputs, with the device's UUID replaced.
#[tokio::test]
async fn a_real_gpu_is_matched_across_both_tools() {
    let (tree, options) = (Tree::with(&["CarlaUE4.sh"]), LaunchOptions::default());
    tool(&tree, "vulkaninfo", include_str!("fixtures/h200-vulkaninfo.txt"));
    tool(&tree, "nvidia-smi", include_str!("fixtures/h200-nvidia-smi.txt"));
    assert_eq!(check(&tree, &options, "vulkan").await.status, Status::Pass);
    assert_eq!(check(&tree, &options, "nvidia").await.detail, "GPU 0: NVIDIA H200 (--gpu 0)");

    let env = tree.env().with("PATH", "tools");
    for visible in ["", "0", "GPU-00000000", "-1"] {
        let assigned = assigned_gpus(&env.clone().with("CUDA_VISIBLE_DEVICES", visible)).await;
        let [AssignedGpu { index, cuda_name, .. }] = assigned.unwrap().gpus.try_into().unwrap();
        assert_eq!((index, &*cuda_name.unwrap()), (0, "GPU-00000000-1111-2222-3333-444444444444"));
    }
    assert!(assigned_gpus(&env.with("CUDA_VISIBLE_DEVICES", "1")).await.is_err());
}

#[tokio::test]
async fn without_vulkaninfo_the_order_of_several_gpus_is_a_guess() {
    let tree = Tree::with(&[]);
    let env = tree.env().with("PATH", "tools").with("CUDA_VISIBLE_DEVICES", "1");
    tool(&tree, "nvidia-smi", "GPU-a, A\nGPU-b, B");
    let assigned = assigned_gpus(&env).await.unwrap();
    assert!(assigned.is_guess && assigned.gpus.len() == 1 && assigned.gpus[0].index == 1);
    // As under a cgroup that hides the others.
    tool(&tree, "nvidia-smi", "GPU-b, B");
    assert_eq!(assigned_gpus(&env).await.unwrap(), AssignedGpus::default());
}

/// What CARLA's own launcher has of the binary.
const STOCK: &str =
    "#!/bin/sh\nchmod +x \"$UE4_PROJECT_ROOT/CarlaUE4/Binaries/Linux/CarlaUE4-Linux-Shipping\"";

#[tokio::test]
async fn a_binary_that_needs_a_newer_glibc_is_refused() {
    let (tree, options) = (Tree::with(&["CarlaUE4.sh"]), LaunchOptions::default());
    let mut elf = std::fs::read("/bin/sh").unwrap();
    let version = elf.windows(8).position(|bytes| bytes == b"GLIBC_2.").unwrap();
    elf[version + 6] = b'9';
    tree.write(BINARY, &elf);
    let system = check(&tree, &options, "system").await;
    assert!(system.status == Status::Fail && system.detail.contains("GLIBC_9."), "{system:?}");
}

#[tokio::test]
async fn a_half_extracted_package_is_told_so() {
    let (tree, options) = (Tree::with(&[]), LaunchOptions::default());
    tree.write("CarlaUE4.sh", STOCK);
    let elf = std::fs::read("/bin/sh").unwrap();
    for length in [None, Some(0), Some(100), Some(elf.len() / 2)] {
        length.map(|length| tree.write(BINARY, &elf[..length]));
        let binary = check(&tree, &options, "binary").await;
        assert!(binary.status == Status::Fail && binary.remedy.contains("extract"), "{binary:?}");
    }
    tree.write(BINARY, &elf);
    tree.write("CarlaUE4/Content/Carla/a", "");
    assert!(check(&tree, &options, "content").await.detail.ends_with("Engine is missing or empty"));
}

#[tokio::test]
async fn the_advised_chmod_cures_a_binary_that_cannot_be_executed() {
    let (tree, options) = (Tree::with(&["CarlaUE4.sh"]), LaunchOptions::default());
    tree.write(BINARY, std::fs::read("/bin/sh").unwrap());
    tree.chmod(BINARY, 0o644);
    assert_eq!(check(&tree, &options, "binary").await.status, Status::Fail);
    tree.write("CarlaUE4.sh", STOCK);
    assert_eq!(check(&tree, &options, "binary").await.status, Status::Warn, "its owner may chmod");

    let other = nix::unistd::geteuid().is_root().then(|| User::lookup("daemon").unwrap());
    let binary = async || {
        let checks = doctor(&tree.install(), &options, other.as_ref(), &tree.env()).await;
        checks.into_iter().find(|check| check.name == "binary")
    };
    tree.chmod(BINARY, if other.is_some() { 0o744 } else { 0o644 });
    let refusal = binary().await.unwrap();
    assert_eq!(refusal.status == Status::Fail, other.is_some());
    follow(&refusal);
    assert_eq!(binary().await, None);
}

/// Runs the command in a check's remedy.
fn follow(check: &Check) {
    let advised = check.remedy.split_once("run ").unwrap().1.split(" (").next().unwrap();
    assert!(std::process::Command::new("sh").args(["-c", advised]).status().unwrap().success());
}

#[tokio::test]
async fn each_advised_command_cures_its_check() {
    let tree = Tree::with(&["my carla/CarlaUE4/Content/a"]);
    tree.write("my carla/CarlaUE4.sh", "#!/bin/sh\r\n");
    tree.write(&format!("my carla/{BINARY}"), std::fs::read("/bin/sh").unwrap());
    tree.chmod("my carla/CarlaUE4/Content", 0o700);
    tree.chmod("", 0o700);
    let search = Search { path: Some("my carla".into()), ..Search::default() };
    let install = detect(&search, &tree.env()).unwrap();
    let options = LaunchOptions { nullrhi: true, ..Default::default() };
    let other = nix::unistd::geteuid().is_root().then(|| User::lookup("daemon").unwrap());
    let failed = async || {
        let checks = doctor(&install, &options, other.as_ref(), &tree.env()).await;
        checks.into_iter().find(|check| check.status == Status::Fail)
    };
    for _ in 0..if other.is_some() { 3 } else { 1 } {
        follow(&failed().await.unwrap());
    }
    assert_eq!(failed().await, None);
    tree.write("my carla/CarlaUE4.sh", "");
    assert!(failed().await.unwrap().detail.contains("is empty"));
}

/// The fixture is a part of a real report, with a Vulkan program under CARLA's name.
#[tokio::test]
async fn a_real_report_gives_the_memory_of_the_gpu_and_of_each_process() {
    let tree = Tree::with(&[]);
    tool(&tree, "nvidia-smi", include_str!("fixtures/h200-nvidia-smi-q.txt"));
    let [gpu] = gpu_usage(&tree.env().with("PATH", "tools")).await.try_into().unwrap();
    assert_eq!(
        (&*gpu.name, gpu.total_bytes >> 20, gpu.free_bytes >> 20),
        ("NVIDIA H200", 143_771, 136_973)
    );
    let [GpuProcess { pid, name, memory_bytes, .. }] = gpu.processes.try_into().unwrap();
    assert_eq!((pid, &*name, memory_bytes >> 20), (918, "CarlaUE4-Linux-Shipping", 6162));
}
