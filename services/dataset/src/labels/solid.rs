//! A box as a sensor sees it: in the sensor's frame, and through a pinhole.

use glam::{Affine3A, BVec3, DAffine3, Vec2, Vec3, Vec3A, vec3a};

use crate::truth::Cuboid;

/// A camera without distortion, whose axis goes through the middle of its picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pinhole {
    pub width: u32,
    pub height: u32,
    /// In pixels.
    pub focal: f32,
}

impl Pinhole {
    pub(crate) fn size(self) -> Vec2 {
        Vec2::new(self.width as f32, self.height as f32)
    }

    /// Through the middle of a pixel, with a depth of 1.
    pub(crate) fn ray(self, column: u32, row: u32) -> Vec3A {
        let off = (Vec2::new(column as f32, row as f32) + 0.5 - self.size() / 2.0) / self.focal;
        vec3a(1.0, off.x, -off.y)
    }

    /// In pixels from the top left corner. The point must not be behind the camera.
    pub(crate) fn project(self, point: Vec3A) -> Vec2 {
        self.size() / 2.0 + Vec2::new(point.y, -point.z) * (self.focal / point.x.max(1e-6))
    }

    /// The inward normals of the four planes that bound the view. They meet in the camera.
    fn sides(self) -> [Vec3A; 4] {
        let Vec2 { x: wide, y: high } = self.size() / 2.0 / self.focal;
        [vec3a(wide, 1., 0.), vec3a(wide, -1., 0.), vec3a(high, 0., 1.), vec3a(high, 0., -1.)]
            .map(Vec3A::normalize)
    }

    /// The part of a convex polygon, or of a line, that is in view.
    pub(crate) fn clip(self, corners: &[Vec3A]) -> Vec<Vec3A> {
        self.sides().iter().fold(corners.to_vec(), |corners, side| {
            let mut kept = Vec::with_capacity(corners.len() + 1);
            for (from, to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
                let (before, after) = (side.dot(*from), side.dot(*to));
                kept.extend((before >= 0.0).then_some(*from));
                if (before >= 0.0) != (after >= 0.0) {
                    kept.push(from.lerp(*to, before / (before - after)));
                }
            }
            kept
        })
    }
}

/// The part of a box that is in view.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outline {
    /// The top left corner of its projection, in pixels.
    pub low: Vec2,
    pub high: Vec2,
    /// Its share of the box's volume.
    pub share: f32,
}

/// A box in a sensor's frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Solid {
    outward: Affine3A,
    inward: Affine3A,
    pub extent: Vec3A,
}

impl Solid {
    /// `into_sensor` leads from the world into the sensor's frame.
    pub(crate) fn new(bounds: Cuboid, into_sensor: DAffine3) -> Self {
        Self::at(into_sensor * bounds.pose().affine(), bounds.extent.precise().as_vec3a())
    }

    pub(crate) fn at(pose: DAffine3, extent: Vec3A) -> Self {
        Self { outward: narrow(pose), inward: narrow(pose.inverse()), extent }
    }

    pub(crate) fn grown(self, metres: f32) -> Self {
        Self { extent: self.extent + metres, ..self }
    }

    pub(crate) fn centre(&self) -> Vec3A {
        self.outward.translation
    }

    /// Bit 0 of an index is set for the front, bit 1 for the right and bit 2 for the top.
    pub(crate) fn corners(&self) -> [Vec3A; 8] {
        std::array::from_fn(|index| {
            let positive = BVec3::new(index & 1 != 0, index & 2 != 0, index & 4 != 0);
            let signs = Vec3::select(positive, Vec3::ONE, Vec3::NEG_ONE);
            self.outward.transform_point3a(Vec3A::from(signs) * self.extent)
        })
    }

    /// How far a point is beyond the face that it is furthest beyond. Negative inside.
    pub(crate) fn outside(&self, point: Vec3A) -> f32 {
        (self.inward.transform_point3a(point).abs() - self.extent).max_element()
    }

    /// The multiple of a ray from the sensor at which it enters the box.
    pub(crate) fn enter(&self, ray: Vec3A) -> Option<f32> {
        let (from, step) = (self.inward.translation, self.inward.transform_vector3a(ray).recip());
        let (a, b) = ((-self.extent - from) * step, (self.extent - from) * step);
        let (near, far) = (a.min(b).max_element().max(0.0), a.max(b).min_element());
        (near <= far).then_some(near)
    }

    /// `None` if no part is in view. A box that crosses the camera's plane is no special case.
    pub(crate) fn outline(&self, camera: Pinhole) -> Option<Outline> {
        if camera.sides().iter().any(|side| side.dot(self.centre()) < -self.extent.length()) {
            return None;
        }
        let (corners, mut low, mut high, mut volume) =
            (self.corners(), Vec2::INFINITY, Vec2::NEG_INFINITY, 0.0);
        for (axis, [a, b]) in [[2, 4], [4, 1], [1, 2]].into_iter().enumerate() {
            for (first, sign) in [(0, -1.0), (1 << axis, 1.0)] {
                let face = camera.clip(&[0, a, a + b, b].map(|step| corners[first + step]));
                for pixel in face.iter().map(|corner| camera.project(*corner)) {
                    (low, high) = (low.min(pixel), high.max(pixel));
                }
                // The pyramids from the camera to the faces add up to the part in view.
                let height = self.extent[axis] - sign * self.inward.translation[axis];
                volume += area(&face) * height / 3.0;
            }
        }
        let [low, high] = [low, high].map(|pixel| pixel.max(Vec2::ZERO).min(camera.size()));
        let whole = 8.0 * self.extent.element_product();
        let share = if whole > 0.0 { (volume / whole).clamp(0.0, 1.0) } else { 1.0 };
        low.cmplt(high).all().then_some(Outline { low, high, share })
    }
}

/// Single precision is enough between two frames that are near each other.
pub(crate) fn narrow(pose: DAffine3) -> Affine3A {
    Affine3A::from_mat3_translation(pose.matrix3.as_mat3(), pose.translation.as_vec3())
}

fn area(polygon: &[Vec3A]) -> f32 {
    let fan = polygon.windows(2).map(|edge| (edge[0] - polygon[0]).cross(edge[1] - polygon[0]));
    fan.sum::<Vec3A>().length() / 2.0
}

#[cfg(test)]
mod tests {
    use glam::DVec3;

    use super::*;

    const CAMERA: Pinhole = Pinhole { width: 200, height: 200, focal: 100.0 };

    fn outline(centre: [f64; 3], extent: [f32; 3]) -> Option<([f32; 4], f32)> {
        let solid = Solid::at(DAffine3::from_translation(DVec3::from(centre)), extent.into());
        let Outline { low, high, share } = solid.outline(CAMERA)?;
        Some(([low.x, low.y, high.x, high.y].map(f32::round), (share * 1e4).round() / 1e4))
    }

    #[test]
    fn a_box_is_whole_in_view_halved_by_the_edge_or_out_of_view() {
        assert_eq!(outline([11.0, 0.0, 0.0], [1.0; 3]), Some(([90., 90., 110., 110.], 1.0)));
        assert_eq!(outline([11.0, 11.0, 0.0], [1.0; 3]), Some(([183., 90., 200., 110.], 0.5)));
        assert_eq!(outline([11.0, 13.1, 0.0], [1.0; 3]), None);
        assert_eq!(outline([-11.0, 0.0, 0.0], [1.0; 3]), None);
    }

    #[test]
    fn a_box_that_crosses_the_cameras_plane_is_cut_and_not_mirrored() {
        // From 4 m behind to 4 m ahead, and 1 to 2 m to the right: 2.5 of its 8 m are in view.
        let beside = outline([0.0, 1.5, 0.0], [4.0, 0.5, 0.5]);
        assert_eq!(beside, Some(([125., 50., 200., 150.], 0.3125)));
        let around = outline([0.0; 3], [1.0; 3]);
        assert_eq!(around, Some(([0., 0., 200., 200.], 0.1667)));
    }
}
