//! KITTI's object and tracking sets: one camera, one lidar, and boxes in the camera's frame.

mod frames;
mod objects;
mod oxts;

use std::{collections::HashMap, io::Cursor};

use glam::Vec3A;

use self::{frames::Frames, objects::Row};
use super::{Export, Source, Written, axes, pictures::extension, split::Split};
use crate::{
    Error, Result,
    folder::{FRAMES, LABELS},
    labels::solid::narrow,
    scene::{Frame, Sensor},
};

/// A camera that is pitched or rolled by more gets a warning.
const LEVEL_DEGREES: f32 = 0.5;

/// One scene, as a sequence of the tracking set and a part of the object set.
struct Sequence<'a> {
    export: &'a Export<'a>,
    source: &'a Source,
    number: usize,
    /// The number that its first frame has in the object set.
    first: u64,
    stride: u64,
    camera: &'a Sensor,
    lidar: Option<&'a Sensor>,
    frames: Frames,
    /// The track of the camera's parent.
    carrier: Option<u64>,
}

/// What one frame adds to the files of its sequence.
struct Tracked {
    rows: Vec<Row>,
    oxts: String,
}

pub(super) fn write(export: &Export<'_>) -> Result<Written> {
    let (mut written, mut sequences) = (Written::default(), Vec::new());
    for (number, source) in export.sources.iter().enumerate() {
        let sequence = Sequence::new(export, source, number, written.samples)?;
        written.samples += sequence.len();
        written.warnings.extend(sequence.warnings());
        sequences.push(sequence);
    }
    for sequence in &sequences {
        written.labels += sequence.write()?;
    }
    let [train, val] = Split::BOTH.map(|split| (split.name(), Some(split)));
    for (name, split) in [train, val, ("trainval", None)] {
        let mut numbers = export.output.text(&format!("ImageSets/{name}.txt"))?;
        let name = if split.is_none() { "training" } else { name };
        let mut map =
            export.output.text(&format!("tracking/training/evaluate_tracking.seqmap.{name}"))?;
        for it in sequences.iter().filter(|it| split.is_none_or(|split| split == it.source.split)) {
            (it.first..it.first + it.len())
                .try_for_each(|number| writeln!(numbers, "{number:06}"))?;
            writeln!(map, "{:04} empty 000000 {:06}", it.number, it.len())?;
        }
        numbers.finish().and(map.finish())?;
    }
    // There is no test set, but converters open its list.
    export.output.write("ImageSets/test.txt", "")?;
    let scenes = sequences
        .iter()
        .map(|it| format!("{:04} {:06} {} {}\n", it.number, it.first, it.len(), it.source.name));
    export.output.write("scenes.txt", String::from_iter(scenes))?;
    Ok(written)
}

impl<'a> Sequence<'a> {
    fn new(export: &'a Export<'a>, source: &'a Source, number: usize, first: u64) -> Result<Self> {
        let (scene, cameras) = (&source.scene, export.needed_cameras(&source.scene)?);
        if cameras.len() > 1 && !export.options.cameras.is_empty() {
            return Err(Error::unfit(&scene.folder, "can give KITTI one camera; name only one"));
        }
        let nearer = |a: &'a Sensor, b: &'a Sensor| {
            if b.degrees_from(0.0) < a.degrees_from(0.0) { b } else { a }
        };
        let camera = cameras.iter().copied().fold(cameras[0], nearer);
        let lidar = export.lidars(scene)?.first().copied();
        let stride =
            export.key_stride(scene, &Vec::from_iter(lidar.into_iter().chain([camera])), None);
        let carrier = camera.carrier(&scene.carriers()?);
        let frames = Frames::new(camera, lidar);
        Ok(Self { export, source, number, first, stride, camera, lidar, frames, carrier })
    }

    fn len(&self) -> u64 {
        self.source.scene.manifest.frame_count.div_ceil(self.stride)
    }

    fn warnings(&self) -> impl Iterator<Item = String> {
        let Sensor { id, mount, .. } = self.camera;
        let tilted = (mount.rotation.pitch.abs().max(mount.rotation.roll.abs()) > LEVEL_DEGREES).then(|| {
            format!(
                "{id} is pitched or rolled, and P2 holds that turn; code that reads the focal length \
                 from P2, or divides by the depth before it, needs a level camera"
            )
        });
        let no_lidar =
            "without a lidar there is no velodyne folder, which most training code needs";
        tilted.into_iter().chain(self.lidar.is_none().then(|| no_lidar.into()))
    }

    /// Says how many labels it has.
    fn write(&self) -> Result<u64> {
        let file = |kind: &str| format!("tracking/training/{kind}/{:04}.txt", self.number);
        let output = self.export.output;
        output.write(
            &file("calib"),
            self.frames.calibration(["R_rect", "Tr_velo_cam", "Tr_imu_velo"]),
        )?;
        let (mut labels, mut oxts) = (output.text(&file("label_02"))?, output.text(&file("oxts"))?);
        let (mut ids, mut frame, mut count) = (HashMap::new(), 0, 0);
        self.export.each_frame(
            &self.source.scene,
            |frame| {
                frame.index.is_multiple_of(self.stride).then(|| self.write_frame(frame)).transpose()
            },
            |tracked| {
                let Some(tracked) = tracked else { return Ok(()) };
                for row in &tracked.rows {
                    let next = ids.len() as i64;
                    let id = row.track_id.map_or(-1, |track| *ids.entry(track).or_insert(next));
                    writeln!(labels, "{frame} {id} {}", row.for_tracking())?;
                    count += u64::from(id >= 0);
                }
                frame += 1;
                writeln!(oxts, "{}", tracked.oxts)
            },
        )?;
        labels.finish().and(oxts.finish())?;
        Ok(count)
    }

    fn write_frame(&self, frame: &Frame<'_>) -> Result<Tracked> {
        let (scene, output, place) = (frame.scene, self.export.output, frame.index / self.stride);
        let own =
            |kind: &str, end: &str| format!("training/{kind}/{:06}.{end}", self.first + place);
        let tracked = |kind: &str, end: &str| {
            format!("tracking/training/{kind}/{:04}/{place:06}.{end}", self.number)
        };
        let (entries, truth, labels) =
            (frame.measurements()?.sensors, frame.truth()?, frame.labels()?);
        let picture = frame.part(FRAMES, &entries, self.camera)?;
        let vehicle = axes::parent_pose(self.camera, picture);

        if extension(&picture.file) == "png" {
            output
                .link(&scene.picture_path(&picture.file, self.camera)?, &own("image_2", "png"))?;
        } else {
            let mut file = Cursor::new(Vec::new());
            scene
                .picture(&picture.file, self.camera)?
                .write_to(&mut file, image::ImageFormat::Png)?;
            output.write(&own("image_2", "png"), file.into_inner())?;
        }
        output.link_own(&own("image_2", "png"), &tracked("image_02", "png"))?;

        if let Some(lidar) = self.lidar {
            let entry = frame.part(FRAMES, &entries, lidar)?;
            let change =
                narrow((vehicle * self.frames.velodyne).inverse() * axes::pose(entry.pose));
            let cloud = scene.cloud(&entry.file)?;
            let points = Vec::from_iter(cloud.values().map(|[x, y, z, value]| {
                let [x, y, z] = change.transform_point3a(Vec3A::new(x, -y, z)).into();
                [x, y, z, value].map(f32::to_le_bytes)
            }));
            output.write(&own("velodyne", "bin"), points.as_flattened().as_flattened())?;
            output.link_own(&own("velodyne", "bin"), &tracked("velodyne", "bin"))?;
        }

        let objects = HashMap::<_, _>::from_iter(
            truth.objects(&frame.map_objects).map(|it| (it.track_id, it)),
        );
        let seen = frame.part(LABELS, &labels.cameras, self.camera)?.objects.iter();
        let mut rows = Vec::from_iter(seen.filter_map(|label| {
            let object = objects.get(&label.track_id)?;
            Row::new(
                object,
                label,
                self.camera.pinhole()?,
                (&self.frames, vehicle),
                self.export.options.min_pixels,
            )
        }));
        // OpenPCDet takes the first lines for the objects, and fails on a file that has no line.
        rows.sort_by_key(|row| row.track_id.is_none());
        let filler = rows.is_empty().then(|| Row::ignored("0.00 0.00 1.00 1.00"));
        let lines = rows.iter().chain(&filler).map(|row| row.for_objects() + "\n");
        output.write(&own("label_2", "txt"), String::from_iter(lines))?;
        output.write(
            &own("calib", "txt"),
            self.frames.calibration(["R0_rect:", "Tr_velo_to_cam:", "Tr_imu_to_velo:"]),
        )?;
        let carrier = self.carrier.and_then(|track| objects.get(&track)?.actor);
        Ok(Tracked { rows, oxts: oxts::line(vehicle, carrier) })
    }
}
