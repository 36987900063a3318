//! The sensors that send the payload of a [`SensorKind`] under a blueprint of their own.

use super::SensorKind::{self, *};

/// A lidar that covers its whole field of view in every frame.
pub const HSS_LIDAR: &str = "sensor.lidar.hss_lidar";

/// ue4-dev has called its fisheye cameras `wide_angle_lens`.
const VARIANTS: [(&str, SensorKind); 10] = [
    (HSS_LIDAR, Lidar),
    ("sensor.camera.rgb_fisheye", Rgb),
    ("sensor.camera.depth_fisheye", Depth),
    ("sensor.camera.instance_segmentation_fisheye", InstanceSegmentation),
    ("sensor.camera.semantic_segmentation_fisheye", SemanticSegmentation),
    ("sensor.camera.rgb.wide_angle_lens", Rgb),
    ("sensor.camera.depth.wide_angle_lens", Depth),
    ("sensor.camera.normals.wide_angle_lens", Normals),
    ("sensor.camera.instance_segmentation.wide_angle_lens", InstanceSegmentation),
    ("sensor.camera.semantic_segmentation.wide_angle_lens", SemanticSegmentation),
];

/// Each blueprint that is not its kind's own, with that kind.
pub fn sensor_variants() -> impl Iterator<Item = (&'static str, SensorKind)> {
    VARIANTS.into_iter()
}

/// Whether this blueprint is a camera that the pinhole model does not describe.
pub fn is_fisheye(blueprint: &str) -> bool {
    sensor_variants().any(|(id, kind)| id == blueprint && kind.is_camera())
}
