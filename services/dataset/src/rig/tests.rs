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
    parse(&text.to_string(), "", &Options::default(), &mut Vec::new()).unwrap()
}

fn noted(file: &Value, options: &Options) -> (v1::Rig, Vec<String>) {
    let mut notes = Vec::new();
    (parse(&file.to_string(), "json", options, &mut notes).unwrap(), notes)
}

fn refusal(text: &str, extension: &str, options: &Options) -> String {
    let error = parse(text, extension, options, &mut Vec::new()).unwrap_err();
    format!("{:#}", anyhow::Error::from(error))
}

fn parents(rig: &v1::Rig) -> Vec<(&str, Option<v1::ActorSelector>)> {
    rig.sensors.iter().map(|it| (&*it.id, it.parent.clone().or(rig.parent.clone()))).collect()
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
    let [lidar, radar] =
        &parse(&file.to_string(), "json", &Options::default(), &mut notes).unwrap().sensors[..]
    else {
        panic!("not two sensors");
    };
    assert_eq!([&lidar.attributes["range"], &lidar.attributes["channels"]], ["85", "16"]);
    assert_eq!(Vec::from_iter(radar.attributes.keys()), ["horizontal_fov", "vertical_fov"]);
    assert_eq!(
        notes[1],
        "skipped speed (sensor.speedometer), for which the simulator sends no data"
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
        parse(
            &text,
            "json",
            &Options { parent: role("hero"), ..Options::default() },
            &mut Vec::new(),
        )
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
    let rig = parse(&file.to_string(), "json", &Options::default(), &mut notes).unwrap();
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
        let error = refusal(text, if is_json { "json" } else { "" }, &Options::default());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn axes_follow_the_shape_with_a_note_where_that_is_a_guess() {
    let pose = json!({"x": 0.3, "y": -0.55, "z": 1.6, "pitch": 4, "yaw": -55, "roll": 2});
    let left = json!({"type": "sensor.camera.rgb", "id": "left", "spawn_point": pose});
    let mut flat = pose.clone();
    flat["type"] = "sensor.camera.rgb".into();
    let tf = json!({"type": "sensor.pseudo.tf", "id": "tf"});
    let car = json!({"type": "vehicle.*", "id": "ego", "sensors": [left]});
    let as_written = serde_json::from_value::<Pose>(pose).unwrap();
    let mirrored = Pose { y: 0.55, pitch: -4.0, yaw: 55.0, ..as_written };

    for (file, expected, advice) in [
        (json!({"sensors": [left]}), as_written, Some("--rig-axes ros")),
        (json!({"sensors": [left, tf]}), mirrored, Some("--rig-axes carla")),
        (json!([left]), mirrored, Some("--rig-axes carla")),
        (left.clone(), mirrored, Some("--rig-axes carla")),
        (json!({"sensors": [flat, tf]}), as_written, Some("--rig-axes ros")),
        (json!({"sensors": [flat]}), as_written, None),
        (json!({"objects": [car]}), mirrored, None),
        (car.clone(), mirrored, None),
        (toml::from_str("[[sensors]]\nblueprint = 'x'\npose = { x = 0.3, y = -0.55, z = 1.6, pitch = 4, yaw = -55, roll = 2 }").unwrap(), as_written, None),
    ] {
        let read = |axes| {
            let (rig, notes) = noted(&file, &Options { axes, ..Options::default() });
            (rig.sensors[0].pose.unwrap(), notes.into_iter().find(|note| note.contains("axes")))
        };
        let (pose, note) = read(None);
        assert_eq!((pose, note.is_some()), (expected.into(), advice.is_some()), "{file}");
        assert!(note.unwrap_or_default().contains(advice.unwrap_or_default()), "{file}");
        assert_eq!(read(Some(Axes::Carla)), (as_written.into(), None), "{file}");
        assert_eq!(read(Some(Axes::Ros)), (mirrored.into(), None), "{file}");
    }
}

#[test]
fn axes_that_change_no_pose_get_no_note() {
    let pose = json!({"x": 0.7, "y": 0.0, "z": 1.6, "roll": 3});
    let file = json!({"sensors": [{"type": "sensor.other.imu", "spawn_point": pose}]});
    assert_eq!(noted(&file, &Options { parent: role("ego"), ..Options::default() }).1, [""; 0]);
}

#[test]
fn one_of_two_vehicles_can_be_chosen() {
    let imu = |id| json!({"type": "sensor.other.imu", "id": id});
    let car = |id, sensor| json!({"type": "vehicle.*", "id": id, "sensors": [imu(sensor)]});
    let bridge = json!({"objects": [imu("fixed"), car("a", "one"), car("b", "two")]});
    let on = |id, parent: Option<&str>| json!({"blueprint": "x", "id": id, "parent": parent});
    let own = json!({"sensors": [on("fixed", None), on("one", Some("a")), on("two", Some("b"))]});
    let choose = |vehicle: Option<&str>, parent| Options {
        vehicle: vehicle.map(String::from),
        parent,
        axes: None,
    };
    for file in [&bridge, &own] {
        let rig = noted(file, &choose(Some("b"), None)).0;
        assert_eq!(parents(&rig), [("fixed", None), ("two", role("b"))]);
        let rig = noted(file, &choose(Some("b"), role("a"))).0;
        assert_eq!(parents(&rig), [("fixed", None), ("two", role("a"))]);
        let error = refusal(&file.to_string(), "json", &choose(Some("c"), None));
        assert!(error.contains(r#"--rig-vehicle one of ["a", "b"]"#), "{error}");
    }
    let (rig, notes) = noted(&bridge, &choose(None, role("a")));
    assert_eq!(parents(&rig), [("fixed", None), ("one", role("a"))]);
    assert_eq!(notes[0], "skipped the sensors of b");
    assert!(noted(&bridge, &Options::default()).1[0].contains("a, b; --rig-vehicle"));
}

#[test]
fn sensors_without_a_vehicle_are_said_to_be_on_the_hero_or_placed_from_the_origin() {
    let imu = json!({"type": "sensor.other.imu", "id": "imu"});
    let car = json!({"type": "vehicle.*", "id": "ego", "sensors": [imu]});
    let on_ego = Options { parent: role("ego"), ..Options::default() };
    for (file, said, with_a_parent) in [
        (json!({"sensors": [imu]}), "role hero; --parent", 0),
        (json!({"objects": [imu]}), "world's origin; --parent", 0),
        (json!({"sensors": [{"blueprint": "x"}]}), "world's origin; --parent", 0),
        (json!({"objects": [imu, car]}), "world's origin: imu", 1),
    ] {
        let notes = noted(&file, &Options::default()).1;
        assert!(notes.len() == 1 && notes[0].contains(said), "{notes:?}");
        assert_eq!(noted(&file, &on_ego).1.len(), with_a_parent, "{file}");
    }
    assert_eq!(noted(&json!({"objects": [car]}), &Options::default()).1, [""; 0]);
}

#[test]
fn sensors_of_different_types_that_share_an_id_are_told_apart() {
    let front = |kind| json!({"type": kind, "id": "front"});
    let file = json!({"sensors": [front("sensor.camera.rgb"), front("sensor.other.radar")]});
    let (rig, notes) = noted(&file, &Options::default());
    assert_eq!(parents(&rig), [("front", role("hero")), ("front_radar", role("hero"))]);
    assert!(notes[1].contains("to front_radar"), "{notes:?}");
}

#[test]
fn yaml_is_named_as_the_cause() {
    for (text, extension) in [
        ("# A rig\r\n\r\nsensors:\r\n  - type: sensor.other.imu\r\n", ""),
        ("- type: sensor.other.imu\n", "json"),
        ("---\nsensors: []\n", "toml"),
        ("{sensors: [{type: sensor.other.imu}]}", "yml"),
    ] {
        let error = refusal(text, extension, &Options::default());
        assert!(error.contains("it is YAML"), "{error}");
    }
    assert!(!refusal("{\"sensors\": [}", "", &Options::default()).contains("YAML"));
    assert!(parse(TOML, "yaml", &Options::default(), &mut Vec::new()).is_ok());
}
