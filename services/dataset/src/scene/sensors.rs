//! The sensors of a folder, from its manifest and its calibration.

use std::{collections::BTreeMap, num::NonZero, path::Path};

use carlad_wire::{ActorId, SensorKind, Settings, stream::HSS_LIDAR};
use serde::Deserialize;

use super::{Description, read_json};
use crate::{Error, Result, labels::solid::Pinhole, truth::Pose};

/// A sensor in `manifest.json`.
#[derive(Debug, Deserialize)]
pub(super) struct Counted {
    count: u64,
    frame_stride: Option<NonZero<u32>>,
}

/// A sensor in `calibration.json`.
#[derive(Deserialize)]
struct Calibration {
    blueprint: String,
    attributes: BTreeMap<String, String>,
    parent_id: Option<ActorId>,
    pose: Pose,
    intrinsics: Option<[[f64; 3]; 3]>,
}

#[derive(Debug)]
pub(crate) struct Sensor {
    pub id: String,
    pub kind: SensorKind,
    /// The id that its parent has in the first frame.
    pub parent: Option<ActorId>,
    /// On its parent, or else in the world.
    pub mount: Pose,
    /// A camera's width and height.
    pub size: [u32; 2],
    /// In pixels. Set for a camera without distortion.
    pub focal: Option<f64>,
    /// How many measurements the manifest counts.
    pub count: u64,
    /// The frames from one measurement to the next.
    pub stride: u64,
    /// Whether it is a lidar that takes more than one frame for a turn.
    pub is_partial: bool,
}

impl Sensor {
    pub(crate) fn pinhole(&self) -> Option<Pinhole> {
        let [width, height] = self.size;
        Some(Pinhole { width, height, focal: self.focal? as f32 })
    }

    /// The rows of its camera matrix, if it has a focal length.
    pub(crate) fn intrinsics(&self) -> Option<[[f64; 3]; 3]> {
        let ([x, y], focal) = (self.size.map(|side| f64::from(side) / 2.0), self.focal?);
        Some([[focal, 0.0, x], [0.0, focal, y], [0.0, 0.0, 1.0]])
    }

    /// The track of its parent, among a scene's `carriers`.
    pub(crate) fn carrier(&self, carriers: &BTreeMap<ActorId, u64>) -> Option<u64> {
        carriers.get(&self.parent?).copied()
    }

    /// Whether it takes the pictures that a model is trained on.
    pub(crate) fn is_rgb_pinhole(&self) -> bool {
        self.kind == SensorKind::Rgb && self.focal.is_some()
    }

    /// The degrees between its heading on its parent and `yaw`.
    pub(crate) fn degrees_from(&self, yaw: f32) -> f32 {
        ((self.mount.rotation.yaw - yaw + 180.0).rem_euclid(360.0) - 180.0).abs()
    }
}

pub(super) fn read(path: &Path, manifest: &Description) -> Result<Vec<Sensor>> {
    let mut calibrations: BTreeMap<String, Calibration> = read_json(path)?;
    let mut sensors = Vec::new();
    for (id, counted) in &manifest.sensors {
        let damaged = |why: &str| Error::damaged(path, format!("the sensor {id:?} {why}"));
        let it = calibrations.remove(id).ok_or_else(|| damaged("is missing"))?;
        if id.is_empty() || !id.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
            return Err(damaged("has an id that carlad would not give"));
        }
        let number =
            |name: &str| it.attributes.get(name).and_then(|text| text.trim().parse::<f64>().ok());
        let distorts = number("lens_circle_multiplier").is_some_and(|it| it != 0.0);
        let size = ["image_size_x", "image_size_y"].map(|name| number(name).unwrap_or(0.0) as u32);
        let focal = it.intrinsics.map(|matrix| matrix[0][0]).filter(|_| !distorts);
        if focal.is_some_and(|focal| focal <= 0.0 || size.contains(&0)) {
            return Err(damaged("has no size or no focal length"));
        }
        let step = Settings::clamp_step(manifest.rate_hz.recip());
        let turns = number("rotation_frequency").map(|frequency| frequency * step);
        sensors.push(Sensor {
            id: id.clone(),
            kind: SensorKind::from_blueprint(&it.blueprint)
                .ok_or_else(|| damaged("is of an unknown kind"))?,
            parent: it.parent_id,
            mount: it.pose,
            size,
            focal,
            count: counted.count,
            stride: counted.frame_stride.map_or(1, |stride| stride.get().into()),
            is_partial: it.blueprint != HSS_LIDAR && turns.is_some_and(|turns| turns < 0.999),
        });
    }
    let rig = manifest.capture["rig"]["sensors"].as_array();
    sensors
        .sort_by_key(|sensor| rig.and_then(|rig| rig.iter().position(|it| it["id"] == *sensor.id)));
    Ok(sensors)
}
