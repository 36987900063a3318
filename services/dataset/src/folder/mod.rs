//! The folder format: a file for each picture and cloud, and JSON lines for the rest.

pub(crate) mod encode;
pub(crate) mod json;

use bytes::Bytes;
use carlad_api::v1::{frame::Measurement, image::Encoding};
use serde_json::{Map, Value, json};

use crate::{
    Result,
    cloud::Cloud,
    dataset::{DatasetSpec, EncodedFrame, Format, FrameTruth, Reading},
    files::Files,
    labels::Labels,
};

pub(crate) const CALIBRATION: &str = "calibration.json";
pub(crate) const FRAMES: &str = "frames.jsonl";
pub(crate) const ACTORS: &str = "actors.jsonl";
pub(crate) const EVENTS: &str = "events.jsonl";
pub(crate) const MAP_OBJECTS: &str = "map_objects.jsonl";
pub(crate) const LABELS: &str = "labels.jsonl";

/// A file for each picture and cloud, and JSON lines for the rest, in CARLA's axes.
#[derive(Debug)]
pub struct Folder;

#[derive(Debug)]
pub struct Entry {
    sensor_id: String,
    values: Value,
    file: Option<(String, Bytes)>,
    is_event: bool,
}

impl Format for Folder {
    const NAME: &str = "folder";

    type Encoded = Entry;

    fn begin(spec: &DatasetSpec, files: &mut Files) -> Result<Self> {
        let sensors = spec.sensors.iter();
        let calibration: Value =
            sensors.map(|it| (it.id.as_str(), json::calibration(it))).collect();
        files.create(CALIBRATION, format!("{calibration:#}\n").into());
        let labels = spec.views.as_ref().map(|_| LABELS);
        for path in [FRAMES, ACTORS, EVENTS, MAP_OBJECTS].into_iter().chain(labels) {
            files.append(path, Bytes::new());
        }
        Ok(Self)
    }

    fn resume() -> Option<Self> {
        Some(Self)
    }

    fn encode(spec: &DatasetSpec, reading: Reading) -> Result<Entry> {
        let Reading { sensor, index, frame, parts } = reading;
        let time = spec.span.seconds_at(index);
        let content = match (Cloud::of(&frame, time), &frame.measurement) {
            (Some(cloud), _) => Some(("ply", encode::ply(&cloud))),
            (_, Some(Measurement::Image(image))) => Some(match image.encoding() {
                Encoding::OpticalFlow => ("npy", encode::npy(image, &frame.data)),
                _ => spec.pictures.encode(image, &frame.data)?,
            }),
            _ => None,
        };
        let file = content.map(|(extension, data)| {
            (format!("{}/{index:06}.{extension}", frame.sensor_id), Bytes::from(data))
        });

        let mut values = json::values(frame.measurement.as_ref());
        values["pose"] = json::pose(frame.pose);
        if !parts.is_empty() {
            // Through text, which keeps each f32 short.
            values["parts"] = serde_json::from_str(&serde_json::to_string(&parts)?)?;
        }
        if let Some((path, _)) = &file {
            values["file"] = json!(path);
        }
        let is_event = !spec.sensors[sensor].kind.is_periodic();
        if is_event {
            values["sensor"] = json!(frame.sensor_id);
            (values["frame"], values["time"]) = (json!(index), json!(time));
        }
        Ok(Entry { sensor_id: frame.sensor_id, values, file, is_event })
    }

    fn add(
        &mut self,
        spec: &DatasetSpec,
        EncodedFrame { truth, readings, labels, map_objects }: EncodedFrame<'_, Entry>,
        files: &mut Files,
    ) -> Result<()> {
        let mut sensors = Map::new();
        for Entry { sensor_id, values, file, is_event } in readings {
            if let Some((path, data)) = file {
                files.create(&path, data);
            }
            if is_event {
                files.append(EVENTS, line(values));
            } else {
                sensors.insert(sensor_id, values);
            }
        }
        let FrameTruth { line: actors, number, .. } = truth;
        let (frame, time) = (actors.frame, actors.time);
        let entry =
            json!({ "frame": frame, "time": time, "simulator_frame": number, "sensors": sensors });
        files.append(FRAMES, line(entry));
        files.append(ACTORS, line(serde_json::to_string(actors)?));
        files.append(MAP_OBJECTS, map_objects.map(line).unwrap_or_default());
        if spec.views.is_some() {
            let mut all = Labels { frame, time, ..Labels::default() };
            for made in labels {
                made.mask_file.into_iter().for_each(|(path, data)| files.create(&path, data));
                all.cameras.extend(made.labels.cameras);
                all.clouds.extend(made.labels.clouds);
            }
            files.append(LABELS, line(serde_json::to_string(&all)?));
        }
        Ok(())
    }
}

fn line(json: impl std::fmt::Display) -> Bytes {
    format!("{json}\n").into()
}
