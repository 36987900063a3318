//! All that a capture was asked for, from which it can be made again or resumed.

use carlad_api::v1::{self, actor_selector::By};
use serde_json::{Value, json};

use crate::picture::PictureOptions;

/// The manifest's `capture`.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub(super) format: &'static str,
    pub(super) entries: Value,
}

impl Recipe {
    /// `recording` is a stored recording's SHA-256, or else its path on the server. Each sensor has
    /// its ID and its parent. The options are named like the command's flags.
    pub fn new(
        format: &'static str,
        recording: Result<&str, &str>,
        sensors: &[v1::SensorSpec],
        options: &v1::CaptureOptions,
        pictures: PictureOptions,
    ) -> Self {
        let bag = options.bag.clone().unwrap_or_default();
        let entries = json!({
            "recording_sha256": recording.ok(),
            "server_path": recording.err(),
            "rig": { "sensors": Value::from_iter(sensors.iter().map(sensor)) },
            "rate": options.rate_hz,
            "start": options.start_seconds,
            "duration": options.duration_seconds,
            "follow": selector(&options.follow),
            "map_override": Some(&options.map_override).filter(|it| !it.is_empty()),
            "weather": Some(&options.weather).filter(|it| !it.is_empty()),
            "replay_weather": options.replay_weather,
            "substitute": options.substitutes,
            "no_substitutes": options.refuse_substitutes,
            "labels": options.labels,
            "whole_turns": options.whole_turns,
            "jpeg": pictures.jpeg_quality,
            "png": pictures.png,
            "live_names": bag.live_names,
            "sensor_names": bag.sensor_names,
            "renamed_topics": bag.renamed_topics,
            "zstd": bag.zstd,
        });
        Self { format, entries }
    }
}

/// As in carlad's own rig files.
fn sensor(spec: &v1::SensorSpec) -> Value {
    let v1::Pose { location, rotation } = spec.pose.unwrap_or_default();
    let v1::Vector3 { x, y, z } = location.unwrap_or_default();
    let v1::Rotation { pitch, yaw, roll } = rotation.unwrap_or_default();
    json!({
        "id": spec.id,
        "blueprint": spec.blueprint,
        "parent": selector(&spec.parent),
        "pose": { "x": x, "y": y, "z": z, "pitch": pitch, "yaw": yaw, "roll": roll },
        "attributes": spec.attributes,
        "ros": spec.ros,
    })
}

fn selector(selector: &Option<v1::ActorSelector>) -> Value {
    match selector.as_ref().and_then(|it| it.by.as_ref()) {
        Some(By::Id(id)) => json!(id),
        Some(By::Role(role)) => json!(role),
        None => Value::Null,
    }
}
