//! The vehicle's pose and motion, as a line of KITTI's GPS and IMU.

use glam::{DAffine3, DVec3, EulerRot};

use super::super::axes;
use crate::truth::{Actor, Xyz};

/// Of the Mercator projection that KITTI's tools use. The map's origin lies at 0° north and east.
const EARTH_METRES: f64 = 6_378_137.0;
const GRAVITY: DVec3 = DVec3::new(0.0, 0.0, 9.81);
/// No error in position and velocity, and the receiver's states of a fix with real-time kinematics.
const QUALITY: &str = "0 0 4 10 6 6 6";

/// What is not known of `actor` is 0.
pub(super) fn line(vehicle: DAffine3, actor: Option<&Actor>) -> String {
    let DVec3 { x: east, y: north, z: altitude } = vehicle.translation;
    let latitude = (north / EARTH_METRES).sinh().atan().to_degrees();
    let longitude = (east / EARTH_METRES).to_degrees();
    let (yaw, pitch, roll) = vehicle.matrix3.to_euler(EulerRot::ZYX);

    let of_actor = |part: fn(&Actor) -> Option<Xyz>| {
        axes::vector(actor.and_then(part).unwrap_or_default().precise())
    };
    let (velocity, force) = (of_actor(|it| it.velocity), of_actor(|it| it.acceleration) + GRAVITY);
    // A mirror reverses the sense of a turn.
    let spin = -of_actor(|it| it.angular_velocity) * 1f64.to_radians();
    let (own, level) = (vehicle.matrix3.transpose(), glam::DMat3::from_rotation_z(-yaw));
    let vectors = [level * velocity, own * force, level * force, own * spin, level * spin];
    let numbers = [altitude, roll, pitch, yaw, velocity.y, velocity.x].into_iter();
    let numbers = numbers.chain(vectors.into_iter().flat_map(<[f64; 3]>::from));
    let numbers = String::from_iter(numbers.map(|number| format!("{number:.6} ")));
    format!("{latitude:.12} {longitude:.12} {numbers}{QUALITY}")
}
