//! A vehicle's physics control, in each engine's layout. The stand-in drives by the mass, the first
//! wheel's friction and steering angle, and the wheels' places. It only keeps the rest.

use carlad_wire::Vec3;
use rmpv::Value;

use crate::net::call::{Refusal, field};
use crate::net::encode;
use crate::world::{Actor, FULL_LOCK_RADIANS, MASS, TYRE_FRICTION, Tuning};

const RADIUS_CENTIMETRES: f32 = 35.0;
const CENTRE_OF_MASS: Vec3 = Vec3::new(0.3, 0.0, -0.25);
const TORQUE_CURVE: [[f32; 2]; 2] = [[0.0, 400.0], [5800.0, 400.0]];
const STEERING_CURVE: [[f32; 2]; 2] = [[0.0, 1.0], [120.0, 1.0]];

/// Where a layout has the mass and the wheels, and a wheel its friction and its steering angle.
const UE4_FIELDS: [usize; 4] = [11, 15, 0, 2];
const UE5_FIELDS: [usize; 4] = [17, 28, 6, 10];
const UE4_WHEEL_PLACE: usize = 9;

macro_rules! array {
    ($($field:expr),* $(,)?) => { Value::Array(vec![$(encode($field)),*]) };
}

pub(super) fn of(vehicle: &Actor, is_ue5: bool) -> Value {
    let mut control = vehicle.tuning.applied.clone().unwrap_or_else(|| {
        let wheel = if is_ue5 { ue5_wheel } else { ue4_wheel };
        let wheels = Value::Array([true, true, false, false].map(wheel).into());
        if is_ue5 { ue5_vehicle(wheels) } else { ue4_vehicle(wheels) }
    });
    if !is_ue5 && let Some(Value::Array(wheels)) = field_mut(&mut control, UE4_FIELDS[1]) {
        let corners = [(1.0, -1.0), (1.0, 1.0), (-1.0, -1.0), (-1.0, 1.0)];
        for (wheel, (ahead, right)) in wheels.iter_mut().zip(corners) {
            let (x, y) = (ahead * vehicle.wheelbase() / 2.0, right * 0.8 * vehicle.body.extent.y);
            let place = vehicle.pose.transform_point(Vec3::new(x, y, RADIUS_CENTIMETRES / 100.0));
            // As in CARLA, it is in the world and in centimetres.
            if let Some(field) = field_mut(wheel, UE4_WHEEL_PLACE) {
                *field = encode(place * 100.0);
            }
        }
    }
    control
}

/// What a client's physics control asks for.
pub(super) fn tuning(control: &Value, is_ue5: bool) -> Result<Tuning, Refusal> {
    let [mass, wheels, friction, lock] = if is_ue5 { UE5_FIELDS } else { UE4_FIELDS };
    let [fields, wheel] =
        [control, &control[wheels][0]].map(|it| it.as_array().ok_or(Refusal::BadArgument));
    let (fields, wheel) = (fields?, wheel?);
    let finite = |fields, index| {
        Some(field::<f32>(fields, index)?).filter(|it| it.is_finite()).ok_or(Refusal::BadArgument)
    };
    Ok(Tuning {
        mass: finite(fields, mass)?.max(1.0),
        friction: finite(wheel, friction)?,
        full_lock: finite(wheel, lock)?.clamp(0.0, 89.0).to_radians(),
        applied: Some(control.clone()),
    })
}

fn field_mut(array: &mut Value, index: usize) -> Option<&mut Value> {
    if let Value::Array(fields) = array { fields.get_mut(index) } else { None }
}

#[rustfmt::skip]
fn ue4_vehicle(wheels: Value) -> Value {
    array![
        TORQUE_CURVE, 5800f32, 1.5f32, 0.15f32, 2f32, 0.35f32, true, 0.5f32, 10f32, 4f32,
        [[3f32, 0.5, 0.65]], MASS, 0.3f32, CENTRE_OF_MASS, STEERING_CURVE, wheels, false,
    ]
}

#[rustfmt::skip]
fn ue4_wheel(is_front: bool) -> Value {
    let lock = if is_front { FULL_LOCK_RADIANS.to_degrees() } else { 0.0 };
    array![
        TYRE_FRICTION, 0.25f32, lock, RADIUS_CENTIMETRES, 700f32, 1400f32, 3f32, 20f32, 3000f32,
        Vec3::default(),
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
        0, zero, RADIUS_CENTIMETRES, 25f32, 30f32, 1000f32, TYRE_FRICTION, 1f32, 20f32, 21f32,
        FULL_LOCK_RADIANS.to_degrees(), is_front, true, true, true, false, false, 31f32, 0,
        [0u8; 0], [0f32, 0.0, -1.0], zero, 10f32, 11f32, 0.5f32, 0.6f32, 250f32, 50f32, 0, 0.15f32,
        0, 0, 700f32, 1400f32, -1, zero, zero, zero,
    ]
}
