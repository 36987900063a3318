//! Converts between the API's poses and CARLA's transforms, which can be combined.

use carlad_api::v1;
use carlad_wire::{Rotation, Transform, Vec3};

/// A vector as the API has it.
pub fn vector_view(Vec3 { x, y, z }: Vec3) -> v1::Vector3 {
    v1::Vector3 { x: x.into(), y: y.into(), z: z.into() }
}

/// A rotation as the API has it.
pub fn rotation_view(Rotation { pitch, yaw, roll }: Rotation) -> v1::Rotation {
    v1::Rotation { pitch: pitch.into(), yaw: yaw.into(), roll: roll.into() }
}

/// A transform as the API has it.
pub fn pose_view(Transform { location, rotation }: Transform) -> v1::Pose {
    v1::Pose { location: Some(vector_view(location)), rotation: Some(rotation_view(rotation)) }
}

/// Fails with the pose's six numbers if any of them is not finite as an `f32`.
pub fn finite_transform(pose: v1::Pose) -> Result<Transform, [f32; 6]> {
    let v1::Vector3 { x, y, z } = pose.location.unwrap_or_default();
    let v1::Rotation { pitch, yaw, roll } = pose.rotation.unwrap_or_default();
    let numbers @ [x, y, z, pitch, yaw, roll] = [x, y, z, pitch, yaw, roll].map(|n| n as f32);
    if !numbers.iter().all(|number| number.is_finite()) {
        return Err(numbers);
    }
    Ok(Transform::new(Vec3::new(x, y, z), Rotation::new(pitch, yaw, roll)))
}

/// A pose that is unset, or that the simulator made of numbers that are not finite, is the origin.
pub fn transform(pose: Option<v1::Pose>) -> Transform {
    finite_transform(pose.unwrap_or_default()).unwrap_or_default()
}

/// The centre and the orientation of an actor's box.
pub fn box_in_world(actor: &v1::Actor) -> Transform {
    let v1::BoundingBox { center, rotation, .. } = actor.bounding_box.unwrap_or_default();
    transform(actor.pose).compose(transform(Some(v1::Pose { location: center, rotation })))
}
