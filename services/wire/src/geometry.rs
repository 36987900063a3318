//! Geometry in CARLA's convention, which is Unreal's: left-handed, x forward, y right, z up.

use std::array::from_fn;
use std::ops::{Add, Mul, Neg, Sub};

use serde::{Serialize, Serializer};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::array::or_default;

array_struct! {
    #[derive(Copy, FromBytes, IntoBytes, Immutable)]
    #[repr(C)]
    pub struct Vec3 {
        pub x: f32,
        pub y: f32,
        pub z: f32,
    }
}

impl Vec3 {
    pub const fn new(x: f32, y: f32, z: f32) -> Self {
        Self { x, y, z }
    }

    pub fn dot(self, other: Self) -> f32 {
        self.x * other.x + self.y * other.y + self.z * other.z
    }

    pub fn length(self) -> f32 {
        self.dot(self).sqrt()
    }
}

impl From<[f32; 3]> for Vec3 {
    fn from([x, y, z]: [f32; 3]) -> Self {
        Self { x, y, z }
    }
}

impl From<Vec3> for [f32; 3] {
    fn from(v: Vec3) -> Self {
        [v.x, v.y, v.z]
    }
}

impl Add for Vec3 {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

impl Sub for Vec3 {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y, self.z - other.z)
    }
}

impl Mul<f32> for Vec3 {
    type Output = Self;
    fn mul(self, factor: f32) -> Self {
        Self::new(self.x * factor, self.y * factor, self.z * factor)
    }
}

impl Neg for Vec3 {
    type Output = Self;
    fn neg(self) -> Self {
        self * -1.0
    }
}

array_struct! {
    /// Degrees. Positive pitch looks up, yaw turns right, and roll lowers the right side.
    #[derive(Copy, FromBytes, IntoBytes, Immutable)]
    #[repr(C)]
    pub struct Rotation {
        pub pitch: f32,
        pub yaw: f32,
        pub roll: f32,
    }
}

/// Rotations are combined in double precision, so that recovering angles near a pole stays exact.
type Matrix = [[f64; 3]; 3];

impl Rotation {
    pub const fn new(pitch: f32, yaw: f32, roll: f32) -> Self {
        Self { pitch, yaw, roll }
    }

    /// Row-major. Its columns are the forward, right and up vectors.
    pub fn matrix(self) -> [[f32; 3]; 3] {
        self.precise_matrix().map(|row| row.map(|cell| cell as f32))
    }

    pub fn rotate(self, vector: Vec3) -> Vec3 {
        self.matrix().map(|row| Vec3::from(row).dot(vector)).into()
    }

    pub fn forward(self) -> Vec3 {
        self.rotate(Vec3::new(1.0, 0.0, 0.0))
    }

    pub fn inverse(self) -> Self {
        let matrix = self.precise_matrix();
        Self::from_matrix(from_fn(|row| from_fn(|column| matrix[column][row])))
    }

    /// The rotation of something that is turned by `child` within this rotation's frame.
    pub fn compose(self, child: Self) -> Self {
        let (a, b) = (self.precise_matrix(), child.precise_matrix());
        Self::from_matrix(from_fn(|i| from_fn(|j| (0..3).map(|k| a[i][k] * b[k][j]).sum())))
    }

    fn precise_matrix(self) -> Matrix {
        let [(sp, cp), (sy, cy), (sr, cr)] =
            [self.pitch, self.yaw, self.roll].map(|angle| f64::from(angle).to_radians().sin_cos());
        [
            [cp * cy, cy * sp * sr - sy * cr, -cy * sp * cr - sy * sr],
            [cp * sy, sy * sp * sr + cy * cr, cy * sr - sy * sp * cr],
            [sp, -cp * sr, cp * cr],
        ]
    }

    fn from_matrix(m: Matrix) -> Self {
        let level = m[0][0].hypot(m[1][0]);
        // Looking straight up or down, yaw and roll share an axis: give the whole turn to yaw.
        let (yaw, roll) = if level < 1e-9 {
            ((-m[0][1]).atan2(m[1][1]), 0.0)
        } else {
            (m[1][0].atan2(m[0][0]), (-m[2][1]).atan2(m[2][2]))
        };
        let [pitch, yaw, roll] = [m[2][0].atan2(level), yaw, roll].map(|a| a.to_degrees() as f32);
        Self { pitch, yaw, roll }
    }
}

array_struct! {
    /// A pose: maps points from its own frame into its parent's.
    #[derive(Copy, FromBytes, IntoBytes, Immutable)]
    #[repr(C)]
    pub struct Transform {
        pub location: Vec3,
        pub rotation: Rotation,
    }
}

impl Transform {
    pub const fn new(location: Vec3, rotation: Rotation) -> Self {
        Self { location, rotation }
    }

    pub fn transform_point(self, point: Vec3) -> Vec3 {
        self.location + self.rotation.rotate(point)
    }

    /// The pose, in this transform's parent frame, of something mounted at `child` on it.
    pub fn compose(self, child: Self) -> Self {
        Self::new(self.transform_point(child.location), self.rotation.compose(child.rotation))
    }

    pub fn inverse(self) -> Self {
        let rotation = self.rotation.inverse();
        Self::new(-rotation.rotate(self.location), rotation)
    }

    pub fn forward(self) -> Vec3 {
        self.rotation.forward()
    }

    /// Row-major and homogeneous, as the official client's `get_matrix()`.
    pub fn matrix(self) -> [[f32; 4]; 4] {
        let ([a, b, c], Vec3 { x, y, z }) = (self.rotation.matrix(), self.location);
        [[a[0], a[1], a[2], x], [b[0], b[1], b[2], y], [c[0], c[1], c[2], z], [0.0, 0.0, 0.0, 1.0]]
    }
}

/// A box in its actor's frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BoundingBox {
    pub location: Vec3,
    /// Half the size along each axis.
    pub extent: Vec3,
    pub rotation: Rotation,
    /// Absent on 0.9.15 and 0.10.0.
    pub actor_id: Option<u32>,
}

impl Serialize for BoundingBox {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.actor_id {
            Some(id) => (self.location, self.extent, self.rotation, id).serialize(serializer),
            None => (self.location, self.extent, self.rotation).serialize(serializer),
        }
    }
}

deserialize_array!(BoundingBox, |seq| BoundingBox {
    location: or_default(seq)?,
    extent: or_default(seq)?,
    rotation: or_default(seq)?,
    actor_id: or_default(seq)?,
});
