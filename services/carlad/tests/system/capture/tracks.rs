//! A captured frame shows the recording at its time.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::Path,
};

use carlad_recording::{
    Frame, Header, PacketOrder, Pose, Position, Reader, Rotation, Vector, Writer,
};
use serde_json::Value;

use super::{capture, car, files::*};
use crate::support::{CAR, Daemon, in_every_dialect, real_recording, vector_width};

const GNSS: &str = "[[sensors]]\nblueprint = 'sensor.other.gnss'";
/// The hero's circle, to the right.
pub const RADIUS: f64 = 40.0;
pub const SPEED: f64 = 20.0;

in_every_dialect![poses_are_on_the_track_at_any_rate_for_a_variable_step];

fn on_circle(time: f64) -> Pose {
    let angle = 2.5 + time * SPEED / RADIUS;
    let rotation = Rotation { yaw: angle.sin().atan2(angle.cos()).to_degrees(), ..<_>::default() };
    Pose { location: [RADIUS * angle.sin(), -RADIUS * angle.cos(), 0.0].into(), rotation }
}

/// Six seconds in which these steps repeat. The hero drives its circle. Another car drives along x
/// from 1.01 s to 5.01 s, and is moved 300 m aside at 3.01 s.
pub fn record(daemon: &Daemon, dialect: &str, steps: &[f64]) {
    let (file, header) =
        (File::create(daemon.path("drive.log")).unwrap(), Header::new("Town03", 0));
    let mut writer =
        Writer::new(file, &header, vector_width(dialect), PacketOrder::default()).unwrap();
    let (mut time, mut was_there) = (0.0, false);
    for step in steps.iter().cycle() {
        let mut frame = Frame::at(time);
        frame.spawns.extend((time == 0.0).then(|| car(50, CAR, "hero", on_circle(0.0))));
        frame.positions.push(Position { id: 50, pose: on_circle(time) });
        let location = [10.0 * time, if time < 3.01 { 100.0 } else { 400.0 }, 0.0].into();
        let (pose, is_there) = (Pose { location, ..Pose::default() }, (1.01..5.01).contains(&time));
        frame.spawns.extend((is_there && !was_there).then(|| car(3, CAR, "other", pose)));
        frame.destroyed.extend((was_there && !is_there).then_some(3));
        frame.positions.extend(is_there.then_some(Position { id: 3, pose }));
        writer.write(&frame).unwrap();
        if time > 6.0 {
            break;
        }
        (time, was_there) = (time + step, is_there);
    }
}

/// Each frame's time, and the poses of its vehicles and walkers.
fn recorded_poses(path: &Path) -> Vec<(f64, BTreeMap<u64, [f64; 6]>)> {
    let (mut reader, mut names, mut frames) =
        (Reader::open(path).unwrap(), BTreeMap::new(), vec![]);
    while let Some(frame) = reader.next_frame().unwrap() {
        names.extend(frame.spawns().map(|spawn| (spawn.id, spawn.blueprint)));
        let moves = |id| ["vehicle.", "walker."].iter().any(|kind| names[&id].starts_with(kind));
        let poses = frame.positions().filter(|it| moves(it.id)).map(|Position { id, pose }| {
            let (Vector { x, y, z }, Rotation { pitch, yaw, roll }) =
                (pose.location, pose.rotation);
            (id.into(), [x, y, z, pitch, yaw, roll])
        });
        frames.push((frame.time(), poses.collect()));
    }
    frames
}

fn numbers(pose: &Value) -> [f64; 6] {
    let [x, y, z] = ["x", "y", "z"].map(|axis| number(&pose["location"][axis]));
    let [pitch, yaw, roll] = ["pitch", "yaw", "roll"].map(|angle| number(&pose["rotation"][angle]));
    [x, y, z, pitch, yaw, roll]
}

/// From one pose to another, with each angle the short way round.
fn difference(from: [f64; 6], to: [f64; 6]) -> [f64; 6] {
    let turn = |degrees: f64| (degrees + 180.0).rem_euclid(360.0) - 180.0;
    std::array::from_fn(|n| if n < 3 { to[n] - from[n] } else { turn(to[n] - from[n]) })
}

fn metres([x, y, z, ..]: [f64; 6]) -> f64 {
    x.hypot(y).hypot(z)
}

/// Checks every actor of every frame against the recording. A move of over 200 m is a teleport.
async fn capture_and_compare(daemon: &Daemon, rate: &str, more: &[&str]) {
    let out = format!("at-{rate}");
    daemon.cli(&capture(&out, &[&["--rate", rate], more].concat())).await.ok();
    let (out, recorded) = (daemon.path(&out), recorded_poses(&daemon.path("drive.log")));
    let manifest = checked_folder(&out);
    let doubts = manifest["doubts"].to_string();
    assert!(manifest["complete"] == true && !doubts.contains("recorded actors"), "{manifest}");
    for line in json_lines(out.join("actors.jsonl")) {
        let time = number(&line["time"]);
        let next = recorded.partition_point(|(start, _)| *start <= time + 1e-9);
        let ((start, before), after) = (&recorded[next - 1], recorded.get(next));
        let actors = line["actors"].as_array().unwrap().iter();
        let shown: BTreeMap<_, _> =
            actors.map(|it| (it["recorded_id"].as_u64().unwrap(), numbers(&it["pose"]))).collect();
        assert!(shown.keys().eq(before.keys()), "{:?} at {time} s of {rate} Hz", shown.keys());
        for (id, from) in before {
            let moved = after.and_then(|(end, poses)| {
                let whole =
                    Some(difference(*from, *poses.get(id)?)).filter(|it| metres(*it) < 200.0);
                Some(whole?.map(|part| part * (time - start) / (end - start)))
            });
            let expected = std::array::from_fn(|n| from[n] + moved.map_or(0.0, |moved| moved[n]));
            let gap = difference(expected, shown[id]);
            let is_near = metres(gap) < 0.01 && gap[3..].iter().all(|angle| angle.abs() < 0.1);
            assert!(is_near, "actor {id} is off by {gap:?} at {time} s of {rate} Hz");
        }
    }
}

async fn poses_are_on_the_track_at_any_rate_for_a_variable_step(dialect: &'static str) {
    let (daemon, _) = Daemon::with_standin(dialect, &[]).await;
    fs::write(daemon.path("rig.toml"), format!("parent = 'hero'\n{GNSS}")).unwrap();
    record(&daemon, dialect, &[0.013, 0.09, 0.031, 0.2, 0.04]);
    for rate in ["0.2", "1", "25"] {
        capture_and_compare(&daemon, rate, &[]).await;
    }
    capture_and_compare(&daemon, "1000", &["--start", "2.95", "--duration", "0.2"]).await;
}

#[tokio::test]
async fn poses_are_on_the_track_for_a_fixed_step_and_sensor_tick_counts_recorded_seconds() {
    let (daemon, _) = Daemon::with_standin("0.9.16", &[]).await;
    let rig = format!("{GNSS}\nattributes = {{ sensor_tick = 2 }}");
    fs::write(daemon.path("rig.toml"), rig).unwrap();
    record(&daemon, "0.9.16", &[f64::from(1f32 / 30.0)]);
    for rate in ["1", "20", "30", "60"] {
        capture_and_compare(&daemon, rate, &[]).await;
        let manifest = json(daemon.path(&format!("at-{rate}/manifest.json")));
        assert_eq!(manifest["sensors"]["gnss"]["count"], 3, "{rate}");
    }
}

macro_rules! real_recordings {
    ($($test:ident: $name:literal,)+) => {$(
        #[tokio::test]
        #[cfg_attr(not(real_recordings), ignore = "needs CARLAD_REAL_RECORDINGS")]
        async fn $test() {
            every_vehicle_and_walker_is_on_its_track($name).await;
        }
    )+};
}

real_recordings! {
    real_two_car_collision: "v0.9.6-town03-two-car-collision.log",
    real_walkers: "v0.9.6-town03-walkers.log",
    real_lane_center_of_0_9_10: "v0.9.10-town01-lane-center.log",
    real_two_vehicles: "v0.9.10-town01-two-vehicles.log",
    real_lane_center_of_0_9_13: "v0.9.13-town01-lane-center.log",
    real_collision: "v0.9.15-town03-collision.log",
}

async fn every_vehicle_and_walker_is_on_its_track(name: &str) {
    let (daemon, _) = Daemon::with_standin("0.9.16", &[]).await;
    fs::write(daemon.path("rig.toml"), GNSS).unwrap();
    fs::copy(real_recording(name), daemon.path("drive.log")).unwrap();
    for rate in ["1", "10", "20", "60"] {
        capture_and_compare(&daemon, rate, &[]).await;
    }
}
