//! The measurements of motion, which a replay gets wrong as it places actors without physics.
//!
//! They are derived from the recorded tracks. Without those, they are left out.

use carlad_api::v1::{self, actor::Detail, frame::Measurement};
use carlad_dataset::{
    DatasetSpec, FrameTruth, Manifest, Mount, Reading,
    geometry::{box_in_world, transform, vector_view},
    noise::Noise,
    truth::Xyz,
};
use carlad_recording::{Motion, Tracks, Vector};
use carlad_wire::{ActorId, SensorKind, Transform, Vec3};

use crate::convert;

const GRAVITY: Vec3 = Vec3::new(0.0, 0.0, 9.81);
/// How far outside an actor's box a detection still counts as that actor.
const BOX_MARGIN_METRES: f32 = 0.2;

/// Says in the manifest which values do not come from the simulator.
pub(super) fn mark(spec: &DatasetSpec, has_tracks: bool, manifest: &mut Manifest) {
    for (index, sensor) in spec.sensors.iter().enumerate() {
        let values: &[_] = match sensor.kind {
            SensorKind::Imu if sensor.parent.is_some() => &["acceleration", "angular_velocity"],
            SensorKind::Radar => &["velocity"],
            _ => continue,
        };
        manifest.mark(index, if has_tracks { "derived" } else { "left_out" }, values);
    }
}

/// Replaces the simulator's values. `tracks` are at the frame's time.
pub(super) fn correct(
    spec: &DatasetSpec,
    reading: &mut Reading,
    truth: &FrameTruth,
    tracks: Option<&Tracks>,
) {
    let (sensor, pose) = (&spec.sensors[reading.sensor], transform(reading.frame.pose));
    let scene = tracks.map(|tracks| Scene { truth, tracks });
    match &mut reading.frame.measurement {
        Some(Measurement::Imu(imu)) if sensor.parent.is_some() => {
            let mut noise = Noise::new(sensor, reading.index);
            let values = scene.map(|scene| {
                let (motion, inward) =
                    (scene.motion_of_sensor(sensor, pose), pose.rotation.inverse());
                let force = inward.rotate(narrow(motion.acceleration) + GRAVITY);
                let turn = inward.rotate(narrow(motion.angular_velocity));
                let turn = turn + noise.of_imu("gyro") * 1f32.to_degrees();
                (vector_view(force + noise.of_imu("accel")), vector_view(turn))
            });
            (imu.acceleration, imu.angular_velocity) = values.unzip();
        }
        Some(Measurement::Radar(_)) => {
            let mut data = reading.frame.data.to_vec();
            let radial = scene.map(|scene| scene.radial_velocities(sensor, pose));
            for [velocity, place @ ..] in data.as_chunks_mut::<4>().0.as_chunks_mut::<4>().0 {
                let place = place.map(f32::from_le_bytes);
                *velocity = radial.as_ref().map_or(f32::NAN, |radial| radial(place)).to_le_bytes();
            }
            reading.frame.data = data.into();
        }
        _ => {}
    }
}

/// Replaces an actor's motion and controls.
pub(super) fn of_actor(actor: &mut v1::Actor, recorded: Option<ActorId>, tracks: Option<&Tracks>) {
    let motion = tracks.map(|tracks| recorded_motion(tracks, recorded));
    let view = |part: fn(Motion) -> Vector| motion.map(|it| vector_view(narrow(part(it))));
    actor.velocity = view(|it| it.velocity);
    actor.acceleration = view(|it| it.acceleration);
    actor.angular_velocity = view(|it| it.angular_velocity);
    let control = tracks.zip(recorded).and_then(|(tracks, id)| tracks.control(id));
    actor.detail = control.map(|it| Detail::VehicleControl(convert::recorded_control(it)));
}

/// What has no track stands still.
fn recorded_motion(tracks: &Tracks, recorded: Option<ActorId>) -> Motion {
    recorded.and_then(|id| tracks.motion(id)).unwrap_or_default()
}

#[derive(Clone, Copy)]
struct Scene<'a> {
    truth: &'a FrameTruth,
    tracks: &'a Tracks,
}

impl Scene<'_> {
    fn motion_of_sensor(self, sensor: &Mount, pose: Transform) -> Motion {
        let Some(parent) = sensor.parent else { return Motion::default() };
        let Vec3 { x, y, z } = pose.location - self.truth.parent_poses[&parent].location;
        let carrier = self.truth.line.actors.iter().find(|actor| actor.id == parent);
        recorded_motion(self.tracks, carrier.and_then(|it| it.recorded_id))
            .at([x, y, z].map(f64::from).into())
    }

    /// Gives the speed at which a detection, by azimuth, altitude and depth, moves away.
    fn radial_velocities(
        self,
        sensor: &Mount,
        pose: Transform,
    ) -> impl Fn([f32; 3]) -> f32 + use<> {
        let own = narrow(self.motion_of_sensor(sensor, pose).velocity);
        let target = |actor: &v1::Actor| {
            let v1::Vector3 { x, y, z } = actor.bounding_box?.extent?;
            let velocity = Vec3::from(Xyz::from(actor.velocity?));
            Some((box_in_world(actor).inverse(), narrow([x, y, z].into()), velocity))
        };
        let targets: Vec<_> = self.truth.actors.iter().filter_map(target).collect();
        move |[azimuth, altitude, depth]| {
            let ((up, level), (right, ahead)) = (altitude.sin_cos(), azimuth.sin_cos());
            let direction = pose.rotation.rotate(Vec3::new(level * ahead, level * right, up));
            let point = pose.location + direction * depth;
            let outside = targets.iter().map(|(into_box, extent, velocity)| {
                let Vec3 { x, y, z } = into_box.transform_point(point);
                ((x.abs() - extent.x).max(y.abs() - extent.y).max(z.abs() - extent.z), *velocity)
            });
            let hit = outside.filter(|(metres, _)| *metres <= BOX_MARGIN_METRES);
            let hit = hit.min_by(|a, b| a.0.total_cmp(&b.0));
            (hit.map(|(_, velocity)| velocity).unwrap_or_default() - own).dot(direction)
        }
    }
}

pub(super) fn narrow(Vector { x, y, z }: Vector) -> Vec3 {
    Vec3::new(x as f32, y as f32, z as f32)
}
