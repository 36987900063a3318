//! What a dataset says about itself.

mod recipe;
mod resume;

use carlad_api::v1;
use carlad_wire::Dialect;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub use self::{recipe::Recipe, resume::Earlier};
use crate::{dataset::DatasetSpec, files::Files, folder::json::short};

/// Rises when a reader of the present form would misread a dataset.
pub(crate) const FORMAT_VERSION: u32 = 1;

/// The content of `manifest.json`.
#[derive(Debug)]
pub struct Manifest {
    /// The entries that never change.
    fixed: Value,
    /// Each sensor's ID, what is fixed about it, and how many of its measurements are written.
    sensors: Vec<(String, Value, u64)>,
    progress: v1::CaptureProgress,
    error: Option<String>,
    state: State,
    /// The warnings of the runs before this one.
    earlier_warnings: Vec<String>,
}

/// What a later run needs to go on. An incomplete dataset has it under `resume`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
struct State {
    /// The recorded seconds that are played.
    range: [f64; 2],
    files: Files,
    /// The SHA-256 of the map's objects that were last written.
    map_objects: String,
    /// For each sensor, the frame of its last measurement.
    last_frames: Vec<Option<u64>>,
}

impl Manifest {
    /// The manifest of a dataset that has no frames yet.
    pub fn new(
        spec: &DatasetSpec,
        recipe: &Recipe,
        replay: &v1::Replay,
        (build, dialect): (&v1::Capabilities, Dialect),
        warnings: Vec<String>,
    ) -> Self {
        let fixed = json!({
            "format": recipe.format,
            "format_version": FORMAT_VERSION,
            "carlad_version": env!("CARGO_PKG_VERSION"),
            "simulator": {
                "version": build.version,
                "dialect": build.dialect,
                "instance_ids": dialect.instance_ids(&replay.map).name(),
                "camera_stamps": dialect.camera_stamps().name(),
            },
            "semantic_tags": dialect.tag_names(),
            "capture": recipe.entries,
            "recording": replay.recording,
            "map": replay.map,
            "rate_hz": spec.span.rate,
            "first_frame_seconds": spec.span.seconds_at(0),
            "substitutions": Value::from_iter(replay.substitutions.iter().map(substitution)),
            "weather": replay.weather.map(weather),
        });
        let sensors = spec.sensors.iter().zip(&spec.strides).map(|(it, stride)| {
            (it.id.clone(), json!({ "blueprint": it.blueprint(), "frame_stride": stride }), 0)
        });
        let progress = v1::CaptureProgress {
            planned_frame_count: spec.span.frames,
            doubts: warnings,
            substitutions: replay.substitutions.clone(),
            ..Default::default()
        };
        let state = State {
            range: [replay.start_seconds, replay.end_seconds],
            last_frames: vec![None; spec.sensors.len()],
            ..State::default()
        };
        let (sensors, earlier_warnings) = (sensors.collect(), Vec::new());
        Self { fixed, sensors, progress, error: None, state, earlier_warnings }
    }

    /// Lists values of the sensor with this index under a key that says where they come from.
    pub fn mark(&mut self, sensor: usize, key: &str, values: &[&str]) {
        self.sensors[sensor].1[key] = json!(values);
    }

    /// `measured` has each measurement's sensor and frame.
    pub(crate) fn count_frame(&mut self, measured: &[(usize, u64)], warnings: &[String]) {
        self.progress.frame_count += 1;
        let new = warnings.iter().filter(|warning| !self.earlier_warnings.contains(warning));
        self.progress.doubts = self.earlier_warnings.iter().chain(new).cloned().collect();
        for &(sensor, frame) in measured {
            self.sensors[sensor].2 += 1;
            self.state.last_frames[sensor] = Some(frame);
        }
    }

    /// Says whether they differ from the last.
    pub(crate) fn note_map_objects(&mut self, objects: &str) -> bool {
        let digest = hex::encode(Sha256::digest(objects));
        std::mem::replace(&mut self.state.map_objects, digest) != self.state.map_objects
    }

    /// The files as an earlier run left them, if that wrote any frame.
    pub(crate) fn resumed_files(&self) -> Option<Files> {
        (self.progress.frame_count > 0).then(|| self.state.files.clone())
    }

    pub(crate) fn finish(&mut self, failure: Option<String>) {
        self.error = failure;
        self.progress.complete = self.progress.frame_count == self.progress.planned_frame_count;
    }

    pub(crate) fn progress(&self) -> v1::CaptureProgress {
        self.progress.clone()
    }

    pub(crate) fn to_json(&self, files: &Files) -> String {
        let sensors = self.sensors.iter().map(|(id, fixed, count)| {
            let mut entry = fixed.clone();
            entry["count"] = json!(count);
            (id.as_str(), entry)
        });
        let mut all = self.fixed.clone();
        all["complete"] = json!(self.progress.complete);
        all["frame_count"] = json!(self.progress.frame_count);
        all["planned_frame_count"] = json!(self.progress.planned_frame_count);
        all["sensors"] = sensors.collect();
        all["doubts"] = json!(self.progress.doubts);
        all["error"] = json!(self.error);
        if !self.progress.complete {
            all["resume"] = json!(self.state);
            all["resume"]["files"] = json!(files);
        }
        format!("{all:#}\n")
    }
}

fn substitution(it: &v1::Substitution) -> Value {
    json!({
        "recorded_blueprint": it.recorded_blueprint,
        "blueprint": it.blueprint,
        "reason": it.reason().as_str_name().to_lowercase(),
        "actor_count": it.actor_count,
    })
}

fn weather(view: v1::Weather) -> Value {
    let mut weather = crate::weather::weather(view);
    Value::from_iter(weather.parameters().map(|(name, value)| (name, short((*value).into()))))
}
