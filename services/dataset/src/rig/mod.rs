//! Reads a rig from a file: carlad's own format, or a sensor list made for another CARLA tool.

mod error;
mod leaderboard;
mod native;
mod objects;
mod options;
mod third_party;

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    io::Read,
    path::Path,
};

use carlad_api::v1;
use serde::Deserialize;
use serde_json::Value;

use self::objects::Listing;
pub use self::{
    error::Error,
    objects::{Objects, PseudoKind, PseudoSensor, Sensor, Vehicle},
    options::{Axes, Options},
};

type Result<T> = std::result::Result<T, Error>;

const MAX_BYTES: u64 = 1 << 20;
/// The flags that the sentences name. One with its value comes before the same without.
const FIELD_OF_FLAG: [(&str, &str); 5] = [
    ("--parent hero", "`parent` set to hero"),
    ("--parent", "`parent`"),
    ("--rig-vehicle", "`vehicle`"),
    ("--rig-axes ros", "`axes` set to ROS"),
    ("--rig-axes carla", "`axes` set to CARLA"),
];

/// [`read_with`], where `parent` is the only choice.
pub fn read(
    path: &Path,
    parent: Option<v1::ActorSelector>,
    notes: &mut Vec<String>,
) -> Result<v1::Rig> {
    read_with(path, &Options { parent, ..Options::default() }, notes)
}

/// Reads a rig in any of the formats.
///
/// `notes` gets a sentence for each entry that is left out and for each assumption, also if the read fails.
pub fn read_with(path: &Path, options: &Options, notes: &mut Vec<String>) -> Result<v1::Rig> {
    from_bytes(&head_of(path)?, path, options, notes)
}

/// [`read_with`] that also keeps the vehicles and the pseudo-sensors.
pub fn read_objects(path: &Path, options: &Options, notes: &mut Vec<String>) -> Result<Objects> {
    objects_from_bytes(&head_of(path)?, path, options, notes)
}

/// [`read_objects`] for a file that is read already.
pub fn objects_from_bytes(
    bytes: &[u8],
    name: &Path,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Objects> {
    let mut listing = Listing::default();
    let rig = parse_any(&text_of(bytes)?, &extension_of(name), options, Some(&mut listing), notes)?;
    listing.into_objects(rig)
}

/// [`read_with`] for a file that is read already. Its `name` only helps to explain a failure.
pub fn from_bytes(
    bytes: &[u8],
    name: &Path,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<v1::Rig> {
    parse(&text_of(bytes)?, &extension_of(name), options, notes)
}

/// Enough of a file to tell whether it is too large.
fn head_of(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn text_of(bytes: &[u8]) -> Result<String> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    Ok(String::from_utf8(bytes.into())?)
}

fn extension_of(name: &Path) -> String {
    name.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// The ID for a sensor that has none: `rgb` for `sensor.camera.rgb`, then `rgb_2`. A fisheye has
/// one ID under both of its names.
pub fn free_id(blueprint: &str, taken: &mut HashSet<String>) -> String {
    let blueprint = blueprint.replace(".wide_angle_lens", "_fisheye");
    let stem = blueprint.rsplit('.').next().unwrap_or_default();
    let (mut id, mut count) = (stem.to_owned(), 1);
    while !taken.insert(id.clone()) {
        count += 1;
        id = format!("{stem}_{count}");
    }
    id
}

/// A note or an error for a caller of the API, who has fields where the command line has flags.
pub fn without_flags(sentence: &str) -> String {
    FIELD_OF_FLAG.iter().fold(sentence.into(), |text, (flag, field)| text.replace(flag, field))
}

/// A sentence about the sensors that nothing carries, if there are any.
pub fn note_on_fixed_sensors(rig: &v1::Rig) -> Option<String> {
    let fixed = rig.sensors.iter().filter(|it| it.parent.is_none() && rig.parent.is_none());
    let names: Vec<_> =
        fixed.map(|it| if it.id.is_empty() { &*it.blueprint } else { &*it.id }).collect();
    match names.len() {
        0 => None,
        all if all == rig.sensors.len() => Some(
            "the rig names no parent, so it stands still, placed from the world's origin; \
             --parent hero mounts it"
                .into(),
        ),
        _ => Some(format!(
            "these sensors are on no vehicle, so they stand still, placed from the world's origin: {}",
            names.join(", ")
        )),
    }
}

fn parse(
    text: &str,
    extension: &str,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<v1::Rig> {
    let rig = parse_any(text, extension, options, None, notes)?;
    if rig.sensors.is_empty() {
        return Err(Error::NoSensors);
    }
    Ok(rig)
}

fn parse_any(
    text: &str,
    extension: &str,
    options: &Options,
    listing: Option<&mut Listing>,
    notes: &mut Vec<String>,
) -> Result<v1::Rig> {
    let text = text.trim_start_matches('\u{feff}');
    let opens_as_json = text.trim_start().trim_start_matches('[').trim_start().starts_with('{');
    let rig = match serde_json::from_str::<Value>(text) {
        Ok(json) if third_party::recognizes(&json) => {
            third_party::parse(text, json.is_array(), options, listing, notes)?
        }
        Ok(_) => serde_json::from_str::<native::RigFile>(text)?.into_rig(options, listing)?,
        Err(_) if is_yaml(text, extension) => return Err(Error::Yaml),
        Err(error) if extension == "json" || opens_as_json => return Err(Error::NotJson(error)),
        Err(_) => toml::from_str::<native::RigFile>(text)?.into_rig(options, listing)?,
    };
    notes.extend(note_on_fixed_sensors(&rig));
    Ok(rig)
}

/// Whether text that is not JSON is not TOML either, and has YAML's name or first line.
fn is_yaml(text: &str, extension: &str) -> bool {
    let mut lines = text.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
    let word = first.split_whitespace().next().unwrap_or_default();
    let is_key = word.ends_with(':') && !word.starts_with(['{', '[', '"']);
    let seems_so =
        matches!(extension, "yaml" | "yml") || matches!(word, "---" | "-" | "%YAML") || is_key;
    seems_so && text.parse::<toml::Table>().is_err()
}

/// Metres and degrees.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Pose {
    x: f64,
    y: f64,
    z: f64,
    pitch: f64,
    yaw: f64,
    roll: f64,
}

impl Pose {
    fn depends_on_axes(self) -> bool {
        [self.y, self.pitch, self.yaw] != [0.0; 3]
    }
}

impl From<Pose> for v1::Pose {
    fn from(Pose { x, y, z, pitch, yaw, roll }: Pose) -> Self {
        let (location, rotation) = (v1::Vector3 { x, y, z }, v1::Rotation { pitch, yaw, roll });
        Self { location: Some(location), rotation: Some(rotation) }
    }
}

/// CARLA takes every value as text, and a whole number only without a point.
fn attributes(values: BTreeMap<String, Value>) -> Result<BTreeMap<String, String>> {
    let text = |(key, value): (String, Value)| {
        let text = match (&value, value.as_f64()) {
            (Value::String(text), _) => text.clone(),
            (Value::Bool(flag), _) => flag.to_string(),
            (_, Some(number)) => number.to_string(),
            _ => return Err(Error::Attribute { key, value: value.to_string() }),
        };
        Ok((key, text))
    };
    values.into_iter().map(text).collect()
}

#[cfg(test)]
mod tests;
