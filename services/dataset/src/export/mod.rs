//! Writes captured folders in the formats that training code reads. Each folder is one scene.

mod axes;
mod coco;
mod kitti;
mod nuscenes;
mod output;
mod pictures;
mod split;
mod warnings;
mod yolo;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
};

use carlad_api::v1;
use carlad_wire::SensorKind;

use self::{output::Output, split::Split};
use crate::{
    Error, Result,
    scene::{Frame, Scene, Sensor},
};

/// The share of the scenes that is for validation, unless another is given.
pub const DEFAULT_VAL_SHARE: f64 = 0.2;

/// A format to export.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each name is its description")]
pub enum Target {
    NuScenes,
    Kitti,
    Coco,
    Yolo,
}

/// What to export.
#[derive(Clone, Debug)]
pub struct Options {
    /// The format.
    pub target: Target,
    /// Complete folders with labels.
    pub folders: Vec<PathBuf>,
    /// The folders for validation, which need not be among `folders`. Empty leaves it to `val_share`.
    pub val_folders: Vec<PathBuf>,
    /// From 0 to 1.
    pub val_share: f64,
    /// Key frames a second. `None` is 2 for nuScenes, and every frame for the others.
    pub key_rate: Option<f64>,
    /// The IDs of the cameras. Empty is every RGB camera, and for KITTI the one that looks ahead.
    pub cameras: Vec<String>,
    /// The ID of the main lidar. `None` is the first.
    pub lidar: Option<String>,
    /// An object with fewer visible pixels has no label in that picture.
    pub min_pixels: u32,
}

/// One scene of the export.
struct Source {
    scene: Scene,
    /// Unique, and fit for a file's name.
    name: String,
    split: Split,
}

/// An export that is under way.
struct Export<'a> {
    options: &'a Options,
    sources: &'a [Source],
    output: &'a Output,
    stop: &'a AtomicBool,
    progress: &'a (dyn Fn(u64) + Sync),
}

/// What a format has written.
#[derive(Default)]
struct Written {
    samples: u64,
    labels: u64,
    warnings: Vec<String>,
}

/// Fills `out`, which must be new or empty, or else leaves it as it was. It ends early once `stop` is
/// set. `progress` is called for each frame, with the number of all frames.
pub fn export(
    options: &Options,
    out: &Path,
    stop: &AtomicBool,
    progress: &(dyn Fn(u64) + Sync),
) -> Result<v1::ExportResult> {
    let sources = split::sources(options)?;
    let output = Output::begin(out)?;
    let export = Export { options, sources: &sources, output: &output, stop, progress };
    let Written { samples, labels, mut warnings } = match options.target {
        Target::NuScenes => nuscenes::write(&export)?,
        Target::Kitti => kitti::write(&export)?,
        Target::Coco => coco::write(&export)?,
        Target::Yolo => yolo::write(&export)?,
    };
    let [train_scenes, val_scenes] = Split::BOTH.map(|split| export.names(split));
    warnings.extend(warnings::of_export(&export, labels));
    let mut told = HashSet::new();
    warnings.retain(|warning| told.insert(warning.clone()));
    output.finish()?;
    let path = out.display().to_string();
    Ok(v1::ExportResult {
        path,
        train_scenes,
        val_scenes,
        sample_count: samples,
        label_count: labels,
        warnings,
    })
}

impl Export<'_> {
    fn names(&self, split: Split) -> Vec<String> {
        self.sources.iter().filter(|it| it.split == split).map(|it| it.name.clone()).collect()
    }

    /// [`Scene::each_frame`], with progress.
    fn each_frame<T: Send>(
        &self,
        scene: &Scene,
        work: impl Fn(&Frame<'_>) -> Result<T> + Sync,
        mut take: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let total = self.sources.iter().map(|it| it.scene.manifest.frame_count).sum();
        scene
            .each_frame(self.stop, work, |result| take(result).inspect(|()| (self.progress)(total)))
    }

    fn cameras<'s>(&self, scene: &'s Scene) -> Result<Vec<&'s Sensor>> {
        let all = Vec::from_iter(scene.sensors.iter().filter(|it| it.is_rgb_pinhole()));
        if self.options.cameras.is_empty() {
            return Ok(all);
        }
        for id in &self.options.cameras {
            named(scene, &all, id, "RGB camera without distortion")?;
        }
        Ok(all.into_iter().filter(|it| self.options.cameras.contains(&it.id)).collect())
    }

    /// [`Self::cameras`], for a format that is nothing without one.
    fn needed_cameras<'s>(&self, scene: &'s Scene) -> Result<Vec<&'s Sensor>> {
        let why =
            "has no RGB camera without distortion, which this format needs; add one to the rig";
        Some(self.cameras(scene)?)
            .filter(|all| !all.is_empty())
            .ok_or_else(|| Error::unfit(&scene.folder, why))
    }

    /// The main lidar, and then the others. A semantic one counts only where there is no other.
    fn lidars<'s>(&self, scene: &'s Scene) -> Result<Vec<&'s Sensor>> {
        let mut all = Vec::from_iter(scene.sensors.iter().filter(|it| it.kind.is_lidar()));
        all.sort_by_key(|it| it.kind != SensorKind::Lidar);
        let chosen =
            self.options.lidar.as_ref().map(|id| named(scene, &all, id, "lidar")).transpose()?;
        let Some(main) = chosen.or(all.first().copied()) else { return Ok(all) };
        all.retain(|it| it.id != main.id && it.kind == SensorKind::Lidar);
        Ok([main].into_iter().chain(all).collect())
    }

    /// The frames from one key frame to the next. Each of `sensors` measures in all of them.
    fn key_stride(&self, scene: &Scene, sensors: &[&Sensor], usual_rate: Option<f64>) -> u64 {
        let common = sensors.iter().fold(1, |common: u64, sensor| {
            let (mut divisor, mut rest) = (common, sensor.stride);
            while rest > 0 {
                (divisor, rest) = (rest, divisor % rest);
            }
            common.saturating_mul(sensor.stride / divisor)
        });
        let wanted =
            self.options.key_rate.or(usual_rate).map_or(1.0, |rate| scene.manifest.rate_hz / rate);
        common.saturating_mul((wanted / common as f64).round().max(1.0) as u64)
    }
}

fn named<'s>(scene: &Scene, sensors: &[&'s Sensor], id: &str, kind: &str) -> Result<&'s Sensor> {
    sensors.iter().find(|it| it.id == id).copied().ok_or_else(|| {
        let ids = Vec::from_iter(sensors.iter().map(|it| it.id.as_str())).join(", ");
        let others = if ids.is_empty() { String::new() } else { format!("; it has {ids}") };
        Error::unfit(&scene.folder, format!("has no {kind} named {id:?}{others}"))
    })
}
