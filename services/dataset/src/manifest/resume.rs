//! The manifest of an earlier run of a capture, and how a new run goes on from it.

use bytes::Bytes;
use carlad_api::v1::{self, capture_response::Event};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{FORMAT_VERSION, Manifest, Recipe, State};
use crate::{Error, Folder, Format, Result, Span, dataset::events};

/// A dataset that was begun with the same recipe.
#[derive(Debug)]
pub struct Earlier {
    all: Value,
    counts: Counts,
}

#[derive(Debug, Deserialize)]
struct Counts {
    complete: bool,
    frame_count: u64,
    planned_frame_count: u64,
    rate_hz: f64,
    doubts: Vec<String>,
    #[serde(default)]
    resume: State,
}

impl Earlier {
    /// Refuses the manifest of another capture. `None` if the dataset has to begin anew, as it has
    /// no frame, or is a bag that is not complete.
    pub fn read(manifest: &str, recipe: &Recipe) -> Result<Option<Self>> {
        let unreadable = |error| Error::CannotResume(format!("its manifest is damaged ({error})"));
        let all: Value = serde_json::from_str(manifest).map_err(unreadable)?;
        if all["format_version"] != FORMAT_VERSION || !all["capture"].is_object() {
            return Err(Error::CannotResume("another version of carlad made it".into()));
        }
        differs("format", &all["format"], &json!(recipe.format))?;
        for key in ["recording_sha256", "server_path"] {
            differs("recording", &all["capture"][key], &recipe.entries[key])?;
        }
        for (key, asked) in recipe.entries.as_object().into_iter().flatten() {
            let name =
                if key == "rig" { key.clone() } else { format!("--{}", key.replace('_', "-")) };
            differs(&name, &all["capture"][key], asked)?;
        }
        let counts = Counts::deserialize(&all).map_err(unreadable)?;
        let sensors = recipe.entries["rig"]["sensors"].as_array().map_or(0, Vec::len);
        if counts.frame_count > counts.planned_frame_count
            || (!counts.complete && counts.resume.last_frames.len() != sensors)
        {
            return Err(Error::CannotResume("its manifest is damaged".into()));
        }
        let goes_on = counts.complete || (recipe.format == Folder::NAME && counts.frame_count > 0);
        Ok(goes_on.then_some(Self { all, counts }))
    }

    /// The frames of the whole dataset.
    pub fn span(&self) -> Span {
        let Counts { resume, rate_hz, planned_frame_count, .. } = &self.counts;
        Span { start: resume.range[0], rate: *rate_hz, frames: *planned_frame_count }
    }

    /// The recorded second at which the replay ends.
    pub fn end_seconds(&self) -> f64 {
        self.counts.resume.range[1]
    }

    /// The first frame that it lacks.
    pub fn frame_count(&self) -> u64 {
        self.counts.frame_count
    }

    /// The frame of the last measurement of the sensor with this index.
    pub fn last_frame(&self, sensor: usize) -> Option<u64> {
        *self.counts.resume.last_frames.get(sensor)?
    }

    /// The one checkpoint that ends a dataset which has all its frames. `None` for any other.
    pub fn completion(&self) -> Option<Vec<Event>> {
        let Counts { frame_count, planned_frame_count, .. } = self.counts;
        if frame_count < planned_frame_count {
            return None;
        }
        let mut all = self.all.clone();
        all.as_object_mut()?.remove("resume");
        (all["complete"], all["error"]) = (json!(true), Value::Null);
        let progress = v1::CaptureProgress {
            frame_count,
            planned_frame_count,
            complete: true,
            doubts: self.counts.doubts.clone(),
            ..Default::default()
        };
        let mut files = self.counts.resume.files.clone();
        Some(events(&mut files, &Bytes::new(), None, progress, format!("{all:#}\n")))
    }
}

impl Manifest {
    /// Goes on from an earlier run, if that had the same simulator and weather.
    pub fn after(mut self, earlier: &Earlier) -> Result<Self> {
        let Earlier { all, counts } = earlier;
        differs(
            "build of CARLA",
            &all["simulator"]["version"],
            &self.fixed["simulator"]["version"],
        )?;
        differs("map", &all["map"], &self.fixed["map"])?;
        if all["capture"]["replay_weather"] == false {
            differs("weather", &all["weather"], &self.fixed["weather"])?;
        }
        // A later start can have fewer actors, and another recorded weather.
        for key in ["substitutions", "weather"] {
            self.fixed[key] = all[key].clone();
        }
        for (id, _, count) in &mut self.sensors {
            *count = all["sensors"][&*id]["count"].as_u64().unwrap_or(0);
        }
        (self.progress.frame_count, self.progress.doubts) =
            (counts.frame_count, counts.doubts.clone());
        Ok(Self { state: counts.resume.clone(), earlier_warnings: counts.doubts.clone(), ..self })
    }
}

fn differs(what: &str, before: &Value, now: &Value) -> Result<()> {
    if before == now {
        return Ok(());
    }
    let is_short = |value: &Value| value.to_string().len() <= 40;
    let shown = |value: &Value| match value {
        Value::Null | Value::Bool(false) => "none".into(),
        Value::Bool(true) => "given".into(),
        _ => value.to_string(),
    };
    let values = if is_short(before) && is_short(now) {
        format!(" (then {}, now {})", shown(before), shown(now))
    } else {
        String::new()
    };
    Err(Error::CannotResume(format!("it was captured with another {what}{values}")))
}
