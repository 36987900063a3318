//! What a dataset says about itself.

use carlad_api::v1;
use serde_json::{Value, json};

use super::dataset::DatasetSpec;

/// Rises when a reader of the present form would misread a dataset.
const FORMAT_VERSION: u32 = 1;

/// The content of `manifest.json`.
#[derive(Debug)]
pub struct Manifest {
    /// The entries that never change.
    fixed: Value,
    /// Each sensor's ID and blueprint, and how many of its measurements are written.
    sensors: Vec<(String, &'static str, u64)>,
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
        });
        let sensors = spec.sensors.iter().map(|it| (it.id.clone(), it.kind.blueprint(), 0));
        let planned_frame_count = spec.span.frames;
        let progress =
            v1::CaptureProgress { planned_frame_count, doubts: warnings, ..Default::default() };
        Self { fixed, sensors: sensors.collect(), progress, error: None }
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
        let sensors = self.sensors.iter().map(|(id, blueprint, count)| {
            (id.as_str(), json!({ "blueprint": blueprint, "count": count }))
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
