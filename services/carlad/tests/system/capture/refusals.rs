//! Captures that must not begin.

use std::fs;

use carlad_api::v1;

use super::{RIG, capture, is_clean, set_up};

#[tokio::test]
async fn bad_requests_are_refused_before_the_world_or_the_disk_is_touched() {
    let (daemon, simulator) = set_up("0.9.16", &[], 2).await;
    let before = simulator.calls().len();
    for (arguments, code, saying) in [
        (&["--parent", "hreo"][..], 1, "did you mean \"hero\""),
        (&["--parent", "other", "--duration", "0.5"], 1, "no actor has the role"),
        (&["--rate", "5000"], 2, "from 0.1 to 1000"),
        (&["--rate", "0"], 2, "above 0"),
        (&["--duration", "0.01", "--start", "1"], 2, "no frame fits"),
        (&["--start", "9"], 2, "start"),
        (&["--duration", "nan"], 2, "duration"),
        (&["--zstd"], 2, "need --format mcap"),
    ] {
        daemon.cli(&capture("out", arguments)).await.fails(code, saying);
    }
    fs::write(daemon.path("rig.toml"), RIG.replace("image_size_x", "image_sizex")).unwrap();
    daemon.cli(&capture("out", &[])).await.fails(1, "did you mean \"image_size_x\"");

    let changes = ["load_new_episode", "replay_file", "set_episode_settings"];
    assert!(!simulator.calls()[before..].iter().any(|call| changes.contains(&call.as_str())));
    assert!(!daemon.path("out").exists());
}

#[tokio::test]
async fn nothing_that_exists_is_overwritten() {
    let (daemon, _) = set_up("0.9.16", &[], 1).await;
    fs::create_dir(daemon.path("full")).unwrap();
    let theirs = ["full/notes.txt", "a.mcap", "b.manifest.json"].map(|name| daemon.path(name));
    theirs.iter().for_each(|path| fs::write(path, "mine").unwrap());

    daemon.cli(&capture("full", &[])).await.fails(1, "full is not empty");
    daemon.cli(&capture("full/notes.txt", &[])).await.fails(1, "as a folder");
    daemon.cli(&capture("full/notes.txt/a.mcap", &[])).await.fails(1, "cannot write in");
    daemon.cli(&capture("a.mcap", &[])).await.fails(1, "a.mcap exists");
    daemon.cli(&capture("b.mcap", &[])).await.fails(1, "b.manifest.json exists");
    assert!(theirs.iter().all(|path| fs::read_to_string(path).unwrap() == "mine"));
}

#[tokio::test]
async fn sensors_whose_ros_frames_would_clash_are_refused() {
    let (daemon, simulator) = set_up("0.9.16", &[], 1).await;
    fs::write(daemon.path("rig.toml"), RIG.replace("\"top\"", "\"front-optical\"")).unwrap();
    daemon.cli(&capture("a.mcap", &[])).await.fails(1, "\"front_optical\" of sensor");
    assert!(!simulator.calls().contains(&"load_new_episode".into()));
    assert!(!daemon.path("a.mcap").exists());
}

#[tokio::test]
async fn a_refusal_leaves_the_callers_lease_as_it_was() {
    let (daemon, simulator) = set_up("0.9.16", &[], 1).await;
    let lease = daemon.lease("sim").await;
    let blueprint = "static.prop.trafficcone01".into();
    let request = v1::SpawnActorRequest { lease: lease.clone(), blueprint, ..Default::default() };
    daemon.world().spawn_actor(request).await.unwrap();
    daemon.cli(&capture("out", &["--lease", &lease, "--start", "9"])).await.fails(2, "start");
    assert_eq!(simulator.live("static.").len(), 1);
}

#[tokio::test]
async fn a_silent_sensor_is_named() {
    let silence = "--standin-silent-sensor=sensor.lidar.ray_cast";
    let (daemon, simulator) = set_up("0.9.16", &[silence], 1).await;
    let rig = RIG.replace("camera.rgb", "lidar.ray_cast").replace("attributes = { image", "#");
    fs::write(daemon.path("rig.toml"), rig).unwrap();
    daemon.cli(&capture("out", &["--sensor-timeout", "2"])).await.fails(1, "\"front\"");
    assert!(is_clean(&simulator).await && !daemon.path("out").exists());
}

#[tokio::test]
async fn a_copy_past_the_limit_on_recordings_is_refused() {
    let (recorded, _) = set_up("0.9.16", &[], 10).await;
    let daemon = crate::support::Daemon::with_config("[limits]\nupload_bytes = 500000").await;
    daemon.start_server("sim", crate::support::standin("0.9.16")).await.unwrap();
    for file in ["drive.log", "rig.toml"] {
        std::fs::copy(recorded.path(file), daemon.path(file)).unwrap();
    }
    daemon.cli(&capture("out", &["--rate", "1000"])).await.fails(1, "at a lower rate");
    daemon.cli(&capture("out", &["--rate", "1"])).await.ok();
}
