//! Labels: which objects each picture and each cloud shows, as `labels.jsonl` holds them.

mod camera;
mod pixels;
pub(crate) mod points;
pub(crate) mod solid;
#[cfg(test)]
mod tests;
mod views;

use std::collections::BTreeMap;

use bytes::Bytes;
use carlad_api::v1::{self, frame::Measurement};
use carlad_wire::SensorKind;
use serde::{Deserialize, Serialize};

pub(crate) use self::camera::{PictureLabel, Region};
pub use self::views::{View, Views};
use self::{pixels::Pictures, points::CloudLabel, solid::Pinhole};
use crate::{DatasetSpec, Error, FrameTruth, Reading, Result, cloud::Cloud, picture::Png};

/// One line of `labels.jsonl`.
#[derive(Debug, Default, Deserialize, Serialize)]
pub(crate) struct Labels {
    pub frame: u64,
    pub time: f64,
    pub cameras: BTreeMap<String, PictureLabels>,
    pub clouds: BTreeMap<String, Vec<CloudLabel>>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct PictureLabels {
    /// The path of the instance mask.
    pub mask: String,
    pub objects: Vec<PictureLabel>,
}

/// The labelling of one view or one cloud in one frame. It runs on any thread.
#[derive(Debug)]
pub struct Job(Input);

#[derive(Debug)]
enum Input {
    View { cameras: Vec<usize>, depth: Box<v1::Frame>, instances: Box<v1::Frame> },
    Cloud { sensor: usize, frame: Box<v1::Frame> },
}

/// What a [`Job`] made.
#[derive(Debug, Default)]
pub struct Labelled {
    pub(crate) labels: Labels,
    pub(crate) mask_file: Option<(String, Bytes)>,
}

impl Job {
    /// The jobs for the readings that are `due`. `others` are the frame's other readings.
    pub fn all(spec: &DatasetSpec, due: &[Reading], others: &[Reading]) -> Vec<Self> {
        let Some(views) = &spec.views else { return Vec::new() };
        let frame = |sensor: usize| {
            let reading = due.iter().chain(others).find(|reading| reading.sensor == sensor)?;
            Some(Box::new(reading.frame.clone()))
        };
        let of_views = views.iter().filter_map(|view| {
            let measured = due.iter().map(|reading| reading.sensor);
            let cameras = Vec::from_iter(measured.filter(|it| view.cameras.contains(it)));
            let (depth, instances) = (frame(view.depth)?, frame(view.instances)?);
            (!cameras.is_empty()).then_some(Input::View { cameras, depth, instances })
        });
        let of_clouds = due.iter().filter_map(|Reading { sensor, frame, .. }| {
            use SensorKind::{Lidar, Radar, SemanticLidar};
            let has_points = matches!(spec.sensors[*sensor].kind, Lidar | SemanticLidar | Radar);
            has_points.then(|| Input::Cloud { sensor: *sensor, frame: Box::new(frame.clone()) })
        });
        of_views.chain(of_clouds).map(Self).collect()
    }

    /// Labels, and encodes a view's mask.
    pub fn run(self, spec: &DatasetSpec, truth: &FrameTruth) -> Result<Labelled> {
        let (objects, mut made) = (truth.line.objects(&truth.map_objects), Labelled::default());
        match self.0 {
            Input::View { cameras, depth, instances } => {
                let first = &spec.sensors[cameras[0]];
                let pictures = pictures(&depth, &instances).ok_or(Error::UnequalPictures)?;
                let (objects, mask) = camera::label(
                    pictures,
                    depth.pose.into(),
                    objects,
                    first.parent,
                    &truth.lights,
                );
                let path = format!("{}.masks/{:06}.png", first.id, truth.line.frame);
                let labels = PictureLabels { mask: path.clone(), objects };
                let ids = cameras.iter().map(|index| spec.sensors[*index].id.clone());
                made.labels.cameras.extend(ids.map(|id| (id, labels.clone())));
                let png = spec.pictures.png.unwrap_or(Png::Fast);
                made.mask_file =
                    Some((path, camera::mask_file(pictures.camera, mask, png)?.into()));
            }
            Input::Cloud { sensor, frame } => {
                let (mount, cloud) = (&spec.sensors[sensor], Cloud::of(&frame, 0.0));
                let others =
                    objects.filter(|it| it.actor.is_none_or(|it| Some(it.id) != mount.parent));
                let labels = cloud.map(|it| points::label(it.points(), frame.pose.into(), others));
                made.labels.clouds.insert(mount.id.clone(), labels.unwrap_or_default());
            }
        }
        Ok(made)
    }
}

fn pictures<'a>(depth: &'a v1::Frame, instances: &'a v1::Frame) -> Option<Pictures<'a>> {
    let Some(Measurement::Image(image)) = &depth.measurement else { return None };
    let focal = image.intrinsics?.fx as f32;
    let camera = Pinhole { width: image.width, height: image.height, focal };
    let (depths, instances) = (depth.data.as_chunks().0, instances.data.as_chunks().0);
    let size = camera.width as usize * camera.height as usize;
    (size > 0 && [depths.len(), instances.len()] == [size; 2]).then_some(Pictures {
        camera,
        instances,
        depths,
    })
}
