//! Upright boxes, and whether two of them overlap.

use carlad_wire::Vec3;

/// Metres between two boxes that have just been parted.
const CLEARANCE: f32 = 0.01;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Volume {
    pub centre: Vec3,
    pub yaw: f32,
    /// Half sizes.
    pub extent: Vec3,
}

/// The level unit vector with this yaw.
pub(crate) fn heading(yaw: f32) -> Vec3 {
    let (sin, cos) = yaw.to_radians().sin_cos();
    Vec3::new(cos, sin, 0.0)
}

impl Volume {
    /// They overlap unless one of their edges, or the vertical, separates them.
    pub fn overlaps(&self, other: &Self) -> bool {
        let gap = other.centre - self.centre;
        let (own, others) = (self.extent, other.extent);
        if gap.x.abs().max(gap.y.abs()) > own.x + own.y + others.x + others.y {
            return false;
        }
        let mut axes =
            self.edges().into_iter().chain(other.edges()).chain([Vec3::new(0.0, 0.0, 1.0)]);
        axes.all(|axis| gap.dot(axis).abs() < self.reach(axis) + other.reach(axis))
    }

    /// The shortest shift to its left or right after which it can go straight past `other`.
    pub fn way_past(&self, other: &Self) -> Vec3 {
        let [_, right] = self.edges();
        let beside = (other.centre - self.centre).dot(right);
        right
            * (self.reach(right) + other.reach(right) - beside.abs() + CLEARANCE).copysign(-beside)
    }

    fn edges(&self) -> [Vec3; 2] {
        [heading(self.yaw), heading(self.yaw + 90.0)]
    }

    /// How far it reaches from its centre along a level or an upward unit vector.
    fn reach(&self, axis: Vec3) -> f32 {
        let ([along, across], Vec3 { x, y, z }) = (self.edges(), self.extent);
        x * along.dot(axis).abs() + y * across.dot(axis).abs() + z * axis.z
    }
}
