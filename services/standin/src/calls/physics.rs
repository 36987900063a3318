//! The answer to `get_physics_control`. Only the mass, the steering and the wheels' places are
//! those that the stand-in drives by.

use carlad_wire::Vec3;
use rmpv::Value;

use crate::net::encode;
use crate::world::{Actor, FULL_LOCK_RADIANS, MASS};

const RADIUS_CENTIMETRES: f32 = 35.0;
const CENTRE_OF_MASS: Vec3 = Vec3::new(0.3, 0.0, -0.25);
const TORQUE_CURVE: [[f32; 2]; 2] = [[0.0, 400.0], [5800.0, 400.0]];
const STEERING_CURVE: [[f32; 2]; 2] = [[0.0, 1.0], [120.0, 1.0]];

macro_rules! array {
    ($($field:expr),* $(,)?) => { Value::Array(vec![$(encode($field)),*]) };
}

pub(super) fn of(vehicle: &Actor, is_ue5: bool) -> Value {
    let wheels = [(1.0, -1.0), (1.0, 1.0), (-1.0, -1.0), (-1.0, 1.0)].map(|(ahead, right)| {
        let (x, y) = (ahead * vehicle.wheelbase() / 2.0, right * 0.8 * vehicle.body.extent.y);
        let place = vehicle.pose.transform_point(Vec3::new(x, y, RADIUS_CENTIMETRES / 100.0));
        if is_ue5 { ue5_wheel(ahead > 0.0) } else { ue4_wheel(ahead > 0.0, place) }
    });
    let wheels = Value::Array(wheels.into());
    if is_ue5 { ue5_vehicle(wheels) } else { ue4_vehicle(wheels) }
}

#[rustfmt::skip]
fn ue4_vehicle(wheels: Value) -> Value {
    array![
        TORQUE_CURVE, 5800f32, 1.5f32, 0.15f32, 2f32, 0.35f32, true, 0.5f32, 10f32, 4f32,
        [[3f32, 0.5, 0.65]], MASS, 0.3f32, CENTRE_OF_MASS, STEERING_CURVE, wheels, false,
    ]
}

/// As in CARLA, its place is in the world and in centimetres.
#[rustfmt::skip]
fn ue4_wheel(is_front: bool, place: Vec3) -> Value {
    let lock = if is_front { FULL_LOCK_RADIANS.to_degrees() } else { 0.0 };
    array![
        3.5f32, 0.25f32, lock, RADIUS_CENTIMETRES, 700f32, 1400f32, 3f32, 20f32, 3000f32,
        place * 100.0,
    ]
}

#[rustfmt::skip]
fn ue5_vehicle(wheels: Value) -> Value {
    array![
        TORQUE_CURVE, 400f32, 5800f32, 750f32, 0.2f32, 1.5f32, 600f32, 0, 0.6f32, true, 0.5f32,
        4f32, [3f32], [2.8f32], 4500f32, 2000f32, 0.9f32, MASS, 0.3f32, CENTRE_OF_MASS, 180f32,
        140f32, 0.4f32, 0f32, [1f32; 3], 10f32, 0.866f32, STEERING_CURVE, wheels, false,
    ]
}

/// As in CARLA, it has no place, and a rear wheel has a steering angle that it does not use.
#[rustfmt::skip]
fn ue5_wheel(is_front: bool) -> Value {
    let zero = Vec3::default();
    array![
        0, zero, RADIUS_CENTIMETRES, 25f32, 30f32, 1000f32, 3.5f32, 1f32, 20f32, 21f32,
        FULL_LOCK_RADIANS.to_degrees(), is_front, true, true, true, false, false, 31f32, 0,
        [0u8; 0], [0f32, 0.0, -1.0], zero, 10f32, 11f32, 0.5f32, 0.6f32, 250f32, 50f32, 0, 0.15f32,
        0, 0, 700f32, 1400f32, -1, zero, zero, zero,
    ]
}
