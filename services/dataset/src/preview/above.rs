//! The boxes and the points from above, with the vehicle's heading upwards.

use glam::{DAffine3, UVec2, Vec2, Vec3A};

use super::{
    World,
    canvas::{Canvas, GREY, WHITE, colour, mix},
};
use crate::{labels::solid::Solid, truth::Pose};

const GROUND: [u8; 3] = [28, 31, 40];
const LIDAR: [u8; 3] = [120, 215, 235];
const RADAR: [u8; 3] = [255, 70, 70];
/// From the middle to the nearest edge.
const REACH_METRES: f32 = 45.0;
const RING_METRES: f32 = 20.0;

pub(super) fn draw(world: &World<'_>, centre: Pose, ego: Option<u64>, size: UVec2) -> Canvas {
    let level = DAffine3::from_translation(centre.location.precise())
        * DAffine3::from_rotation_z(f64::from(centre.rotation.yaw).to_radians());
    let (inward, middle) = (level.inverse(), size.as_vec2() / 2.0);
    let scale = middle.min_element() / REACH_METRES;
    let place = |point: Vec3A| middle + Vec2::new(point.y, -point.x) * scale;

    let mut canvas = Canvas::new(size, GROUND);
    for metres in [RING_METRES, 2.0 * RING_METRES] {
        canvas.circle(middle, metres * scale, mix(GROUND, GREY, 0.4));
    }
    for point in world.lidar.iter().map(|point| inward.transform_point3(*point).as_vec3a()) {
        // The ground is faint, so that what stands on it shows.
        canvas.dot(place(point), 1, mix(GROUND, LIDAR, (0.7 + point.z / 2.0).max(0.35)));
    }
    for point in &world.radar {
        canvas.dot(place(inward.transform_point3(*point).as_vec3a()), 2, RADAR);
    }
    for object in &world.objects {
        let solid = Solid::new(object.bounds, inward);
        let colour = if Some(object.track_id) == ego { WHITE } else { colour(object.class) };
        let corners = solid.corners().map(place);
        for [from, to] in [[0, 1], [1, 3], [3, 2], [2, 0]] {
            canvas.line(corners[from], corners[to], colour);
        }
        canvas.line(place(solid.centre()), corners[1].midpoint(corners[3]), colour);
    }
    canvas.text(Vec2::ZERO, &format!(" from above, rings every {RING_METRES} m "), WHITE, GROUND);
    canvas
}
