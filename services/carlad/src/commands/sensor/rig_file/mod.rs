//! Reads a rig from a file: carlad's own format, or a sensor list made for another CARLA tool.

mod foreign;
mod own;

use std::{collections::BTreeMap, fs::File, io::Read, path::Path};

use anyhow::{Context, Result, bail, ensure};
use carlad_api::v1;
use serde::Deserialize;
use serde_json::Value;

use crate::output::printable;

const MAX_BYTES: u64 = 1 << 20;

/// `parent` replaces the file's. Says on standard error what it leaves out.
pub fn read(path: &Path, parent: Option<v1::ActorSelector>) -> Result<v1::Rig> {
    let mut notes = Vec::new();
    let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let rig = text_of(path).and_then(|text| parse(&text, is_json, parent, &mut notes));
    notes.iter().for_each(|note| eprintln!("note: {}", printable(note)));
    rig.with_context(|| format!("cannot use the rig {}", path.display()))
}

fn text_of(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is over 1 MiB, which no rig is");
    String::from_utf8(bytes).context("save it as UTF-8")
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
        Ok(json) if foreign::recognizes(&json) => {
            foreign::parse(text, json.is_array(), parent, notes)?
        }
        Ok(_) => serde_json::from_str::<own::RigFile>(text)?.into_rig(parent)?,
        Err(error) if named_json || opens_as_json => return Err(error).context("it is not JSON"),
        Err(_) => toml::from_str::<own::RigFile>(text)?.into_rig(parent)?,
    };
    ensure!(!rig.sensors.is_empty(), "it has no sensor that the simulator runs");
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
            _ => bail!("attribute {key} is {value}; give a number, a string, true or false"),
        };
        Ok((key, text))
    };
    values.into_iter().map(text).collect()
}

#[cfg(test)]
mod tests;
