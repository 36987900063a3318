//! Gives the sensors nuScenes's names and axes.

use glam::{DAffine3, DMat3, DVec3};

use super::super::axes::{self, OPTICAL};
use crate::scene::Sensor;

pub(super) const MAIN_LIDAR: &str = "LIDAR_TOP";
/// Each name, and the yaw that its sensor has in nuScenes, in CARLA's sense.
const CAMERAS: &[(&str, f32)] = &[
    ("CAM_FRONT", 0.0),
    ("CAM_FRONT_RIGHT", 55.0),
    ("CAM_BACK_RIGHT", 110.0),
    ("CAM_BACK", 180.0),
    ("CAM_BACK_LEFT", -110.0),
    ("CAM_FRONT_LEFT", -55.0),
];
const RADARS: &[(&str, f32)] = &[
    ("RADAR_FRONT", 0.0),
    ("RADAR_FRONT_RIGHT", 85.0),
    ("RADAR_BACK_RIGHT", 175.0),
    ("RADAR_BACK_LEFT", -175.0),
    ("RADAR_FRONT_LEFT", -85.0),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Modality {
    Camera,
    Lidar,
    Radar,
}

pub(super) struct Channel<'a> {
    pub name: String,
    pub modality: Modality,
    pub sensor: &'a Sensor,
}

impl Modality {
    pub(super) fn name(self) -> &'static str {
        ["camera", "lidar", "radar"][self as usize]
    }

    /// A sensor keeps an ID that is one of nuScenes's names. The others get the free name whose
    /// heading is nearest to theirs, the best fit first, or else one made from their ID. The first
    /// lidar is the main one.
    pub(super) fn channels<'a>(self, sensors: &[&'a Sensor]) -> Vec<Channel<'a>> {
        let (prefix, usual) = match self {
            Self::Camera => ("CAM", CAMERAS),
            Self::Lidar => ("LIDAR", &[][..]),
            Self::Radar => ("RADAR", RADARS),
        };
        let mut wishes = Vec::from_iter(sensors.iter().enumerate().map(|(index, sensor)| {
            let id = sensor.id.to_uppercase();
            let own = usual.iter().find(|(name, _)| *name == id).map(|(name, _)| (*name, -1.0));
            let near = usual.iter().map(|(name, yaw)| (*name, sensor.degrees_from(*yaw)));
            let main = (self == Self::Lidar && index == 0).then_some((MAIN_LIDAR, -1.0));
            let (name, degrees) = main.or(own).or(near.min_by(|a, b| a.1.total_cmp(&b.1))).unzip();
            (degrees.unwrap_or(0.0), index, name, id)
        }));
        wishes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut names = vec![String::new(); sensors.len()];
        for (_, index, wish, id) in wishes {
            let made = if id.starts_with(prefix) { id } else { format!("{prefix}_{id}") };
            let mut name = wish.map(String::from).filter(|it| !names.contains(it)).unwrap_or(made);
            while names.contains(&name) {
                name.push('_');
            }
            names[index] = name;
        }
        names
            .into_iter()
            .zip(sensors)
            .map(|(name, sensor)| Channel { name, modality: self, sensor })
            .collect()
    }
}

impl Channel<'_> {
    /// Its frame on the vehicle. A lidar's has x to the right and y ahead.
    pub(super) fn mount(&self) -> DAffine3 {
        axes::pose(self.sensor.mount)
            * match self.modality {
                Modality::Camera => OPTICAL,
                Modality::Lidar => axes::turned(DMat3::from_cols(DVec3::NEG_Y, DVec3::X, DVec3::Z)),
                Modality::Radar => DAffine3::IDENTITY,
            }
    }
}
