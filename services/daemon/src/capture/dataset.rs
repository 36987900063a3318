//! What both formats are made from, and the checkpoints that they share.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use carlad_api::v1::{self, capture_response::Event};
use carlad_wire::{ActorId, SensorKind, Transform};

use super::{files::Files, manifest::Manifest, span::Span};
use crate::{Error, Result, sensor};

const MANIFEST: &str = "manifest.json";

/// What stays the same through a capture.
#[derive(Debug)]
pub(super) struct Plan {
    pub span: Span,
    /// In the rig's order.
    pub sensors: Vec<Mount>,
}

/// An attached sensor.
#[derive(Debug)]
pub(super) struct Mount {
    pub id: String,
    pub kind: SensorKind,
    /// Defaults included.
    pub attributes: BTreeMap<String, String>,
    /// The live actor that carries it.
    pub parent: Option<ActorId>,
    /// Relative to its parent, or else in the world.
    pub pose: v1::Pose,
    pub intrinsics: Option<v1::CameraIntrinsics>,
}

/// One frame of the dataset, apart from its measurements.
#[derive(Debug)]
pub(super) struct Scene {
    /// Counts from 0.
    pub index: u64,
    /// The simulator's frame number.
    pub number: u64,
    /// Where the sensors' parents are.
    pub carriers: BTreeMap<ActorId, Transform>,
    /// The vehicles and walkers.
    pub actors: Vec<v1::Actor>,
    /// The ids that they have in the recording.
    pub recorded_ids: BTreeMap<ActorId, Option<ActorId>>,
    /// Those that are known by now.
    pub doubts: Vec<String>,
}

/// One measurement.
#[derive(Debug)]
pub(super) struct Reading {
    /// Its place in [`Plan::sensors`].
    pub sensor: usize,
    /// The frame that it belongs to, which for an event may be before the one that it came with.
    pub index: u64,
    pub frame: v1::Frame,
}

/// One form of dataset.
pub(super) trait Layout: Sized + Send + 'static {
    /// As the manifest gives it.
    const NAME: &str;

    type Encoded: Send + 'static;

    /// Refuses sensors that this form cannot hold.
    fn check(_sensors: &[sensor::Plan]) -> Result<()> {
        Ok(())
    }

    fn begin(plan: &Plan, files: &mut Files) -> Result<Self>;

    /// The heavy part, which runs for many readings at once.
    fn encode(plan: &Plan, reading: Reading) -> Result<Self::Encoded>;

    fn add(
        &mut self,
        plan: &Plan,
        scene: &Scene,
        readings: Vec<Self::Encoded>,
        files: &mut Files,
    ) -> Result<()>;

    /// What a growing file needs at its end to be valid as it stands.
    fn tail(_manifest: &str) -> Bytes {
        Bytes::new()
    }

    /// Ends the files for good, so that they need no tail.
    fn finish(self, _manifest: &str, _files: &mut Files) -> Result<()> {
        Ok(())
    }
}

/// Turns frames into writes, each batch of which ends in a checkpoint.
#[derive(Debug)]
pub(super) struct Dataset<L> {
    plan: Arc<Plan>,
    layout: L,
    files: Files,
    manifest: Manifest,
}

impl<L: Layout> Dataset<L> {
    pub(super) fn begin(plan: Arc<Plan>, manifest: Manifest) -> Result<Self> {
        let mut files = Files::default();
        Ok(Self { layout: L::begin(&plan, &mut files)?, plan, files, manifest })
    }

    /// Each reading comes with its sensor's place in the plan.
    pub(super) fn add(&mut self, scene: &Scene, readings: Vec<(usize, L::Encoded)>) -> Result<()> {
        let (sensors, readings): (Vec<_>, _) = readings.into_iter().unzip();
        self.layout.add(&self.plan, scene, readings, &mut self.files)?;
        self.manifest.count_frame(&sensors, &scene.doubts);
        Ok(())
    }

    pub(super) fn checkpoint(&mut self) -> Vec<Event> {
        let text = self.manifest.to_json();
        events(&mut self.files, &L::tail(&text), &self.manifest, text)
    }

    /// The last writes of a capture that is over.
    pub(super) fn finish(mut self, failure: Option<&Error>) -> Result<Vec<Event>> {
        self.manifest.conclude(failure);
        let text = self.manifest.to_json();
        self.layout.finish(&text, &mut self.files)?;
        Ok(events(&mut self.files, &Bytes::new(), &self.manifest, text))
    }
}

fn events(files: &mut Files, tail: &Bytes, manifest: &Manifest, text: String) -> Vec<Event> {
    let mut closing = files.endings(tail);
    closing.push(v1::FileWrite { path: MANIFEST.into(), offset: 0, data: text.into() });
    let size = files.size() + closing.iter().map(|write| write.data.len() as u64).sum::<u64>();
    let checkpoint = v1::Checkpoint { closing, progress: Some(manifest.progress(size)) };
    files.take().into_iter().map(Event::Write).chain([Event::Checkpoint(checkpoint)]).collect()
}
