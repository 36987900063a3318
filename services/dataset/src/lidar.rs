//! A lidar's clouds through a capture: their noise, and whole turns from the parts of several steps.

use std::collections::VecDeque;

use bytes::Bytes;
use carlad_api::v1::{self, frame::Measurement};
use carlad_wire::{SensorKind, stream::HSS_LIDAR};
use glam::Vec3A;
use serde::Serialize;

use crate::{
    Error, Mount, Result,
    cloud::{first_values, lidar_fields, record_size},
    labels::solid::narrow,
    noise::Noise,
    truth::Pose,
};

/// The most steps that a whole turn may take.
const MAX_PARTS: usize = 1000;
/// The most steps after which a head is looked for at the same angle again.
const MAX_CYCLE: usize = 64;
/// Two angles of a head count as the same within this many degrees.
const SAME_DEGREES: f64 = 0.1;
/// The most steps that a head may have turned before its first cloud is read.
const MAX_UNSEEN_STEPS: u64 = 256;
const ROUNDING: f64 = 1e-4;

/// The head of a lidar that rotates.
#[derive(Clone, Copy, Debug)]
pub struct Head {
    /// The degrees that it goes through before it starts over.
    field: f64,
    /// The share of those in each step.
    turns: f64,
    /// The rays of one channel in each step.
    rays: f64,
}

impl Head {
    /// `None` for any other sensor. `step` is the seconds that the engine simulates in a frame.
    pub fn of(sensor: &Mount, step: f64) -> Option<Self> {
        (sensor.kind.is_lidar() && sensor.blueprint() != HSS_LIDAR).then(|| Self {
            field: sensor.number("horizontal_fov"),
            turns: sensor.number("rotation_frequency") * step,
            rays: (sensor.number("points_per_second") * step / sensor.number("channels")).round(),
        })
    }

    /// This head, turning at most once in a step with the same angle between its rays, and the
    /// attributes that make the lidar so.
    pub fn slowed(self, sensor: &Mount) -> (Self, Vec<(&'static str, f64)>) {
        if self.turns < 1.0 + ROUNDING {
            return (self, Vec::new());
        }
        let [frequency, points, channels] =
            ["rotation_frequency", "points_per_second", "channels"].map(|name| sensor.number(name));
        let (frequency, points) = (frequency / self.turns, (points / self.turns).round());
        let head = Self { turns: 1.0, rays: (points / frequency / channels).round(), ..self };
        (head, vec![("rotation_frequency", frequency), ("points_per_second", points)])
    }

    /// The steps that a whole turn takes.
    pub fn parts(self, id: &str) -> Result<usize> {
        let parts = (self.turns.recip() - ROUNDING).ceil().max(1.0) as usize;
        if parts > MAX_PARTS {
            return Err(Error::SlowLidar { sensor: id.into(), most: MAX_PARTS });
        }
        Ok(parts)
    }

    /// After how many steps all are at the same angles again, unless that takes long.
    pub fn common_cycle(heads: impl Iterator<Item = Self> + Clone) -> Option<usize> {
        (1..=MAX_CYCLE).find(|steps| heads.clone().all(|it| it.is_whole(*steps as f64 * it.turns)))
    }

    /// Whether this cloud leaves it where `steps` steps from its first angle do.
    pub fn is_after(self, steps: u64, cloud: &v1::Frame) -> bool {
        self.is_whole(steps as f64 * self.turns - f64::from(angle(cloud)) / self.field)
    }

    fn is_whole(self, turns: f64) -> bool {
        (turns - turns.round()).abs() * self.field <= SAME_DEGREES
    }

    /// Which of a step's rays found a point. `end` is the head's angle after that step.
    fn ray(self, end: f32, [x, y, ..]: [f32; 4]) -> f64 {
        let (swept, azimuth) = (self.turns * self.field, f64::from(y.atan2(x).to_degrees()));
        let apart = swept / self.rays;
        let progress = azimuth + self.field / 2.0 - (f64::from(end) - swept) + apart / 2.0;
        (progress.rem_euclid(self.field) / apart).floor()
    }

    fn angle_after(self, steps: u64) -> f32 {
        ((steps as f64 * self.turns).fract() * self.field) as f32
    }

    /// The channels whose points cannot be those of the step that ends at the angle `end`.
    fn misfits(self, end: f32, cloud: &v1::Frame) -> usize {
        let size = stride(cloud);
        let fits = |records: &[u8]| {
            let [first, last] =
                [0, records.len() - size].map(|at| self.ray(end, first_values(&records[at..])));
            first + (records.len() / size) as f64 <= self.rays && last < self.rays
        };
        channels(cloud).filter(|records| !records.is_empty() && !fits(records)).count()
    }
}

/// What one step gave to a whole turn.
#[derive(Clone, Debug, Serialize)]
pub struct Part {
    /// Recorded seconds.
    time: f64,
    /// The lidar's, at that time.
    pose: Pose,
    channel_point_counts: Vec<u32>,
}

/// Takes each step's cloud, and gives the one for the dataset.
#[derive(Debug)]
pub struct Lidar {
    head: Option<Head>,
    adds_noise: bool,
    /// How many clouds make one.
    parts: usize,
    recent: VecDeque<(f64, v1::Frame)>,
    /// The steps in which the head has turned.
    steps: u64,
}

impl Lidar {
    /// `adds_noise` needs a sensor without [its own](crate::noise::own_attributes).
    pub fn new(head: Option<Head>, parts: usize, adds_noise: bool) -> Self {
        Self { head, adds_noise, parts, recent: VecDeque::new(), steps: 0 }
    }

    /// Gives each step's cloud its head's angle, which CARLA sends only for a semantic lidar. A head
    /// turns from when the subscription takes effect, so the points have to tell how far it is.
    pub fn orient(&mut self, sensor: &Mount, cloud: &mut v1::Frame) {
        let Some(head) = self.head.filter(|it| sensor.kind == SensorKind::Lidar && it.turns > 0.0)
        else {
            return;
        };
        let misfits = |steps: &u64| head.misfits(head.angle_after(*steps), cloud);
        self.steps += 1;
        if misfits(&self.steps) > 0 {
            let later = self.steps..=self.steps + MAX_UNSEEN_STEPS;
            self.steps = later.min_by_key(misfits).unwrap_or(self.steps);
        }
        if let Some(Measurement::PointCloud(description)) = &mut cloud.measurement {
            description.horizontal_angle = head.angle_after(self.steps);
        }
    }

    /// Takes the cloud of the dataset's frame `index`, which is negative before the first.
    pub fn push(&mut self, sensor: &Mount, index: i64, time: f64, mut cloud: v1::Frame) {
        if self.adds_noise {
            let (noisy, end) = (Noise::new(sensor, index as u64).of_lidar(), angle(&cloud));
            // Rays repeat if the head turns more than once in a step.
            let head = self.head.filter(|it| it.turns > 0.0 && it.turns < 1.0 + ROUNDING);
            cloud = rewrite(&cloud, |channel, place, point| {
                let ray = head.map_or(place as u64, |head| head.ray(end, point) as u64);
                noisy((channel as u64) << 32 | ray, point)
            });
        }
        self.recent.push_back((time, cloud));
        self.recent.drain(..self.recent.len().saturating_sub(self.parts));
    }

    /// The last cloud, or the last turn in the last cloud's frame, and then its parts.
    pub fn cloud(&self) -> Option<(v1::Frame, Vec<Part>)> {
        let (_, last) = self.recent.back()?;
        let Some(head) = self.head.filter(|_| self.parts > 1) else {
            return Some((last.clone(), Vec::new()));
        };
        let into_last = Pose::from(last.pose).affine().inverse();
        // The oldest part begins with rays that the newest has again.
        let mut repeated = (self.recent.len() as f64 - head.turns.recip()) * head.rays;
        let moved = Vec::from_iter(self.recent.iter().map(|(_, cloud)| {
            let change = narrow(into_last * Pose::from(cloud.pose).affine());
            let (first_ray, end) = (std::mem::take(&mut repeated).round(), angle(cloud));
            rewrite(cloud, |_, _, point @ [x, y, z, value]| {
                let [x, y, z] = change.transform_point3a(Vec3A::new(x, y, z)).into();
                (first_ray <= 0.0 || head.ray(end, point) >= first_ray).then_some([x, y, z, value])
            })
        }));

        let mut of_parts = Vec::from_iter(moved.iter().map(channels));
        let (mut data, mut all_counts) = (Vec::new(), Vec::new());
        for _ in counts(last) {
            let before = data.len();
            of_parts
                .iter_mut()
                .filter_map(Iterator::next)
                .for_each(|it| data.extend_from_slice(it));
            all_counts.push(((data.len() - before) / stride(last)) as u32);
        }
        let parts = self.recent.iter().zip(&moved).map(|((time, _), cloud)| Part {
            time: *time,
            pose: cloud.pose.into(),
            channel_point_counts: counts(cloud).into(),
        });
        Some((with_points(last, data, all_counts), parts.collect()))
    }
}

fn description(cloud: &v1::Frame) -> Option<&v1::PointCloud> {
    match &cloud.measurement {
        Some(Measurement::PointCloud(description)) => Some(description),
        _ => None,
    }
}

fn angle(cloud: &v1::Frame) -> f32 {
    description(cloud).map_or(0.0, |it| it.horizontal_angle)
}

fn counts(cloud: &v1::Frame) -> &[u32] {
    description(cloud).map_or(&[], |it| &it.channel_point_counts)
}

fn stride(cloud: &v1::Frame) -> usize {
    record_size(lidar_fields(description(cloud).map(v1::PointCloud::encoding).unwrap_or_default()))
}

/// The records of each channel.
fn channels(cloud: &v1::Frame) -> impl Iterator<Item = &[u8]> {
    let mut rest = &cloud.data[..];
    counts(cloud).iter().map_while(move |count| rest.split_off(..*count as usize * stride(cloud)))
}

/// Changes or drops the first four values of each point, given its channel and its place in that.
fn rewrite(
    cloud: &v1::Frame,
    change: impl Fn(usize, usize, [f32; 4]) -> Option<[f32; 4]>,
) -> v1::Frame {
    let (mut data, mut kept) = (Vec::with_capacity(cloud.data.len()), Vec::new());
    for (channel, records) in channels(cloud).enumerate() {
        let before = data.len();
        for (place, record) in records.chunks_exact(stride(cloud)).enumerate() {
            if let Some(values) = change(channel, place, first_values(record)) {
                data.extend_from_slice(values.map(f32::to_le_bytes).as_flattened());
                data.extend_from_slice(&record[16..]);
            }
        }
        kept.push(((data.len() - before) / stride(cloud)) as u32);
    }
    with_points(cloud, data, kept)
}

fn with_points(cloud: &v1::Frame, data: Vec<u8>, counts: Vec<u32>) -> v1::Frame {
    let mut changed =
        v1::Frame { data_size: data.len() as u64, data: Bytes::from(data), ..cloud.clone() };
    if let Some(Measurement::PointCloud(description)) = &mut changed.measurement {
        description.channel_point_counts = counts;
    }
    changed
}
