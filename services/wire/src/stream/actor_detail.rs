use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Layout;
use super::records::record;
use crate::{ActorId, Vec3, VehicleControl};

pub(super) const DETAIL_LEN: usize = 54;

/// On the development branch a vehicle's detail starts with a tag (0 for a plain control, 1 for an
/// Ackermann one) and 24 bytes that hold either.
const TAGGED_CONTROL_LEN: usize = 25;
const ACKERMANN: u8 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum LightColor {
    Red,
    Yellow,
    Green,
    Off,
    #[default]
    Unknown,
}

impl LightColor {
    fn from_code(code: u8) -> Self {
        let known = [Self::Red, Self::Yellow, Self::Green, Self::Off];
        known.get(usize::from(code)).copied().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VehicleState {
    /// `None` while a development build drives it by Ackermann control.
    pub control: Option<VehicleControl>,
    /// km/h.
    pub speed_limit: f32,
    pub light_color: LightColor,
    /// The traffic light that it is at.
    pub traffic_light: Option<ActorId>,
    /// 0 none, 1 rollover, 2 engine, 3 puncture.
    pub failure: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WalkerState {
    pub direction: Vec3,
    pub speed: f32,
    pub jump: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrafficLightState {
    /// At most 32 bytes.
    pub opendrive_id: String,
    pub green_time: f32,
    pub yellow_time: f32,
    pub red_time: f32,
    pub elapsed_time: f32,
    pub pole_index: u32,
    pub frozen: bool,
    pub color: LightColor,
}

record! {
    struct PackedControl {
        pedals: [f32; 3],
        switches: [u8; 3],
        gear: i32,
    }
}

record! {
    struct PackedSurroundings {
        speed_limit: f32,
        light_color: u8,
        at_light: u8,
        light_id: ActorId,
        failure: u8,
    }
}

record! {
    struct PackedWalker {
        direction: Vec3,
        speed: f32,
        jump: u8,
    }
}

record! {
    struct PackedLight {
        opendrive_id: [u8; 32],
        times: [f32; 4],
        pole_index: u32,
        frozen: u8,
        color: u8,
    }
}

/// The part of an actor's record that depends on its type. It has no tag: the caller knows from the
/// actor's blueprint which view to take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ActorDetail {
    pub(super) layout: Layout,
    pub(super) bytes: [u8; DETAIL_LEN],
}

impl Default for ActorDetail {
    fn default() -> Self {
        Self { layout: Layout::default(), bytes: [0; DETAIL_LEN] }
    }
}

impl ActorDetail {
    pub fn vehicle(&self) -> VehicleState {
        let (control_at, surroundings_at) = self.vehicle_offsets();
        let PackedControl { pedals: [throttle, steer, brake], switches, gear } =
            self.read(control_at);
        let [hand_brake, reverse, manual_gear_shift] = switches.map(|switch| switch != 0);
        let control =
            VehicleControl { throttle, steer, brake, hand_brake, reverse, manual_gear_shift, gear };
        let ackermann = self.layout == Layout::Development && self.bytes[0] == ACKERMANN;
        let around: PackedSurroundings = self.read(surroundings_at);
        VehicleState {
            control: (!ackermann).then_some(control),
            speed_limit: around.speed_limit,
            light_color: LightColor::from_code(around.light_color),
            traffic_light: (around.at_light != 0).then_some(around.light_id),
            failure: around.failure,
        }
    }

    pub fn from_vehicle(layout: Layout, vehicle: &VehicleState) -> Self {
        let mut detail = Self { layout, ..Self::default() };
        if layout == Layout::Development && vehicle.control.is_none() {
            detail.bytes[0] = ACKERMANN;
        }
        let control = vehicle.control.unwrap_or_default();
        let control = PackedControl {
            pedals: [control.throttle, control.steer, control.brake],
            switches: [control.hand_brake, control.reverse, control.manual_gear_shift]
                .map(u8::from),
            gear: control.gear,
        };
        let surroundings = PackedSurroundings {
            speed_limit: vehicle.speed_limit,
            light_color: vehicle.light_color as u8,
            at_light: vehicle.traffic_light.is_some().into(),
            light_id: vehicle.traffic_light.unwrap_or(0),
            failure: vehicle.failure,
        };
        let (control_at, surroundings_at) = detail.vehicle_offsets();
        detail.with(control_at, control).with(surroundings_at, surroundings)
    }

    pub fn walker(&self) -> WalkerState {
        let PackedWalker { direction, speed, jump } = self.read(0);
        WalkerState { direction, speed, jump: jump != 0 }
    }

    pub fn from_walker(walker: &WalkerState) -> Self {
        let WalkerState { direction, speed, jump } = *walker;
        Self::default().with(0, PackedWalker { direction, speed, jump: jump.into() })
    }

    /// The OpenDRIVE id of a traffic light or sign.
    pub fn opendrive_id(&self) -> String {
        let padded: [u8; 32] = self.read(0);
        let id = padded.split(|&byte| byte == 0).next().unwrap_or_default();
        String::from_utf8_lossy(id).into_owned()
    }

    pub fn traffic_light(&self) -> TrafficLightState {
        let light: PackedLight = self.read(0);
        let [green_time, yellow_time, red_time, elapsed_time] = light.times;
        TrafficLightState {
            opendrive_id: self.opendrive_id(),
            green_time,
            yellow_time,
            red_time,
            elapsed_time,
            pole_index: light.pole_index,
            frozen: light.frozen != 0,
            color: LightColor::from_code(light.color),
        }
    }

    pub fn from_traffic_light(light: &TrafficLightState) -> Self {
        let id = light.opendrive_id.as_bytes();
        let packed = PackedLight {
            opendrive_id: std::array::from_fn(|at| id.get(at).copied().unwrap_or(0)),
            times: [light.green_time, light.yellow_time, light.red_time, light.elapsed_time],
            pole_index: light.pole_index,
            frozen: light.frozen.into(),
            color: light.color as u8,
        };
        Self::default().with(0, packed)
    }

    fn vehicle_offsets(&self) -> (usize, usize) {
        match self.layout {
            Layout::Development => (1, TAGGED_CONTROL_LEN),
            Layout::V0_9_15 | Layout::V0_9_16 => (0, size_of::<PackedControl>()),
        }
    }

    fn read<T: FromBytes>(&self, at: usize) -> T {
        T::read_from_bytes(&self.bytes[at..][..size_of::<T>()]).expect("the slice has T's size")
    }

    fn with<T: IntoBytes + Immutable>(mut self, at: usize, part: T) -> Self {
        self.bytes[at..][..size_of::<T>()].copy_from_slice(part.as_bytes());
        self
    }
}
