//! Vectors, poses and boxes as a dataset's JSON has them, in CARLA's axes.

use carlad_api::v1;
use carlad_wire::{BoundingBox, Rotation, Transform, Vec3};
use glam::{DAffine3, DVec3, Mat4};
use serde::{Deserialize, Serialize};

use crate::geometry::box_in_world;

/// A point or a vector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[allow(missing_docs, reason = "each name is its description")]
pub struct Xyz {
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

#[derive(Deserialize, Serialize)]
#[serde(remote = "Rotation")]
struct Angles {
    pitch: f32,
    yaw: f32,
    roll: f32,
}

/// Metres and degrees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[allow(missing_docs, reason = "each name is its description")]
pub struct Pose {
    pub location: Xyz,
    #[serde(with = "Angles")]
    pub rotation: Rotation,
}

/// A box in the world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Cuboid {
    /// Its centre.
    pub location: Xyz,
    /// How it is turned.
    #[serde(with = "Angles")]
    pub rotation: Rotation,
    /// Half its size along each of its axes.
    pub extent: Xyz,
}

impl Xyz {
    pub(crate) fn precise(self) -> DVec3 {
        DVec3::new(self.x.into(), self.y.into(), self.z.into())
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.precise().is_finite()
    }
}

impl Pose {
    /// From its own frame into its parent's.
    pub(crate) fn affine(self) -> DAffine3 {
        let matrix = Mat4::from_cols_array_2d(&Transform::from(self).matrix()).transpose();
        DAffine3::from_mat4(matrix.as_dmat4())
    }
}

impl Cuboid {
    /// An actor's own box.
    pub fn of_actor(actor: &v1::Actor) -> Self {
        let Transform { location, rotation } = box_in_world(actor);
        let extent = actor.bounding_box.and_then(|it| it.extent).map(Xyz::from);
        let extent = extent.filter(Xyz::is_finite).unwrap_or_default();
        Self { location: location.into(), rotation, extent }
    }

    pub(crate) fn pose(self) -> Pose {
        Pose { location: self.location, rotation: self.rotation }
    }

    pub(crate) fn volume(self) -> f64 {
        8.0 * self.extent.precise().element_product()
    }
}

/// A mirrored mesh has negative half sizes.
impl From<BoundingBox> for Cuboid {
    fn from(BoundingBox { location, extent, rotation, .. }: BoundingBox) -> Self {
        let extent = Vec3::from(<[f32; 3]>::from(extent).map(f32::abs)).into();
        Self { location: location.into(), rotation, extent }
    }
}

impl From<Vec3> for Xyz {
    fn from(Vec3 { x, y, z }: Vec3) -> Self {
        Self { x, y, z }
    }
}

impl From<Xyz> for Vec3 {
    fn from(Xyz { x, y, z }: Xyz) -> Self {
        Self { x, y, z }
    }
}

impl From<v1::Vector3> for Xyz {
    fn from(v1::Vector3 { x, y, z }: v1::Vector3) -> Self {
        Self { x: x as f32, y: y as f32, z: z as f32 }
    }
}

impl From<Option<v1::Pose>> for Pose {
    fn from(pose: Option<v1::Pose>) -> Self {
        let v1::Pose { location, rotation } = pose.unwrap_or_default();
        let v1::Rotation { pitch, yaw, roll } = rotation.unwrap_or_default();
        let rotation = Rotation::new(pitch as f32, yaw as f32, roll as f32);
        Self { location: location.unwrap_or_default().into(), rotation }
    }
}

impl From<Pose> for Transform {
    fn from(Pose { location, rotation }: Pose) -> Self {
        Self::new(location.into(), rotation)
    }
}
