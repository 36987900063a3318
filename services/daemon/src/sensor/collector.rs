//! The sensors that a stepper collects from, and which of them are due.

use std::{sync::Arc, time::Duration};

use carlad_api::v1::sensor::State;
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use super::{
    Reading, Sensor,
    handle::LastFrame,
    queue::{End, FrameQueue, Next, Sample},
    silence::explain_timeout,
};
use crate::{Result, simulator::Simulator};

/// Nothing shows that an event sensor's subscription has taken effect, so it gets this long.
pub(super) const SUBSCRIBE_TIME: Duration = Duration::from_millis(100);

/// Where the measurements of a sensor begin that is new to a collector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Since {
    Now,
    LastFrame,
}

#[derive(Debug, Default)]
pub(super) struct Collector {
    inputs: Vec<Input>,
    wake: Arc<Notify>,
}

#[derive(Debug)]
struct Input {
    sensor: Arc<Sensor>,
    queue: Arc<FrameQueue>,
    /// The frame of its last reading.
    last: Option<u64>,
}

impl Collector {
    /// Follows these sensors from now on. Fails once for any that failed since the last step,
    /// unless another has taken its ID.
    pub(super) fn follow(&mut self, sensors: Vec<Arc<Sensor>>) -> Result<()> {
        self.follow_since(sensors, Since::Now)
    }

    pub(super) fn follow_since(&mut self, sensors: Vec<Arc<Sensor>>, since: Since) -> Result<()> {
        let has_ended = |input: &mut Input| input.sensor.state() != State::Running;
        let ended: Vec<_> = self.inputs.extract_if(.., has_ended).map(|it| it.sensor).collect();
        let mut missed = ended.iter().filter(|old| sensors.iter().all(|new| new.id != old.id));
        if let Some(failure) = missed.find_map(|sensor| sensor.failure()) {
            return Err(failure);
        }
        for sensor in sensors {
            if self.inputs.iter().all(|input| !Arc::ptr_eq(&input.sensor, &sensor)) {
                let queue = match sensor.plan.period {
                    Some(_) => FrameQueue::of_newest(&self.wake, 1),
                    None => FrameQueue::of_all(&self.wake, None),
                };
                sensor.feed_collector(&queue, since);
                self.inputs.push(Input { sensor, queue, last: None });
            }
        }
        Ok(())
    }

    pub(super) fn follows(&self, sensors: &[Arc<Sensor>]) -> bool {
        sensors.iter().all(|it| self.inputs.iter().any(|input| Arc::ptr_eq(&input.sensor, it)))
    }

    /// Whether every subscription can be taken to work.
    pub(super) fn is_warm(&self) -> bool {
        self.cold(None).next().is_none() && self.events_ready().is_none()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.inputs.is_empty()
    }

    pub(super) fn has_camera(&self) -> bool {
        self.inputs.iter().any(|input| input.sensor.kind.is_camera())
    }

    /// Makes every sensor due.
    pub(super) fn restart(&mut self) {
        self.inputs.iter_mut().for_each(|input| input.last = None);
    }

    /// The periodic sensors whose subscriptions may not work: they have sent nothing `since`, or
    /// with `None` nothing at all.
    pub(super) fn cold(&self, since: Option<Instant>) -> impl Iterator<Item = &Arc<Sensor>> {
        let periodic = self.inputs.iter().map(|input| &input.sensor);
        periodic.filter(|sensor| sensor.plan.period.is_some()).filter(move |sensor| {
            match sensor.last_frame_time() {
                Some(LastFrame::Never(_)) => true,
                Some(LastFrame::At(time)) => Some(time) < since,
                None => false,
            }
        })
    }

    pub(super) async fn warm(&self, since: Instant) {
        while self.cold(Some(since)).next().is_some() {
            self.wake.notified().await;
        }
    }

    /// Waits while this holds for any periodic sensor.
    pub(super) async fn wait_while(&self, holds: impl Fn(&Sensor) -> bool) {
        let counts = |Input { sensor, .. }: &Input| sensor.plan.period.is_some() && holds(sensor);
        while self.inputs.iter().any(counts) {
            self.wake.notified().await;
        }
    }

    /// When the event sensors can be taken to listen, unless that has passed.
    pub(super) fn events_ready(&self) -> Option<Instant> {
        let asked =
            self.inputs.iter().filter_map(|input| match input.sensor.last_frame_time()? {
                LastFrame::Never(asked) => Some(asked + SUBSCRIBE_TIME),
                LastFrame::At(_) => None,
            });
        asked.max().filter(|ready| *ready > Instant::now())
    }

    /// Waits for each periodic sensor's measurement of this frame or a later one.
    ///
    /// It waits for those that are not due as well: before 0.9.16, an image that is still on its
    /// way when the next frame begins is stamped with that frame.
    pub(super) async fn periodic(
        &mut self,
        simulator: &Simulator,
        frame: u64,
        timeout: Duration,
    ) -> Result<Vec<(usize, Sample)>> {
        self.periodic_except(simulator, frame, timeout, |_| false).await
    }

    /// As [`Self::periodic`], but it does not wait for a sensor that is excused.
    pub(super) async fn periodic_except(
        &mut self,
        simulator: &Simulator,
        frame: u64,
        timeout: Duration,
        is_excused: impl Fn(&Sensor) -> bool,
    ) -> Result<Vec<(usize, Sample)>> {
        let began = Instant::now();
        let (mut samples, mut index) = (Vec::new(), 0);
        while let Some(Input { sensor, queue, .. }) = self.inputs.get(index) {
            if sensor.plan.period.is_none() {
                index += 1;
                continue;
            }
            match queue.pop() {
                Some(Next::Sample(sample)) if sample.header.frame < frame => {}
                Some(Next::Sample(sample)) => {
                    samples.push((index, sample));
                    index += 1;
                }
                Some(Next::End(end, _)) => self.remove(index, end)?,
                None if is_excused(sensor) => index += 1,
                None if timeout_at(began + timeout, self.wake.notified()).await.is_ok() => {}
                None => {
                    let advice = "step again, which subscribes anew";
                    return Err(explain_timeout(simulator, sensor, began.elapsed(), advice).await);
                }
            }
        }
        Ok(samples)
    }

    /// The periodic sensors that have none among these samples.
    pub(super) fn absent(&self, samples: &[(usize, Sample)]) -> impl Iterator<Item = &Arc<Sensor>> {
        let inputs = self.inputs.iter().enumerate();
        let absent = inputs.filter(|(index, _)| samples.iter().all(|(at, _)| at != index));
        absent.map(|(_, input)| &input.sensor).filter(|sensor| sensor.plan.period.is_some())
    }

    /// Those of [`Self::periodic`]'s samples that `sensor_tick` lets through.
    pub(super) fn due(&mut self, samples: Vec<(usize, Sample)>, delta: f64) -> Vec<Reading> {
        let due = samples.into_iter().filter_map(|(index, sample)| {
            let (input, frame) = (&mut self.inputs[index], sample.header.frame);
            if input.last.is_some_and(|last| frame.abs_diff(last) < input.sensor.plan.stride(delta))
            {
                return None;
            }
            input.last = Some(frame);
            Some(Reading::new(&input.sensor, Sample { dropped: 0, ..sample }))
        });
        due.collect()
    }

    /// What the event sensors have sent so far.
    pub(super) fn events(&mut self) -> Result<Vec<Reading>> {
        let (mut events, mut index) = (Vec::new(), 0);
        while let Some(Input { sensor, queue, .. }) = self.inputs.get(index) {
            match sensor.plan.period.is_none().then(|| queue.pop()).flatten() {
                Some(Next::Sample(sample)) => events.push(Reading::new(sensor, sample)),
                Some(Next::End(end, _)) => self.remove(index, end)?,
                None => index += 1,
            }
        }
        Ok(events)
    }

    /// A sensor that failed is reported once, and stepping can then go on without it.
    fn remove(&mut self, index: usize, end: End) -> Result<()> {
        self.inputs.remove(index);
        match end {
            End::Asked(_) => Ok(()),
            End::Failed(error) => Err(error),
        }
    }
}
