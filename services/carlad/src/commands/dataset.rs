//! `carlad dataset`, which needs no daemon.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Context, Result};
use carlad_api::v1;
use carlad_dataset::{
    check::check,
    export::{self, DEFAULT_VAL_SHARE, Target},
    preview::preview,
};
use clap::{Args, Subcommand, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::task::block_in_place;

use super::{capture::positive, recording::NewFile};
use crate::{
    common::Common,
    failure::{Usage, report},
    output::{Output, notify},
    signals::termination,
};

#[derive(Debug, Args)]
pub struct DatasetArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Write folders with labels in a format that training code reads
    Export(ExportArgs),
    /// Draw one frame: its pictures with boxes and lidar, and a view from above
    Preview {
        /// A folder that 'carlad capture' wrote
        folder: PathBuf,
        /// The picture to write or replace
        #[arg(long, short, value_name = "FILE.png")]
        out: PathBuf,
        /// Counted from 0 [default: the frame in which the cameras see the most]
        #[arg(long, value_name = "N")]
        frame: Option<u64>,
    },
    /// Check that every file is there and decodes and that the labels fit, and count the classes
    Check {
        /// Folders that 'carlad capture' wrote
        #[arg(required = true, value_name = "FOLDER")]
        folders: Vec<PathBuf>,
    },
}

#[derive(Debug, Args)]
struct ExportArgs {
    /// Folders that 'carlad capture --labels' wrote. Each is one scene
    #[arg(required = true, value_name = "FOLDER")]
    folders: Vec<PathBuf>,
    #[arg(long)]
    format: Format,
    /// A new or empty folder
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    /// A folder for validation; repeat it for more [default: as --val-share says]
    #[arg(long, value_name = "FOLDER")]
    val: Vec<PathBuf>,
    /// The share of the scenes that is for validation
    #[arg(long, value_name = "SHARE", default_value_t = DEFAULT_VAL_SHARE, value_parser = share, conflicts_with = "val")]
    val_share: f64,
    /// Key frames a second [default: 2 for nuScenes, every frame for the others]
    #[arg(long, value_name = "HZ", value_parser = positive)]
    key_rate: Option<f64>,
    /// A camera to export; repeat it for more [default: every RGB camera, for KITTI the front one]
    #[arg(long, value_name = "ID")]
    camera: Vec<String>,
    /// nuScenes and KITTI: the main lidar [default: the first]
    #[arg(long, value_name = "ID")]
    lidar: Option<String>,
    /// An object with fewer visible pixels is left out of COCO and YOLO, and is DontCare in KITTI
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_pixels: u32,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    /// 3D boxes, with every camera, lidar and radar
    Nuscenes,
    /// The object and the tracking set, with one camera and one lidar
    Kitti,
    /// 2D boxes and masks
    Coco,
    /// 2D boxes
    Yolo,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("give a number from 0 to 1")
}

impl DatasetArgs {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let (stop, interrupted) = (Arc::new(AtomicBool::new(false)), termination()?);
        let flag = stop.clone();
        tokio::spawn(async move {
            interrupted.await;
            flag.store(true, Ordering::Relaxed);
        });
        block_in_place(|| match self.command {
            Command::Check { folders } => check_all(&folders, &stop, common),
            Command::Export(args) => args.run(&stop, common.output()).map(|()| ExitCode::SUCCESS),
            Command::Preview { folder, out, frame } => {
                draw(&folder, frame, &out, &stop, common.output()).map(|()| ExitCode::SUCCESS)
            }
        })
    }
}

impl ExportArgs {
    fn run(self, stop: &AtomicBool, output: Output) -> Result<()> {
        let (target, samples) = match self.format {
            Format::Nuscenes => (Target::NuScenes, "key frames"),
            Format::Kitti => (Target::Kitti, "frames"),
            Format::Coco => (Target::Coco, "pictures"),
            Format::Yolo => (Target::Yolo, "pictures"),
        };
        if target == Target::NuScenes && self.min_pixels != 1 {
            return Err(Usage("--min-pixels is not for nuScenes, which has 3D boxes".into()).into());
        }
        let options = export::Options {
            target,
            folders: self.folders,
            val_folders: self.val,
            val_share: self.val_share,
            key_rate: self.key_rate,
            cameras: self.camera,
            lidar: self.lidar,
            min_pixels: self.min_pixels,
        };
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} frames  {eta} left")?;
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        let result = export::export(&options, &self.out, stop, &|total| {
            bar.update(|state| state.set_len(total));
            bar.inc(1);
        });
        drop(bar);
        let result = result?;
        result.warnings.iter().for_each(|warning| notify(format!("note: {warning}")));
        output.show(
            &result,
            |v1::ExportResult {
                 path, train_scenes, val_scenes, sample_count, label_count, ..
             }| {
                let (train, val) = (train_scenes.len(), val_scenes.len());
                format!(
                    "wrote {sample_count} {samples} with {label_count} labels to {path}\n\
                 scenes: {train} for training, {val} for validation"
                )
            },
        )
    }
}

fn draw(
    folder: &Path,
    frame: Option<u64>,
    out: &Path,
    stop: &AtomicBool,
    output: Output,
) -> Result<()> {
    if !out.extension().is_some_and(|end| end.eq_ignore_ascii_case("png")) {
        return Err(Usage(format!("{} must end in .png", out.display())).into());
    }
    let (picture, path) = (NewFile::begin(out)?, out.display().to_string());
    picture
        .file()
        .write_all(&preview(folder, frame, stop)?)
        .with_context(|| format!("cannot write {path}"))?;
    picture.finish()?;
    output.show(&v1::PlotResult { path }, |result| format!("wrote {}", result.path))
}

/// Goes on after a folder that is no dataset.
fn check_all(folders: &[PathBuf], stop: &AtomicBool, common: &Common) -> Result<ExitCode> {
    let (output, mut status) = (common.output(), ExitCode::SUCCESS);
    for folder in folders {
        let found = match check(folder, stop) {
            Ok(found) => found,
            Err(error @ carlad_dataset::Error::Interrupted) => return Err(error.into()),
            Err(error) => {
                status = report(&error.into(), common);
                continue;
            }
        };
        if found.fault_count > 0 {
            status = ExitCode::FAILURE;
        }
        output.show(&found, describe)?;
        if !output.json && !found.classes.is_empty() {
            output.table(
                &found.classes,
                ["CLASS", "OBJECTS", "IN PICTURES", "IN CLOUDS"],
                |it| {
                    let [a, b, c] = [it.track_count, it.picture_label_count, it.cloud_label_count]
                        .map(|n| n.to_string());
                    [it.name.clone(), a, b, c]
                },
            )?;
        }
    }
    Ok(status)
}

fn describe(found: &v1::DatasetReport) -> String {
    let v1::DatasetReport { path, frame_count, file_count, faults, fault_count, .. } = found;
    let verdict = match fault_count {
        0 => "no faults".into(),
        1 => "1 fault".into(),
        _ => format!("{fault_count} faults"),
    };
    let unlisted = fault_count - faults.len() as u64;
    let lines =
        faults.iter().cloned().chain((unlisted > 0).then(|| format!("and {unlisted} more")));
    let lines = lines.chain(found.warnings.iter().map(|warning| format!("note: {warning}")));
    let lines =
        String::from_iter(lines.map(|line| format!("\n  {}", crate::text::one_line(&line))));
    format!("{path}: {frame_count} frames, {file_count} files, {verdict}{lines}")
}
