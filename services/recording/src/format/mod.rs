//! The bytes of a recording: a header, then packets of a one-byte id, a 32-bit size and a body.

mod codec;
mod header;
mod records;

pub(crate) use codec::{Decoder, Encoder, Field};
pub use header::Header;
pub(crate) use records::RawSpawn;

/// The ids of the packets that this crate looks into. All others are skipped by their size.
pub(crate) mod id {
    pub const FRAME_START: u8 = 0;
    pub const FRAME_END: u8 = 1;
    pub const SPAWN: u8 = 2;
    pub const DESTROY: u8 = 3;
    pub const PARENTING: u8 = 4;
    pub const CONTACT: u8 = 5;
    pub const POSITION: u8 = 6;
    pub const TRAFFIC_LIGHT: u8 = 7;
    pub const CONTROL: u8 = 8;
    pub const WALKER_SPEED: u8 = 9;
    pub const VEHICLE_LIGHTS: u8 = 10;
    pub const SCENE_LIGHT: u8 = 11;
    pub const VELOCITY: u8 = 12;
    pub const BOUNDS: u8 = 13;
    pub const VISUAL_TIME: u8 = 20;
    pub const WEATHER: u8 = 24;
    /// The additional data that the replayer skips.
    pub const NOT_REPLAYED: std::ops::RangeInclusive<u8> = VELOCITY..=17;
}

/// The bytes of a packet's id and size.
pub(crate) const PACKET_HEAD: usize = 5;
/// The bytes of the record count that starts most bodies.
pub(crate) const COUNT_BYTES: usize = 2;
/// The bytes of the packet that starts a frame: its head, then number, duration and time.
pub(crate) const FRAME_HEAD: usize = PACKET_HEAD + 24;
/// Where a frame's duration lies, from the start of the frame.
pub(crate) const DURATION_OFFSET: usize = PACKET_HEAD + 8;
/// The duration of a frame that no other has followed.
pub(crate) const OPEN_DURATION: f64 = -1.0;
/// The largest frame, which bounds the reader's memory.
pub(crate) const MAX_FRAME_BYTES: usize = 16 << 20;

/// The size of a vector's components. A server reads only recordings of its own width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Width {
    /// CARLA 0.9.x.
    #[default]
    F32,
    /// CARLA 0.10.0 and later.
    F64,
}

impl Width {
    pub(crate) const ALL: [Self; 2] = [Self::F32, Self::F64];

    /// The bytes of two vectors, such as a pose.
    pub(crate) fn pair_bytes(self) -> usize {
        match self {
            Self::F32 => 24,
            Self::F64 => 48,
        }
    }
}

impl std::fmt::Display for Width {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::F32 => "32-bit vectors (CARLA 0.9.x)",
            Self::F64 => "64-bit vectors (CARLA 0.10.0 and later)",
        })
    }
}

/// How a build numbers packets 21 to 23.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PacketOrder {
    /// Wheels, bikers, doors: 0.9.x and the development branches.
    #[default]
    DoorsLast,
    /// Doors, wheels, bikers: 0.10.0.
    DoorsFirst,
}

impl PacketOrder {
    pub(crate) fn door_id(self) -> u8 {
        match self {
            Self::DoorsLast => 23,
            Self::DoorsFirst => 21,
        }
    }

    pub(crate) fn wheel_and_biker_ids(self) -> [u8; 2] {
        match self {
            Self::DoorsLast => [21, 22],
            Self::DoorsFirst => [22, 23],
        }
    }

    /// The id that a packet has in another order.
    pub(crate) fn renumber(self, id: u8, other: Self) -> u8 {
        let ids = |order: Self| order.wheel_and_biker_ids().into_iter().chain([order.door_id()]);
        ids(self).zip(ids(other)).find(|(own, _)| *own == id).map_or(id, |(_, theirs)| theirs)
    }

    /// Doors, where a build records them, come straight after contacts.
    pub(crate) fn of_frame(frame: &[u8]) -> Self {
        match packets(frame).skip_while(|packet| packet.id != id::CONTACT).nth(1) {
            Some(packet) if packet.id == Self::DoorsFirst.door_id() => Self::DoorsFirst,
            _ => Self::DoorsLast,
        }
    }
}

/// A packet as it lies in the file.
#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    pub id: u8,
    pub body: &'a [u8],
}

/// The id and body size of the packet that starts `bytes`, and what follows its head.
#[inline]
pub(crate) fn packet_head(bytes: &[u8]) -> Option<(u8, usize, &[u8])> {
    let (&[id, ref size @ ..], rest) = bytes.split_first_chunk::<PACKET_HEAD>()?;
    Some((id, u32::from_le_bytes(*size) as usize, rest))
}

/// The whole packets at the start of `bytes`.
#[inline]
pub(crate) fn packets(mut bytes: &[u8]) -> impl Iterator<Item = Packet<'_>> {
    std::iter::from_fn(move || {
        let (id, size, rest) = packet_head(bytes)?;
        let (body, rest) = rest.split_at_checked(size)?;
        bytes = rest;
        Some(Packet { id, body })
    })
}
