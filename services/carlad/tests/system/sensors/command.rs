use super::*;

#[tokio::test]
async fn one_sensor_is_streamed_without_its_pixels() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let stream = ["sensor", "stream", "sim", "--blueprint", RGB, "--frames", "3"];
    let stream = [&stream[..], &["--attr", "image_size_x=16", "--attr", "image_size_y=8"]].concat();
    let text = daemon.cli(&stream).await.ok();
    assert_eq!(text.lines().filter(|line| line.contains("rgb  16x8 BGRA8, 512 bytes")).count(), 3);

    let frames = daemon.cli(&[&stream[..], &["--sync", "--json"]].concat()).await.json();
    assert_clean(&simulator).await;
    assert_eq!(frames.len(), 3);
    assert!(frames.iter().all(|frame| frame["dataSize"] == "512" && frame.get("data").is_none()));
}

#[tokio::test]
async fn a_leaderboard_list_is_put_on_the_chosen_parent() {
    let (daemon, _, lease) = leased(&[]).await;
    daemon.spawn_car(&lease, "ego").await;
    let list = r#"[{"type": "sensor.speedometer", "id": "speed"},
                   {"type": "sensor.other.imu", "id": "IMU", "z": 1.5}]"#;
    std::fs::write(daemon.path("sensors.json"), list).unwrap();
    let stream = ["--json", "sensor", "stream", "sim", "--rig", "sensors.json", "--frames", "1"];
    daemon.cli(&stream).await.fails(1, "\"hero\"; did you mean \"ego\"? [ACTOR_NOT_FOUND]");

    let ran = daemon.cli(&[&stream[..], &["--parent", "ego"]].concat()).await;
    assert!(ran.err.contains("note: skipped speed"));
    let frame = ran.json().remove(0);
    assert!(frame["sensorId"] == "IMU" && frame["pose"]["location"]["z"].as_f64() >= Some(1.5));
}

#[tokio::test]
async fn blueprints_are_listed_and_mistakes_explained() {
    let (daemon, _) = Daemon::with_standin("", &[]).await;
    let all = daemon.cli(&["sensor", "blueprints", "sim"]).await.ok();
    assert!(all.contains(IMU) && !all.contains("vehicle."));
    let attributes = daemon.cli(&["--json", "sensor", "blueprints", "sim", RGB]).await.json();
    let width = attributes.iter().find(|attribute| attribute["id"] == "image_size_x").unwrap();
    assert!(width["type"] == "int" && width["defaultValue"] == "800");

    let stream =
        async |more: &[&str]| daemon.cli(&[&["sensor", "stream", "sim"], more].concat()).await;
    stream(&[]).await.fails(2, "--blueprint");
    stream(&["--blueprint", RGB, "--attr", "fov"]).await.fails(2, "KEY=VALUE");
    stream(&["--blueprint", RGB, "--attr", "fow=1"]).await.fails(1, "mean \"fov\"");
    stream(&["--rig", "missing.toml"]).await.fails(1, "missing.toml");
}
