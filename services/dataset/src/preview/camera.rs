//! One picture with its masks, the lidar's points and the boxes.

use glam::{UVec2, Vec2, Vec3A};
use image::imageops::{FilterType, resize};

use super::{
    World,
    canvas::{Canvas, PAPER, WHITE, colour, mix},
};
use crate::{
    Result,
    labels::{PictureLabels, solid::Solid},
    scene::{Entry, Scene, Sensor},
};

/// The distance at which a lidar's point has the colour of the far ones.
const FAR_METRES: f32 = 50.0;
const NEAR_AND_FAR: [[u8; 3]; 2] = [[120, 255, 235], [70, 90, 255]];
/// A narrower box gets no name, in pixels.
const NAMED_WIDTH: f32 = 28.0;

/// At most of the size `room`. The third of `camera` is the track of its parent.
pub(super) fn draw(
    scene: &Scene,
    (sensor, entry, carrier): (&Sensor, &Entry, Option<u64>),
    labels: Option<&PictureLabels>,
    world: &World<'_>,
    room: UVec2,
) -> Result<Canvas> {
    let mut picture = scene.picture(&entry.file, sensor)?.into_rgb8();
    if let Some(PictureLabels { mask, objects }) = labels {
        let mut tints = vec![None; 1 << 16];
        objects
            .iter()
            .filter(|it| it.pixels > 0)
            .for_each(|it| tints[usize::from(it.mask_id)] = Some(colour(it.class)));
        for (pixel, id) in picture.pixels_mut().zip(scene.mask(mask, sensor)?) {
            pixel.0 = tints[usize::from(id)].map_or(pixel.0, |tint| mix(pixel.0, tint, 0.35));
        }
    }
    let full = UVec2::from(sensor.size).as_vec2();
    let scale = (room.as_vec2() / full).min_element();
    let size = (full * scale).round().as_uvec2().max(UVec2::ONE);
    let mut canvas = Canvas(resize(&picture, size.x, size.y, FilterType::Triangle));

    if let Some(camera) = sensor.pinhole() {
        let (inward, place) =
            (entry.pose.affine().inverse(), |at: Vec3A| camera.project(at) * scale);
        let points = world.lidar.iter().map(|point| inward.transform_point3(*point).as_vec3a());
        for point in points.filter(|point| point.x > 0.0) {
            let [near, far] = NEAR_AND_FAR;
            canvas.dot(place(point), 1, mix(near, far, point.length() / FAR_METRES));
        }
        let mut names = Vec::new();
        for object in &world.objects {
            let label =
                labels.map(|all| all.objects.iter().find(|it| it.track_id == object.track_id));
            let visible_box = label.flatten().and_then(|it| it.visible_box);
            if visible_box.is_none() && (labels.is_some() || Some(object.track_id) == carrier) {
                continue;
            }
            let corners = Solid::new(object.bounds, inward).corners();
            for (from, to) in (0..8)
                .flat_map(|from| [1, 2, 4].map(|bit| (from, from | bit)))
                .filter(|(a, b)| a != b)
            {
                let ends = camera.clip(&[corners[from], corners[to]]);
                for pair in ends.windows(2) {
                    canvas.line(place(pair[0]), place(pair[1]), colour(object.class));
                }
            }
            let shown = visible_box.map(|bounds| bounds.map(|at| at as f32 * scale));
            names.extend(
                shown
                    .filter(|[left, _, right, _]| right - left >= NAMED_WIDTH)
                    .map(|it| (it, object.class)),
            );
        }
        for ([left, top, ..], class) in names {
            canvas.text(Vec2::new(left, (top - 16.0).max(0.0)), class.name(), PAPER, colour(class));
        }
    }
    canvas.text(Vec2::ZERO, &format!(" {} ", sensor.id), WHITE, PAPER);
    Ok(canvas)
}
