//! How many points of a cloud lie in each box.

use glam::{UVec2, Vec2, Vec3A, Vec3Swizzles};
use serde::{Deserialize, Serialize};

use super::solid::Solid;
use crate::truth::{Class, Object, Pose};

/// A point this far outside a box counts as inside, so that rounding does not decide about a point
/// on its face. The exports with 3D boxes grow them by the same.
pub(crate) const MARGIN_METRES: f32 = 0.002;
/// The cells along each side of the grid that finds the boxes near a point.
const CELLS: u32 = 64;

/// One object in one cloud.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct CloudLabel {
    pub track_id: u64,
    pub class: Class,
    pub points: u32,
}

/// The objects that have any of the points of a sensor at `pose`.
pub(crate) fn label<'a>(
    points: impl Iterator<Item = Vec3A> + Clone,
    pose: Pose,
    objects: impl Iterator<Item = Object<'a>>,
) -> Vec<CloudLabel> {
    let reach = points.clone().fold(Vec2::ONE, |reach, point| reach.max(point.xy().abs()));
    let scale = CELLS as f32 / (2.0 * reach);
    let cell = |place: Vec2| ((place + reach) * scale).as_uvec2().min(UVec2::splat(CELLS - 1));
    let into_sensor = pose.affine().inverse();
    let (mut grid, mut boxes) = (vec![Vec::new(); (CELLS * CELLS) as usize], Vec::new());
    for Object { track_id, class, bounds, .. } in objects {
        let solid = Solid::new(bounds, into_sensor).grown(MARGIN_METRES);
        let corners = solid.corners().map(Vec3Swizzles::xy);
        let low = corners.into_iter().fold(Vec2::INFINITY, Vec2::min);
        let high = corners.into_iter().fold(Vec2::NEG_INFINITY, Vec2::max);
        if low.cmple(reach).all() && high.cmpge(-reach).all() {
            let (low, high) = (cell(low), cell(high));
            for index in (low.y..=high.y).flat_map(|y| (low.x..=high.x).map(move |x| y * CELLS + x))
            {
                grid[index as usize].push(boxes.len());
            }
            boxes.push((solid, CloudLabel { track_id, class, points: 0 }));
        }
    }
    for point in points {
        let UVec2 { x, y } = cell(point.xy());
        for &index in &grid[(y * CELLS + x) as usize] {
            let (solid, label) = &mut boxes[index];
            label.points += u32::from(solid.outside(point) <= 0.0);
        }
    }
    boxes.into_iter().map(|(_, label)| label).filter(|label| label.points > 0).collect()
}
