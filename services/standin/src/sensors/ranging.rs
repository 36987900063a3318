//! The sensors that cast rays: both lidars, the radar and the obstacle detector.

use std::f32::consts::TAU;

use carlad_wire::stream::{
    HSS_LIDAR, LidarPoint, Payload, RadarDetection, Record, Scan, SemanticPoint,
};
use carlad_wire::{ActorId, Vec3};

use super::Sensor;
use super::scene::{Axes, Hit, Scene};
use crate::world::Actor;

const MAX_CHANNELS: usize = 1024;
const MAX_RAYS: f32 = 2e6;

/// A unit vector in the sensor's frame, from angles in radians.
fn direction(azimuth: f32, altitude: f32) -> Vec3 {
    let ((sin_azimuth, cos_azimuth), (sin_altitude, cos_altitude)) =
        (azimuth.sin_cos(), altitude.sin_cos());
    Vec3::new(cos_azimuth * cos_altitude, sin_azimuth * cos_altitude, sin_altitude)
}

impl Sensor {
    pub(super) fn lidar(&mut self, actor: &Actor, scene: &Scene, seconds: f32) -> Payload {
        let [attenuation, dropped, limit, dropped_at_zero, noise] = [
            "atmosphere_attenuation_rate",
            "dropoff_general_rate",
            "dropoff_intensity_limit",
            "dropoff_zero_intensity",
            "noise_stddev",
        ]
        .map(|name| self.number(name));
        let scan = self.sweep(actor, scene, seconds, |sensor, ray, hit, _| {
            let intensity = (-attenuation * hit.distance).exp();
            let lost = sensor.random.f32() < dropped
                || sensor.random.f32() < dropped_at_zero * (1.0 - intensity / limit);
            (!lost).then(|| LidarPoint {
                point: ray * (hit.distance + sensor.noise(noise)),
                intensity,
            })
        });
        // CARLA sets the angle only in a semantic lidar's data.
        Payload::Lidar(Scan { horizontal_angle: 0.0, ..scan })
    }

    pub(super) fn semantic_lidar(&mut self, actor: &Actor, scene: &Scene, seconds: f32) -> Payload {
        Payload::SemanticLidar(self.sweep(actor, scene, seconds, |_, ray, hit, cos_incidence| {
            Some(SemanticPoint {
                point: ray * hit.distance,
                cos_incidence,
                object_id: hit.actor,
                tag: hit.tag.into(),
            })
        }))
    }

    /// Covers only the angle that the head turned through in `seconds`. The HSS lidar has no head,
    /// and covers its whole field.
    fn sweep<P: Record + Send + 'static>(
        &mut self,
        actor: &Actor,
        scene: &Scene,
        seconds: f32,
        detect: impl Fn(&mut Self, Vec3, Hit, f32) -> Option<P>,
    ) -> Scan<P> {
        let [upper, lower, field] =
            ["upper_fov", "lower_fov", "horizontal_fov"].map(|name| self.number(name).to_radians());
        let (range, channels) =
            (self.number("range"), (self.number("channels") as usize).clamp(1, MAX_CHANNELS));
        let (rays, turned) = if self.settings.id == HSS_LIDAR {
            let columns = self.number("horizontal_fov") / self.number("horizontal_resolution");
            (columns.min(MAX_RAYS / channels as f32) as usize, field)
        } else {
            let turned = self.number("rotation_frequency") * field * seconds;
            ((self.rays(seconds) / channels as f32).round() as usize, turned)
        };
        let (origin, axes) = (actor.pose.location, Axes::of(actor.pose.rotation));
        let scene = scene.around(origin, range);

        let (mut points, mut channel_counts) = (Vec::new(), Vec::new());
        for channel in 0..channels {
            let altitude = upper - (upper - lower) * channel as f32 / (channels - 1).max(1) as f32;
            let before = points.len();
            for index in 0..rays {
                let ray = direction(
                    (self.angle + turned * index as f32 / rays as f32) % field - field / 2.0,
                    altitude,
                );
                let outward = axes.outward(ray);
                let hit = scene.cast(origin, outward, range);
                points.extend(hit.and_then(|hit| detect(self, ray, hit, -outward.dot(hit.normal))));
            }
            channel_counts.push((points.len() - before) as u32);
        }
        self.angle = (self.angle + turned) % field;
        Scan { horizontal_angle: self.angle, channel_counts, points: points.into() }
    }

    pub(super) fn radar(&mut self, actor: &Actor, scene: &Scene, seconds: f32) -> Payload {
        let [wide, high] =
            ["horizontal_fov", "vertical_fov"].map(|name| self.number(name).to_radians() / 2.0);
        let (range, origin, axes) =
            (self.number("range"), actor.pose.location, Axes::of(actor.pose.rotation));
        let scene = scene.around(origin, range);
        let detections = (0..self.rays(seconds) as usize).filter_map(|_| {
            let (radius, (sin, cos)) = (self.random.f32(), (self.random.f32() * TAU).sin_cos());
            let (azimuth, altitude) = (wide * radius * cos, high * radius * sin);
            let outward = axes.outward(direction(azimuth, altitude));
            let hit = scene.cast(origin, outward, range)?;
            let velocity = (hit.velocity - actor.motion.velocity).dot(outward);
            Some(RadarDetection { velocity, azimuth, altitude, depth: hit.distance })
        });
        Payload::Radar(Vec::from_iter(detections).into())
    }

    /// The nearest actor, other than the parent, that a sphere pushed forwards would touch.
    pub(super) fn obstacle(&self, actor: &Actor, scene: &Scene) -> Option<(ActorId, f32)> {
        let (reach, radius, forward) =
            (self.number("distance"), self.number("hit_radius"), actor.pose.forward());
        let others = scene.tangible().filter(|solid| solid.id != actor.parent());
        let hits = others.filter_map(|solid| {
            Some((solid.id, solid.enter(actor.pose.location, forward, radius)?.0))
        });
        hits.filter(|(_, distance)| *distance <= reach).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn rays(&self, seconds: f32) -> f32 {
        (self.number("points_per_second") * seconds).min(MAX_RAYS)
    }
}
