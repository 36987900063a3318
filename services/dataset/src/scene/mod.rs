//! A captured folder on the disk, which is read a few frames at a time.

mod frames;
mod sensors;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::ErrorKind,
    path::{Component, Path, PathBuf},
};

use image::DynamicImage;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

pub(crate) use self::{
    frames::{Entry, Frame},
    sensors::Sensor,
};
use crate::{
    Error, Folder, Format, Result,
    cloud::Cloud,
    dataset::MANIFEST,
    folder::{CALIBRATION, encode::read_ply},
    manifest::FORMAT_VERSION,
};

/// The end of every JPEG file. The decoder takes one that is cut off.
const END_OF_JPEG: [u8; 2] = [0xff, 0xd9];

#[derive(Debug)]
pub(crate) struct Scene {
    pub folder: PathBuf,
    /// The folders in it that are no symbolic links.
    own_folders: BTreeSet<PathBuf>,
    pub manifest: Description,
    /// In the rig's order.
    pub sensors: Vec<Sensor>,
}

/// What readers need of `manifest.json`.
#[derive(Debug, Deserialize)]
pub(crate) struct Description {
    pub complete: bool,
    pub frame_count: u64,
    pub planned_frame_count: u64,
    pub rate_hz: f64,
    pub first_frame_seconds: f64,
    pub map: String,
    pub recording: String,
    #[serde(default)]
    pub doubts: Vec<String>,
    /// Null in early datasets.
    #[serde(default)]
    pub capture: Value,
    sensors: BTreeMap<String, sensors::Counted>,
}

impl Scene {
    /// Reads its manifest and its calibration.
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let manifest = read_manifest(folder)?;
        let sensors = sensors::read(&folder.join(CALIBRATION), &manifest)?;
        let entries = fs::read_dir(folder).map_err(Error::of_file(folder))?.flatten();
        let folders = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
        let own_folders = folders.map(|it| it.path()).collect();
        Ok(Self { folder: folder.into(), own_folders, manifest, sensors })
    }

    pub(crate) fn has_labels(&self) -> bool {
        self.manifest.capture["labels"] == true
    }

    /// What to tell of a capture that did not reach its end.
    pub(crate) fn shortfall(&self) -> Option<String> {
        let Description { complete, frame_count, planned_frame_count, capture, .. } =
            &self.manifest;
        let advice = if capture.is_null() {
            "capture it again"
        } else {
            "run its capture again with --resume"
        };
        (!complete).then(|| {
            format!("is incomplete, with {frame_count} of {planned_frame_count} frames; {advice}")
        })
    }

    /// The recorded time of the last frame.
    pub(crate) fn end_seconds(&self) -> f64 {
        let Description { first_frame_seconds, frame_count, rate_hz, .. } = self.manifest;
        first_frame_seconds + frame_count.saturating_sub(1) as f64 / rate_hz
    }

    /// The same for all captures of one recording.
    pub(crate) fn recording(&self) -> String {
        let capture = &self.manifest.capture;
        format!("{}{}", capture["recording_sha256"], capture["server_path"])
    }

    pub(crate) fn shares_a_moment(&self, other: &Self) -> bool {
        let start = self.manifest.first_frame_seconds.max(other.manifest.first_frame_seconds);
        start <= self.end_seconds().min(other.end_seconds())
            && self.recording() == other.recording()
    }

    /// Where a file is that a line names. It must lie inside the folder.
    fn path(&self, file: &str) -> Result<PathBuf> {
        if !Path::new(file).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(Error::damaged(
                &self.folder,
                format!("it names the file {file:?} outside itself"),
            ));
        }
        let path = self.folder.join(file);
        let found = fs::metadata(&path).map_err(Error::of_file(&path))?;
        if !found.is_file() || found.len() == 0 {
            return Err(self.damaged(file, "it is empty, or no plain file"));
        }
        Ok(path)
    }

    /// The real path of a picture that is passed on unread. A symbolic link may lead out of the
    /// folder, as git-annex's do, but only to a picture.
    pub(crate) fn picture_path(&self, file: &str, camera: &Sensor) -> Result<PathBuf> {
        let path = self.folder.join(file);
        if path.parent().is_some_and(|parent| self.own_folders.contains(parent))
            && path.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() > 0)
        {
            return Ok(path);
        }
        self.picture(file, camera)?;
        fs::canonicalize(&path).map_err(Error::of_file(&path))
    }

    pub(crate) fn read(&self, file: &str) -> Result<Vec<u8>> {
        let path = self.path(file)?;
        fs::read(&path).map_err(Error::of_file(&path))
    }

    pub(crate) fn cloud(&self, file: &str) -> Result<Cloud> {
        read_ply(self.read(file)?)
            .ok_or_else(|| self.damaged(file, "it is no whole PLY file of carlad's"))
    }

    /// One of this camera's pictures.
    pub(crate) fn picture(&self, file: &str, camera: &Sensor) -> Result<DynamicImage> {
        let data = self.read(file)?;
        if file.ends_with(".jpg") && !data.ends_with(&END_OF_JPEG) {
            return Err(self.damaged(file, "it is cut off"));
        }
        let picture = image::load_from_memory(&data).map_err(|error| self.damaged(file, error))?;
        let ([width, height], found) = (camera.size, [picture.width(), picture.height()]);
        if found != camera.size {
            return Err(self.damaged(file, format!("it does not have {width} x {height} pixels")));
        }
        Ok(picture)
    }

    /// One of this camera's instance masks, row by row.
    pub(crate) fn mask(&self, file: &str, camera: &Sensor) -> Result<Vec<u16>> {
        match self.picture(file, camera)? {
            DynamicImage::ImageLuma16(mask) => Ok(mask.into_raw()),
            _ => Err(self.damaged(file, "it is not a picture of 16-bit numbers")),
        }
    }

    pub(crate) fn damaged(&self, file: &str, why: impl ToString) -> Error {
        Error::damaged(&self.folder.join(file), why)
    }
}

fn read_manifest(folder: &Path) -> Result<Description> {
    const BAG: &str = "is a bag; capture into a folder instead";
    let path = folder.join(MANIFEST);
    let all: Value = match read_json(&path) {
        Err(Error::File { source, .. })
            if matches!(source.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
        {
            fs::metadata(folder).map_err(Error::of_file(folder))?;
            let is_bag = folder.extension().is_some_and(|end| end == "mcap");
            let other = "has no manifest.json; give a folder that 'carlad capture' wrote";
            return Err(Error::unfit(folder, if is_bag { BAG } else { other }));
        }
        outcome => outcome?,
    };
    if all["format_version"].as_u64() > Some(FORMAT_VERSION.into()) {
        return Err(Error::unfit(folder, "was made by a newer carlad; upgrade this one"));
    }
    if all["format"].is_string() && all["format"] != Folder::NAME {
        return Err(Error::unfit(folder, BAG));
    }
    let manifest = Description::deserialize(all).map_err(|error| Error::damaged(&path, error))?;
    crate::Span::checked_rate(manifest.rate_hz)
        .ok()
        .filter(|rate| *rate == manifest.rate_hz)
        .ok_or_else(|| Error::damaged(&path, "its rate_hz is out of range"))?;
    Ok(manifest)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let data = fs::read(path).map_err(Error::of_file(path))?;
    serde_json::from_slice(&data).map_err(|error| Error::damaged(path, error))
}
