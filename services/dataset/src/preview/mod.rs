//! One frame of a folder on one sheet: its pictures with boxes and lidar, and a view from above.

mod above;
mod camera;
mod canvas;

use std::{collections::BTreeSet, path::Path, sync::atomic::AtomicBool};

use carlad_wire::{SensorKind, short_map_name};
use glam::{DVec3, UVec2, Vec2};

use self::canvas::{Canvas, GREY, PAPER, WHITE, colour};
use crate::{
    Error, Result,
    scene::{Frame, Scene, Sensor},
    truth::{Class, Object},
};

const MAX_CAMERAS: usize = 12;
const GAP: u32 = 4;
const FOOTER: u32 = 24;

/// What one frame has in the world, in CARLA's axes.
struct World<'a> {
    objects: Vec<Object<'a>>,
    lidar: Vec<DVec3>,
    radar: Vec<DVec3>,
}

/// A PNG file. Without `index`, it shows the frame in which the cameras see the most.
pub fn preview(folder: &Path, index: Option<u64>, stop: &AtomicBool) -> Result<Vec<u8>> {
    let scene = Scene::open(folder)?;
    let index = index.map_or_else(|| fullest_frame(&scene, stop), Ok)?;
    let is_wanted = |frame: &Result<Frame<'_>>| !frame.as_ref().is_ok_and(|it| it.index != index);
    let frame = scene.frames()?.find(is_wanted).ok_or_else(|| {
        let count = scene.manifest.frame_count;
        Error::unfit(folder, format!("has no frame {index}; it has {count}, counted from 0"))
    })??;
    let (measured, truth, labels) = (frame.measurements()?, frame.truth()?, frame.labels()?);
    let entries = Vec::from_iter(
        scene.sensors.iter().filter_map(|it| Some((it, measured.sensors.get(&it.id)?))),
    );

    let objects = truth.objects(&frame.map_objects).collect();
    let mut world = World { objects, lidar: Vec::new(), radar: Vec::new() };
    for (sensor, entry) in
        entries.iter().filter(|(it, _)| it.kind.is_lidar() || it.kind == SensorKind::Radar)
    {
        let (cloud, pose) = (scene.cloud(&entry.file)?, entry.pose.affine());
        let points = if sensor.kind.is_lidar() { &mut world.lidar } else { &mut world.radar };
        points.extend(cloud.points().map(|point| pose.transform_point3(point.as_dvec3())));
    }

    let mut cameras = Vec::from_iter(entries.iter().copied().filter(|(it, _)| takes_pictures(it)));
    if cameras.iter().any(|(it, _)| it.kind == SensorKind::Rgb) {
        cameras.retain(|(it, _)| it.kind == SensorKind::Rgb);
    }
    cameras.truncate(MAX_CAMERAS);
    let (columns, tile) = grid(&Vec::from_iter(cameras.iter().map(|(it, _)| *it)));
    let height = (cameras.len() as u32).div_ceil(columns.max(1)) * (tile.y + GAP);
    let (left, height) = (columns * (tile.x + GAP), height.saturating_sub(GAP).max(480));
    let above_size = UVec2::new(height.clamp(480, 640), height);

    let mut sheet = Canvas::new(UVec2::new(left + above_size.x, height + FOOTER), PAPER);
    let carriers = scene.carriers()?;
    for (place, (sensor, entry)) in (0..).zip(&cameras) {
        let carrier = sensor.carrier(&carriers);
        let drawn = camera::draw(
            &scene,
            (sensor, entry, carrier),
            labels.cameras.get(&sensor.id),
            &world,
            tile,
        )?;
        sheet.paste(&drawn, UVec2::new(place % columns, place / columns) * (tile + GAP));
    }
    let ego = world.objects.iter().find(|it| carriers.values().any(|track| *track == it.track_id));
    let centre = ego.map(|it| it.bounds.pose()).or(entries.first().map(|(_, entry)| entry.pose));
    let drawn =
        above::draw(&world, centre.unwrap_or_default(), ego.map(|it| it.track_id), above_size);
    sheet.paste(&drawn, UVec2::new(left, 0));

    let map = short_map_name(&scene.manifest.map);
    let mut at = Vec2::new(8.0, (height + 5) as f32);
    at.x = sheet.text(at, &format!("{map}  frame {index}  {:.2} s", measured.time), WHITE, PAPER)
        + 24.0;
    for class in BTreeSet::from_iter(world.objects.iter().map(|it| it.class)) {
        at.x = sheet.text(at, class.name(), colour(class), PAPER) + 12.0;
    }
    if !scene.has_labels() {
        sheet.text(at + Vec2::X * 12.0, "no labels", GREY, PAPER);
    }
    sheet.png()
}

fn takes_pictures(sensor: &Sensor) -> bool {
    sensor.kind.is_camera() && !matches!(sensor.kind, SensorKind::OpticalFlow | SensorKind::Dvs)
}

/// The columns, and the size of a picture's place.
fn grid(cameras: &[&Sensor]) -> (u32, UVec2) {
    let (columns, width) = match cameras.len() {
        0 => (0, 0),
        1 => (1, 960),
        2 => (1, 720),
        3 | 4 => (2, 560),
        _ => (3, 480),
    };
    let heights = cameras.iter().map(|it| {
        (u64::from(width) * u64::from(it.size[1]) / u64::from(it.size[0].max(1))).min(width.into())
    });
    (columns, UVec2::new(width, heights.max().unwrap_or(0).max(1) as u32))
}

/// Of the frames with the most measurements, the one in which vehicles and walkers show best, or
/// else the one in the middle.
fn fullest_frame(scene: &Scene, stop: &AtomicBool) -> Result<u64> {
    let score = |frame: &Frame<'_>| {
        let labels = frame.labels()?;
        let seen = labels
            .cameras
            .values()
            .flat_map(|it| &it.objects)
            .filter(|it| it.class <= Class::Pedestrian);
        let size: u64 = seen.map(|it| u64::from(it.pixels.isqrt().min(60))).sum();
        let off_middle = std::cmp::Reverse(frame.index.abs_diff(scene.manifest.frame_count / 2));
        Ok((frame.measurements()?.sensors.len(), size, off_middle, frame.index))
    };
    let mut best = None;
    scene.each_frame(stop, score, |scored| {
        best = best.max(Some(scored));
        Ok(())
    })?;
    Ok(best.map_or(0, |(.., index)| index))
}
