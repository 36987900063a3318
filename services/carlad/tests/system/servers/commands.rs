use std::{fs, os::unix::fs::symlink, path::PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::install::{Install, host, script, spare_port};
use crate::support::{Daemon, External, Ran, carlad, ran};

/// A home folder with a release, and a checkout that has both a cooked build and an editor.
struct Home(PathBuf, #[expect(dead_code, reason = "removes the folder when dropped")] TempDir);

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        for file in [
            "My CARLA/CarlaUE4.sh",
            "checkout/Dist/CARLA_Shipping_1/LinuxNoEditor/CarlaUE4.sh",
            "checkout/Unreal/CarlaUE4/CarlaUE4.uproject",
            "engine/Engine/Binaries/Linux/UE4Editor",
        ] {
            script(&home.join(file), "exit 9");
        }
        symlink(home.join("My CARLA"), home.join("link")).unwrap();
        fs::create_dir(home.join("shell")).unwrap();
        symlink(home.join("My CARLA/CarlaUE4.sh"), home.join("shell/CarlaUE4.sh")).unwrap();
        Self(home, folder)
    }

    async fn run(&self, args: &[&str], variables: &[(&str, &str)]) -> Ran {
        let mut command = carlad();
        command.args(args).env("HOME", &self.0).env("UE4_ROOT", self.0.join("engine"));
        ran(command.envs(variables.iter().copied()).current_dir(self.0.join("checkout"))).await
    }

    async fn plan(&self, args: &[&str], variables: &[(&str, &str)]) -> Value {
        self.run(&[&["detect", "--json"], args].concat(), variables).await.json().remove(0)
    }
}

#[tokio::test]
async fn detect_takes_a_path_in_any_form() {
    let home = Home::new();
    for path in ["~/My CARLA", "../My CARLA/", "../link", "~/link/CarlaUE4.sh", "~/shell"] {
        let plan = home.plan(&[path], &[]).await;
        assert_eq!(
            plan["program"],
            home.0.join("My CARLA/CarlaUE4.sh").to_str().unwrap(),
            "{path}"
        );
    }
    home.run(&["detect", "~/engine"], &[("CARLA_TARGET", "~/link")])
        .await
        .fails(1, "Looked for: CarlaUE4.sh");
}

#[tokio::test]
async fn users_variables_work_and_a_flag_beats_them() {
    let home = Home::new();
    for (args, variables, shape) in [
        (&[][..], &[][..], "DIST"),
        (&[], &[("CARLA_TARGET", "~/link"), ("CARLA_UE4_ROOT", "~/checkout")], "PACKAGE"),
        (&[], &[("RUN_MODE", "editor")], "EDITOR"),
        (&[], &[("RUN_MODE", "editor"), ("PACKAGED", "1")], "DIST"),
        (&["--mode", "editor"], &[("PACKAGED", "1")], "EDITOR"),
    ] {
        assert_eq!(
            home.plan(args, variables).await["install"]["shape"],
            shape,
            "{args:?} {variables:?}"
        );
    }

    let variables = [("WINDOW", "1"), ("ROS2", "1"), ("RMW", "zenoh"), ("ROS_DOMAIN_ID", "7")];
    let plan = home.plan(&["--ros-domain-id", "9"], &variables).await;
    for flag in ["-windowed", "--ros2", "--rmw=zenoh", "--ros-domain-id=9"] {
        assert!(plan["arguments"].as_array().unwrap().contains(&json!(flag)), "{plan}");
    }
    home.run(&["detect"], &[("RUN_MODE", "fast")]).await.fails(2, "RUN_MODE");
    home.run(&["detect"], &[("RMW", "rmw_cyclonedds_cpp")]).await.ok();
    home.run(&["detect", "--ros2"], &[("RMW", "rmw_cyclonedds_cpp")]).await.fails(2, "RMW");
    home.run(&["detect", "--port", "65535"], &[]).await.fails(2, "out of range");
    home.run(&["detect", "--rmw", "zenoh"], &[]).await.fails(2, "--ros2");
}

#[tokio::test]
async fn the_detect_variable_reports_and_launches_nothing() {
    let report = Home::new().run(&["server", "start", "sim"], &[("DETECT", "1")]).await.ok();
    assert!(report.contains("dist") && report.contains("-RenderOffScreen"), "{report}");
    let home = Home::new();
    assert!(home.run(&["demo"], &[("DETECT", "1")]).await.ok().contains("standin"));
    assert!(!home.0.join("checkout/carlad-demo").exists());
}

#[tokio::test]
async fn doctor_fails_on_a_failed_check() {
    let Ran { code, out, .. } = Home::new().run(&["doctor", "--mode", "editor"], &[]).await;
    assert_eq!(code, Some(1));
    assert!(out.contains("PASS  editor") && out.contains("FAIL  content"), "{out}");
}

#[tokio::test]
async fn a_server_lives_through_the_command_line() {
    let daemon = Daemon::start().await;
    let started =
        daemon.cli(&["server", "start", "sim", "--standin", "--map", "Town01"]).await.ok();
    assert!(started.contains("READY") && started.contains("not CARLA"), "{started}");
    assert!(daemon.cli(&["server", "list"]).await.ok().contains("Town01"));
    assert!(daemon.cli(&["server", "logs", "sim"]).await.ok().contains("Disabling core dumps."));
    assert_eq!(
        daemon.cli(&["server", "restart", "sim", "--json"]).await.json()[0]["generation"],
        "2"
    );
    assert_eq!(
        daemon.cli(&["server", "stop", "sim", "--json"]).await.json()[0]["state"],
        "STOPPED"
    );
    daemon.cli(&["server", "get", "sin"]).await.fails(1, "did you mean \"sim\"");
    daemon.cli(&["server", "delete", "sim"]).await.ok();
    assert_eq!(daemon.cli(&["server", "list", "--json"]).await.ok(), "");
}

#[tokio::test]
async fn attach_reads_carla_port() {
    let (daemon, outside) = (Daemon::start().await, External::start(&[]).await);
    let mut attach = daemon.command(&["server", "attach", "sim", "--json"]);
    let server = ran(attach.env("CARLA_PORT", outside.port.to_string())).await.json().remove(0);
    assert_eq!(server["endpoint"]["rpcPort"], outside.port);

    let nowhere = format!("127.0.0.1:{}", spare_port());
    daemon
        .cli(&["server", "attach", "other", &nowhere, "--timeout", "0.2"])
        .await
        .fails(1, "ttach again");
}

#[tokio::test]
async fn a_failed_start_prints_its_evidence_and_remedy() {
    let daemon = host("").await;
    let install = Install::package(
        &daemon,
        "carla",
        "--standin-crash-after=0 '--standin-crash-output=Out of memory on Vulkan'",
    );
    fs::write(install.root.join("VERSION"), "0.9.16\n").unwrap();
    let failed =
        daemon.cli(&["server", "start", "sim", "--nullrhi", "--install", "installs/carla"]).await;
    assert!(failed.err.contains("| Out of memory on Vulkan"), "{failed:?}");
    failed.fails(1, "fewer servers");
}

#[tokio::test]
async fn without_a_daemon_the_error_says_how_to_get_one() {
    let nowhere = format!("127.0.0.1:{}", spare_port());
    ran(carlad().args(["server", "list", "--addr", &nowhere])).await.fails(1, "carlad serve");
}

#[tokio::test]
async fn completions_cover_the_commands() {
    assert!(ran(carlad().args(["completions", "bash"])).await.ok().contains("--ros-domain-id"));
}
