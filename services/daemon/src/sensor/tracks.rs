//! The sensors that a stepper collects from, and which of them are due.

use std::{sync::Arc, time::Duration};

use carlad_api::v1::{ErrorReason, sensor::State};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use super::{
    Reading, Sensor,
    handle::Heard,
    lane::{End, Lane, Next, Sample},
    plan::about,
};
use crate::{Error, Result, names::seconds_or};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(30);
/// Nothing shows that an event sensor's subscription has taken effect, so it gets this long.
const SUBSCRIBE_TIME: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(super) struct Tracks {
    tracks: Vec<Track>,
    wake: Arc<Notify>,
}

#[derive(Debug)]
struct Track {
    sensor: Arc<Sensor>,
    lane: Arc<Lane>,
    /// The frame of its last reading.
    last: Option<u64>,
}

impl Tracks {
    /// Follows these sensors from now on. Fails once for any that failed since the last step,
    /// unless another has taken its ID.
    pub(super) fn follow(&mut self, sensors: Vec<Arc<Sensor>>) -> Result<()> {
        let has_ended = |track: &mut Track| track.sensor.state() != State::Running;
        let ended: Vec<_> = self.tracks.extract_if(.., has_ended).map(|it| it.sensor).collect();
        let mut missed = ended.iter().filter(|old| sensors.iter().all(|new| new.id != old.id));
        if let Some(failure) = missed.find_map(|sensor| sensor.failure()) {
            return Err(failure);
        }
        for sensor in sensors {
            if self.tracks.iter().all(|track| !Arc::ptr_eq(&track.sensor, &sensor)) {
                let lane = match sensor.plan.period {
                    Some(_) => Lane::of_newest(&self.wake),
                    None => Lane::of_all(&self.wake, None),
                };
                sensor.feed(&lane);
                self.tracks.push(Track { sensor, lane, last: None });
            }
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tracks.is_empty()
    }

    /// Makes every sensor due.
    pub(super) fn restart(&mut self) {
        self.tracks.iter_mut().for_each(|track| track.last = None);
    }

    /// A sensor whose subscription may not have taken effect.
    pub(super) fn cold(&self) -> Option<&Sensor> {
        let mut sensors = self.tracks.iter().map(|track| &*track.sensor);
        sensors.find(|sensor| {
            sensor.plan.period.is_some() && matches!(sensor.heard(), Some(Heard::Never(_)))
        })
    }

    pub(super) async fn warm(&self) {
        while self.cold().is_some() {
            self.wake.notified().await;
        }
    }

    /// When the event sensors can be taken to listen, unless that has passed.
    pub(super) fn events_ready(&self) -> Option<Instant> {
        let asked = self.tracks.iter().filter_map(|track| match track.sensor.heard()? {
            Heard::Never(asked) => Some(asked + SUBSCRIBE_TIME),
            Heard::At(_) => None,
        });
        asked.max().filter(|ready| *ready > Instant::now())
    }

    /// Waits for each periodic sensor's measurement of this frame or a later one.
    ///
    /// It waits for those that are not due as well: before 0.9.16, an image that is still on its
    /// way when the next frame begins is stamped with that frame.
    pub(super) async fn periodic(
        &mut self,
        frame: u64,
        patience: Duration,
    ) -> Result<Vec<(usize, Sample)>> {
        let deadline = Instant::now() + patience;
        let (mut samples, mut index) = (Vec::new(), 0);
        while let Some(Track { sensor, lane, .. }) = self.tracks.get(index) {
            if sensor.plan.period.is_none() {
                index += 1;
                continue;
            }
            match lane.pop() {
                Some(Next::Sample(sample)) if sample.header.frame < frame => {}
                Some(Next::Sample(sample)) => {
                    samples.push((index, sample));
                    index += 1;
                }
                Some(Next::End(end, _)) => self.remove(index, end)?,
                None => timeout_at(deadline, self.wake.notified())
                    .await
                    .map_err(|_| silent(sensor, patience))?,
            }
        }
        Ok(samples)
    }

    /// Those of [`Self::periodic`]'s samples that `sensor_tick` lets through.
    pub(super) fn due(&mut self, samples: Vec<(usize, Sample)>, delta: f64) -> Vec<Reading> {
        let due = samples.into_iter().filter_map(|(index, sample)| {
            let (track, frame) = (&mut self.tracks[index], sample.header.frame);
            if track.last.is_some_and(|last| frame.abs_diff(last) < track.sensor.stride(delta)) {
                return None;
            }
            track.last = Some(frame);
            Some(Reading::new(&track.sensor, Sample { dropped: 0, ..sample }))
        });
        due.collect()
    }

    /// What the event sensors have sent so far.
    pub(super) fn events(&mut self) -> Result<Vec<Reading>> {
        let (mut events, mut index) = (Vec::new(), 0);
        while let Some(Track { sensor, lane, .. }) = self.tracks.get(index) {
            match sensor.plan.period.is_none().then(|| lane.pop()).flatten() {
                Some(Next::Sample(sample)) => events.push(Reading::new(sensor, sample)),
                Some(Next::End(end, _)) => self.remove(index, end)?,
                None => index += 1,
            }
        }
        Ok(events)
    }

    /// A sensor that failed is reported once, and stepping can then go on without it.
    fn remove(&mut self, index: usize, end: End) -> Result<()> {
        self.tracks.remove(index);
        match end {
            End::Asked(_) => Ok(()),
            End::Failed(error) => Err(error),
        }
    }
}

/// A request's `sensor_timeout_seconds`.
pub(super) fn patience(seconds: f64) -> Result<Duration> {
    seconds_or("sensor_timeout_seconds", seconds, DEFAULT_PATIENCE)
}

pub(super) fn silent(sensor: &Sensor, patience: Duration) -> Error {
    let message = format!(
        "it sent nothing for {patience:?}; look at the server's log, or raise sensor_timeout_seconds"
    );
    about(&sensor.id, &Error::new(ErrorReason::SensorSilent, message))
}
