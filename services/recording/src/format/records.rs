//! The layout of each record.

use super::codec::{CENTIMETRES_PER_METRE, Decoder, Encoder, Field};
use crate::{
    ActorKind, Attribute, BoundingBox, Bounds, Contact, Door, Parenting, Pose, Position, Result,
    Spawn, TrafficLight, VehicleControl, VehicleLights, Velocity, WalkerSpeed,
};

/// Lays each struct out as the named fields, one after another.
macro_rules! layouts {
    ($($record:ident { $($field:ident),* })*) => {$(
        impl Field for $record {
            #[inline]
            fn decode(input: &mut Decoder<'_>) -> Option<Self> {
                Some(Self { $($field: input.get()?),* })
            }

            fn encode(&self, output: &mut Encoder) -> Result<()> {
                $(output.put(&self.$field)?;)*
                Ok(())
            }
        }
    )*};
}

layouts! {
    Pose { location, rotation }
    BoundingBox { center, extent }
    Attribute { type_code, key, value }
    Spawn { id, kind, pose, blueprint_index, blueprint, attributes }
    Parenting { child, parent }
    Contact { serial, actor, other, actor_is_hero, other_is_hero }
    Door { id, door, open }
    Position { id, pose }
    TrafficLight { id, frozen, elapsed, state }
    VehicleControl { id, steer, throttle, brake, hand_brake, gear }
    VehicleLights { id, bits }
    Bounds { id, bounding_box }
}

/// The parts of a spawn record that can be had without allocating.
#[derive(Debug)]
pub(crate) struct RawSpawn<'a> {
    pub id: u32,
    pub kind: ActorKind,
    pub blueprint_index: &'a [u8],
    pub blueprint: &'a [u8],
}

impl<'a> RawSpawn<'a> {
    pub fn decode(input: &mut Decoder<'a>) -> Option<Self> {
        let (id, kind) = input.get()?;
        input.take(input.width.pair_bytes())?;
        let (blueprint_index, blueprint) = (input.take(size_of::<u32>())?, input.text_bytes()?);
        for _ in 0..input.get::<u16>()? {
            input.get::<u8>()?;
            input.text_bytes()?;
            input.text_bytes()?;
        }
        Some(Self { id, kind, blueprint_index, blueprint })
    }
}

impl Field for ActorKind {
    fn decode(input: &mut Decoder<'_>) -> Option<Self> {
        Some(Self::ALL.get(usize::from(input.get::<u8>()?)).copied().unwrap_or(Self::Other))
    }

    fn encode(&self, output: &mut Encoder) -> Result<()> {
        output.put(&(*self as u8))
    }
}

impl Field for WalkerSpeed {
    fn decode(input: &mut Decoder<'_>) -> Option<Self> {
        let (id, speed): (_, f32) = input.get()?;
        Some(Self { id, speed: f64::from(speed) / CENTIMETRES_PER_METRE })
    }

    fn encode(&self, output: &mut Encoder) -> Result<()> {
        output.put(&(self.id, (self.speed * CENTIMETRES_PER_METRE) as f32))
    }
}

/// Unlike locations, velocities are already in metres in the file.
impl Field for Velocity {
    fn decode(input: &mut Decoder<'_>) -> Option<Self> {
        Some(Self { id: input.get()?, linear: input.vector(1.0)?, angular: input.vector(1.0)? })
    }

    fn encode(&self, output: &mut Encoder) -> Result<()> {
        output.put(&self.id)?;
        output.vector(self.linear, 1.0)?;
        output.vector(self.angular, 1.0)
    }
}
