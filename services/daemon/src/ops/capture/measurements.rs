//! Turns each step's measurements into the dataset's. What comes out depends on the frame alone, and
//! not on when the capture began.

use std::{collections::VecDeque, sync::Arc};

use carlad_api::v1::{self, ErrorReason, frame::Measurement};
use carlad_dataset::{
    DatasetSpec, Earlier, Mount, Reading,
    lidar::{Head, Lidar},
    noise::Noise,
};
use carlad_wire::SensorKind;

use crate::{
    Error, Result,
    names::listing,
    sensor::{self, Sensor, Stepper},
};

/// How one of the rig's sensors gets into the dataset.
#[derive(Debug)]
pub(super) struct Channel {
    /// The frames from one of its measurements to the next.
    pub stride: u64,
    pub head: Option<Head>,
    /// The steps that make one measurement.
    pub parts: usize,
    /// What it is spawned with in place of the rig's values.
    pub attributes: Vec<(&'static str, f64)>,
    pub adds_noise: bool,
    lidar: Option<Lidar>,
    /// An earlier run has written its events before this frame.
    first_event: u64,
}

impl Channel {
    /// `step` is the seconds that the engine simulates in a frame.
    pub(super) fn new(
        mount: &Mount,
        stride: u64,
        step: f64,
        whole_turns: bool,
        adds_noise: bool,
    ) -> Result<Self> {
        let (head, attributes, parts) = match Head::of(mount, step) {
            Some(head) if whole_turns => {
                let (head, attributes) = head.slowed(mount);
                (Some(head), attributes, head.parts(&mount.id)?)
            }
            head => (head, Vec::new(), 1),
        };
        let lidar = (mount.kind.is_lidar())
            .then(|| Lidar::new(head, parts, adds_noise && mount.kind == SensorKind::Lidar));
        Ok(Self { stride, head, parts, attributes, adds_noise, lidar, first_event: 0 })
    }
}

/// The measurements of one frame.
#[derive(Debug, Default)]
pub(super) struct Measured {
    /// Those for the dataset.
    pub due: Vec<Reading>,
    /// The pictures that only labels need.
    pub others: Vec<Reading>,
}

#[derive(Debug)]
pub(super) struct Measurements {
    spec: Arc<DatasetSpec>,
    /// The rig's, and then the extra cameras.
    sensors: Vec<Arc<Sensor>>,
    channels: Vec<Channel>,
    first_stepped: u64,
    /// The first frame that the dataset lacks.
    pub first_new: u64,
}

impl Measurements {
    pub(super) fn new(
        spec: Arc<DatasetSpec>,
        sensors: Vec<Arc<Sensor>>,
        mut channels: Vec<Channel>,
        first_stepped: u64,
        earlier: Option<&Earlier>,
    ) -> Self {
        let first_new = earlier.map_or(0, Earlier::frame_count);
        for (index, channel) in channels.iter_mut().enumerate() {
            // The events of the last written frame may have come with the next one.
            let after_last = earlier.and_then(|it| it.last_frame(index)).map_or(0, |last| last + 1);
            channel.first_event = after_last.max(first_new.saturating_sub(1));
        }
        Self { spec, sensors, channels, first_stepped, first_new }
    }

    /// Steps the held replay until each lidar has the angle that its first frame needs, and has the
    /// parts before that frame. Gives a warning if a resumed lidar cannot be turned so.
    pub(super) async fn turn_lidars(&mut self, stepper: &mut Stepper) -> Result<Option<String>> {
        let heads =
            self.channels.iter().enumerate().filter_map(|(index, it)| Some((index, it.head?)));
        let heads = Vec::from_iter(heads);
        let Some(parts) = heads.iter().map(|(index, _)| self.channels[*index].parts).max() else {
            return Ok(None);
        };
        let cycle = Head::common_cycle(heads.iter().map(|(_, head)| *head));
        let (mut recent, mut is_turned) = (VecDeque::new(), false);
        for count in 1..parts + cycle.unwrap_or(1) {
            let clouds = self.by_sensor(stepper.next().await?.readings);
            let clouds = Vec::from_iter(clouds.into_iter().filter_map(|(index, _, cloud)| {
                Some((index, self.channels.get(index)?.head?, cloud))
            }));
            is_turned =
                clouds.iter().all(|(_, head, cloud)| head.is_after(self.first_stepped, cloud));
            recent.push_back(clouds);
            recent.drain(..recent.len().saturating_sub(parts - 1));
            if is_turned && count + 1 >= parts {
                break;
            }
        }
        let span = self.spec.span;
        let time = span.start + self.first_stepped as f64 / span.rate;
        let first = self.first_stepped as i64 - recent.len() as i64;
        for (frame, clouds) in (first..).zip(recent) {
            for (index, _, cloud) in clouds {
                let lidar = self.channels[index].lidar.as_mut().expect("a head is a lidar's");
                lidar.push(&self.spec.sensors[index], frame, time, cloud);
            }
        }
        Ok((!is_turned && self.first_new > 0).then(|| {
            format!(
                "{}: a lidar's angle jumps at frame {}, where the capture was resumed",
                listing(heads.iter().map(|(index, _)| &self.spec.sensors[*index].id)),
                self.first_new
            )
        }))
    }

    /// Takes what came with the dataset's frame `index`, which is the simulator's frame `number`.
    pub(super) fn take(
        &mut self,
        index: u64,
        number: u64,
        readings: Vec<sensor::Reading>,
    ) -> Measured {
        let (mut measured, time) = (Measured::default(), self.spec.span.seconds_at(index));
        for (sensor, own_number, frame) in self.by_sensor(readings) {
            let own_index = number.checked_sub(own_number).and_then(|age| index.checked_sub(age));
            let Some(index) = own_index.filter(|index| *index >= self.first_stepped) else {
                continue;
            };
            let mut reading = Reading { sensor, index, frame, parts: Vec::new() };
            let Some((channel, mount)) =
                self.channels.get_mut(sensor).zip(self.spec.sensors.get(sensor))
            else {
                measured.others.push(reading);
                continue;
            };
            let is_due = if mount.kind.is_periodic() {
                index >= self.first_new && index.is_multiple_of(channel.stride)
            } else {
                index >= channel.first_event
            };
            if let Some(lidar) = channel.lidar.as_mut().filter(|_| is_due || channel.parts > 1) {
                lidar.push(mount, index as i64, time, reading.frame.clone());
                if let Some(cloud) = is_due.then(|| lidar.cloud()).flatten() {
                    (reading.frame, reading.parts) = cloud;
                }
            }
            if let (Some(Measurement::Gnss(fix)), true) =
                (&mut reading.frame.measurement, channel.adds_noise)
            {
                Noise::new(mount, index).add_to_fix(fix);
            }
            if is_due {
                measured.due.push(reading);
            } else if mount.kind.is_camera() && mount.kind.is_periodic() {
                measured.others.push(reading);
            }
        }
        // In the rig's order, whichever was attached first.
        measured.due.sort_by_key(|it| {
            (!self.spec.sensors[it.sensor].kind.is_periodic(), it.index, it.sensor)
        });
        measured
    }

    /// Stepping goes on without a sensor that was stopped on request, but a dataset would have a hole.
    pub(super) fn check_sensors(&self) -> Result<()> {
        let ended = self.sensors.iter().find(|it| it.state() != v1::sensor::State::Running);
        ended.map_or(Ok(()), |ended| {
            let message = "it was stopped during the capture; capture again";
            Err(sensor::about(&ended.id, &Error::new(ErrorReason::SensorDestroyed, message)))
        })
    }

    /// Each with its sensor's index and the simulator's frame number, and a cloud with its angle.
    fn by_sensor(&mut self, readings: Vec<sensor::Reading>) -> Vec<(usize, u64, v1::Frame)> {
        Vec::from_iter(readings.into_iter().filter_map(|reading| {
            let index = self.sensors.iter().position(|it| Arc::ptr_eq(it, &reading.sensor))?;
            let (number, mut frame) = (reading.header.frame, sensor::frame(reading));
            if let Some(lidar) = self.channels.get_mut(index).and_then(|it| it.lidar.as_mut()) {
                lidar.orient(&self.spec.sensors[index], &mut frame);
            }
            Some((index, number, frame))
        }))
    }
}
