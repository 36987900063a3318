//! The noise that a sensor's attributes ask for.
//!
//! The simulator draws its noise from a sequence that begins at the sensor's first frame, so no two
//! captures would have the same. Here it depends on the seed and the dataset's frame alone.

use std::f32::consts::TAU;

use carlad_api::v1;
use carlad_wire::{SensorKind, Vec3};

use crate::Mount;

/// The attributes to set to 0 in the simulator, as this crate applies them.
pub fn own_attributes(kind: SensorKind) -> &'static [&'static str] {
    match kind {
        SensorKind::Lidar => &["dropoff_general_rate", "dropoff_zero_intensity", "noise_stddev"],
        SensorKind::Gnss => &["noise_lat_stddev", "noise_lon_stddev", "noise_alt_stddev"],
        _ => &[],
    }
}

/// The noise of one sensor in one frame.
#[derive(Debug)]
pub struct Noise<'a> {
    sensor: &'a Mount,
    random: fastrand::Rng,
}

impl<'a> Noise<'a> {
    /// The same `noise_seed` and frame give the same noise.
    pub fn new(sensor: &'a Mount, frame: u64) -> Self {
        let seed = sensor.number("noise_seed") as i32 as u64;
        Self { sensor, random: fastrand::Rng::with_seed(seed.rotate_left(32) ^ frame).fork() }
    }

    /// The bias and the noise of an IMU's `accel` or `gyro`.
    pub fn of_imu(&mut self, part: &str) -> Vec3 {
        Vec3::from(['x', 'y', 'z'].map(|axis| {
            let [bias, deviation] = ["bias", "stddev"]
                .map(|what| self.sensor.number(&format!("noise_{part}_{what}_{axis}")) as f32);
            bias + deviation * normal(&mut self.random)
        }))
    }

    /// The simulator has added the bias.
    pub fn add_to_fix(&mut self, fix: &mut v1::Gnss) {
        let parts =
            [(&mut fix.latitude, "lat"), (&mut fix.longitude, "lon"), (&mut fix.altitude, "alt")];
        for (value, part) in parts {
            let deviation = self.sensor.number(&format!("noise_{part}_stddev"));
            *value += deviation * f64::from(normal(&mut self.random));
        }
    }

    /// Gives what becomes of a lidar's point, as in CARLA: it is dropped, or moved along its ray.
    /// The first argument tells the rays apart, so that one ray's miss changes no other's noise.
    pub(crate) fn of_lidar(mut self) -> impl Fn(u64, [f32; 4]) -> Option<[f32; 4]> + use<> {
        let [dropped, dropped_at_zero, limit, deviation] = [
            "dropoff_general_rate",
            "dropoff_zero_intensity",
            "dropoff_intensity_limit",
            "noise_stddev",
        ]
        .map(|name| self.sensor.number(name) as f32);
        let seed = self.random.u64(..);
        move |ray, [x, y, z, intensity]| {
            let mut random = fastrand::Rng::with_seed(seed ^ ray).fork();
            if random.f32() < dropped || random.f32() < dropped_at_zero * (1.0 - intensity / limit)
            {
                return None;
            }
            let range = Vec3::new(x, y, z).length();
            let is_noisy = deviation != 0.0 && range > 0.0;
            let scale = if is_noisy { 1.0 + deviation * normal(&mut random) / range } else { 1.0 };
            Some([x * scale, y * scale, z * scale, intensity])
        }
    }
}

/// By the Box-Muller transform.
fn normal(random: &mut fastrand::Rng) -> f32 {
    (-2.0 * (1.0 - random.f32()).ln()).sqrt() * (TAU * random.f32()).cos()
}
