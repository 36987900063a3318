//! What both formats are made from, and the checkpoints that they share.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use carlad_api::v1::{self, capture_response::Event};
use carlad_wire::{ActorId, SensorKind, Transform};

use crate::{
    Result,
    files::Files,
    labels::{Labelled, View},
    lidar::Part,
    manifest::Manifest,
    picture::PictureOptions,
    span::Span,
    truth::{LightState, MapObject, Truth},
};

pub(crate) const MANIFEST: &str = "manifest.json";
/// No blueprint has an attribute of this name.
const BLUEPRINT: &str = "blueprint";

/// The frames and sensors of a dataset, which stay the same through a capture.
#[derive(Debug)]
pub struct DatasetSpec {
    /// The times of the frames.
    pub span: Span,
    /// In the rig's order.
    pub sensors: Vec<Mount>,
    /// For each sensor, the frames from one of its measurements to the next.
    pub strides: Vec<u64>,
    /// For MCAP. Live names must have been through [`complete`](crate::ros::names::complete).
    pub bag: v1::BagOptions,
    /// For a folder.
    pub pictures: PictureOptions,
    /// Set for a folder with labels.
    pub views: Option<Vec<View>>,
}

/// An attached sensor.
#[derive(Debug)]
pub struct Mount {
    /// Its ID in the rig.
    pub id: String,
    /// What it measures.
    pub kind: SensorKind,
    /// Defaults included. [`Self::with_blueprint`] may add the key `blueprint`.
    pub attributes: BTreeMap<String, String>,
    /// The live actor that carries it.
    pub parent: Option<ActorId>,
    /// Relative to its parent, or else in the world.
    pub pose: v1::Pose,
    /// Set for a pinhole camera.
    pub intrinsics: Option<v1::CameraIntrinsics>,
}

impl Mount {
    /// For a sensor whose blueprint may not be its kind's own, such as a fisheye camera.
    pub fn with_blueprint(mut self, blueprint: &str) -> Self {
        if blueprint != self.kind.blueprint() {
            self.attributes.insert(BLUEPRINT.into(), blueprint.into());
        }
        self
    }

    /// The blueprint that it was spawned from.
    pub fn blueprint(&self) -> &str {
        self.attributes.get(BLUEPRINT).map_or(self.kind.blueprint(), String::as_str)
    }

    /// An attribute's value. As in the simulator, one that is no number is 0.
    pub fn number(&self, name: &str) -> f64 {
        self.attributes.get(name).and_then(|text| text.trim().parse().ok()).unwrap_or(0.0)
    }

    /// The attributes that the simulator knows.
    pub(crate) fn own_attributes(&self) -> BTreeMap<&String, &String> {
        self.attributes.iter().filter(|(name, _)| *name != BLUEPRINT).collect()
    }
}

/// The ground truth of one frame: all but its measurements.
#[derive(Debug, Default)]
pub struct FrameTruth {
    /// What `actors.jsonl` gets.
    pub line: Truth,
    /// The simulator's frame number.
    pub number: u64,
    /// Where the sensors' parents are.
    pub parent_poses: BTreeMap<ActorId, Transform>,
    /// The vehicles and walkers, for ROS messages.
    pub actors: Vec<v1::Actor>,
    /// The same allocation for as long as they do not change.
    pub map_objects: Arc<[MapObject]>,
    /// What the world's traffic lights show.
    pub lights: BTreeMap<ActorId, LightState>,
    /// What is known by now to limit the data's quality. The manifest calls them `doubts`.
    pub warnings: Vec<String>,
}

/// One measurement.
#[derive(Debug)]
pub struct Reading {
    /// Its sensor's index in [`DatasetSpec::sensors`].
    pub sensor: usize,
    /// The frame that it belongs to, which for an event may be before the one that it came with.
    pub index: u64,
    /// The measurement, with its data.
    pub frame: v1::Frame,
    /// The parts of a lidar's whole turn. Empty for the cloud of one step.
    pub parts: Vec<Part>,
}

/// All that a format adds for one frame.
#[derive(Debug)]
pub struct EncodedFrame<'a, Encoded> {
    pub(crate) truth: &'a FrameTruth,
    pub(crate) readings: Vec<Encoded>,
    pub(crate) labels: Vec<Labelled>,
    /// The JSON of the map's objects, if they have changed.
    pub(crate) map_objects: Option<String>,
}

/// A dataset format: [`Folder`](crate::Folder) or [`Mcap`](crate::Mcap).
pub trait Format: Sized + Send + 'static {
    /// As the manifest gives it.
    const NAME: &str;

    /// A reading that is ready to be added.
    type Encoded: Send + 'static;

    /// Refuses sensors, given by ID and kind, that this format cannot hold.
    fn check<'a>(_sensors: impl IntoIterator<Item = (&'a str, SensorKind)>) -> Result<()> {
        Ok(())
    }

    /// Starts the files.
    fn begin(spec: &DatasetSpec, files: &mut Files) -> Result<Self>;

    /// The heavy part, which runs for many readings at once.
    fn encode(spec: &DatasetSpec, reading: Reading) -> Result<Self::Encoded>;

    /// Goes on with the files as a checkpoint left them. `None` for a format that cannot.
    fn resume() -> Option<Self> {
        None
    }

    /// Appends one frame.
    fn add(
        &mut self,
        spec: &DatasetSpec,
        frame: EncodedFrame<'_, Self::Encoded>,
        files: &mut Files,
    ) -> Result<()>;

    /// What a growing file needs at its end to be valid as it stands.
    fn trailer(_manifest: &str) -> Bytes {
        Bytes::new()
    }

    /// A file that describes the frames so far, and is replaced at each checkpoint.
    fn summary(&self) -> Option<v1::FileWrite> {
        None
    }

    /// Ends the files, so that they need no trailer.
    fn finish(self, _manifest: &str, _files: &mut Files) -> Result<()> {
        Ok(())
    }
}

/// Turns frames into writes, each batch of which ends in a checkpoint.
#[derive(Debug)]
pub struct Dataset<F> {
    spec: Arc<DatasetSpec>,
    format: F,
    files: Files,
    manifest: Manifest,
    map_objects: Option<Arc<[MapObject]>>,
}

impl<F: Format> Dataset<F> {
    /// Starts a dataset, or goes on after the frames that the manifest counts.
    pub fn begin(spec: Arc<DatasetSpec>, manifest: Manifest) -> Result<Self> {
        let (format, files) = match F::resume().zip(manifest.resumed_files()) {
            Some(resumed) => resumed,
            None => {
                let mut files = Files::default();
                (F::begin(&spec, &mut files)?, files)
            }
        };
        Ok(Self { spec, format, files, manifest, map_objects: None })
    }

    /// Appends one frame. Each reading comes with its sensor's index in the spec, and its frame.
    pub fn add(
        &mut self,
        truth: &FrameTruth,
        readings: Vec<((usize, u64), F::Encoded)>,
        labels: Vec<Labelled>,
    ) -> Result<()> {
        let (measured, readings): (Vec<_>, _) = readings.into_iter().unzip();
        let map_objects = self.changed_map_objects(truth)?;
        let frame = EncodedFrame { truth, readings, labels, map_objects };
        self.format.add(&self.spec, frame, &mut self.files)?;
        self.manifest.count_frame(&measured, &truth.warnings);
        Ok(())
    }

    fn changed_map_objects(&mut self, truth: &FrameTruth) -> Result<Option<String>> {
        let before = self.map_objects.replace(truth.map_objects.clone());
        if before.is_some_and(|before| Arc::ptr_eq(&before, &truth.map_objects)) {
            return Ok(None);
        }
        let objects = serde_json::to_string(&*truth.map_objects)?;
        let line = format!(r#"{{"frame":{},"objects":{objects}}}"#, truth.line.frame);
        Ok(self.manifest.note_map_objects(&objects).then_some(line))
    }

    /// The writes since the last call, and then a checkpoint.
    pub fn checkpoint(&mut self) -> Vec<Event> {
        let text = self.manifest.to_json(&self.files);
        events(
            &mut self.files,
            &F::trailer(&text),
            self.format.summary(),
            self.manifest.progress(),
            text,
        )
    }

    /// The last writes of a capture that is over. `failure` says why it ended early.
    pub fn finish(mut self, failure: Option<String>) -> Result<Vec<Event>> {
        self.manifest.finish(failure);
        let (text, summary) = (self.manifest.to_json(&self.files), self.format.summary());
        self.format.finish(&text, &mut self.files)?;
        Ok(events(&mut self.files, &Bytes::new(), summary, self.manifest.progress(), text))
    }
}

pub(crate) fn events(
    files: &mut Files,
    trailer: &Bytes,
    summary: Option<v1::FileWrite>,
    progress: v1::CaptureProgress,
    text: String,
) -> Vec<Event> {
    let mut closing = files.trailers(trailer);
    closing.extend(summary);
    closing.push(v1::FileWrite { path: MANIFEST.into(), offset: 0, data: text.into() });
    let size_bytes = files.size() + closing.iter().map(|it| it.data.len() as u64).sum::<u64>();
    let progress = Some(v1::CaptureProgress { size_bytes, ..progress });
    let checkpoint = v1::Checkpoint { closing, progress };
    files.take().into_iter().map(Event::Write).chain([Event::Checkpoint(checkpoint)]).collect()
}
