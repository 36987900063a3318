use serde_json::json;

use super::*;

const TOML: &str = r#"parent = "hero"

[[sensors]]
id = "front"
blueprint = "sensor.camera.rgb"
pose = { x = 1.5, y = -0.5, z = 2, pitch = -20, yaw = 30, roll = 5 }
attributes = { image_size_x = 640.0, image_size_y = "480", fov = 100 }
"#;

fn role(name: &str) -> Option<v1::ActorSelector> {
    name.parse().ok()
}

fn rig(text: impl ToString) -> v1::Rig {
    parse(&text.to_string(), false, None, &mut Vec::new()).unwrap()
}

#[test]
fn the_own_format_gives_what_it_says() {
    let sensor = v1::SensorSpec {
        id: "front".into(),
        blueprint: "sensor.camera.rgb".into(),
        attributes: [("image_size_x", "640"), ("image_size_y", "480"), ("fov", "100")]
            .map(|(key, value)| (key.into(), value.into()))
            .into(),
        pose: Some(Pose { x: 1.5, y: -0.5, z: 2.0, pitch: -20.0, yaw: 30.0, roll: 5.0 }.into()),
        ..Default::default()
    };
    assert_eq!(rig(TOML), v1::Rig { sensors: vec![sensor], parent: role("hero") });
    assert_eq!(rig(format!("\u{feff}{}", TOML.replace('\n', "\r\n"))), rig(TOML));
    assert_eq!(rig(toml::from_str::<Value>(TOML).unwrap()), rig(TOML));
}

#[test]
fn every_tool_s_format_gives_the_same_camera() {
    let (kind, id) = ("sensor.camera.rgb", "front");
    let ros = json!({"x": 1.5, "y": 0.5, "z": 2, "pitch": 20, "yaw": -30, "roll": 5});
    let leaderboard = json!([{
        "type": kind, "id": id, "width": 640, "height": 480, "fov": 100,
        "x": 1.5, "y": -0.5, "z": 2, "pitch": -20, "yaw": 30, "roll": 5,
    }]);
    let bridge = json!({"objects": [{"type": "vehicle.*", "id": "hero", "sensors": [
        {"type": kind, "id": id, "spawn_point": ros, "image_size_x": 640, "image_size_y": 480, "fov": 100.0},
    ]}]});
    let example = json!({"type": "vehicle.*", "id": "hero", "sensors": [{
        "type": kind, "id": id, "spawn_point": ros,
        "attributes": {"image_size_x": 640, "image_size_y": 480, "fov": 100},
    }]});
    for file in [json!({"sensors": leaderboard}), leaderboard, bridge, example] {
        assert_eq!(rig(&file), rig(TOML), "{file}");
    }
}

#[test]
fn a_leaderboard_list_gets_its_presets_and_loses_its_pseudo_sensors() {
    let file = json!([
        {"type": "sensor.speedometer", "id": "speed", "reading_frequency": 20},
        {"type": "sensor.lidar.ray_cast", "id": "top", "channels": 16},
        {"type": "sensor.other.radar", "id": "radar", "fov": 40},
    ]);
    let mut notes = Vec::new();
    let [lidar, radar] = &parse(&file.to_string(), true, None, &mut notes).unwrap().sensors[..]
    else {
        panic!("not two sensors");
    };
    assert_eq!([&lidar.attributes["range"], &lidar.attributes["channels"]], ["85", "16"]);
    assert_eq!(Vec::from_iter(radar.attributes.keys()), ["horizontal_fov", "vertical_fov"]);
    assert_eq!(
        notes,
        ["skipped speed (sensor.speedometer), for which the simulator sends no data"]
    );
}

#[test]
fn several_vehicles_and_a_fixed_sensor_keep_their_own_parents() {
    let imu = json!({"type": "sensor.other.imu", "id": "imu"});
    let car = |id| json!({"type": "vehicle.*", "id": id, "sensors": [imu]});
    let rig = rig(json!({"objects": [imu, car("a"), car("b")]}));
    let found: Vec<_> = rig.sensors.iter().map(|it| (it.id.as_str(), it.parent.clone())).collect();
    assert_eq!(found, [("imu", None), ("a_imu", role("a")), ("b_imu", role("b"))]);
    assert_eq!(rig.parent, None);
}

#[test]
fn a_chosen_parent_replaces_the_one_vehicle_and_leaves_a_fixed_sensor_fixed() {
    let imu = |id| json!({"type": "sensor.other.imu", "id": id});
    let car = |id| json!({"type": "vehicle.*", "id": id, "sensors": [imu("moving")]});
    let on_hero = |objects: Value| {
        let text = json!({ "objects": objects }).to_string();
        parse(&text, true, role("hero"), &mut Vec::new())
    };
    let rig = on_hero(json!([imu("fixed"), car("ego")])).unwrap();
    let parents = [&rig.parent, &rig.sensors[0].parent, &rig.sensors[1].parent];
    assert_eq!(parents, [&None, &None, &role("hero")]);
    assert_eq!(on_hero(json!([imu("alone")])).unwrap().parent, role("hero"));
    assert!(on_hero(json!([car("a"), car("b")])).unwrap_err().to_string().contains("several"));
}

#[test]
fn nothing_is_left_out_in_silence() {
    let typed = |kind| json!({"type": kind, "id": "x"});
    let car = json!({"type": "vehicle.*", "id": "a", "objects": [typed("sensor.other.gnss")]});
    let file = json!({"objects": [car], "sensors": [typed("senor.other.imu")]});
    let mut notes = Vec::new();
    let rig = parse(&file.to_string(), true, None, &mut notes).unwrap();
    assert_eq!(rig.sensors[0].blueprint, "senor.other.imu", "for the server to suggest the name");
    assert!(notes[0].contains("sensor.other.gnss") && notes[1].contains("no sensors"), "{notes:?}");
}

#[test]
fn a_mistake_is_named() {
    for (text, is_json, cause) in [
        (&*TOML.replace("yaw", "jaw"), false, "unknown field `jaw`"),
        (&TOML.replace("fov = 100", "fov = [1]"), false, "attribute fov is [1]"),
        (&format!("version = 2\n{TOML}"), false, "version 2"),
        (r#"{"sensors": [{"blueprint": "x"},]}"#, true, "trailing comma at line 1"),
        (r#"[{"type": "sensor.other.imu", "x": 1, "spawn_point": {}}]"#, true, "keep one"),
        (r#"[{"type": "sensor.other.imu", "id": "a", "x": "1,5"}]"#, true, "\"1,5\""),
        (r#"[{"blueprint": "sensor.other.imu"}]"#, true, "no \"type\""),
        (r#"{"parent": "ego", "sensors": [{"type": "x"}]}"#, true, "unknown field `type`"),
        (r#" [ {"type": "sensor.other.imu"}, ]"#, false, "trailing comma"),
        ("[]", true, "no sensor"),
    ] {
        let error = anyhow::Error::from(parse(text, is_json, None, &mut Vec::new()).unwrap_err());
        let error = format!("{error:#}");
        assert!(error.contains(cause), "{error}");
    }
}
