//! carlad's own rig format, in TOML or JSON.

use std::collections::BTreeMap;

use carlad_api::v1;
use serde::Deserialize;
use serde_json::Value;

use super::{Error, Pose, Result, attributes};

pub(super) const VERSION: u32 = 1;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RigFile {
    version: Option<u32>,
    parent: Option<Parent>,
    sensors: Vec<Sensor>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Sensor {
    id: Option<String>,
    blueprint: String,
    parent: Option<Parent>,
    #[serde(default)]
    pose: Pose,
    #[serde(default)]
    attributes: BTreeMap<String, Value>,
    #[serde(default)]
    ros: bool,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "a parent is an actor's id or its role")]
enum Parent {
    Id(u32),
    Text(String),
}

fn parent(parent: Option<Parent>) -> Result<Option<v1::ActorSelector>> {
    let text = parent.map(|parent| match parent {
        Parent::Id(id) => id.to_string(),
        Parent::Text(text) => text,
    });
    Ok(text.map(|text| text.parse()).transpose()?)
}

impl RigFile {
    pub fn into_rig(self, chosen_parent: Option<v1::ActorSelector>) -> Result<v1::Rig> {
        let version = self.version.unwrap_or(VERSION);
        if version != VERSION {
            return Err(Error::Version(version));
        }
        let spec = |sensor: Sensor| {
            Ok(v1::SensorSpec {
                id: sensor.id.unwrap_or_default(),
                blueprint: sensor.blueprint,
                attributes: attributes(sensor.attributes)?,
                pose: Some(sensor.pose.into()),
                parent: parent(sensor.parent)?,
                ros: sensor.ros,
            })
        };
        let sensors = self.sensors.into_iter().map(spec).collect::<Result<_>>()?;
        Ok(v1::Rig { sensors, parent: chosen_parent.or(parent(self.parent)?) })
    }
}
