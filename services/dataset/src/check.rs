//! Checks that a folder's files are there and decode, and that its labels fit them.

use std::{
    collections::{BTreeMap, BTreeSet},
    error::Error as _,
    path::Path,
    sync::atomic::AtomicBool,
};

use carlad_api::v1;
use carlad_wire::SensorKind;
use serde::Deserialize;

use crate::{
    Error, Result,
    dataset::MANIFEST,
    folder::{EVENTS, FRAMES, LABELS},
    labels::{Labels, PictureLabels, Region, points},
    scene::{Entry, Frame, Scene, Sensor},
    truth::{Class, Object, Truth},
};

const MAX_FAULTS: usize = 20;
/// The bytes before the data of an optical flow file.
const NPY_HEADER_BYTES: u64 = 128;

/// What was found in some frames.
#[derive(Default)]
struct Findings {
    file_count: u64,
    /// By sensor.
    measurements: BTreeMap<String, u64>,
    classes: BTreeMap<Class, Counts>,
    faults: Vec<String>,
    fault_count: u64,
}

#[derive(Default)]
struct Counts {
    tracks: BTreeSet<u64>,
    in_pictures: u64,
    in_clouds: u64,
}

/// One line of `events.jsonl`.
#[derive(Deserialize)]
struct Event {
    sensor: String,
    file: Option<String>,
}

/// Reads all of a folder. It fails only if that is no dataset, or once `stop` is set.
pub fn check(folder: &Path, stop: &AtomicBool) -> Result<v1::DatasetReport> {
    let (scene, mut all) = (Scene::open(folder)?, Findings::default());
    all.note(scene.shortfall().map_or(Ok(()), |why| Err(Error::unfit(folder, why))));
    let read = scene.carriers().and_then(|carriers| {
        let of_frame = |frame: &Frame<'_>| {
            let mut found = Findings::default();
            let outcome = found.add_frame(frame, &carriers);
            found.note(outcome);
            Ok(found)
        };
        scene.each_frame(stop, of_frame, |found| {
            all.merge(found);
            Ok(())
        })
    });
    if let Err(Error::Interrupted) = read {
        return Err(Error::Interrupted);
    }
    all.note(read);
    if scene.manifest.complete {
        let outcome = all.add_events(&scene);
        all.note(outcome);
    }
    if all.fault_count == 0 {
        all.compare_counts(&scene);
    }
    let classes = all.classes.iter().map(|(class, counts)| v1::ClassCount {
        name: class.name().into(),
        track_count: counts.tracks.len() as u64,
        picture_label_count: counts.in_pictures,
        cloud_label_count: counts.in_clouds,
    });
    let unlabelled = (!scene.has_labels()).then(|| "it was captured without --labels".into());
    Ok(v1::DatasetReport {
        warnings: scene.manifest.doubts.iter().cloned().chain(unlabelled).collect(),
        path: folder.display().to_string(),
        frame_count: scene.manifest.frame_count,
        file_count: all.file_count,
        classes: classes.collect(),
        faults: all.faults,
        fault_count: all.fault_count,
    })
}

impl Findings {
    fn note(&mut self, outcome: Result<()>) {
        let Err(error) = outcome else { return };
        self.fault_count += 1;
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(
                error.source().map_or(error.to_string(), |cause| format!("{error}: {cause}")),
            );
        }
    }

    fn merge(&mut self, other: Self) {
        self.file_count += other.file_count;
        self.fault_count += other.fault_count;
        self.faults.extend(other.faults.into_iter().take(MAX_FAULTS - self.faults.len()));
        for (sensor, count) in other.measurements {
            *self.measurements.entry(sensor).or_default() += count;
        }
        for (class, Counts { tracks, in_pictures, in_clouds }) in other.classes {
            let counts = self.classes.entry(class).or_default();
            counts.tracks.extend(tracks);
            counts.in_pictures += in_pictures;
            counts.in_clouds += in_clouds;
        }
    }

    fn add_frame(&mut self, frame: &Frame<'_>, carriers: &BTreeMap<u32, u64>) -> Result<()> {
        let (entries, truth, labels) =
            (frame.measurements()?.sensors, frame.truth()?, frame.labels()?);
        let objects = Vec::from_iter(truth.objects(&frame.map_objects));
        for object in objects.iter().filter(|it| !carriers.values().any(|id| *id == it.track_id)) {
            self.classes.entry(object.class).or_default().tracks.insert(object.track_id);
        }
        let mut masks = BTreeSet::new();
        for sensor in &frame.scene.sensors {
            let Some(entry) = entries.get(&sensor.id) else { continue };
            *self.measurements.entry(sensor.id.clone()).or_default() += 1;
            self.file_count += u64::from(!entry.file.is_empty());
            let outcome = if sensor.kind.is_camera() {
                check_picture(frame.scene, sensor, &entry.file)
            } else if sensor.kind.is_lidar() || sensor.kind == SensorKind::Radar {
                let carrier = sensor.carrier(carriers);
                self.add_cloud(frame, sensor, entry, (&truth, &labels), carrier)
            } else {
                Ok(())
            };
            self.note(outcome);
            if frame.scene.has_labels() && sensor.kind.is_camera() && sensor.focal.is_some() {
                let seen = frame.part(LABELS, &labels.cameras, sensor)?;
                if masks.insert(&seen.mask) {
                    self.file_count += 1;
                    let outcome = self.add_view(frame, sensor, seen, &objects);
                    self.note(outcome);
                }
            }
        }
        Ok(())
    }

    fn add_cloud(
        &mut self,
        frame: &Frame<'_>,
        sensor: &Sensor,
        entry: &Entry,
        (truth, labels): (&Truth, &Labels),
        carrier: Option<u64>,
    ) -> Result<()> {
        let (scene, cloud) = (frame.scene, frame.scene.cloud(&entry.file)?);
        let listed: usize = entry.channel_point_counts.iter().map(|count| *count as usize).sum();
        if sensor.kind.is_lidar() && listed != cloud.count() {
            let why = format!("it has {} points, and {FRAMES} counts {listed}", cloud.count());
            return Err(scene.damaged(&entry.file, why));
        }
        if !scene.has_labels() {
            return Ok(());
        }
        let given = frame.part(LABELS, &labels.clouds, sensor)?;
        given.iter().for_each(|label| self.classes.entry(label.class).or_default().in_clouds += 1);
        let others = truth.objects(&frame.map_objects).filter(|it| Some(it.track_id) != carrier);
        if points::label(cloud.points(), entry.pose, others) != *given {
            return Err(misfit(frame, sensor, "the points in the boxes"));
        }
        Ok(())
    }

    fn add_view(
        &mut self,
        frame: &Frame<'_>,
        camera: &Sensor,
        seen: &PictureLabels,
        objects: &[Object<'_>],
    ) -> Result<()> {
        let (mask, [width, height]) = (frame.scene.mask(&seen.mask, camera)?, camera.size);
        let mut regions = BTreeMap::<u16, Region>::new();
        for (row, pixels) in (0..).zip(mask.chunks_exact(width as usize)) {
            let mut start = 0;
            for run in pixels.chunk_by(|a, b| a == b) {
                let end = start + run.len() as u32;
                if run[0] != 0 {
                    regions.entry(run[0]).or_default().add(row, start, end);
                }
                start = end;
            }
        }
        for label in &seen.objects {
            self.classes.entry(label.class).or_default().in_pictures += u64::from(label.pixels > 0);
            let region = regions.remove(&label.mask_id).unwrap_or_default();
            if region != (Region { pixels: label.pixels, bounds: label.visible_box }) {
                return Err(misfit(frame, camera, "the mask"));
            }
            if !objects.iter().any(|it| (it.track_id, it.class) == (label.track_id, label.class)) {
                return Err(misfit(frame, camera, "the frame's objects"));
            }
            let [left, top, right, bottom] = label.projected_box;
            let orders = [[0.0, left, right, width as f32], [0.0, top, bottom, height as f32]];
            let shares = [label.visible_share, label.truncation];
            if !orders.iter().all(|it| it.is_sorted())
                || !shares.iter().all(|it| (0.0..=1.0).contains(it))
            {
                return Err(misfit(frame, camera, "the picture"));
            }
        }
        if regions.is_empty() { Ok(()) } else { Err(misfit(frame, camera, "the mask")) }
    }

    fn add_events(&mut self, scene: &Scene) -> Result<()> {
        let mut lines = scene.lines(EVENTS)?;
        while let Some(Event { sensor, file }) = lines.parsed()? {
            *self.measurements.entry(sensor).or_default() += 1;
            self.file_count += u64::from(file.is_some());
            self.note(file.map_or(Ok(()), |file| scene.cloud(&file).map(drop)));
        }
        Ok(())
    }

    fn compare_counts(&mut self, scene: &Scene) {
        for Sensor { id, count, .. } in &scene.sensors {
            let found = self.measurements.get(id).copied().unwrap_or(0);
            if found != *count {
                let why =
                    format!("it counts {count} measurements of {id:?}, and there are {found}");
                self.note(Err(scene.damaged(MANIFEST, why)));
            }
        }
    }
}

fn check_picture(scene: &Scene, camera: &Sensor, file: &str) -> Result<()> {
    if camera.kind != SensorKind::OpticalFlow {
        return scene.picture(file, camera).map(drop);
    }
    let [width, height] = camera.size.map(u64::from);
    let data = scene.read(file)?;
    if !data.starts_with(b"\x93NUMPY") || data.len() as u64 != NPY_HEADER_BYTES + 8 * width * height
    {
        return Err(
            scene.damaged(file, format!("it is no NumPy array of {width} x {height} pixels"))
        );
    }
    Ok(())
}

fn misfit(frame: &Frame<'_>, sensor: &Sensor, what: &str) -> Error {
    let why = format!("the labels of {:?} in frame {} do not fit {what}", sensor.id, frame.index);
    frame.scene.damaged(LABELS, why)
}
