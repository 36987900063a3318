//! Upright boxes, and whether two of them overlap.

use carlad_wire::Vec3;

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
        let [a, b] = [self, other].map(|it| [heading(it.yaw), heading(it.yaw + 90.0)]);
        let reach = |[along, across]: [Vec3; 2], extent: Vec3, axis: Vec3| {
            extent.x * along.dot(axis).abs() + extent.y * across.dot(axis).abs() + extent.z * axis.z
        };
        let mut axes = a.into_iter().chain(b).chain([Vec3::new(0.0, 0.0, 1.0)]);
        axes.all(|axis| gap.dot(axis).abs() < reach(a, own, axis) + reach(b, others, axis))
    }
}
