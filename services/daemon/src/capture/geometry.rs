//! Poses of the API as transforms that can be combined.

use carlad_api::v1;
use carlad_wire::Transform;

use crate::convert;

/// A pose that is unset, or that the simulator made of numbers that are not finite, is the origin.
pub(super) fn transform(pose: Option<v1::Pose>) -> Transform {
    pose.and_then(|pose| convert::transform(pose).ok()).unwrap_or_default()
}

/// The centre and the orientation of an actor's box.
pub(super) fn box_in_world(actor: &v1::Actor) -> Transform {
    let v1::BoundingBox { center, rotation, .. } = actor.bounding_box.unwrap_or_default();
    transform(actor.pose).compose(transform(Some(v1::Pose { location: center, rotation })))
}
