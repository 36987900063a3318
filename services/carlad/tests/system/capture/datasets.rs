//! Captures that run to their end.

use std::fs;

use serde_json::json;

use super::{HERO_SPEED, RIG, SECOND_CAR, capture, files::*, is_clean, set_up};
use crate::support::{DIALECTS, Daemon, External, town};

#[tokio::test]
async fn every_frame_is_written_and_the_world_is_left_clean_on_each_dialect() {
    for dialect in DIALECTS {
        let (daemon, simulator) = set_up(dialect, &[], 2).await;
        let said = daemon.cli(&capture("out", &["--rate", "10", "--json"])).await.json();
        assert!(is_clean(&simulator).await, "{dialect}");

        let manifest = checked_folder(&daemon.path("out"));
        assert_eq!((&said[0]["frameCount"], &said[0]["complete"]), (&json!("16"), &json!(true)));
        let map = json!(town(dialect, "Town03"));
        assert_eq!((&manifest["complete"], &manifest["map"]), (&json!(true), &map));
        let counts = ["front", "top"].map(|id| number(&manifest["sensors"][id]["count"]));
        assert_eq!(counts, [16.0, 8.0], "{dialect}");
        let warnings = manifest["doubts"].to_string();
        assert!(warnings.contains("not CARLA") && warnings.contains("cut to 0.40 s"), "{warnings}");
        assert_eq!(warnings.contains("so Town03_Opt is used"), dialect == "1.0", "{warnings}");
        assert_eq!(warnings.contains("front: on 0.9.15"), dialect == "0.9.15", "{warnings}");
    }
}

#[tokio::test]
async fn poses_boxes_and_pictures_show_the_recorded_moment() {
    let (daemon, _) = set_up("0.9.16", &[], 3).await;
    daemon.cli(&capture("out", &["--start", "0.52", "--duration", "1"])).await.ok();
    let out = daemon.path("out");
    let (frames, boxes) =
        (json_lines(out.join("frames.jsonl")), json_lines(out.join("actors.jsonl")));
    assert_eq!(
        (frames.len(), &frames[0]["time"], &frames[19]["time"]),
        (20, &json!(0.57), &json!(1.52))
    );

    for (frame, boxes) in frames.iter().zip(&boxes) {
        let (time, actors) = (number(&frame["time"]), boxes["actors"].as_array().unwrap());
        let recorded = |id: u32| actors.iter().find(|actor| actor["recorded_id"] == id);
        let hero = recorded(50).unwrap();
        let x = number(&hero["pose"]["location"]["x"]);
        assert!((x - HERO_SPEED * time).abs() < 0.01, "{x} m at {time} s");
        assert!(number(&hero["box"]["location"]["z"]) > 0.5);
        let camera = &frame["sensors"]["front"];
        assert!((number(&camera["pose"]["location"]["x"]) - x - 1.5).abs() < 0.01);

        assert_eq!(recorded(SECOND_CAR).is_some(), time > 1.0, "at {time} s");
        let (width, pixels) = picture(out.join(camera["file"].as_str().unwrap()));
        let ([sky_red, _, sky_blue], [red, _, blue]) = (pixels[0], pixels[30 * width + 32]);
        assert!(sky_blue > sky_red);
        assert_eq!(blue / 2 > red, time > 1.0, "a blue car ahead at {time} s");
    }
    let front = &json(out.join("calibration.json"))["front"];
    assert_eq!(front["sensor_to_parent"][0][3], 1.5);
    assert!((number(&front["intrinsics"][0][0]) - 32.5).abs() < 1e-9);
}

#[tokio::test]
async fn events_keep_their_own_frame_up_to_the_last() {
    let (daemon, _) = set_up("0.9.16", &[], 2).await;
    let obstacle = r#"[[sensors]]
        blueprint = "sensor.other.obstacle"
        pose = { x = 2.4, z = 1 }"#;
    fs::write(daemon.path("rig.toml"), [RIG, obstacle].concat()).unwrap();
    daemon.cli(&capture("out", &["--start", "0.55", "--duration", "1", "--rate", "10"])).await.ok();
    checked_folder(&daemon.path("out"));
    let events = json_lines(daemon.path("out/events.jsonl"));
    let frames: Vec<_> = events.iter().map(|event| number(&event["frame"])).collect();
    assert_eq!(frames, [4.0, 5.0, 6.0, 7.0, 8.0, 9.0]);
    assert_eq!(events[0]["other"]["blueprint"], "vehicle.tesla.model3");
}

#[tokio::test]
async fn a_complete_mcap_is_indexed_and_carries_its_manifest() {
    let (daemon, _) = set_up("0.9.16", &[], 2).await;
    daemon.cli(&capture("sets/a.mcap", &["--start", "-1"])).await.ok();
    let (manifest, indexed) = checked_mcap(&daemon.path("sets/a.mcap"));
    assert!(indexed && manifest["complete"] == true && manifest["frame_count"] == 20);

    daemon.cli(&capture("b", &["--start", "-1", "--format", "mcap"])).await.ok();
    assert_eq!(json(daemon.path("b/manifest.json")), manifest);
    assert!(daemon.path("b/dataset.mcap").is_file());
}

#[tokio::test]
async fn the_holder_of_an_exclusive_lease_captures_under_it_and_keeps_it() {
    let (daemon, simulator) = set_up("0.9.16", &[], 1).await;
    let lease = daemon.try_lease("sim", true).await.unwrap().name;
    daemon.cli(&capture("out", &[])).await.fails(1, "exclusively");
    for out in ["out", "again"] {
        daemon.cli(&capture(out, &["--lease", &lease])).await.ok();
        assert!(is_clean(&simulator).await);
    }
}

#[tokio::test]
async fn a_file_that_only_the_server_has_is_captured_with_its_unchecked_points_named() {
    let ((recorded, _), outside) = tokio::join!(set_up("0.9.16", &[], 2), External::start(&[]));
    let daemon = Daemon::start().await;
    daemon.attach("sim", outside.port).await.unwrap();
    fs::copy(recorded.path("drive.log"), outside.folder.path().join("drive.log")).unwrap();
    // Its blueprint indexes cannot be corrected, so the rig stands still.
    fs::write(daemon.path("rig.toml"), RIG.replace("parent = \"hero\"", "")).unwrap();
    daemon.cli(&capture("out", &["--server-path", "--start", "1"])).await.ok();
    let manifest = checked_folder(&daemon.path("out"));
    assert!(
        manifest["frame_count"] == 20 && manifest["doubts"].to_string().contains("not checked")
    );
}
