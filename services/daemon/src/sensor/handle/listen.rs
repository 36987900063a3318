//! The task that reads a sensor's subscription, and passes each measurement to its readers.

use std::sync::{Arc, atomic::Ordering};

use carlad_api::v1::ErrorReason;
use carlad_wire::{
    SensorKind, Subscription, Token,
    stream::{Buffer, Buffers},
};
use tokio::{sync::watch, time::Instant};

use super::{LastFrame, Sensor};
use crate::{
    Error,
    sensor::{
        Rig,
        origin::Origins,
        plan::about,
        queue::{End, Sample},
        subscription::{Connections, Source},
    },
    simulator::Simulator,
};

impl Sensor {
    /// Drains the subscription from now on, since a stalled one freezes a synchronous world.
    pub(in crate::sensor) fn listen(
        self: &Arc<Self>,
        rig: Arc<Rig>,
        simulator: Arc<Simulator>,
        token: Token,
        subscription: Subscription,
        origins: Option<Origins>,
    ) {
        let (connections, source) = Connections::new(&simulator, token, subscription);
        let (stop, mut stopped) = watch::channel(());
        {
            let mut status = self.status.lock();
            if status.end.is_some() {
                return;
            }
            status.last_frame_time = Some(LastFrame::Never(Instant::now()));
            (status.last_frame_number, status.has_spare) = (None, false);
            (status.stop, status.source) = (Some(stop), Some(source.clone()));
            status.queues().for_each(|queue| queue.restart());
        }
        let sensor = self.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = stopped.changed() => {}
                () = sensor.drain(&rig, &simulator, &source, connections, origins) => {}
            }
        });
    }

    async fn drain(
        &self,
        rig: &Rig,
        simulator: &Simulator,
        source: &Source,
        mut connections: Connections,
        mut origins: Option<Origins>,
    ) {
        let error = loop {
            let has_worked =
                match self.publish_until_closed(rig, &mut connections, &mut origins).await {
                    Ok(has_worked) => has_worked,
                    Err(error) => break error,
                };
            match rig.why_gone(simulator, self.placement()).await {
                Ok(Some(cause)) => {
                    self.status.lock().place = None;
                    break cause;
                }
                Ok(None) => {}
                Err(error) => break error,
            }
            // The sensor lives. UE5 closes a connection that has stalled, as over a bad link.
            match if has_worked { source.subscribe().await } else { None } {
                Some(subscription) => connections.replace(subscription),
                None => {
                    let message = "the simulator closed its stream; attach it again";
                    break Error::new(ErrorReason::SimulatorRefused, message);
                }
            }
        };
        drop(connections);
        self.end(End::Failed(about(&self.id, &error)));
    }

    /// Returns whether the sensor worked until then.
    async fn publish_until_closed(
        &self,
        rig: &Rig,
        connections: &mut Connections,
        origins: &mut Option<Origins>,
    ) -> Result<bool, Error> {
        let mut has_worked = false;
        loop {
            let message = match connections.next(&SensorBuffers(self, rig)).await {
                Ok(Some(message)) => message,
                Ok(None) | Err(carlad_wire::Error::Closed { .. }) => return Ok(has_worked),
                Err(error) => return Err(error.into()),
            };
            // An IMU's acceleration takes three places. It measures only while it has a subscriber,
            // and until then has the origin or an old place.
            if self.kind == SensorKind::Imu && connections.received() < 3 {
                let mut status = self.status.lock();
                status.withheld = Some(message.header.frame);
                status.queues().for_each(|queue| queue.wake());
                continue;
            }
            let payload = message
                .decode_as(self.kind)
                .map_err(|error| Error::new(ErrorReason::SimulatorGarbled, error.to_string()))?;
            let (mut header, bytes) = (message.header, message.payload.len());
            if let Some(origins) = origins {
                let Some(origin) = origins.at(header.frame).await? else { return Ok(false) };
                header.transform.location = header.transform.location + origin;
            }
            self.publish(&Sample { header, payload, bytes, dropped: 0 });
            has_worked = true;
        }
    }

    fn publish(&self, sample: &Sample) {
        self.counts.received.fetch_add(1, Ordering::Relaxed);
        let mut status = self.status.lock();
        if status.end.is_none() {
            status.last_frame_time = Some(LastFrame::At(Instant::now()));
            (status.last_frame_number, status.has_spare) = (Some(sample.header.frame), false);
            if let Some(last) = &mut status.uncollected {
                last.retain(|earlier| earlier.header.frame == sample.header.frame);
                last.push(sample.clone());
            }
            status.newest = Some(sample.clone());
            let lost = status.queues().map(|queue| queue.push(sample.clone())).sum();
            self.counts.dropped.fetch_add(lost, Ordering::Relaxed);
        }
    }

    /// Returns when the socket is closed. The readers are not told.
    pub(in crate::sensor) async fn unsubscribe(&self) {
        let stop = self.status.lock().stop.clone();
        if let Some(stop) = stop {
            stop.send_replace(());
            stop.closed().await;
        }
        let mut status = self.status.lock();
        (status.last_frame_time, status.source) = (None, None);
    }
}

/// The rig's buffers. The sensor's last measurement is dropped first, so that its buffer can be used
/// again and keeping it costs a loop nothing.
struct SensorBuffers<'a>(&'a Sensor, &'a Rig);

impl Buffers for SensorBuffers<'_> {
    fn take(&self, len: usize) -> Option<Box<dyn Buffer>> {
        self.0.status.lock().newest = None;
        self.1.take(len)
    }
}
