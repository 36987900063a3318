//! However a capture stops, what is on the disk is valid and says that it is incomplete.

use std::{fs, process::Stdio};

use carlad_api::v1;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use tokio::process::{Child, Command};

use super::{capture, files::*, set_up, until_clean};
use crate::support::{CARLAD, Daemon, ran, soon, until};

const OUTS: [&str; 2] = ["out", "out.mcap"];
/// With `SECONDS`, more frames than a test will ever wait for.
const FAST: [&str; 2] = ["--rate", "1000"];
const SECONDS: u32 = 300;

/// Starts a capture, and returns when it has written a few frames.
async fn start_capture(daemon: &Daemon, out: &str) -> Child {
    let child = daemon.command(&capture(out, &FAST)).stderr(Stdio::piped()).spawn().unwrap();
    let manifest =
        daemon.path(if out == "out" { "out/manifest.json" } else { "out.manifest.json" });
    until("frames are written", async || {
        manifest.exists() && number(&json(&manifest)["frame_count"]) >= 3.0
    })
    .await;
    child
}

/// The manifest of a valid, incomplete dataset, whose size the command's error must give.
fn partial_manifest(daemon: &Daemon, out: &str, error: &str) -> Value {
    let path = daemon.path(out);
    let manifest = if out == "out" { checked_folder(&path) } else { checked_mcap(&path).0 };
    let (frames, planned) = (&manifest["frame_count"], &manifest["planned_frame_count"]);
    assert!(manifest["complete"] == false && number(frames) >= 3.0, "{manifest}");
    assert!(error.contains(&format!("{out} holds {frames} of {planned} frames")), "{error}");
    manifest
}

async fn failure(child: Child) -> String {
    let output = soon(child.wait_with_output()).await.unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn ctrl_c() {
    let (daemon, simulator) = set_up("0.9.16", &[], SECONDS).await;
    for out in OUTS {
        let child = start_capture(&daemon, out).await;
        kill(Pid::from_raw(child.id().unwrap() as i32), Signal::SIGINT).unwrap();
        partial_manifest(&daemon, out, &failure(child).await);
        until_clean(&simulator).await;
    }
}

#[tokio::test]
async fn a_killed_client_leaves_a_clean_world() {
    let (daemon, simulator) = set_up("0.9.16", &[], SECONDS).await;
    start_capture(&daemon, "out").await.kill().await.unwrap();
    until_clean(&simulator).await;
    assert_eq!(json(daemon.path("out/manifest.json"))["complete"], false);
}

#[tokio::test]
async fn a_killed_daemon() {
    let (mut daemon, simulator) = set_up("0.9.16", &[], SECONDS).await;
    for out in OUTS {
        let child = start_capture(&daemon, out).await;
        daemon.kill_and_restart().await;
        partial_manifest(&daemon, out, &failure(child).await);
        until_clean(&simulator).await;
        daemon.server_in("sim", v1::server::State::Ready).await;
    }
}

#[tokio::test]
async fn a_crashed_simulator() {
    for out in OUTS {
        let (daemon, simulator) = set_up("0.9.16", &[], SECONDS).await;
        let child = start_capture(&daemon, out).await;
        simulator.crash("Fatal error", 1).unwrap();
        assert!(partial_manifest(&daemon, out, &failure(child).await)["error"].is_string());
        assert!(out == "out" || checked_mcap(&daemon.path(out)).1, "it is still indexed");
    }
}

#[tokio::test]
async fn another_client_that_changes_the_speed() {
    let (daemon, simulator) = set_up("0.9.16", &[], SECONDS).await;
    let child = start_capture(&daemon, "out").await;
    daemon.cli(&["replay", "speed", "sim", "--factor", "3"]).await.ok();
    let manifest = partial_manifest(&daemon, "out", &failure(child).await);
    assert!(manifest["error"].to_string().contains("changed its speed"), "{manifest}");
    until_clean(&simulator).await;
}

#[tokio::test]
async fn a_sensor_that_is_stopped() {
    let (daemon, simulator) = set_up("0.9.16", &[], SECONDS).await;
    let child = start_capture(&daemon, "out").await;
    let leases = daemon.leases().list_leases(v1::ListLeasesRequest::default()).await.unwrap();
    let name = format!("{}/sensors/front", leases.get_ref().leases[0].name);
    daemon.sensors().stop_sensor(v1::StopSensorRequest { name }).await.unwrap();
    let manifest = partial_manifest(&daemon, "out", &failure(child).await);
    assert!(manifest["error"].to_string().contains("was stopped"), "{manifest}");
    until_clean(&simulator).await;
}

/// A write that fails half-way, as on a full disk. The interop suite fills a real one.
#[tokio::test]
async fn a_limit_on_file_sizes() {
    let (daemon, simulator) = set_up("0.9.16", &[], SECONDS).await;
    for out in OUTS {
        let mut limited = Command::new("sh");
        limited
            .args(["-c", "ulimit -f 200 && exec \"$@\"", "sh", CARLAD])
            .args(capture(out, &FAST));
        limited.env("CARLAD_ADDR", &daemon.options.address).current_dir(&daemon.folder);
        let ran = ran(limited.kill_on_drop(true)).await;
        partial_manifest(&daemon, out, &ran.err);
        ran.fails(1, "File too large");
        until_clean(&simulator).await;
    }
    let hidden = |entry: fs::DirEntry| entry.file_name().to_string_lossy().starts_with('.');
    assert!(!fs::read_dir(daemon.path("out")).unwrap().flatten().any(hidden));
}

#[tokio::test]
async fn actors_that_another_client_moves_or_removes_are_named_in_the_manifest() {
    let (daemon, simulator) = set_up("0.9.16", &[], 60).await;
    fs::write(daemon.path("rig.toml"), "[[sensors]]\nblueprint = 'sensor.other.gnss'").unwrap();
    let _capture = start_capture(&daemon, "out").await;
    let is_said =
        |doubt: &str| json(daemon.path("out/manifest.json"))["doubts"].to_string().contains(doubt);
    let client = simulator.client().await;
    until("the hero is there", async || !simulator.live("vehicle.").is_empty()).await;
    assert!(!is_said("recorded actors"));
    client.set_replayer_time_factor(0.0).await.unwrap();
    until("the hero is off its track", async || is_said("50 were off their tracks")).await;
    client.destroy(50).await.unwrap();
    until("the hero is missed", async || is_said("50 were missing")).await;
}

#[tokio::test]
async fn a_capture_under_a_jobs_lease_leaves_the_jobs_props_and_settings() {
    let (daemon, simulator) = set_up("0.9.16", &[], 1).await;
    let lease = daemon.lease("sim").await;
    let request =
        v1::LoadMapRequest { lease: lease.clone(), map: "Town03".into(), ..Default::default() };
    daemon.world().load_map(request).await.unwrap();
    let blueprint = "static.prop.trafficcone01".into();
    let request = v1::SpawnActorRequest { lease: lease.clone(), blueprint, ..Default::default() };
    daemon.world().spawn_actor(request).await.unwrap();
    let settings =
        Some(v1::WorldSettings { fixed_delta_seconds: Some(0.02), ..Default::default() });
    let request = v1::UpdateWorldSettingsRequest { lease: lease.clone(), settings };
    daemon.world().update_world_settings(request).await.unwrap();
    let client = simulator.client().await;
    let before = client.settings().await.unwrap();

    let car = daemon.spawn_car(&lease, "mine").await.id;
    daemon
        .cli(&capture("out", &["--lease", &lease]))
        .await
        .fails(1, "which a capture would remove");
    let request = v1::DestroyActorRequest { lease: lease.clone(), actor_id: car };
    assert!(daemon.world().destroy_actor(request).await.unwrap().into_inner().destroyed);

    daemon.cli(&capture("out", &["--lease", &lease])).await.ok();
    let live = ["static.", "sensor.", "vehicle."].map(|kind| simulator.live(kind).len());
    assert_eq!((live, client.settings().await.unwrap()), ([1, 0, 0], before));
    daemon.release(&lease).await;
    assert_eq!(simulator.live("static."), []);
    assert_eq!(client.settings().await.unwrap().fixed_delta_seconds, None);
}
