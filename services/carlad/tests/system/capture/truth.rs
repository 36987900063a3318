//! The ground truth that every capture has.

use std::fs::{self, File};

use carlad_recording::{
    ActorKind, Frame, Header, PacketOrder, Pose, Position, Rotation, Spawn, TrafficLight, Vector,
    VehicleControl, Writer,
};
use serde_json::{Value, json};

use super::{capture, car, files::*};
use crate::support::{CAR, DIALECTS, Daemon, real_recording, vector_width};

const HERO: u32 = 50;
const BICYCLE: u32 = 51;
/// A walker's until 1 s, and from 1.5 s on a car's.
const REUSED: u32 = 52;
const CONE: u32 = 53;
const BURIED: u32 = 54;
const LIGHT: u32 = 60;
const GNSS: &str = "parent = 'hero'\n[[sensors]]\nblueprint = 'sensor.other.gnss'";

/// Two seconds in which the hero, heading along y, speeds up by 2 m/s², and a light turns green at 1 s.
async fn street(dialect: &str, switches: &[&str]) -> Daemon {
    let (daemon, _) = Daemon::with_standin(dialect, switches).await;
    fs::write(daemon.path("rig.toml"), GNSS).unwrap();
    let (file, header) =
        (File::create(daemon.path("drive.log")).unwrap(), Header::new("Town03", 0));
    let mut writer =
        Writer::new(file, &header, vector_width(dialect), PacketOrder::default()).unwrap();
    let at = |x, y, z, yaw| Pose {
        location: Vector { x, y, z },
        rotation: Rotation { yaw, ..Rotation::default() },
    };
    for tenth in 0..=20 {
        let mut frame = Frame::at(f64::from(tenth) / 10.0);
        let (vehicle, time) = (ActorKind::Vehicle, frame.time);
        for (id, kind, blueprint, life, pose) in [
            (HERO, vehicle, CAR, 0..99, at(0.0, 20.0 + time * time, 0.0, 90.0)),
            (
                BICYCLE,
                vehicle,
                "vehicle.diamondback.century",
                0..99,
                at(10.0 + 3.0 * time, 30.0, 0.0, 0.0),
            ),
            (REUSED, ActorKind::Walker, "walker.pedestrian.0015", 0..10, at(-5.0, 30.0, 0.93, 0.0)),
            (REUSED, vehicle, CAR, 15..99, at(-15.0, 30.0, 0.0, 0.0)),
            (CONE, ActorKind::Other, "static.prop.trafficcone01", 0..99, at(5.0, 40.0, 0.0, 40.0)),
            (BURIED, vehicle, CAR, 0..99, at(0.0, 0.0, -500.0, 0.0)),
            (
                LIGHT,
                ActorKind::TrafficLight,
                "traffic.traffic_light",
                0..99,
                at(50.0, 9.0, 0.0, 0.0),
            ),
        ] {
            let role = if id == HERO { "hero" } else { "other" };
            frame.spawns.extend(
                (tenth == life.start).then(|| Spawn { kind, ..car(id, blueprint, role, pose) }),
            );
            frame.destroyed.extend((tenth == life.end).then_some(id));
            frame
                .positions
                .extend((life.contains(&tenth) && id != LIGHT).then_some(Position { id, pose }));
        }
        let (steer, throttle, brake) = (-0.25, 0.5, 0.125);
        frame.controls.push(VehicleControl {
            id: HERO,
            steer,
            throttle,
            brake,
            hand_brake: false,
            gear: 2,
        });
        frame.traffic_lights.push(TrafficLight {
            id: LIGHT,
            state: 2 * u8::from(tenth >= 10),
            ..Default::default()
        });
        writer.write(&frame).unwrap();
    }
    writer.finish().unwrap();
    daemon
}

async fn lines(daemon: &Daemon, out: &str, more: &[&str]) -> Vec<Value> {
    daemon.cli(&capture(out, &[&["--rate", "5"], more].concat())).await.ok();
    json_lines(daemon.path(out).join("actors.jsonl"))
}

fn recorded(line: &Value, id: u32) -> &Value {
    let all = ["actors", "props"].into_iter().flat_map(|key| line[key].as_array().unwrap());
    all.into_iter()
        .find(|actor| actor["recorded_id"] == id)
        .unwrap_or_else(|| panic!("no {id} in {line}"))
}

fn rounded(vector: &Value) -> [f64; 3] {
    ["x", "y", "z"].map(|axis| (number(&vector[axis]) * 100.0).round() / 100.0)
}

#[tokio::test]
async fn actors_have_a_class_and_motion_and_the_ego_its_controls() {
    for dialect in DIALECTS {
        let lines = lines(&street(dialect, &[]).await, "out", &[]).await;
        let (line, ego) = (&lines[2], &lines[2]["ego"]);
        assert_eq!((&line["time"], &ego["track_id"]), (&json!(0.6), &json!(HERO)));
        assert!((number(&ego["speed"]) - 1.2).abs() < 0.01, "{ego}");
        assert_eq!(rounded(&ego["acceleration"]), [2.0, 0.0, 0.0], "{dialect}");
        let controls = ["throttle", "steer", "brake", "gear"].map(|name| number(&ego[name]));
        assert_eq!(controls, [0.5, -0.25, 0.125, 2.0]);
        assert_eq!(rounded(&recorded(line, HERO)["acceleration"]), [0.0, 2.0, 0.0]);
        assert_eq!(rounded(&recorded(line, BICYCLE)["velocity"]), [3.0, 0.0, 0.0]);
        assert_eq!(
            [HERO, REUSED, CONE].map(|id| &recorded(line, id)["class"]),
            ["car", "pedestrian", "prop"]
        );
        assert_eq!([HERO, BURIED].map(|id| &recorded(line, id)["underground"]), [false, true]);

        let lights = [3, 4].map(|frame| &lines[frame]["traffic_lights"][0]);
        assert_eq!(lights.map(|light| &light["state"]), ["red", "green"]);
        assert!(lights[0]["recorded_id"] == LIGHT && lights[0]["id"].is_number(), "{line}");
    }
}

#[tokio::test]
async fn a_track_id_is_the_same_in_every_capture_and_never_another_actors() {
    let daemon = street("0.9.16", &[]).await;
    let (whole, late) =
        (lines(&daemon, "whole", &[]).await, lines(&daemon, "late", &["--start", "1.6"]).await);
    let track = |line, id| &recorded(line, id)["track_id"];
    for id in [HERO, BICYCLE, REUSED, CONE] {
        assert_eq!(track(&whole[8], id), track(&late[0], id));
    }
    assert_ne!(track(&whole[0], REUSED), track(&whole[8], REUSED));
}

#[tokio::test]
async fn faulty_boxes_are_mended_and_the_maps_own_objects_have_boxes() {
    let mut found = Vec::new();
    for switches in [&["--standin-scenery"][..], &["--standin-scenery", "--standin-faulty-boxes"]] {
        let daemon = street("0.9.16", switches).await;
        let line = lines(&daemon, "out", &[]).await.remove(0);
        let boxes = [BICYCLE, CONE]
            .map(|id| ["location", "extent"].map(|key| rounded(&recorded(&line, id)["box"][key])));
        let is_told = json(daemon.path("out/manifest.json"))["doubts"]
            .to_string()
            .contains("century are faulty");
        assert_eq!(
            (is_told, &recorded(&line, BICYCLE)["class"]),
            (switches.len() == 2, &json!("bicycle"))
        );
        found.push((boxes, json_lines(daemon.path("out/map_objects.jsonl"))));
    }
    assert_eq!(found[0], found[1]);
    let [change] = &found[0].1[..] else { panic!("the map changed") };
    let mut classes = Vec::from_iter(
        change["objects"].as_array().unwrap().iter().map(|it| it["class"].as_str().unwrap()),
    );
    classes.sort_unstable();
    let (light, sign) = ("traffic_light", "traffic_sign");
    assert_eq!(
        classes,
        ["car", "car", "motorcycle", "prop", light, light, light, light, sign, sign]
    );
}

#[tokio::test]
async fn the_manifest_has_what_makes_the_same_dataset_again() {
    let daemon = street("0.9.16", &[]).await;
    fs::write(daemon.path("rig.toml"), super::RIG).unwrap();
    lines(&daemon, "first", &["--labels", "--start", "0.4", "--weather", "WetNoon", "--jpeg=70"])
        .await;
    let recipe = json(daemon.path("first/manifest.json"))["capture"].take();
    fs::write(daemon.path("again.json"), recipe["rig"].to_string()).unwrap();
    let flags = ["rate", "start", "weather", "jpeg"]
        .map(|key| format!("--{key}={}", recipe[key]).replace('"', ""));
    let command = ["capture", "sim", "drive.log", "--rig=again.json", "--out=again", "--labels"];
    daemon
        .cli(&Vec::from_iter(command.into_iter().chain(flags.iter().map(String::as_str))))
        .await
        .ok();
    assert_same_frames(&daemon.path("first"), &daemon.path("again"));
}

#[tokio::test]
async fn a_trajectory_has_the_same_details() {
    let daemon = street("0.9.16", &[]).await;
    let options = "--details --actor hero --actor 60 --start 1 --end 1";
    let command = Vec::from_iter(
        ["recording", "trajectory", "drive.log"].into_iter().chain(options.split(' ')),
    );
    let csv = daemon.cli(&command).await.ok();
    let rows = Vec::from_iter(csv.lines().map(|row| Vec::from_iter(row.split(',').skip(12))));
    assert_eq!(
        rows[0].join(" "),
        "speed_mps vx_mps vy_mps vz_mps ax_mps2 ay_mps2 az_mps2 throttle steer brake hand_brake gear light_state"
    );
    let hero = Vec::from_iter(
        rows[1][..12].iter().map(|cell| (cell.parse::<f64>().unwrap() * 1e3).round() / 1e3),
    );
    assert_eq!(hero, [2.0, 0.0, 2.0, 0.0, 0.0, 2.0, 0.0, 0.5, -0.25, 0.125, 0.0, 2.0]);
    assert_eq!(rows[2].concat(), "green");
}

#[tokio::test]
#[cfg_attr(not(real_recordings), ignore = "needs CARLAD_REAL_RECORDINGS")]
async fn a_real_car_that_waits_underground_is_flagged_and_not_exported() {
    let (daemon, _) = Daemon::with_standin("0.9.16", &[]).await;
    fs::write(daemon.path("rig.toml"), super::RIG).unwrap();
    fs::copy(real_recording("v0.9.10-town01-two-vehicles.log"), daemon.path("drive.log")).unwrap();
    daemon.cli(&capture("out", &["--rate=0.5", "--labels"])).await.ok();
    let lines = json_lines(daemon.path("out/actors.jsonl"));
    let flags = Vec::from_iter(lines.iter().map(|line| recorded(line, 270)["underground"] == true));
    assert_eq!(flags[..7], [true, true, true, true, flags[4], false, false]);

    daemon.cli(&["dataset", "export", "out", "--format=nuscenes", "--out=export"]).await.ok();
    let boxes = json(daemon.path("export/v1.0-carlad/sample_annotation.json"));
    let heights =
        Vec::from_iter(boxes.as_array().unwrap().iter().map(|it| number(&it["translation"][2])));
    assert!(!heights.is_empty() && heights.iter().all(|height| *height > -1.0), "{heights:?}");
}
