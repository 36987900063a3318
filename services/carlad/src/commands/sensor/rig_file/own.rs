//! carlad's own rig format, in TOML or JSON.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use carlad_api::v1;
use serde::Deserialize;
use serde_json::Value;

use super::{Pose, attributes};
use crate::commands::sensor::selector;

const VERSION: u32 = 1;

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
    text.map(|text| selector(&text).map_err(|advice| anyhow!("parent: {advice}"))).transpose()
}

impl RigFile {
    pub fn into_rig(self, chosen_parent: Option<v1::ActorSelector>) -> Result<v1::Rig> {
        let version = self.version.unwrap_or(VERSION);
        ensure!(version == VERSION, "it has version {version}, and this carlad reads {VERSION}");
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
