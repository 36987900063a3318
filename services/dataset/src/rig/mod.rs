//! Reads a rig from a file: carlad's own format, or a sensor list made for another CARLA tool.

mod error;
mod native;
mod third_party;

use std::{collections::BTreeMap, fs::File, io::Read, path::Path};

use carlad_api::v1;
use serde::Deserialize;
use serde_json::Value;

pub use self::error::Error;

type Result<T> = std::result::Result<T, Error>;

const MAX_BYTES: u64 = 1 << 20;

/// Reads a rig in any of the formats. `parent` replaces the file's.
///
/// `notes` gets a sentence for each entry that is left out, also if the read fails.
pub fn read(
    path: &Path,
    parent: Option<v1::ActorSelector>,
    notes: &mut Vec<String>,
) -> Result<v1::Rig> {
    let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    parse(&text_of(path)?, is_json, parent, notes)
}

fn text_of(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    Ok(String::from_utf8(bytes)?)
}

fn parse(
    text: &str,
    named_json: bool,
    parent: Option<v1::ActorSelector>,
    notes: &mut Vec<String>,
) -> Result<v1::Rig> {
    let text = text.trim_start_matches('\u{feff}');
    let opens_as_json = text.trim_start().trim_start_matches('[').trim_start().starts_with('{');
    let rig = match serde_json::from_str::<Value>(text) {
        Ok(json) if third_party::recognizes(&json) => {
            third_party::parse(text, json.is_array(), parent, notes)?
        }
        Ok(_) => serde_json::from_str::<native::RigFile>(text)?.into_rig(parent)?,
        Err(error) if named_json || opens_as_json => return Err(Error::NotJson(error)),
        Err(_) => toml::from_str::<native::RigFile>(text)?.into_rig(parent)?,
    };
    if rig.sensors.is_empty() {
        return Err(Error::NoSensors);
    }
    Ok(rig)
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
