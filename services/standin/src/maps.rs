//! The towns. Under every name lies the same flat ground with one straight road along x, two lanes each way.

use carlad_wire::{MapInfo, Rotation, Transform, Vec3, tag};

use crate::dialect::Build;
use crate::options::Switches;

pub(crate) const DEFAULT: &str = "Town10HD_Opt";
const FOLDER: &str = "/Game/Carla/Maps/";
const LANE_WIDTH: f32 = 3.5;
const TOWNS: [&str; 15] = [
    "Town01",
    "Town01_Opt",
    "Town02",
    "Town02_Opt",
    "Town03",
    "Town03_Opt",
    "Town04",
    "Town04_Opt",
    "Town05",
    "Town05_Opt",
    "Town10HD",
    DEFAULT,
    "Town11",
    "Town12",
    "Town13",
];

/// Whether CARLA streams it in tiles.
pub(crate) fn is_large(town: &str) -> bool {
    matches!(town, "Town11" | "Town12" | "Town13")
}

/// Of the small towns, 1.0 has only the layered ones.
fn towns(build: Build) -> impl Iterator<Item = &'static str> {
    let has = move |town: &&str| build != Build::V1_0 || town.ends_with("_Opt") || is_large(town);
    TOWNS.into_iter().filter(has)
}

/// UE5 since May 2026 knows maps only by their short names.
fn folder(build: Build) -> &'static str {
    if build.is_ue5_dev() { "" } else { FOLDER }
}

/// The answer to `get_available_maps`.
pub(crate) fn list(switches: &Switches) -> Vec<String> {
    let listed = towns(switches.build).filter(|_| !switches.unlisted_maps);
    listed.map(|town| format!("{}{town}", folder(switches.build))).collect()
}

/// Takes a short name or a listed path. Like CARLA, it refuses the spelling that `get_map_info` gives.
pub(crate) fn find(build: Build, name: &str) -> Option<&'static str> {
    let name = name.strip_prefix(folder(build)).unwrap_or(name);
    towns(build).find(|town| town.eq_ignore_ascii_case(name))
}

pub(crate) fn info(town: &str) -> MapInfo {
    let lanes = [(0.5, 0.0), (1.5, 0.0), (-0.5, 180.0), (-1.5, 180.0)];
    let spawn_points = lanes.into_iter().flat_map(|(lane, yaw)| {
        (0..10u8).map(move |row| {
            Transform::new(
                Vec3::new(20.0 * f32::from(row), lane * LANE_WIDTH, 0.3),
                Rotation::new(0.0, yaw, 0.0),
            )
        })
    });
    MapInfo { name: format!("Carla/Maps/{town}"), spawn_points: spawn_points.collect() }
}

pub(crate) fn open_drive(town: &str) -> String {
    let [outer_left, left, right, outer_right] = [2, 1, -1, -2].map(|id| {
        format!(
            r#"<lane id="{id}" type="driving" level="false"><width sOffset="0" a="{LANE_WIDTH}" b="0" c="0" d="0"/></lane>"#
        )
    });
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<OpenDRIVE>
  <header revMajor="1" revMinor="4" name="{town}" vendor="carlad stand-in">
    <geoReference><![CDATA[+proj=tmerc +lat_0=0 +lon_0=0]]></geoReference>
  </header>
  <road name="Main" length="1000" id="0" junction="-1">
    <planView><geometry s="0" x="-400" y="0" hdg="0" length="1000"><line/></geometry></planView>
    <elevationProfile><elevation s="0" a="0" b="0" c="0" d="0"/></elevationProfile>
    <lanes>
      <laneOffset s="0" a="0" b="0" c="0" d="0"/>
      <laneSection s="0">
        <left>{outer_left}{left}</left>
        <center><lane id="0" type="none" level="false"/></center>
        <right>{right}{outer_right}</right>
      </laneSection>
    </lanes>
  </road>
</OpenDRIVE>
"#
    )
}

/// The actors that every map owns, with their x and y.
pub(crate) const MAP_ACTORS: [(&str, f32, f32); 6] = [
    ("traffic.traffic_light", 50.0, 9.0),
    ("traffic.traffic_light", 50.0, -9.0),
    ("traffic.traffic_light", 150.0, 9.0),
    ("traffic.traffic_light", 150.0, -9.0),
    ("traffic.speed_limit.30", 25.0, 9.0),
    ("traffic.stop", 110.0, -9.0),
];

/// The meshes of `--standin-scenery`: tag, half sizes, x, y and yaw. The cars almost touch.
pub(crate) const SCENERY: [(u8, [f32; 3], [f32; 3]); 4] = [
    (tag::CAR, [2.2, 0.9, 0.75], [36.0, 11.0, 0.0]),
    (tag::CAR, [2.2, 0.9, 0.75], [40.5, 11.0, 0.0]),
    (tag::MOTORCYCLE, [1.0, 0.4, 0.55], [30.0, -10.0, 60.0]),
    (tag::DYNAMIC, [0.3, 0.3, 0.5], [22.0, -9.0, 30.0]),
];
