//! What both formats are made from, and the checkpoints that they share.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use carlad_api::v1::{self, capture_response::Event};
use carlad_wire::{ActorId, SensorKind, Transform};

use super::{files::Files, manifest::Manifest, span::Span};
use crate::Result;

const MANIFEST: &str = "manifest.json";
/// No blueprint has an attribute of this name.
const BLUEPRINT: &str = "blueprint";

/// The frames and sensors of a dataset, which stay the same through a capture.
#[derive(Debug)]
pub struct DatasetSpec {
    /// The times of the frames.
    pub span: Span,
    /// In the rig's order.
    pub sensors: Vec<Mount>,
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

    /// The attributes that the simulator knows.
    pub(crate) fn own_attributes(&self) -> BTreeMap<&String, &String> {
        self.attributes.iter().filter(|(name, _)| *name != BLUEPRINT).collect()
    }
}

/// The ground truth of one frame: all but its measurements.
#[derive(Debug)]
pub struct FrameTruth {
    /// Counts from 0.
    pub index: u64,
    /// The simulator's frame number.
    pub number: u64,
    /// Where the sensors' parents are.
    pub parent_poses: BTreeMap<ActorId, Transform>,
    /// The vehicles and walkers.
    pub actors: Vec<v1::Actor>,
    /// The ids that they have in the recording.
    pub recorded_ids: BTreeMap<ActorId, Option<ActorId>>,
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

    /// [`Self::begin`] with the options that only a bag has.
    fn begin_with(spec: &DatasetSpec, _bag: &v1::BagOptions, files: &mut Files) -> Result<Self> {
        Self::begin(spec, files)
    }

    /// [`Self::encode`] with the options that were given to [`Self::begin_with`].
    fn encode_with(
        spec: &DatasetSpec,
        _bag: &v1::BagOptions,
        reading: Reading,
    ) -> Result<Self::Encoded> {
        Self::encode(spec, reading)
    }

    /// Appends one frame.
    fn add(
        &mut self,
        spec: &DatasetSpec,
        truth: &FrameTruth,
        readings: Vec<Self::Encoded>,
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
}

impl<F: Format> Dataset<F> {
    /// Starts a dataset that has no frames.
    pub fn begin(spec: Arc<DatasetSpec>, manifest: Manifest) -> Result<Self> {
        Self::begin_with(spec, manifest, &v1::BagOptions::default())
    }

    /// [`Self::begin`] for readings that come from [`Format::encode_with`]. Live names must have
    /// been through [`names::complete`](crate::ros::names::complete).
    pub fn begin_with(
        spec: Arc<DatasetSpec>,
        manifest: Manifest,
        bag: &v1::BagOptions,
    ) -> Result<Self> {
        let mut files = Files::default();
        Ok(Self { format: F::begin_with(&spec, bag, &mut files)?, spec, files, manifest })
    }

    /// Appends one frame. Each reading comes with its sensor's index in the spec.
    pub fn add(&mut self, truth: &FrameTruth, readings: Vec<(usize, F::Encoded)>) -> Result<()> {
        let (sensors, readings): (Vec<_>, _) = readings.into_iter().unzip();
        self.format.add(&self.spec, truth, readings, &mut self.files)?;
        self.manifest.count_frame(&sensors, &truth.warnings);
        Ok(())
    }

    /// The writes since the last call, and then a checkpoint.
    pub fn checkpoint(&mut self) -> Vec<Event> {
        let text = self.manifest.to_json();
        events(&mut self.files, &F::trailer(&text), self.format.summary(), &self.manifest, text)
    }

    /// The last writes of a capture that is over. `failure` says why it ended early.
    pub fn finish(mut self, failure: Option<String>) -> Result<Vec<Event>> {
        self.manifest.finish(failure);
        let (text, summary) = (self.manifest.to_json(), self.format.summary());
        self.format.finish(&text, &mut self.files)?;
        Ok(events(&mut self.files, &Bytes::new(), summary, &self.manifest, text))
    }
}

fn events(
    files: &mut Files,
    trailer: &Bytes,
    summary: Option<v1::FileWrite>,
    manifest: &Manifest,
    text: String,
) -> Vec<Event> {
    let mut closing = files.trailers(trailer);
    closing.extend(summary);
    closing.push(v1::FileWrite { path: MANIFEST.into(), offset: 0, data: text.into() });
    let size = files.size() + closing.iter().map(|write| write.data.len() as u64).sum::<u64>();
    let checkpoint = v1::Checkpoint { closing, progress: Some(manifest.progress(size)) };
    files.take().into_iter().map(Event::Write).chain([Event::Checkpoint(checkpoint)]).collect()
}
