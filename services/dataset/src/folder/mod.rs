//! The folder format: a file for each picture and cloud, and JSON lines for the rest.

mod encode;
pub(crate) mod json;

use bytes::Bytes;
use carlad_api::v1::{frame::Measurement, image::Encoding};
use serde_json::{Map, Value, json};

use super::{
    cloud::Cloud,
    dataset::{DatasetSpec, Format, FrameTruth, Reading},
    files::Files,
};
use crate::{Result, picture};

const CALIBRATION: &str = "calibration.json";
const FRAMES: &str = "frames.jsonl";
const ACTORS: &str = "actors.jsonl";
const EVENTS: &str = "events.jsonl";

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
        for path in [FRAMES, ACTORS, EVENTS] {
            files.append(path, Bytes::new());
        }
        Ok(Self)
    }

    fn encode(spec: &DatasetSpec, Reading { sensor, index, frame }: Reading) -> Result<Entry> {
        let time = spec.span.seconds_at(index);
        let content = match (Cloud::of(&frame, time), &frame.measurement) {
            (Some(cloud), _) => Some(("ply", encode::ply(&cloud))),
            (_, Some(Measurement::Image(image))) => Some(match image.encoding() {
                Encoding::OpticalFlow => ("npy", encode::npy(image, &frame.data)),
                _ => ("png", picture::png(image, &frame.data, png::Compression::Fastest)?),
            }),
            _ => None,
        };
        let file = content.map(|(extension, data)| {
            (format!("{}/{index:06}.{extension}", frame.sensor_id), Bytes::from(data))
        });

        let mut values = json::values(frame.measurement.as_ref());
        values["pose"] = json::pose(frame.pose);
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
        truth: &FrameTruth,
        entries: Vec<Entry>,
        files: &mut Files,
    ) -> Result<()> {
        let mut sensors = Map::new();
        for Entry { sensor_id, values, file, is_event } in entries {
            if let Some((path, data)) = file {
                files.create(&path, data);
            }
            if is_event {
                files.append(EVENTS, line(&values));
            } else {
                sensors.insert(sensor_id, values);
            }
        }
        let FrameTruth { index, number, actors, .. } = truth;
        let time = spec.span.seconds_at(*index);
        let frame = json!({
            "frame": index,
            "time": time,
            "simulator_frame": number,
            "sensors": sensors,
        });
        files.append(FRAMES, line(&frame));
        let actors: Value = actors.iter().map(|actor| json::actor(actor, truth)).collect();
        files.append(ACTORS, line(&json!({ "frame": index, "time": time, "actors": actors })));
        Ok(())
    }
}

fn line(value: &Value) -> Bytes {
    format!("{value}\n").into()
}
