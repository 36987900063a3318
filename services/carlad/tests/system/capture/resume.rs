//! A capture that goes on where it stopped, also on a pool's server and under `carlad run`.

use std::{collections::BTreeSet, fs, process::Stdio};

use carlad_api::v1::{self, server::State};
use carlad_recording::{ActorKind, Frame, Pose, Spawn, TrafficLight, Vector};
use tokio::process::Child;

use super::{RIG, capture, car, files::*, set_up, set_up_with, until_clean};
use crate::support::{CARLAD, Daemon, Simulator, eventually, soon, until};

/// With the camera and the lidar of `RIG`, every kind of noise that a capture adds.
const MORE_SENSORS: &str = r#"
[[sensors]]
id = "turning"
blueprint = "sensor.lidar.ray_cast"
pose = { z = 2.5, roll = 3 }
attributes = { points_per_second = 4000, channels = 4, rotation_frequency = 8, noise_stddev = 0.02 }

[[sensors]]
blueprint = "sensor.other.gnss"
attributes = { noise_lat_stddev = 0.001 }

[[sensors]]
blueprint = "sensor.other.imu"
attributes = { noise_accel_stddev_x = 0.1 }

[[sensors]]
blueprint = "sensor.other.obstacle"
attributes = { distance = 10, only_dynamics = true }
"#;
/// Far more frames than are written before a test has stopped the capture three times.
const SECONDS: u32 = 30;
const OPTIONS: [&str; 3] = ["--labels", "--whole-turns", "--resume"];

fn frame_count(daemon: &Daemon, manifest: &str) -> u64 {
    let path = daemon.path(manifest);
    if path.exists() { number(&json(path)["frame_count"]) as u64 } else { 0 }
}

/// Starts the command, and returns when it has added a few frames.
async fn start(daemon: &Daemon, command: &[&str], manifest: &str) -> Child {
    let before = frame_count(daemon, manifest);
    let child = daemon.command(command).stderr(Stdio::piped()).spawn().unwrap();
    until("frames are added", async || frame_count(daemon, manifest) >= before + 5).await;
    child
}

async fn fails(child: Child) {
    assert_eq!(soon(child.wait_with_output()).await.unwrap().status.code(), Some(1));
}

/// The stand-in's traffic lights, which change each second. A real recording has all of its map's.
fn add_lights(frame: &mut Frame) {
    for (id, [x, y]) in (90..).zip([[50.0, 9.0], [50.0, -9.0], [150.0, 9.0], [150.0, -9.0]]) {
        let pose = Pose { location: Vector { x, y, z: 0.0 }, ..Pose::default() };
        let spawn =
            Spawn { kind: ActorKind::TrafficLight, ..car(id, "traffic.traffic_light", "", pose) };
        frame.spawns.extend((frame.time == 0.0).then_some(spawn));
        frame.traffic_lights.push(TrafficLight {
            id,
            state: frame.time as u8 % 3,
            ..Default::default()
        });
    }
}

async fn stopped_three_times(dialect: &str) {
    let (mut daemon, simulator) = set_up_with(dialect, &[], SECONDS, add_lights).await;
    fs::write(daemon.path("rig.toml"), [RIG, MORE_SENSORS].concat()).unwrap();
    daemon.cli(&capture("unbroken", &OPTIONS)).await.ok();
    let (command, manifest) = (capture("out", &OPTIONS), "out/manifest.json");

    start(&daemon, &command, manifest).await.kill().await.unwrap();
    until_clean(&simulator).await;
    // What a kill within a frame leaves.
    fs::write(
        daemon.path(&format!("out/front/{:06}.png", frame_count(&daemon, manifest))),
        [7; 99_999],
    )
    .unwrap();
    let lines = fs::read_to_string(daemon.path("out/labels.jsonl")).unwrap();
    fs::write(daemon.path("out/labels.jsonl"), lines + "{\"frame\":").unwrap();
    fs::write(daemon.path("out/.carlad-abc"), "{").unwrap();

    let child = start(&daemon, &command, manifest).await;
    daemon.kill_and_restart().await;
    fails(child).await;
    until_clean(&simulator).await;
    daemon.server_in("sim", State::Ready).await;

    let child = start(&daemon, &command, manifest).await;
    simulator.crash("Fatal error", 1).unwrap();
    fails(child).await;
    daemon.stop_server("sim").await;
    daemon.start_server("sim", crate::support::standin(dialect)).await.unwrap();

    let last = daemon.cli(&command).await;
    assert!(!last.err.contains("angle jumps") && last.ok().contains("wrote the last"));
    assert_same_frames(&daemon.path("unbroken"), &daemon.path("out"));
    assert!(daemon.cli(&command).await.ok().contains("already has all 593 frames"));
    daemon.cli(&["dataset", "check", "out"]).await.ok();

    let mut states = BTreeSet::new();
    for line in json_lines(daemon.path("out/labels.jsonl")) {
        let objects = line["cameras"]["front"]["objects"].as_array().unwrap();
        let shown = objects.iter().filter_map(|label| label["state"].as_str());
        states.extend(shown.map(|state| (number(&line["time"]) as u8 % 3, state.to_owned())));
    }
    assert_eq!(states, [(0, "red".into()), (1, "yellow".into()), (2, "green".into())].into());
}

#[tokio::test]
async fn a_killed_command_daemon_and_simulator_change_no_frame() {
    stopped_three_times("0.9.16").await;
}

#[tokio::test]
async fn nor_do_they_on_ue5() {
    stopped_three_times("0.10.0").await;
}

#[tokio::test]
async fn the_folder_of_another_capture_is_refused_and_left_as_it_is() {
    let (daemon, simulator) = set_up("0.9.16", &[], 300).await;
    let mut running = start(&daemon, &capture("out", &[]), "out/manifest.json").await;
    daemon.cli(&capture("out", &["--resume"])).await.fails(1, "another command is writing out");
    running.kill().await.unwrap();
    until_clean(&simulator).await;
    let before = fs::read(daemon.path("out/manifest.json")).unwrap();

    daemon.cli(&capture("out", &[])).await.fails(1, "or --resume to go on");
    daemon
        .cli(&capture("out", &["--resume", "--rate=10"]))
        .await
        .fails(2, "another --rate (then 20.0, now 10.0)");
    daemon.cli(&capture("out", &["--resume", "--labels"])).await.fails(2, "another --labels");
    fs::write(daemon.path("rig.toml"), RIG.replace("x = 1.5", "x = 1.6")).unwrap();
    daemon.cli(&capture("out", &["--resume"])).await.fails(2, "another rig");
    fs::write(daemon.path("rig.toml"), RIG).unwrap();
    fs::copy(set_up("0.9.16", &[], 2).await.0.path("drive.log"), daemon.path("other.log")).unwrap();
    let other = ["capture", "sim", "other.log", "--rig=rig.toml", "--out=out", "--resume"];
    daemon.cli(&other).await.fails(2, "another recording");
    assert_eq!(fs::read(daemon.path("out/manifest.json")).unwrap(), before);

    fs::write(daemon.path("out/actors.jsonl"), "").unwrap();
    daemon.cli(&capture("out", &["--resume"])).await.fails(1, "shorter than its manifest says");
    fs::write(daemon.path("state/.carlad-theirs"), "").unwrap();
    daemon.cli(&capture("state", &["--resume"])).await.fails(1, "not empty");
    assert!(daemon.path("state/.carlad-theirs").exists());
}

#[tokio::test]
async fn an_incomplete_bag_is_written_anew() {
    let (daemon, simulator) = set_up("0.9.16", &[], SECONDS).await;
    let command = capture("out.mcap", &["--resume"]);
    start(&daemon, &command, "out.manifest.json").await.kill().await.unwrap();
    until_clean(&simulator).await;
    assert!(daemon.cli(&command).await.ok().contains("wrote 593 frames"));
    assert!(daemon.cli(&command).await.ok().contains("already has all"));
    let (manifest, is_indexed) = checked_mcap(&daemon.path("out.mcap"));
    assert!(is_indexed && manifest["complete"] == true);
    fs::remove_file(daemon.path("out.mcap")).unwrap();
    daemon
        .cli(&command)
        .await
        .fails(1, "out.mcap is gone; put it back, or remove out.manifest.json");
}

#[tokio::test]
async fn a_retry_of_carlad_run_goes_on() {
    let (daemon, _) = set_up("0.9.16", &[], SECONDS).await;
    let script = r#"exec "$0" capture "$CARLAD_SERVER" drive.log --rig rig.toml --out out"#;
    let run = ["run", "--standin", "--retries=1", "--", "sh", "-c", script, CARLAD];
    let child = start(&daemon, &run, "out/manifest.json").await;
    let servers = daemon.servers().list_servers(v1::ListServersRequest::default()).await.unwrap();
    let own =
        servers.get_ref().servers.iter().find(|server| !server.name.ends_with("sim")).unwrap();
    Simulator::of(own, daemon.path("calls.jsonl")).crash("", 139).unwrap();
    let output = soon(child.wait_with_output()).await.unwrap();
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stderr).contains("retry 1 of 1"),
        "{output:?}"
    );
    assert_eq!(json(daemon.path("out/manifest.json"))["complete"], true);
    daemon.cli(&["dataset", "check", "out"]).await.ok();
}

#[tokio::test]
async fn a_pools_name_stands_for_a_server_and_captures_wait_their_turn() {
    let (files, _) = set_up("0.9.16", &[], 2).await;
    let daemon = Daemon::with_config("[[pools]]\nname = 'p'\nstandin = true\n").await;
    let (recording, rig) = (files.path("drive.log"), files.path("rig.toml"));
    let command = |out| {
        ["capture", "p", recording.to_str().unwrap(), "--rig", rig.to_str().unwrap(), "--out", out]
    };
    let commands = [command("a"), command("b")];
    let (a, b) = tokio::join!(daemon.cli(&commands[0]), daemon.cli(&commands[1]));
    assert!([a, b].map(|ran| ran.ok()).iter().all(|out| out.starts_with("wrote 33 frames")));
    assert_same_frames(&daemon.path("a"), &daemon.path("b"));
    eventually("the server is free", async || {
        let pools = daemon.leases().list_pools(v1::ListPoolsRequest {}).await.unwrap();
        (pools.get_ref().pools[0].free_count == 1).then_some(())
    })
    .await;
    let mut of_member = command("c");
    of_member[1] = "p-0";
    daemon.cli(&of_member).await.fails(1, "give the pool's name, p,");
}
