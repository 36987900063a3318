//! Steps a replay, and gives each frame's ground truth and measurements.

use std::sync::Arc;

use carlad_api::v1::{ErrorReason, replay::State};
use carlad_dataset::{DatasetSpec, FrameTruth};
use carlad_recording::Tracks;
use carlad_wire::WorldFrame;
use tokio::task::spawn_blocking;

use super::{
    ground_truth::GroundTruth,
    measurements::{Measured, Measurements},
    motion,
};
use crate::{
    Error, Result,
    lease::Guard,
    replay::Replay,
    sensor::{self, Stepper},
};

#[derive(Debug)]
pub(super) struct FrameSource {
    pub spec: Arc<DatasetSpec>,
    pub guard: Guard,
    pub replay: Arc<Replay>,
    pub stepper: Stepper,
    /// The frame of the dataset that the next step shows.
    pub index: u64,
    /// `None` for a file that only the simulator can read.
    pub tracks: Option<Tracks>,
    pub truth: GroundTruth,
    pub measurements: Measurements,
}

impl FrameSource {
    /// The next frame that the dataset lacks, or `None` after the last.
    pub(super) async fn next(&mut self) -> Result<Option<(FrameTruth, Measured)>> {
        let mut events = Vec::new();
        while self.index < self.spec.span.frames {
            let (truth, mut measured) = self.step().await?;
            if truth.line.frame >= self.measurements.first_new {
                measured.due.append(&mut events);
                return Ok(Some((truth, measured)));
            }
            events.append(&mut measured.due);
        }
        Ok(None)
    }

    async fn step(&mut self) -> Result<(FrameTruth, Measured)> {
        let (mut tracks, index) = (self.tracks.take(), self.index);
        let time = self.spec.span.seconds_at(index);
        let reading_on = spawn_blocking(move || {
            tracks.iter_mut().try_for_each(|tracks| tracks.advance_to(time)).map(|()| tracks)
        });
        let sensor::Bundle { world, mut readings, .. } = self.stepper.next().await?;
        self.tracks = reading_on.await??;
        self.check_in_step(&world)?;
        self.measurements.check_sensors()?;
        let truth = self.truth.of(&self.guard, index, &world, self.tracks.as_ref()).await?;
        self.index += 1;
        if self.index == self.spec.span.frames {
            readings.extend(self.last_events().await?);
        }
        let mut measured = self.measurements.take(index, world.frame, readings);
        for reading in &mut measured.due {
            motion::correct(&self.spec, reading, &truth, self.tracks.as_ref());
        }
        Ok((truth, measured))
    }

    /// Another client can stop the replay, change its speed or tick the world.
    fn check_in_step(&self, world: &WorldFrame) -> Result<()> {
        let view = self.replay.view();
        let (due, shown) = (self.spec.span.seconds_at(self.index), self.replay.position_in(world));
        let why = if matches!(view.state(), State::Stopped | State::Failed) {
            view.state_detail
        } else if (shown - due).abs() * self.spec.span.rate > 0.5 {
            format!(
                "it is at {shown:.3} s, so another client changed its speed or ticked its world"
            )
        } else {
            return Ok(());
        };
        let message = format!("the replay broke off at {due:.3} s: {why}; capture again");
        Err(Error::new(ErrorReason::ReplayFailed, message))
    }

    /// Nothing waits for events, so those of the last frame come with one more.
    async fn last_events(&mut self) -> Result<Vec<sensor::Reading>> {
        if self.spec.sensors.iter().all(|sensor| sensor.kind.is_periodic()) {
            return Ok(Vec::new());
        }
        // A replay that is over refuses, and stands still as it is.
        let _ = self.replay.set_speed(&self.guard, 0.0).await;
        Ok(self.stepper.next().await?.readings)
    }
}
