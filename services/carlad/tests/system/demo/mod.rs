use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use carlad_recording::{
    ActorKind, Frame, Header, PacketOrder, Pose, Position, Reader, Spawn, Tracks, Width, Writer,
};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use procfs::process::{Process, all_processes};
use tempfile::TempDir;
use tokio::process::Command;

use crate::{
    capture::files::{checked_folder, json_lines, number, picture},
    support::{CAR, carlad, ran, real_recording, soon, until},
};

/// A folder to run in, which is also the demo's `TMPDIR` and so marks its processes.
struct WorkDir(TempDir);

impl WorkDir {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn demo(&self, arguments: &[&str]) -> Command {
        let mut command = carlad();
        command.arg("demo").args(arguments).current_dir(&self.0).env("TMPDIR", self.0.path());
        command
    }

    fn run(&self, number: u32) -> PathBuf {
        self.0.path().join(format!("carlad-demo/run-{number}"))
    }

    /// The demo and its simulator, which hold every port that it uses.
    fn processes(&self) -> usize {
        let marked = |process: &Process| {
            let variables = process.environ().unwrap_or_default();
            variables.values().any(|value| Path::new(value).starts_with(&self.0))
        };
        all_processes().unwrap().flatten().filter(marked).count()
    }

    fn entries(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }
}

#[tokio::test]
async fn it_needs_nothing_else_and_a_second_run_keeps_the_first() {
    let dir = WorkDir::new();
    let first = ran(&mut dir.demo(&["--start", "2", "--duration", "1.2"])).await;
    assert!(first.err.contains("[3/4] Replaying"), "{first:?}");
    let said = first.ok();
    assert!(said.contains("not CARLA") && said.contains("12 PNG pictures"), "{said}");
    assert_eq!((dir.processes(), dir.entries()), (0, 1));

    assert_eq!(checked_folder(&dir.run(1))["complete"], true);
    let boxes = json_lines(dir.run(1).join("actors.jsonl"));
    assert_eq!(boxes[0]["actors"].as_array().unwrap().len(), 8);
    let [(width, early), (_, late)] =
        ["000000", "000011"].map(|name| picture(dir.run(1).join(format!("camera/{name}.png"))));
    let [red, green, _] = early[228 * width + 280];
    assert!(red / 2 > green, "the red hero is in view");
    assert!(early != late);

    let drive = dir.run(1).join("drive.log");
    ran(&mut dir.demo(&[drive.to_str().unwrap(), "--duration", "0.2"])).await.ok();
    assert_eq!(checked_folder(&dir.run(1))["frame_count"], 12);
    assert_eq!(checked_folder(&dir.run(2))["frame_count"], 2);
}

#[tokio::test]
async fn a_recording_of_a_custom_map_plays_with_an_override() {
    let dir = WorkDir::new();
    let file = fs::File::create(dir.0.path().join("custom.log")).unwrap();
    let header = Header::new("Atlantis", 0);
    let mut writer = Writer::new(file, &header, Width::F32, PacketOrder::default()).unwrap();
    for number in 0..20 {
        let mut frame = Frame::at(f64::from(number) / 20.0);
        let (id, pose, kind) = (100, Pose::default(), ActorKind::Vehicle);
        let (blueprint, attributes) = (CAR.into(), Vec::new());
        let car = Spawn { id, kind, pose, blueprint_index: 1, blueprint, attributes };
        frame.spawns.extend((number == 0).then_some(car));
        frame.positions.push(Position { id, pose });
        writer.write(&frame).unwrap();
    }
    writer.finish().unwrap();

    ran(&mut dir.demo(&["custom.log"])).await.fails(1, "--map-override");
    let arguments = ["custom.log", "--duration", "0.2", "--map-override", "Town02"];
    let played = ran(&mut dir.demo(&arguments)).await;
    assert!(played.err.contains("in Town02"), "{played:?}");
    played.ok();
    assert_eq!(checked_folder(&dir.run(1))["frame_count"], 2);
}

#[tokio::test]
async fn no_process_outlives_ctrl_c_or_sigkill() {
    for (signal, capturing) in
        [(Signal::SIGINT, false), (Signal::SIGINT, true), (Signal::SIGKILL, true)]
    {
        let dir = WorkDir::new();
        let mut demo = dir.demo(&[]).stderr(Stdio::null()).spawn().unwrap();
        let begun = || !capturing || dir.run(1).join("manifest.json").exists();
        until("the demo is under way", async || dir.processes() == 2 && begun()).await;
        kill(Pid::from_raw(demo.id().unwrap() as i32), signal).unwrap();
        let status = soon(demo.wait()).await.unwrap();
        if signal == Signal::SIGINT {
            assert_eq!((status.code(), dir.processes()), (Some(1), 0));
            assert!(dir.entries() <= 1, "its state is removed");
        }
        until("its simulator is gone", async || dir.processes() == 0).await;
    }
}

#[tokio::test]
async fn a_file_that_is_no_recording_leaves_nothing() {
    let dir = WorkDir::new();
    ran(&mut dir.demo(&["missing.log"])).await.fails(1, "missing.log");
    ran(&mut dir.demo(&[crate::support::CARLAD])).await.fails(1, "not a CARLA recording");
    ran(dir.demo(&[]).env("CARLA_TARGET", dir.0.path())).await.fails(1, "CarlaUE4.sh");
    assert_eq!(dir.entries(), 0);
}

#[tokio::test]
#[cfg_attr(not(real_recordings), ignore = "needs CARLAD_REAL_RECORDINGS")]
async fn the_streamed_poses_follow_a_real_recordings_track_into_its_collision() {
    let (dir, file) = (WorkDir::new(), real_recording("v0.9.15-town03-collision.log"));
    ran(&mut dir.demo(&[file.to_str().unwrap(), "--start", "40", "--duration", "3"])).await.ok();
    assert_eq!(checked_folder(&dir.run(1))["frame_count"], 30);

    let mut tracks = Tracks::new(Reader::open(file).unwrap());
    let mut lidar = Vec::new();
    for frame in json_lines(dir.run(1).join("frames.jsonl")) {
        let Some(sensor) = frame["sensors"].get("lidar") else { continue };
        let (time, at) = (number(&frame["time"]), &sensor["pose"]["location"]);
        let (x, y) = (number(&at["x"]), number(&at["y"]));
        tracks.advance_to(time).unwrap();
        let hero = tracks.traffic().next().unwrap().pose.location;
        // The lidar is on the roof of a car that leans.
        let gap = (hero.x - x).hypot(hero.y - y);
        assert!(gap < 0.35, "{gap} m off the track at {time} s");
        lidar.push((x, y));
    }
    let (first, last) = (lidar[0], lidar[lidar.len() - 1]);
    assert!((last.0 - first.0).hypot(last.1 - first.1) > 5.0, "the hero moves");
}

#[tokio::test]
#[cfg_attr(not(real_recordings), ignore = "needs CARLAD_REAL_RECORDINGS")]
async fn it_says_what_it_substituted_in_old_recordings() {
    for name in ["v0.9.6-town03-two-car-collision.log", "v0.9.6-town03-walkers.log"] {
        let (dir, file) = (WorkDir::new(), real_recording(name));
        let arguments = [file.to_str().unwrap(), "--start", "8", "--duration", "0.1"];
        let said = ran(&mut dir.demo(&arguments)).await.ok();
        let line = "Substituted vehicle.mini.cooper_s for vehicle.mini.cooperst (renamed";
        assert!(said.contains(line) && !said.contains("missing"), "{said}");
    }
}
