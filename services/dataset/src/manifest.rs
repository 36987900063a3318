//! What a dataset says about itself.

use carlad_api::v1;
use carlad_wire::{CameraStamps, InstanceIds};
use serde_json::{Value, json};

use super::{dataset::DatasetSpec, folder::json::short};

/// Rises when a reader of the present form would misread a dataset.
const FORMAT_VERSION: u32 = 1;

/// The content of `manifest.json`.
#[derive(Debug)]
pub struct Manifest {
    /// The entries that never change.
    fixed: Value,
    /// Each sensor's ID, what is fixed about it, and how many of its measurements are written.
    sensors: Vec<(String, Value, u64)>,
    progress: v1::CaptureProgress,
    error: Option<String>,
}

impl Manifest {
    /// The manifest of a dataset that has no frames yet.
    pub fn new(
        spec: &DatasetSpec,
        format: &str,
        replay: &v1::Replay,
        build: &v1::Capabilities,
        warnings: Vec<String>,
    ) -> Self {
        let fixed = json!({
            "format": format,
            "format_version": FORMAT_VERSION,
            "carlad_version": env!("CARGO_PKG_VERSION"),
            "simulator": { "version": build.version, "dialect": build.dialect },
            "recording": replay.recording,
            "map": replay.map,
            "rate_hz": spec.span.rate,
            "first_frame_seconds": spec.span.seconds_at(0),
            "substitutions": Value::from_iter(replay.substitutions.iter().map(substitution)),
            "weather": replay.weather.map(weather),
        });
        let sensors = spec
            .sensors
            .iter()
            .map(|it| (it.id.clone(), json!({ "blueprint": it.blueprint() }), 0));
        let progress = v1::CaptureProgress {
            planned_frame_count: spec.span.frames,
            doubts: warnings,
            substitutions: replay.substitutions.clone(),
            ..Default::default()
        };
        Self { fixed, sensors: sensors.collect(), progress, error: None }
    }

    /// Lists values of the sensor with this index under a key that says where they come from.
    pub fn mark(&mut self, sensor: usize, key: &str, values: &[&str]) {
        self.sensors[sensor].1[key] = json!(values);
    }

    /// Says what the ids in instance segmentation pictures are, and how exact cameras' stamps.
    pub fn with_camera_meanings(mut self, ids: InstanceIds, stamps: CameraStamps) -> Self {
        self.fixed["simulator"]["instance_ids"] = json!(ids.name());
        self.fixed["simulator"]["camera_stamps"] = json!(stamps.name());
        self
    }

    /// `measured` has the index of each measurement's sensor.
    pub(crate) fn count_frame(&mut self, measured: &[usize], warnings: &[String]) {
        self.progress.frame_count += 1;
        self.progress.doubts = warnings.into();
        measured.iter().for_each(|sensor| self.sensors[*sensor].2 += 1);
    }

    pub(crate) fn finish(&mut self, failure: Option<String>) {
        self.error = failure;
        self.progress.complete = self.progress.frame_count == self.progress.planned_frame_count;
    }

    pub(crate) fn progress(&self, size_bytes: u64) -> v1::CaptureProgress {
        v1::CaptureProgress { size_bytes, ..self.progress.clone() }
    }

    pub(crate) fn to_json(&self) -> String {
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
