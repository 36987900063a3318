//! The layout of each record.

use super::codec::{CENTIMETRES_PER_METRE, Decoder, Encoder, Field};
use crate::{
    ActorKind, Attribute, BoundingBox, Bounds, Contact, Door, Parenting, Pose, Position, Result,
    Spawn, TrafficLight, VehicleControl, VehicleLights, Velocity, WalkerSpeed, Width,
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

/// A spawn record as it lies in the file, which can be had without allocating.
#[derive(Debug)]
pub(crate) struct RawSpawn<'a> {
    pub id: u32,
    pub kind: ActorKind,
    /// The bytes of the id, the kind and the pose.
    pub head: &'a [u8],
    pub blueprint_index: u32,
    pub blueprint: &'a [u8],
    pub attribute_count: u16,
    /// From the first attribute on.
    rest: &'a [u8],
}

impl<'a> RawSpawn<'a> {
    pub fn decode(input: &mut Decoder<'a>) -> Option<Self> {
        let record = input.rest;
        let (id, kind) = input.get()?;
        input.take(input.width.pair_bytes())?;
        let head = &record[..record.len() - input.rest.len()];
        let (blueprint_index, blueprint) = (input.get()?, input.text_bytes()?);
        let (attribute_count, rest) = (input.get()?, input.rest);
        (0..attribute_count).try_for_each(|_| raw_attribute(input).map(drop))?;
        Some(Self { id, kind, head, blueprint_index, blueprint, attribute_count, rest })
    }

    /// The type code, key and value of each.
    pub fn attributes(&self) -> impl Iterator<Item = (u8, &'a [u8], &'a [u8])> {
        let mut input = Decoder { rest: self.rest, width: Width::default() };
        (0..self.attribute_count).map_while(move |_| raw_attribute(&mut input))
    }
}

fn raw_attribute<'a>(input: &mut Decoder<'a>) -> Option<(u8, &'a [u8], &'a [u8])> {
    Some((input.get()?, input.text_bytes()?, input.text_bytes()?))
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
