//! The fisheye cameras and the HSS lidar, which only the development builds have.

use super::attributes::{CAMERA, EFFECTS, LIDAR_LOSS, PLACED, TICK};
use crate::dialect::Build;

const FISHEYE: &str = "s:camera_model=perspective k0=0.0831 k1=0.0111 k2=0.0086 k3=0.0009 \
    focal_length=0.0 b:perspective=false b:equirectangular=false b:fov_mask=false \
    fov_fade_size=0.0 longitude_offset=0.0";
const HSS: &str = "i:channels=128 range=200.0 rotation_frequency=20.0 upper_fov=12.9 \
    lower_fov=-12.5 horizontal_fov=120.0 horizontal_resolution=0.1";

/// Blueprints, each with the distance of its sensor index from the world state's.
const UE4: [(&str, u64); 6] = [
    ("sensor.camera.rgb.wide_angle_lens", 1),
    ("sensor.camera.depth.wide_angle_lens", 2),
    ("sensor.camera.normals.wide_angle_lens", 3),
    ("sensor.camera.instance_segmentation.wide_angle_lens", 4),
    ("sensor.camera.semantic_segmentation.wide_angle_lens", 5),
    ("sensor.lidar.hss_lidar", 10),
];
const UE5: [(&str, u64); 5] = [
    ("sensor.camera.rgb_fisheye", 1),
    ("sensor.camera.depth_fisheye", 2),
    ("sensor.camera.instance_segmentation_fisheye", 3),
    ("sensor.camera.semantic_segmentation_fisheye", 4),
    ("sensor.lidar.hss_lidar", 7),
];

fn of(build: Build) -> &'static [(&'static str, u64)] {
    match build {
        _ if build.is_development() => &UE4,
        _ if build.is_ue5_dev() => &UE5,
        _ => &[],
    }
}

/// Each blueprint with its lists of attributes.
pub(super) fn blueprints(build: Build) -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    of(build).iter().map(|&(id, _)| {
        let lists = match id {
            _ if id.starts_with("sensor.lidar.") => vec![PLACED, TICK, HSS, LIDAR_LOSS],
            _ if id.starts_with("sensor.camera.rgb") => {
                vec![PLACED, TICK, CAMERA, FISHEYE, EFFECTS]
            }
            _ => vec![PLACED, TICK, CAMERA, FISHEYE],
        };
        (id, lists)
    })
}

/// The index in the headers of a variant's messages.
pub(crate) fn sensor_index(build: Build, blueprint: &str) -> Option<u64> {
    let (_, distance) = of(build).iter().find(|(id, _)| *id == blueprint)?;
    Some(build.layout().world_state_index() + distance)
}
