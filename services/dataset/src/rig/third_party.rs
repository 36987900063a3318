//! The sensor lists of the CARLA Leaderboard, of ros-bridge, and of CARLA's own ROS 2 example.
//!
//! The Leaderboard has a pose's numbers among a sensor's keys, in CARLA's axes. The other two have
//! them in a `spawn_point`, in ROS's axes, and list the sensors inside their vehicle.

use std::collections::BTreeMap;

use carlad_api::v1::{self, actor_selector::By};
use serde::Deserialize;
use serde_json::Value;

use super::{Error, Pose, Result, attributes};

/// The role of a Leaderboard agent's vehicle.
const HERO: &str = "hero";
const POSE_KEYS: [&str; 6] = ["x", "y", "z", "pitch", "yaw", "roll"];

/// These tools compute them themselves.
const NOT_SIMULATED: [&str; 6] = [
    "actor.pseudo.",
    "sensor.pseudo.",
    "sensor.speedometer",
    "sensor.opendrive_map",
    "sensor.other.lane_invasion",
    "sensor.other.rss",
];

/// What the Leaderboard sets by itself, where that is not CARLA's default.
const LEADERBOARD_PRESETS: [(&str, &[(&str, &str)]); 3] = [
    (
        "sensor.lidar.ray_cast",
        &[
            ("range", "85"),
            ("channels", "64"),
            ("points_per_second", "600000"),
            ("rotation_frequency", "10"),
        ],
    ),
    (
        "sensor.other.gnss",
        &[
            ("noise_alt_stddev", "0.000005"),
            ("noise_lat_stddev", "0.000005"),
            ("noise_lon_stddev", "0.000005"),
        ],
    ),
    (
        "sensor.other.imu",
        &[
            ("noise_accel_stddev_x", "0.001"),
            ("noise_accel_stddev_y", "0.001"),
            ("noise_accel_stddev_z", "0.015"),
            ("noise_gyro_stddev_x", "0.001"),
            ("noise_gyro_stddev_y", "0.001"),
            ("noise_gyro_stddev_z", "0.001"),
        ],
    ),
];

/// A sensor, a vehicle, or the whole file.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Object {
    #[serde(rename = "type")]
    kind: String,
    id: String,
    spawn_point: Option<Pose>,
    objects: Vec<Object>,
    sensors: Vec<Object>,
    attached_objects: Vec<Object>,
    attributes: BTreeMap<String, Value>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

/// They all say `type` where carlad says `blueprint`, and none has a `parent`.
pub fn recognizes(json: &Value) -> bool {
    let typed = |sensor: &Value| sensor.get("type").is_some();
    let is_listing = json.is_array() || json.get("objects").is_some();
    json.get("parent").is_none() && (is_listing || typed(json) || typed(&json["sensors"][0]))
}

/// `chosen_parent` takes the place of the file's vehicle, or without one carries every sensor.
pub fn parse(
    text: &str,
    is_list: bool,
    chosen_parent: Option<v1::ActorSelector>,
    notes: &mut Vec<String>,
) -> Result<v1::Rig> {
    let mut file = if is_list {
        Object { sensors: serde_json::from_str(text)?, ..Object::default() }
    } else {
        serde_json::from_str(text)?
    };
    let is_leaderboard = file.kind.is_empty() && file.objects.is_empty();
    let mut objects = std::mem::take(&mut file.objects);
    if objects.is_empty() || !file.sensors.is_empty() {
        objects.push(file);
    }
    let vehicles = objects.iter().filter(|object| !object.sensors.is_empty()).count();
    if vehicles > 1 && chosen_parent.is_some() {
        return Err(Error::SeveralVehicles);
    }

    let mut rig = v1::Rig::default();
    for object in objects {
        if object.kind.starts_with("sensor.") {
            rig.sensors.extend(object.into_spec(false, notes)?);
            continue;
        }
        let role = if object.id.is_empty() { HERO } else { &object.id };
        object.note_children(object.objects.iter().chain(&object.attached_objects), notes);
        if object.sensors.is_empty() && !object.kind.is_empty() {
            notes.push(format!("skipped {role} ({}), which has no sensors", object.kind));
        }
        let parent =
            chosen_parent.clone().unwrap_or(v1::ActorSelector { by: Some(By::Role(role.into())) });
        for sensor in object.sensors {
            let Some(mut spec) = sensor.into_spec(is_leaderboard, notes)? else { continue };
            if vehicles > 1 {
                spec.id = format!("{role}_{}", spec.id);
            }
            rig.sensors.push(v1::SensorSpec { parent: Some(parent.clone()), ..spec });
        }
    }
    if vehicles == 0 {
        rig.parent = chosen_parent;
    } else if rig.sensors.windows(2).all(|pair| pair[0].parent == pair[1].parent) {
        rig.sensors.iter_mut().for_each(|sensor| rig.parent = sensor.parent.take());
    }
    Ok(rig)
}

impl Object {
    fn into_spec(
        mut self,
        is_leaderboard: bool,
        notes: &mut Vec<String>,
    ) -> Result<Option<v1::SensorSpec>> {
        let Self { kind, id, .. } = &self;
        if kind.is_empty() {
            return Err(Error::NoType(id.clone()));
        }
        let children = self.attached_objects.iter().chain(&self.objects).chain(&self.sensors);
        self.note_children(children, notes);
        if NOT_SIMULATED.iter().any(|it| kind.starts_with(it)) {
            notes.push(format!("skipped {id} ({kind}), for which the simulator sends no data"));
            return Ok(None);
        }
        let id = id.clone();
        let in_sensor = |error| Error::InSensor { id: id.clone(), source: Box::new(error) };
        let pose = self.take_pose().map_err(in_sensor)?;
        self.attributes.append(&mut self.others);
        let mut attributes = attributes(self.attributes).map_err(in_sensor)?;
        if is_leaderboard && self.spawn_point.is_none() {
            translate_leaderboard(&self.kind, &mut attributes);
        }
        let (blueprint, pose) = (self.kind, Some(pose.into()));
        Ok(Some(v1::SensorSpec { id, blueprint, attributes, pose, ..Default::default() }))
    }

    fn note_children<'a>(&self, children: impl Iterator<Item = &'a Self>, notes: &mut Vec<String>) {
        for Self { kind, id, .. } in children {
            notes.push(format!("skipped {id} ({kind}), which is attached to {}", self.id));
        }
    }

    fn take_pose(&mut self) -> Result<Pose> {
        let given = POSE_KEYS.iter().filter_map(|key| self.others.remove_entry(*key));
        let flat: serde_json::Map<_, _> = given.collect();
        let Some(ros) = self.spawn_point else { return Ok(serde_json::from_value(flat.into())?) };
        if !flat.is_empty() {
            return Err(Error::TwoPoses);
        }
        Ok(Pose { y: -ros.y, pitch: -ros.pitch, yaw: -ros.yaw, ..ros })
    }
}

fn translate_leaderboard(kind: &str, attributes: &mut BTreeMap<String, String>) {
    let mut rename = |from: &str, to: &[&str]| {
        if let Some(value) = attributes.remove(from) {
            attributes.extend(to.iter().map(|key| (key.to_string(), value.clone())));
        }
    };
    rename("width", &["image_size_x"]);
    rename("height", &["image_size_y"]);
    if kind == "sensor.other.radar" {
        rename("fov", &["horizontal_fov", "vertical_fov"]);
    }
    let presets = LEADERBOARD_PRESETS.iter().filter(|(blueprint, _)| *blueprint == kind);
    for (key, value) in presets.flat_map(|(_, presets)| *presets) {
        attributes.entry(key.to_string()).or_insert_with(|| value.to_string());
    }
}
