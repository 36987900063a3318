//! Points and poses on CARLA's axes: x forward, y right, z up.

use std::ops::{Add, Mul};

/// A location or size in metres, or a rate where a field says so.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vector {
    pub x: f64,
    pub y: f64,
    pub z: f64,
}

impl Vector {
    /// The straight-line distance, height included.
    pub fn distance(self, other: Self) -> f64 {
        let (x, y, z) = (self.x - other.x, self.y - other.y, self.z - other.z);
        (x * x + y * y + z * z).sqrt()
    }

    pub fn length(self) -> f64 {
        self.distance(Self::default())
    }

    pub fn is_finite(self) -> bool {
        self.x.is_finite() && self.y.is_finite() && self.z.is_finite()
    }

    pub(crate) fn cross(self, Self { x, y, z }: Self) -> Self {
        [self.y * z - self.z * y, self.z * x - self.x * z, self.x * y - self.y * x].into()
    }
}

impl From<[f64; 3]> for Vector {
    fn from([x, y, z]: [f64; 3]) -> Self {
        Self { x, y, z }
    }
}

impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        [self.x + other.x, self.y + other.y, self.z + other.z].into()
    }
}

impl Mul<f64> for Vector {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        [self.x * factor, self.y * factor, self.z * factor].into()
    }
}

/// An orientation in degrees.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rotation {
    pub pitch: f64,
    pub yaw: f64,
    pub roll: f64,
}

impl Rotation {
    /// The degrees by which the angle that differs most differs, the short way round.
    pub fn largest_turn(self, to: Self) -> f64 {
        let pairs = [(self.pitch, to.pitch), (self.yaw, to.yaw), (self.roll, to.roll)];
        pairs.map(|(from, to)| shorter_turn(from, to).abs()).into_iter().fold(0.0, f64::max)
    }
}

/// Where an actor is and which way it faces.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pose {
    pub location: Vector,
    pub rotation: Rotation,
}

impl Pose {
    /// The pose that lies this share of the way to another.
    pub(crate) fn blend(self, to: Self, share: f64) -> Self {
        let angle = |from: f64, to: f64| shorter_turn(0.0, from + share * shorter_turn(from, to));
        let rotation = Rotation {
            pitch: angle(self.rotation.pitch, to.rotation.pitch),
            yaw: angle(self.rotation.yaw, to.rotation.yaw),
            roll: angle(self.rotation.roll, to.rotation.roll),
        };
        Self { location: self.location * (1.0 - share) + to.location * share, rotation }
    }
}

/// The degrees from one angle to another, from -180 to 180.
pub(crate) fn shorter_turn(from: f64, to: f64) -> f64 {
    (to - from + 180.0).rem_euclid(360.0) - 180.0
}

/// A box in an actor's own frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BoundingBox {
    pub center: Vector,
    /// Half the size along each axis.
    pub extent: Vector,
}
