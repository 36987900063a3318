//! A vehicle's physics. UE4 and UE5 send different fields, and these are the ones that both have
//! or that ROS asks for.

use rmpv::Value;

use crate::Vec3;

const METRES_PER_CENTIMETRE: f32 = 0.01;

/// What a build does not have is 0.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct VehiclePhysics {
    pub wheels: Vec<Wheel>,
    pub mass: f32,
    pub center_of_mass: Vec3,
    pub drag_coefficient: f32,
    pub max_rpm: f32,
    pub moment_of_inertia: f32,
    /// At full throttle, then at none with the clutch engaged and disengaged.
    pub damping_rates: [f32; 3],
    pub clutch_strength: f32,
    pub automatic_gears: bool,
    pub gear_switch_time: f32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Wheel {
    /// In the engine's world, whose origin moves on a large map. UE5 does not fill it in.
    pub position: Option<Vec3>,
    pub radius: f32,
    pub max_steer_angle: f32,
    pub max_brake_torque: f32,
    pub max_hand_brake_torque: f32,
    pub tire_friction: f32,
    pub damping_rate: f32,
}

/// An array's elements by index.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a Value);

impl<'a> Fields<'a> {
    fn number(self, index: usize) -> Option<f32> {
        self.0[index].as_f64().map(|number| number as f32)
    }

    fn vector(self, index: usize) -> Option<Vec3> {
        let vector = Fields(&self.0[index]);
        Some(Vec3::new(vector.number(0)?, vector.number(1)?, vector.number(2)?))
    }

    fn list<T>(self, index: usize, read: fn(Self) -> Option<T>) -> Option<Vec<T>> {
        self.0[index].as_array()?.iter().map(|item| read(Fields(item))).collect()
    }
}

impl VehiclePhysics {
    /// `None` if the value has neither form.
    pub(crate) fn read(value: &Value) -> Option<Self> {
        Self::of_ue4(Fields(value)).or_else(|| Self::of_ue5(Fields(value)))
    }

    fn of_ue4(it: Fields) -> Option<Self> {
        Some(Self {
            max_rpm: it.number(1)?,
            moment_of_inertia: it.number(2)?,
            damping_rates: [it.number(3)?, it.number(4)?, it.number(5)?],
            automatic_gears: it.0[6].as_bool()?,
            gear_switch_time: it.number(7)?,
            clutch_strength: it.number(8)?,
            mass: it.number(11)?,
            drag_coefficient: it.number(12)?,
            center_of_mass: it.vector(13)?,
            wheels: it.list(15, Wheel::of_ue4)?,
        })
    }

    fn of_ue5(it: Fields) -> Option<Self> {
        Some(Self {
            max_rpm: it.number(2)?,
            moment_of_inertia: it.number(5)?,
            automatic_gears: it.0[9].as_bool()?,
            gear_switch_time: it.number(10)?,
            mass: it.number(17)?,
            drag_coefficient: it.number(18)?,
            center_of_mass: it.vector(19)?,
            wheels: it.list(28, Wheel::of_ue5)?,
            ..Self::default()
        })
    }
}

impl Wheel {
    fn of_ue4(it: Fields) -> Option<Self> {
        Some(Self {
            tire_friction: it.number(0)?,
            damping_rate: it.number(1)?,
            max_steer_angle: it.number(2)?,
            radius: it.number(3)? * METRES_PER_CENTIMETRE,
            max_brake_torque: it.number(4)?,
            max_hand_brake_torque: it.number(5)?,
            position: Some(it.vector(9)? * METRES_PER_CENTIMETRE),
        })
    }

    fn of_ue5(it: Fields) -> Option<Self> {
        let steers = it.0[11].as_bool()?;
        Some(Self {
            radius: it.number(2)? * METRES_PER_CENTIMETRE,
            tire_friction: it.number(6)?,
            max_steer_angle: if steers { it.number(10)? } else { 0.0 },
            max_brake_torque: it.number(32)?,
            max_hand_brake_torque: it.number(33)?,
            ..Self::default()
        })
    }
}
