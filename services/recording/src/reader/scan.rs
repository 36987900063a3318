//! Finds where a frame ends and checks its packets, so that decoding it later cannot fail.
//!
//! Every query's speed is this loop's: it touches only the first bytes of each packet.

use crate::Width;
use crate::format::{
    COUNT_BYTES, Decoder, FRAME_HEAD, MAX_FRAME_BYTES, PACKET_HEAD, RawSpawn, id, packet_head,
};

const BAD_SIZE: &str = "a packet's size does not fit its records";
pub(super) const OVERSIZED: &str = "it is larger than 16 MiB";

/// Stands for a record size that varies or is not yet known. No frame has room for such a record,
/// so a packet that holds any goes down the slow path.
const UNKNOWN: u32 = MAX_FRAME_BYTES as u32;

/// A whole frame at the start of the input.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outline {
    pub length: usize,
    pub number: u64,
    pub duration: f64,
    pub time: f64,
    /// Bit `n` is set if a packet with id `n` may hold records.
    pub filled: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Stop {
    /// The input ends inside the frame.
    Short,
    Damaged(&'static str),
}

#[derive(Debug)]
pub(super) struct Scanner {
    width: Option<Width>,
    /// By packet id, the bytes of a record, or `None` for a packet that is skipped.
    record_bytes: [Option<u32>; 256],
}

impl Scanner {
    pub fn new() -> Self {
        let mut record_bytes = [None; 256];
        for (id, bytes) in [
            (id::FRAME_START, UNKNOWN),
            (id::SPAWN, UNKNOWN),
            (id::DESTROY, 4),
            (id::PARENTING, 8),
            (id::CONTACT, 14),
            (id::POSITION, UNKNOWN),
            (id::TRAFFIC_LIGHT, 10),
            (id::CONTROL, 21),
            (id::WALKER_SPEED, 8),
            (id::VEHICLE_LIGHTS, 8),
            (id::VELOCITY, UNKNOWN),
            (id::BOUNDS, UNKNOWN),
        ] {
            record_bytes[usize::from(id)] = Some(bytes);
        }
        Self { width: None, record_bytes }
    }

    pub fn width(&self) -> Option<Width> {
        self.width
    }

    #[inline]
    pub fn frame(&mut self, input: &[u8]) -> Result<Outline, Stop> {
        let (id, size, rest) = packet_head(input).ok_or(Stop::Short)?;
        if id != id::FRAME_START || size != FRAME_HEAD - PACKET_HEAD {
            return Err(Stop::Damaged("the packet that starts a frame is missing"));
        }
        let mut head = Decoder { rest, width: Width::default() };
        let (number, (duration, time)): (u64, (f64, f64)) = head.get().ok_or(Stop::Short)?;
        if !(duration.is_finite() && time.is_finite()) {
            return Err(Stop::Damaged("its time is not a number"));
        }

        let (mut rest, mut filled) = (head.rest, 0_u64);
        loop {
            let (id, size, tail) = packet_head(rest).ok_or(Stop::Short)?;
            if id == id::FRAME_END {
                if size != 0 {
                    return Err(Stop::Damaged(BAD_SIZE));
                }
                let length = input.len() - tail.len();
                return Ok(Outline { length, number, duration, time, filled });
            }
            if let Some(record_bytes) = self.record_bytes[usize::from(id)] {
                let count =
                    usize::from(u16::from_le_bytes(*tail.first_chunk().ok_or(Stop::Short)?));
                if size != COUNT_BYTES + count * record_bytes as usize {
                    self.check_slowly(id, size, count, tail)?;
                }
            }
            // Ids from 64 up wrap around, which at worst costs a search that finds nothing.
            filled |= u64::from(size > COUNT_BYTES).wrapping_shl(id.into());
            rest = tail.get(size..).ok_or_else(|| overrun(size))?;
        }
    }

    /// Checks a packet whose size depends on its text, or on a width that it may be the first
    /// to show.
    #[cold]
    fn check_slowly(&mut self, id: u8, size: usize, count: usize, tail: &[u8]) -> Result<(), Stop> {
        let mut widths =
            Width::ALL.into_iter().filter(|&width| self.width.unwrap_or(width) == width);
        let width = match id {
            id::FRAME_START => return Err(Stop::Damaged("the next frame starts inside it")),
            id::SPAWN if count > 0 => {
                let body = tail.get(..size).ok_or_else(|| overrun(size))?;
                widths.find(|&width| holds_spawns(body, count, width))
            }
            id::POSITION | id::VELOCITY | id::BOUNDS => {
                widths.find(|&width| size == COUNT_BYTES + count * pair_record(width) as usize)
            }
            _ => None,
        };
        let width = width.ok_or(Stop::Damaged(BAD_SIZE))?;
        self.width = Some(width);
        for id in [id::POSITION, id::VELOCITY, id::BOUNDS] {
            self.record_bytes[usize::from(id)] = Some(pair_record(width));
        }
        Ok(())
    }
}

/// The bytes of an actor id with two vectors.
fn pair_record(width: Width) -> u32 {
    (size_of::<u32>() + width.pair_bytes()) as u32
}

fn holds_spawns(body: &[u8], count: usize, width: Width) -> bool {
    let mut input = Decoder { rest: body, width };
    input.take(COUNT_BYTES).is_some()
        && (0..count).all(|_| RawSpawn::decode(&mut input).is_some())
        && input.rest.is_empty()
}

/// What it means that a packet runs past the end of the input.
fn overrun(size: usize) -> Stop {
    if size > MAX_FRAME_BYTES { Stop::Damaged(OVERSIZED) } else { Stop::Short }
}
