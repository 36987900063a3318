//! CARLA's semantic tags, as from 0.9.14.

#![allow(missing_docs, reason = "each name is its description")]

use crate::Dialect;

pub const NONE: u8 = 0;
pub const ROAD: u8 = 1;
pub const SIDEWALK: u8 = 2;
pub const TRAFFIC_LIGHT: u8 = 7;
pub const TRAFFIC_SIGN: u8 = 8;
pub const TERRAIN: u8 = 10;
pub const SKY: u8 = 11;
pub const PEDESTRIAN: u8 = 12;
pub const RIDER: u8 = 13;
pub const CAR: u8 = 14;
pub const TRUCK: u8 = 15;
pub const BUS: u8 = 16;
pub const MOTORCYCLE: u8 = 18;
pub const BICYCLE: u8 = 19;
pub const STATIC: u8 = 20;
pub const DYNAMIC: u8 = 21;
pub const OTHER: u8 = 22;
pub const ROAD_LINE: u8 = 24;
/// In a query, every tag.
pub const ANY: u8 = 255;

/// By tag, as in `carla.CityObjectLabel`. Only UE5 has the last.
#[rustfmt::skip]
const NAMES: [&str; 30] = [
    "NONE", "Roads", "Sidewalks", "Buildings", "Walls", "Fences", "Poles", "TrafficLight",
    "TrafficSigns", "Vegetation", "Terrain", "Sky", "Pedestrians", "Rider", "Car", "Truck", "Bus",
    "Train", "Motorcycle", "Bicycle", "Static", "Dynamic", "Other", "Water", "RoadLines", "Ground",
    "Bridge", "RailTrack", "GuardRail", "Rock",
];

impl Dialect {
    /// The name of each tag, from 0 on.
    pub fn tag_names(self) -> &'static [&'static str] {
        &NAMES[..NAMES.len() - usize::from(!self.is_ue5())]
    }
}
