//! What pictures and their poses mean on each build and map.

use std::fs::{self, File};

use carlad_recording::{Frame, Header, PacketOrder, Pose, Position, Vector, Width, Writer};
use serde_json::{Value, json};

use super::{RIG, SECOND_CAR, capture, car, files::*, set_up};
use crate::support::{CAR, Daemon};

const INSTANCE: &str = r#"
parent = "hero"

[[sensors]]
id = "front"
blueprint = "sensor.camera.instance_segmentation"
pose = { x = 1.5, z = 1 }
attributes = { image_size_x = 33, image_size_y = 25 }
"#;
const LATE: [&str; 6] = ["--start", "1.2", "--duration", "0.3", "--rate", "10"];

fn recorded(actors: &Value, id: u32) -> &Value {
    actors["actors"].as_array().unwrap().iter().find(|it| it["recorded_id"] == id).unwrap()
}

#[tokio::test]
async fn the_manifest_says_what_instance_ids_and_stamps_are() {
    for (dialect, ids, stamps) in [
        ("0.9.15", "object", "unreliable"),
        ("0.9.16", "actor", "exact"),
        ("0.10.0", "object", "frame_number_only"),
        ("dev", "actor", "exact"),
        ("ue5-dev", "object", "frame_number_only"),
    ] {
        let (daemon, _) = set_up(dialect, &[], 2).await;
        fs::write(daemon.path("rig.toml"), INSTANCE).unwrap();
        daemon.cli(&capture("out", &LATE)).await.ok();
        let manifest = checked_folder(&daemon.path("out"));
        let said = &manifest["simulator"];
        assert_eq!((&said["instance_ids"], &said["camera_stamps"]), (&json!(ids), &json!(stamps)));

        let (width, pixels) = picture(daemon.path("out/front/000000.png"));
        let [tag, low, high] = pixels[12 * width + 16];
        let actors = &json_lines(daemon.path("out/actors.jsonl"))[0];
        let is_actor_id = recorded(actors, SECOND_CAR)["id"] == u16::from_le_bytes([low, high]);
        assert_eq!((tag, is_actor_id), (14, ids == "actor"), "{dialect}");
        let warnings = manifest["doubts"].to_string();
        assert_eq!(warnings.contains("object ids"), ids == "object", "{warnings}");
    }
}

#[tokio::test]
async fn on_a_large_map_poses_are_global_and_instance_ids_are_in_doubt() {
    let (daemon, _) = Daemon::with_standin("0.9.16", &[]).await;
    fs::write(daemon.path("rig.toml"), INSTANCE).unwrap();
    let (file, header) =
        (File::create(daemon.path("drive.log")).unwrap(), Header::new("Town12", 0));
    let mut writer = Writer::new(file, &header, Width::F32, PacketOrder::default()).unwrap();
    for tenth in 0..=10 {
        let mut frame = Frame::at(f64::from(tenth) / 10.0);
        let location = Vector { x: 1990.0 + 20.0 * frame.time, y: 0.0, z: 0.0 };
        let pose = Pose { location, ..Pose::default() };
        frame.spawns.extend((tenth == 0).then(|| car(50, CAR, "hero", pose)));
        frame.positions.push(Position { id: 50, pose });
        writer.write(&frame).unwrap();
    }
    writer.finish().unwrap();

    daemon.cli(&capture("out", &["--rate", "10"])).await.ok();
    let manifest = checked_folder(&daemon.path("out"));
    let [frames, actors] =
        ["frames", "actors"].map(|it| json_lines(daemon.path(&format!("out/{it}.jsonl"))));
    let x = |posed: &Value| number(&posed["pose"]["location"]["x"]);
    let hero = Vec::from_iter(actors.iter().map(|line| x(recorded(line, 50))));
    assert!(hero[0] < 2000.0 && hero[hero.len() - 1] > 2000.0, "{hero:?}");
    for (frame, hero) in frames.iter().zip(hero) {
        assert!((x(&frame["sensors"]["front"]) - hero - 1.5).abs() < 0.01, "{frame}");
    }
    assert_eq!(manifest["simulator"]["instance_ids"], "mixed");
    assert!(manifest["doubts"].to_string().contains("on a large map"), "{manifest}");
}

#[tokio::test]
async fn a_ue5_cameras_first_picture_is_exposed_like_its_last() {
    let (daemon, _) = set_up("0.10.0", &[], 2).await;
    fs::write(daemon.path("rig.toml"), RIG).unwrap();
    daemon.cli(&capture("out", &LATE)).await.ok();
    let sky = |frame| picture(daemon.path(&format!("out/front/00000{frame}.png"))).1[0];
    assert!(sky(0) == sky(2) && !sky(0).contains(&u8::MAX), "{:?}", [sky(0), sky(2)]);
}

#[tokio::test]
async fn a_fisheye_and_an_hss_lidar_keep_their_blueprints_and_their_own_calibration() {
    let rig = r#"
        parent = "hero"

        [[sensors]]
        id = "wide"
        blueprint = "sensor.camera.semantic_segmentation_fisheye"
        pose = { x = 1.5, z = 1, yaw = 80 }
        attributes = { image_size_x = 120, image_size_y = 120, camera_model = "equidistant", fov = 200 }

        [[sensors]]
        id = "solid"
        blueprint = "sensor.lidar.hss_lidar"
        pose = { z = 2.5 }
        attributes = { channels = 2, horizontal_resolution = 5, rotation_frequency = 1 }"#;
    let (daemon, _) = set_up("ue5-dev", &[], 2).await;
    fs::write(daemon.path("rig.toml"), rig).unwrap();
    daemon.cli(&capture("out", &LATE)).await.ok();
    let (manifest, calibration) =
        (checked_folder(&daemon.path("out")), json(daemon.path("out/calibration.json")));
    for (id, blueprint) in [("wide", "semantic_segmentation_fisheye"), ("solid", "hss_lidar")] {
        for said in [&manifest["sensors"][id], &calibration[id]] {
            assert!(said["blueprint"].as_str().unwrap().ends_with(blueprint), "{said}");
        }
        assert!(calibration[id]["attributes"].get("blueprint").is_none());
    }
    assert!(!manifest["doubts"].to_string().contains("of a turn"), "{manifest}");

    // The car ahead is 80 degrees to the camera's left.
    let lens = &calibration["wide"]["fisheye"];
    assert!(calibration["wide"].get("intrinsics").is_none() && lens["model"] == "equidistant");
    let focal = number(&lens["focal_length"]);
    let column = number(&lens["centre"][0]) - focal * 80f64.to_radians();
    let (width, pixels) = picture(daemon.path("out/wide/000000.png"));
    let is_car = |column: f64| pixels[60 * width + column as usize][0] == 14;
    assert!(is_car(column) && !is_car(column - 9.0) && !is_car(column + 9.0));

    daemon.cli(&capture("a.mcap", &LATE)).await.ok();
    assert_eq!(checked_mcap(&daemon.path("a.mcap")).0["sensors"], manifest["sensors"]);
    let bytes = fs::read(daemon.path("a.mcap")).unwrap();
    let count = |part: &[u8]| bytes.windows(part.len()).filter(|window| *window == part).count();
    assert_eq!((count(b"equidistant\0"), count(b"plumb_bob\0")), (3, 0));
    // In each frame: twice in K and in P; and the optical frame in the picture, the info and /tf.
    // That frame is also once in /tf_static.
    assert_eq!((count(&focal.to_le_bytes()), count(b"wide_optical\0")), (12, 10));
}

#[tokio::test]
async fn the_wait_for_exposure_does_not_count_towards_sensor_tick() {
    let (daemon, _) = set_up("0.10.0", &[], 2).await;
    fs::write(daemon.path("rig.toml"), RIG.replace("sensor_tick = 0.2", "sensor_tick = 9"))
        .unwrap();
    daemon.cli(&capture("out", &LATE)).await.ok();
    assert!(daemon.path("out/top/000000.ply").is_file());
}
