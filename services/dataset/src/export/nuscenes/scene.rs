//! The records and the files of one scene.

use std::collections::BTreeMap;

use carlad_wire::{ActorId, SensorKind, short_map_name};
use serde::Serialize;
use serde_json::json;

use super::{
    super::{Export, Source, axes, pictures::extension},
    annotations::{self, Annotation},
    channels::{Channel, MAIN_LIDAR, Modality},
    clouds,
    tables::{Chain, Chains, Placement, Tables, Token},
};
use crate::{
    Error, Result,
    folder::FRAMES,
    scene::{Entry, Frame},
    truth::Truth,
};

const KEY_RATE: f64 = 2.0;

pub(super) struct SceneWriter<'a> {
    export: &'a Export<'a>,
    source: &'a Source,
    pub channels: Vec<Channel<'a>>,
    token: Token,
    /// The time stamp of its recording's second 0.
    clock: u64,
    /// The frames from one key frame to the next.
    stride: u64,
    carriers: BTreeMap<ActorId, u64>,
}

#[derive(Serialize)]
struct Sample {
    timestamp: u64,
    scene_token: Token,
}

#[derive(Serialize)]
struct SampleData {
    sample_token: Token,
    ego_pose_token: Token,
    calibrated_sensor_token: Token,
    timestamp: u64,
    fileformat: &'static str,
    is_key_frame: bool,
    width: u32,
    height: u32,
    filename: String,
}

#[derive(Serialize)]
struct EgoPose {
    token: Token,
    timestamp: u64,
    #[serde(flatten)]
    placement: Placement,
}

/// The records of one frame.
#[derive(Default)]
struct Records {
    sample: Option<(Token, Sample)>,
    data: Vec<(SampleData, EgoPose)>,
    annotations: Vec<(Token, Annotation)>,
}

impl<'a> SceneWriter<'a> {
    pub(super) fn new(export: &'a Export<'a>, source: &'a Source, clock: u64) -> Result<Self> {
        let scene = &source.scene;
        let radars = Vec::from_iter(scene.sensors.iter().filter(|it| it.kind == SensorKind::Radar));
        let mut channels = Modality::Lidar.channels(&export.lidars(scene)?);
        channels.extend(Modality::Camera.channels(&export.cameras(scene)?));
        channels.extend(Modality::Radar.channels(&radars));
        if channels.is_empty() {
            return Err(Error::unfit(
                &scene.folder,
                "has no RGB camera, lidar or radar; add one to the rig",
            ));
        }
        let stride = export.key_stride(
            scene,
            &Vec::from_iter(channels.iter().map(|it| it.sensor)),
            Some(KEY_RATE),
        );
        let token = Token::named(&scene.manifest.capture).of(&source.name);
        Ok(Self { export, source, channels, token, clock, stride, carriers: scene.carriers()? })
    }

    pub(super) fn log_token(&self) -> Token {
        self.token.of("log")
    }

    pub(super) fn main_lidar(&self) -> Option<&Channel<'a>> {
        self.channels.iter().find(|channel| channel.name == MAIN_LIDAR)
    }

    pub(super) fn write(&self, tables: &mut Tables) -> Result<()> {
        let (mut samples, mut data, mut boxes) = (Chains::new(), Chains::new(), Chains::new());
        self.export.each_frame(
            &self.source.scene,
            |frame| self.write_frame(frame),
            |records| {
                if let Some((token, sample)) = records.sample {
                    samples.push(self.token, token, sample, &mut tables.sample)?;
                }
                for (record, pose) in records.data {
                    tables.ego_pose.push(&pose)?;
                    data.push(
                        record.calibrated_sensor_token,
                        pose.token,
                        record,
                        &mut tables.sample_data,
                    )?;
                }
                for (token, record) in records.annotations {
                    boxes.push(
                        record.instance_token,
                        token,
                        record,
                        &mut tables.sample_annotation,
                    )?;
                }
                Ok(())
            },
        )?;
        data.finish(&mut tables.sample_data)?;
        for (token, Chain { first, len, last }) in boxes.finish(&mut tables.sample_annotation)? {
            tables.instance.push(&json!({
                "token": token,
                "category_token": Token::named(last.record.category),
                "nbr_annotations": len,
                "first_annotation_token": first,
                "last_annotation_token": last.token,
                "track_id": last.record.track_id,
            }))?;
        }
        samples
            .finish(&mut tables.sample)?
            .values()
            .try_for_each(|samples| self.describe(samples, tables))
    }

    fn describe(&self, samples: &Chain<Sample>, tables: &mut Tables) -> Result<()> {
        let Source { scene, name, .. } = self.source;
        for channel in &self.channels {
            let mut record = json!(Placement::from(channel.mount()));
            record["token"] = json!(self.token.of(&channel.name));
            record["sensor_token"] = json!(Token::named(&channel.name));
            record["camera_intrinsic"] =
                json!(channel.sensor.intrinsics().map_or(Vec::new(), Vec::from));
            record["sensor_id"] = json!(channel.sensor.id);
            tables.calibrated_sensor.push(&record)?;
        }
        tables.log.push(&json!({
            "token": self.log_token(),
            "logfile": name,
            "vehicle": "carla",
            "date_captured": "2020-01-01",
            "location": short_map_name(&scene.manifest.map),
        }))?;
        let (recording, start) = (&scene.manifest.recording, scene.manifest.first_frame_seconds);
        tables.scene.push(&json!({
            "token": self.token,
            "log_token": self.log_token(),
            "nbr_samples": samples.len,
            "first_sample_token": samples.first,
            "last_sample_token": samples.last.token,
            "name": name,
            "description": format!("{recording} from {start} s"),
        }))
    }

    fn write_frame(&self, frame: &Frame<'_>) -> Result<Records> {
        // A sweep belongs to the key frame after it, so those after the last are left out.
        let key = frame.index.div_ceil(self.stride).saturating_mul(self.stride);
        let due = Vec::from_iter(
            self.channels.iter().filter(|it| frame.index.is_multiple_of(it.sensor.stride)),
        );
        if key >= frame.scene.manifest.frame_count || due.is_empty() {
            return Ok(Records::default());
        }
        let (is_key_frame, sample_token) =
            (key == frame.index, self.token.of(format_args!("sample {key}")));
        let needs_truth = is_key_frame || due.iter().any(|it| it.modality == Modality::Radar);
        let truth = if needs_truth { frame.truth()? } else { Truth::default() };
        let measured = frame.measurements()?;
        let timestamp = self.clock.saturating_add((measured.time * 1e6).round() as u64);

        let (mut records, mut places) = (Records::default(), Vec::new());
        for channel @ Channel { name, sensor, .. } in due {
            let entry = frame.part(FRAMES, &measured.sensors, sensor)?;
            let folder = if is_key_frame { "samples" } else { "sweeps" };
            let stem = format!("{folder}/{name}/{}__{name}__{timestamp}", self.source.name);
            let (filename, fileformat) = self.write_file(channel, entry, &truth, stem)?;
            let (calibrated_sensor_token, [width, height]) = (self.token.of(name), sensor.size);
            let token = calibrated_sensor_token.of(frame.index);
            let data = SampleData {
                sample_token,
                ego_pose_token: token,
                calibrated_sensor_token,
                timestamp,
                fileformat,
                is_key_frame,
                width,
                height,
                filename,
            };
            let placement = axes::parent_pose(sensor, entry).into();
            records.data.push((data, EgoPose { token, timestamp, placement }));
            places.push(entry.pose.location);
        }
        if is_key_frame {
            records.sample = Some((sample_token, Sample { timestamp, scene_token: self.token }));
            let (sensors, tokens) = ((&*self.channels, &*places), (self.token, sample_token));
            records.annotations = annotations::of_frame(frame, &truth, sensors, tokens)?;
        }
        Ok(records)
    }

    /// Gives the file's path and its format.
    fn write_file(
        &self,
        channel: &Channel<'_>,
        entry: &Entry,
        truth: &Truth,
        stem: String,
    ) -> Result<(String, &'static str)> {
        let (scene, output) = (&self.source.scene, self.export.output);
        Ok(match channel.modality {
            Modality::Camera => {
                let path = format!("{stem}.{}", extension(&entry.file));
                output.link(&scene.picture_path(&entry.file, channel.sensor)?, &path)?;
                (path, extension(&entry.file))
            }
            Modality::Lidar => {
                let (path, cloud) = (stem + ".pcd.bin", scene.cloud(&entry.file)?);
                let points = clouds::lidar(&cloud, &entry.channel_point_counts);
                if points.len() != cloud.count() {
                    return Err(scene
                        .damaged(&entry.file, format!("it has more points than {FRAMES} counts")));
                }
                output.write(&path, points.as_flattened().as_flattened())?;
                (path, "pcd")
            }
            Modality::Radar => {
                let track = channel.sensor.carrier(&self.carriers);
                let carrier = truth.actors.iter().find(|actor| Some(actor.track_id) == track);
                let path = stem + ".pcd";
                output.write(&path, clouds::radar(&scene.cloud(&entry.file)?, entry, carrier))?;
                (path, "pcd")
            }
        })
    }
}
