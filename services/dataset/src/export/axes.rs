//! From CARLA's axes, in which y points right, to those of the exports, in which it points left.

use glam::{DAffine3, DMat3, DVec3};

use crate::{
    scene::{Entry, Sensor},
    truth::Pose,
};

const MIRROR: DVec3 = DVec3::new(1.0, -1.0, 1.0);

/// Leads from a camera's optical frame, with x right, y down and z ahead, into one with x ahead.
pub(super) const OPTICAL: DAffine3 = turned(DMat3::from_cols(DVec3::NEG_Y, DVec3::NEG_Z, DVec3::X));

pub(super) const fn turned(matrix3: DMat3) -> DAffine3 {
    DAffine3 { matrix3, translation: DVec3::ZERO }
}

/// Works both ways.
pub(super) fn mirrored(pose: DAffine3) -> DAffine3 {
    DAffine3::from_scale(MIRROR) * pose * DAffine3::from_scale(MIRROR)
}

pub(super) fn pose(pose: Pose) -> DAffine3 {
    mirrored(pose.affine())
}

pub(super) fn vector(vector: DVec3) -> DVec3 {
    vector * MIRROR
}

/// Where a sensor's parent was when it measured. Without a parent, that is the origin.
pub(super) fn parent_pose(sensor: &Sensor, entry: &Entry) -> DAffine3 {
    pose(entry.pose) * pose(sensor.mount).inverse()
}
