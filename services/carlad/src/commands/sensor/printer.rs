//! Prints a line for each frame.

use anyhow::Result;
use carlad_api::v1::{self, frame::Measurement};

use crate::{output::Output, text::one_line};

pub(super) fn id_of(sensor: &v1::Sensor) -> &str {
    sensor.spec.as_ref().map_or("", |spec| &spec.id)
}

pub(super) struct Printer {
    pub output: Output,
    /// Those that this command attached. The lease may have others.
    pub sensors: Vec<v1::Sensor>,
    pub frames: u64,
    pub dropped: u64,
}

impl Printer {
    pub(super) fn frame(&mut self, mut frame: v1::Frame) -> Result<()> {
        if !self.sensors.iter().any(|sensor| id_of(sensor) == frame.sensor_id) {
            return Ok(());
        }
        self.frames += 1;
        self.dropped += frame.dropped;
        frame.data.clear();
        self.output.show(&frame, |frame| {
            let v1::Frame { sensor_id, number, time_seconds, dropped, .. } = frame;
            let lost =
                if *dropped > 0 { format!("  ({dropped} lost before)") } else { String::new() };
            format!("frame {number}  {time_seconds:.3} s  {sensor_id}  {}{lost}", summary(frame))
        })
    }
}

fn summary(frame: &v1::Frame) -> String {
    let name = |actor: &Option<v1::Actor>| {
        actor
            .as_ref()
            .map(|actor| format!("{} {}", one_line(&actor.blueprint), actor.id))
            .unwrap_or_default()
    };
    match &frame.measurement {
        Some(Measurement::Image(image)) => {
            let encoding = image.encoding().as_str_name();
            format!("{}x{} {encoding}, {} bytes", image.width, image.height, frame.data_size)
        }
        Some(Measurement::PointCloud(cloud)) => {
            format!("{} points", cloud.channel_point_counts.iter().sum::<u32>())
        }
        Some(Measurement::Radar(scan)) => format!("{} detections", scan.detection_count),
        Some(Measurement::Imu(imu)) => {
            let v1::Vector3 { x, y, z } = imu.acceleration.unwrap_or_default();
            format!("{x:.2} {y:.2} {z:.2} m/s², heading {:.1}°", imu.compass)
        }
        Some(Measurement::Gnss(fix)) => {
            format!("{:.7}° N {:.7}° E {:.2} m", fix.latitude, fix.longitude, fix.altitude)
        }
        Some(Measurement::Collision(hit)) => format!("hit {}", name(&hit.other)),
        Some(Measurement::Obstacle(seen)) => {
            format!("{} at {:.2} m", name(&seen.other), seen.distance)
        }
        None => format!("{} bytes", frame.data_size),
    }
}
