//! The loop in which another client ticks, or the world runs by itself.

use anyhow::{Context as _, Result};
use carlad_api::v1::{self, stream_sensors_request::Source, stream_sensors_response::Event};
use futures::future::OptionFuture;
use tonic::Streaming;

use super::{Session, Then};
use crate::bridge::rig::Context;

type Measurements = Streaming<v1::StreamSensorsResponse>;

impl Session<'_> {
    /// Returns when the rig is to be spawned again.
    pub(super) async fn follow(&mut self) -> Result<()> {
        let Context { output, inbox, .. } = self.context;
        self.spawn().await?;
        let request = v1::WatchFramesRequest {
            server: self.lease.server(),
            include_actors: true,
            include_traffic_lights: output.wants_traffic_lights,
        };
        let mut frames = self.lease.client.loops().watch_frames(request).await?.into_inner();
        self.begin().await?;
        let (mut measurements, mut changes) = (self.measurements().await?, inbox.subscribe());
        loop {
            tokio::select! {
                frame = frames.message() => {
                    let snapshot = self.accept(frame?.context("the world's frames have ended")?, true).await?;
                    output.publish_world(snapshot);
                }
                Some(message) = OptionFuture::from(measurements.as_mut().map(Streaming::message)) => {
                    match message?.context("the sensors have ended")?.event {
                        Some(Event::Frame(frame)) => self.publish_measurement(frame),
                        Some(Event::Ended(it)) => anyhow::bail!("the sensor {} ended: {}", it.sensor_id, it.reason),
                        _ => {}
                    }
                }
                Some(request) = self.requests.recv() => {
                    if self.serve(request).await == Then::SpawnAgain {
                        return Ok(());
                    }
                }
                _ = changes.changed() => {}
            }
            if self.scene.attach().await? {
                measurements = self.measurements().await?;
            }
            // Whoever ticks may wait for the stack, so nothing here waits for the next frame.
            self.apply_moves().await;
            for (id, control) in self.controls() {
                self.lease.control(id, control).await?;
            }
        }
    }

    async fn measurements(&self) -> Result<Option<Measurements>> {
        if !self.scene.has_sensors() {
            return Ok(None);
        }
        let source = Some(Source::Lease(self.lease.name()));
        let request = v1::StreamSensorsRequest { source, whole_frames: true, ..Default::default() };
        Ok(Some(self.lease.client.sensors().stream_sensors(request).await?.into_inner()))
    }
}
