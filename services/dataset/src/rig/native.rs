//! carlad's own rig format, in TOML or JSON.

use std::collections::{BTreeMap, BTreeSet};

use carlad_api::v1;
use serde::Deserialize;
use serde_json::Value;

use super::{Axes, Error, Listing, Options, Pose, Result, attributes};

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

impl Parent {
    fn text(&self) -> String {
        match self {
            Self::Id(id) => id.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

fn parent(parent: Option<Parent>) -> Result<Option<v1::ActorSelector>> {
    Ok(parent.map(|parent| parent.text().parse()).transpose()?)
}

impl RigFile {
    pub(super) fn into_rig(
        mut self,
        options: &Options,
        listing: Option<&mut Listing>,
    ) -> Result<v1::Rig> {
        let version = self.version.unwrap_or(VERSION);
        if version != VERSION {
            return Err(Error::Version(version));
        }
        if let Some(vehicle) = &options.vehicle {
            self.keep_vehicle(vehicle)?;
        }
        if let Some(listing) = listing {
            let role = options.vehicle.clone().or(self.parent.as_ref().map(Parent::text));
            listing.replaced =
                options.parent.clone().zip(role.filter(|it| it.parse::<u32>().is_err()));
        }
        let axes = options.axes.unwrap_or(Axes::Carla);
        let spec = |sensor: Sensor| {
            Ok(v1::SensorSpec {
                id: sensor.id.unwrap_or_default(),
                blueprint: sensor.blueprint,
                attributes: attributes(sensor.attributes)?,
                pose: Some(axes.to_carla(sensor.pose).into()),
                parent: parent(sensor.parent)?,
                ros: sensor.ros,
            })
        };
        let mut sensors: Vec<_> = self.sensors.into_iter().map(spec).collect::<Result<_>>()?;
        let file_parent = parent(self.parent)?;
        if options.vehicle.is_none() || options.parent.is_none() {
            return Ok(v1::Rig { sensors, parent: options.parent.clone().or(file_parent) });
        }
        // The chosen parent takes the chosen vehicle's place, and a fixed sensor stays fixed.
        for sensor in sensors.iter_mut().filter(|it| it.parent.is_some() || file_parent.is_some()) {
            sensor.parent = options.parent.clone();
        }
        Ok(v1::Rig { sensors, parent: None })
    }

    /// Drops the sensors of every other parent.
    fn keep_vehicle(&mut self, wanted: &str) -> Result<()> {
        let carrier =
            |sensor: &Sensor| sensor.parent.as_ref().or(self.parent.as_ref()).map(Parent::text);
        let known: BTreeSet<_> = self.sensors.iter().filter_map(carrier).collect();
        if !known.contains(wanted) {
            let known = known.into_iter().collect();
            return Err(Error::NoSuchVehicle { wanted: wanted.into(), known });
        }
        self.sensors.retain(|sensor| carrier(sensor).is_none_or(|name| name == wanted));
        Ok(())
    }
}
