//! Failures as a user meets them: the cause, the remedy, and whether carlad tries again.

use std::fs;

use carlad_api::v1::{self, ErrorReason, diagnosis::Cause, restart_policy::When, server::State};
use carlad_standin::Stage;
use carlad_wire::ALL_MAP_LAYERS;

use crate::support::{
    Daemon, carlad, eventually,
    install::{Install, host, script},
    ran, refused, standin,
};

const BANNER: &str = "4.26.2-0+++UE4+Release-4.26 522 0\nDisabling core dumps.";
const FATAL: &str = "LowLevelFatalError [File:Unknown] [Line: 100]";
const HANDLER: &str = "Signal 11 caught.\nMalloc Size=65538 LargeMemoryPoolOffset=65554\n\
                       CommonUnixCrashHandler: Signal=11";

/// A server that prints this and ends, started with retries. Gives it once carlad has given up.
async fn fail_at_boot(daemon: &Daemon, output: &str, end: &str, window: bool) -> v1::Server {
    let install = Install::package(daemon, "broken", "");
    script(&install.root.join("CarlaUE4.sh"), &format!("cat <<'END'\n{output}\nEND\n{end}"));
    let policy =
        v1::RestartPolicy { when: When::OnFailure.into(), max_restarts: 5, backoff_seconds: 0.01 };
    let (display, restart_policy) = (if window { ":1" } else { "" }.into(), Some(policy));
    let spec = v1::LaunchSpec { nullrhi: false, window, display, restart_policy, ..install.spec() };
    let _ = daemon.servers().delete_server(v1::DeleteServerRequest { name: "sim".into() }).await;
    refused(daemon.start_server("sim", spec).await, ErrorReason::ServerFailed);
    daemon.server_once("sim", |it| it.state() == State::Failed && it.restart_time.is_none()).await
}

/// Shortened from reports 8612, 2826, 8575, 7164, 7710, 8490, 4587 and 4755 of CARLA's tracker.
#[tokio::test]
async fn failed_boots_from_the_tracker_get_their_causes() {
    let daemon = host("").await;
    let fatal = |lines: &str| format!("{BANNER}\n{FATAL}\n{lines}\n{HANDLER}");
    let (segfault, exit) = ("kill -SEGV $$", "exit 1");
    for (output, end, window, cause, starts, says) in [
        (
            fatal("Texture2D /Game/Example/Asset.Asset: Serial size mismatch: Got 1000, Expected 2000"),
            segfault, false, Cause::DamagedContent, 1, "extract them again",
        ),
        (
            fatal("Out of Device Memory, Requested=16000.00Kb MemTypeIndex=7"),
            segfault, false, Cause::OutOfVideoMemory, 1, "alone, so use a larger GPU",
        ),
        (
            format!("5.5.0-0+UE5 1013 0\nOut of memory on Vulkan; MemoryTypeIndex=5, AllocSize=2.000MB\n{HANDLER}"),
            segfault, false, Cause::OutOfVideoMemory, 1, "alone, so use a larger GPU",
        ),
        (
            fatal("Result failed, VkResult=-2\n at Runtime/VulkanRHI/Private/VulkanSwapChain.cpp:530\n with error VK_ERROR_OUT_OF_DEVICE_MEMORY"),
            segfault, true, Cause::DisplayUnusable, 1, "without --window",
        ),
        (format!("{BANNER}\n{HANDLER}"), segfault, false, Cause::CrashAtBoot, 2, "graphics"),
        (String::new(), "exit 132", false, Cause::IllegalInstruction, 1, "SIGILL"),
        (
            "CarlaUE4-Linux-Shipping: /lib/x86_64-linux-gnu/libm.so.6: version `GLIBC_2.27' not found (required by libExample.so)".into(),
            exit, false, Cause::SystemTooOld, 1, "container",
        ),
        (
            format!("{BANNER}\nsh: 1: xdg-user-dir: not found\nerror: XDG_RUNTIME_DIR not set in the environment."),
            exit, false, Cause::NoGraphics, 1, "Vulkan",
        ),
    ] {
        let server = fail_at_boot(&daemon, &output, end, window).await;
        let diagnosis = server.diagnosis.unwrap();
        let text = format!("{} {}", diagnosis.summary, diagnosis.remedy);
        assert_eq!((diagnosis.cause(), server.generation), (cause, starts), "{output}");
        assert!(text.contains(says) && !text.contains("leak") && !text.contains("132"), "{text}");
        assert!(diagnosis.at_boot && !diagnosis.retryable, "{diagnosis:?}");
        assert_eq!(diagnosis.evidence.iter().any(|it| it == FATAL), output.contains(FATAL));
        assert!(diagnosis.warnings.iter().any(|it| it.contains("usual place")), "{diagnosis:?}");
    }
}

#[tokio::test]
async fn running_out_of_video_memory_names_what_shares_the_gpu() {
    let daemon = host("").await;
    for (id, gpu) in [("near", 0), ("far", 1)] {
        daemon.start_server(id, v1::LaunchSpec { gpu: Some(gpu), ..standin("") }).await.unwrap();
    }
    let failed = fail_at_boot(&daemon, "Out of memory on Vulkan", "exit 139", false).await;
    assert!(failed.diagnosis.unwrap().remedy.contains("with servers/near; run fewer"));
}

#[tokio::test]
async fn a_crash_on_a_map_change_at_low_quality_is_warned_of_and_named_whoever_loads() {
    // Given as an argument, the quality is in no spec.
    let (daemon, simulator) = Daemon::with_standin("", &["-quality-level=Low"]).await;
    assert!(daemon.server("sim").await.warnings[0].contains("map change"));
    simulator.hold(Stage::MapLoad).unwrap();
    simulator.client().await.load_episode("Town01", true, ALL_MAP_LAYERS).await.unwrap();
    daemon.server_in("sim", State::Unresponsive).await;
    simulator.crash(HANDLER, 139).unwrap();
    let diagnosis = daemon.server_in("sim", State::Failed).await.diagnosis.unwrap();
    assert_eq!((diagnosis.cause(), diagnosis.retryable), (Cause::LowQualityMapChange, true));

    let daemon = Daemon::with_config("simulator.arguments = ['--standin-low-quality-crash']").await;
    let start = ["server", "start", "sim", "--standin", "--quality", "Low", "--map", "Town01"];
    daemon.cli(&start).await.fails(1, "--quality Epic");
}

#[tokio::test]
async fn a_missing_town_says_where_it_comes_from() {
    let daemon = Daemon::start().await;
    for (dialect, map, says) in [
        ("0.9.16", "Town06", "AdditionalMaps archive"),
        ("0.9.15", "town07_Opt", "ImportAssets.sh"),
        ("0.10.0", "Town06", "UE5 build"),
        ("0.9.16", "Town09", "Town13."),
    ] {
        let spec = v1::LaunchSpec { map: map.into(), ..standin(dialect) };
        let message = refused(daemon.start_server("sim", spec).await, ErrorReason::ServerFailed);
        assert!(message.contains(says) && !message.contains("did you mean"), "{message}");
    }
}

#[tokio::test]
async fn doctor_says_where_its_path_came_from() {
    let folder = tempfile::tempdir().unwrap();
    let doctor = || {
        let mut command = carlad();
        command.arg("doctor").current_dir(&folder);
        command
    };
    ran(&mut doctor()).await.fails(1, "(the working directory)");
    ran(doctor().env("CARLA_TARGET", "/")).await.fails(1, "(CARLA_TARGET)");
    ran(doctor().arg(".")).await.fails(1, "(the given path)");

    let project = folder.path().join("Unreal/CarlaUE4/CarlaUE4.uproject");
    script(&project, "");
    ran(&mut doctor()).await.fails(1, "source checkout without a package");
    ran(doctor().env("PACKAGED", "1")).await.fails(1, "make package");
}

#[tokio::test]
async fn the_status_shows_the_gpu_that_was_asked_for_and_the_one_in_use() {
    let tools = tempfile::tempdir().unwrap();
    let (report, path) = (tools.path().join("report"), tools.path().display());
    script(&tools.path().join("nvidia-smi"), &format!("cat '{}'", report.display()));
    script(
        &tools.path().join("vulkaninfo"),
        "printf 'GPU0:\\n deviceName = T4\\n deviceUUID = aa\\n'",
    );
    let run_as = if nix::unistd::geteuid().is_root() { "run_as = 'nobody'" } else { "" };
    let config = format!("installs = ['{{dir}}/installs']\n{run_as}");
    let daemon = Daemon::after_shell(&format!("export PATH='{path}':$PATH"), &config).await;
    let install = Install::package(&daemon, "carla", "--standin-hold=boot");
    let spec = v1::LaunchSpec { nullrhi: false, gpu: Some(0), ..install.spec() };
    let (server, simulator) = install.begin(&daemon, "sim", spec).await;
    assert_eq!(server.gpu.unwrap().requested_index, Some(0));

    let gpu = |name: &str, uuid: &str, used: u32| {
        format!(
            "GPU 0\n    Product Name : {name}\n    GPU UUID : GPU-{uuid}\n    FB Memory Usage\n        \
             Total : 8192 MiB\n    Processes\n        Process ID : {}\n            Used GPU Memory : {used} MiB\n",
            server.pid
        )
    };
    fs::write(report, gpu("T4", "aa", 6) + &gpu("L4", "bb", 4096)).unwrap();
    simulator.release(Stage::Boot).unwrap();
    let shown = eventually("the driver is read", async || {
        Some(daemon.cli(&["server", "get", "sim"]).await.ok()).filter(|it| it.contains("uses"))
    });
    let shown = shown.await;
    assert!(
        shown.contains("asked for --gpu 0 (T4); uses 4.00 GiB on GPU 1 of nvidia-smi (L4)"),
        "{shown}"
    );
    assert!(shown.contains("--gpu 0 is T4, but the simulator runs on GPU 1"), "{shown}");
}
