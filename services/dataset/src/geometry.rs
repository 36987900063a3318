//! Poses of the API as transforms that can be combined.

use carlad_api::v1;
use carlad_wire::{Rotation, Transform, Vec3};

/// A pose that is unset, or that the simulator made of numbers that are not finite, is the origin.
pub(crate) fn transform(pose: Option<v1::Pose>) -> Transform {
    let v1::Pose { location, rotation } = pose.unwrap_or_default();
    let v1::Vector3 { x, y, z } = location.unwrap_or_default();
    let v1::Rotation { pitch, yaw, roll } = rotation.unwrap_or_default();
    let numbers @ [x, y, z, pitch, yaw, roll] = [x, y, z, pitch, yaw, roll].map(|n| n as f32);
    if !numbers.iter().all(|number| number.is_finite()) {
        return Transform::default();
    }
    Transform::new(Vec3::new(x, y, z), Rotation::new(pitch, yaw, roll))
}

pub(crate) fn to_pose(Transform { location, rotation }: Transform) -> v1::Pose {
    let [x, y, z] = [location.x, location.y, location.z].map(f64::from);
    let [pitch, yaw, roll] = [rotation.pitch, rotation.yaw, rotation.roll].map(f64::from);
    let (location, rotation) = (v1::Vector3 { x, y, z }, v1::Rotation { pitch, yaw, roll });
    v1::Pose { location: Some(location), rotation: Some(rotation) }
}

/// The centre and the orientation of an actor's box.
pub(crate) fn box_in_world(actor: &v1::Actor) -> Transform {
    let v1::BoundingBox { center, rotation, .. } = actor.bounding_box.unwrap_or_default();
    transform(actor.pose).compose(transform(Some(v1::Pose { location: center, rotation })))
}
