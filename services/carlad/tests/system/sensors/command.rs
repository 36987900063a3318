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

    let frames = daemon.cli(&[&stream[..], &["--at", "-7,0,3", "--json"]].concat()).await.json();
    assert_eq!(frames[0]["pose"]["location"], serde_json::json!({"x": -7.0, "z": 3.0}));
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
async fn an_autoware_rig_keeps_its_side_unless_other_axes_are_chosen() {
    let (daemon, _, lease) = leased(&[]).await;
    let at_the_origin = v1::SpawnActorRequest {
        lease,
        blueprint: crate::support::CAR.into(),
        attributes: [("role_name".into(), "hero".into())].into(),
        pose: Some(v1::Pose::default()),
    };
    daemon.world().spawn_actor(at_the_origin).await.unwrap();
    let file = r#"{"sensors": [{"type": "sensor.other.imu", "id": "left",
                                "spawn_point": {"y": -0.55, "yaw": -55}}]}"#;
    std::fs::write(daemon.path("objects.json"), file).unwrap();
    let stream = ["--json", "sensor", "stream", "sim", "--rig", "objects.json", "--frames", "1"];
    for (more, side) in [(&[][..], -1.0), (&["--rig-axes", "ros"], 1.0)] {
        let ran = daemon.cli(&[&stream, more].concat()).await;
        assert_eq!(
            ran.err.contains("CARLA's, with y to the right; --rig-axes ros"),
            more.is_empty()
        );
        assert!(ran.err.contains("they go on the actor with the role hero"), "{ran:?}");
        let pose = ran.json().remove(0)["pose"].take();
        let y = pose["location"]["y"].as_f64().unwrap();
        assert!((y - side * 0.55).abs() < 1e-3, "{pose}");
        assert_eq!(pose["rotation"]["yaw"].as_f64().unwrap().round(), side * 55.0);
    }
}

#[tokio::test]
async fn one_vehicle_of_two_is_enough_once_it_is_chosen() {
    let (daemon, _, lease) = leased(&[]).await;
    daemon.spawn_car(&lease, "second").await;
    let car = |id| serde_json::json!({"type": "vehicle.*", "id": id, "sensors": [{"type": IMU, "id": "imu"}]});
    let file = serde_json::json!({"objects": [car("first"), car("second")]});
    std::fs::write(daemon.path("objects.json"), file.to_string()).unwrap();
    let stream = ["--json", "sensor", "stream", "sim", "--rig", "objects.json", "--frames", "1"];
    daemon.cli(&stream).await.fails(1, "first, second; --rig-vehicle keeps only one");
    let frames = daemon.cli(&[&stream[..], &["--rig-vehicle", "second"]].concat()).await.json();
    assert_eq!(frames[0]["sensorId"], "imu");

    let capture = ["capture", "sim", "drive.log", "--rig", "objects.json", "--out", "out"];
    let ran = daemon.cli(&[&capture[..], &["--rig-vehicle", "third"]].concat()).await;
    ran.fails(1, r#"one of ["first", "second"]"#);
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
    stream(&["--blueprint", RGB, "--rig-axes", "ros"]).await.fails(2, "cannot be used with");
    std::fs::write(daemon.path("rig.yaml"), "sensors:\n  - type: sensor.other.imu\n").unwrap();
    stream(&["--rig", "rig.yaml"]).await.fails(1, "rig.yaml: it is YAML");
    assert!(stream(&["--blueprint", IMU, "--frames", "1"]).await.err.contains("world's origin"));
    stream(&["--rig", "missing.toml"]).await.fails(1, "missing.toml");
}

#[tokio::test]
async fn with_a_jobs_lease_it_removes_only_what_it_added() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let lease = daemon.try_lease("sim", true).await.unwrap().name;
    daemon.spawn_car(&lease, "hero").await;
    attach(&daemon, &lease, on_hero([spec(GNSS, &[])])).await.unwrap();
    let client = simulator.client().await;
    let stream =
        ["sensor", "stream", "sim", "--lease", &lease, "--blueprint", IMU, "--frames", "3"];
    let leaves_the_job_alone = async |more: &[&str]| {
        let before = (simulator.live("").len(), client.settings().await.unwrap());
        let text = daemon.cli(&[&stream, more].concat()).await.ok();
        assert!(text.lines().count() == 3 && !text.contains("gnss"), "{text}");
        assert_eq!((simulator.live("").len(), client.settings().await.unwrap()), before);
    };
    let owns_clock = async || {
        let request = v1::GetLeaseRequest { name: lease.clone() };
        daemon.leases().get_lease(request).await.unwrap().into_inner().owns_clock
    };
    leaves_the_job_alone(&[]).await;
    leaves_the_job_alone(&["--sync"]).await;
    assert!(!owns_clock().await);

    let settings =
        Some(v1::WorldSettings { fixed_delta_seconds: Some(0.02), ..Default::default() });
    let request = v1::UpdateWorldSettingsRequest { lease: lease.clone(), settings };
    daemon.world().update_world_settings(request).await.unwrap();
    leaves_the_job_alone(&["--sync"]).await;
    assert!(owns_clock().await);
    assert_eq!(step(&daemon, steps(&lease, 1)).await.unwrap()[0].1[0].sensor_id, "gnss");
    daemon.release(&lease).await;
    assert_clean(&simulator).await;
}

#[tokio::test]
async fn interrupted_under_a_jobs_lease_it_takes_its_sensor_along() {
    let (daemon, simulator, lease) = leased(&[]).await;
    daemon.spawn_car(&lease, "hero").await;
    let stream = ["sensor", "stream", "sim", "--lease", &lease, "--blueprint", IMU, "--sync"];
    let mut running = crate::support::Running::start(daemon.command(&stream));
    running.line().await;
    running.signal(nix::sys::signal::Signal::SIGINT);
    running.finish().await.ok();
    assert_clean(&simulator).await;
    assert_eq!(simulator.live("vehicle.").len(), 1);
}
