use bytes::{Bytes, BytesMut};
use rmp::Marker;

use crate::DecodeError;

/// The largest RPC message. The OpenDRIVE text of a large map is the only one that comes near.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// The most values in one message. One byte can decode to a whole struct, so size alone is no bound.
pub const MAX_MESSAGE_VALUES: usize = 1 << 20;

/// Finds where each msgpack value ends in a byte stream that has no length prefixes.
///
/// It resumes where it stopped, so a message costs one pass however it is cut up, and it refuses an
/// oversized message as soon as a length announces it.
#[derive(Debug)]
pub struct Framer {
    /// Where the next value starts. Past the buffer's end while a string is still arriving.
    offset: usize,
    seen: usize,
    announced: usize,
}

impl Default for Framer {
    fn default() -> Self {
        Self { offset: 0, seen: 0, announced: 1 }
    }
}

impl Framer {
    /// Takes the first message off `buffer`, or returns `None` until more has been appended.
    /// After an error the stream cannot be followed any further.
    pub fn split(&mut self, buffer: &mut BytesMut) -> Result<Option<Bytes>, DecodeError> {
        Ok(self.scan(buffer)?.map(|len| buffer.split_to(len).freeze()))
    }

    pub(super) fn scan(&mut self, bytes: &[u8]) -> Result<Option<usize>, DecodeError> {
        while self.seen < self.announced {
            let Some((&marker, rest)) = bytes.get(self.offset..).and_then(<[u8]>::split_first)
            else {
                return Ok(None);
            };
            let Some((size, children)) = measure(Marker::from_u8(marker), rest)? else {
                return Ok(None);
            };
            self.seen += 1;
            self.offset = add_within(self.offset, 1 + size, MAX_MESSAGE_BYTES, "bytes")?;
            self.announced = add_within(self.announced, children, MAX_MESSAGE_VALUES, "values")?;
        }
        Ok((self.offset <= bytes.len()).then(|| std::mem::take(self).offset))
    }
}

fn add_within(a: usize, b: u64, limit: usize, unit: &'static str) -> Result<usize, DecodeError> {
    let sum = usize::try_from(a as u64 + b).ok();
    sum.filter(|&sum| sum <= limit).ok_or(DecodeError::TooLarge { limit, unit })
}

/// How many bytes follow a marker and how many values it contains; `None` if `rest` is too short
/// to tell.
fn measure(marker: Marker, rest: &[u8]) -> Result<Option<(u64, u64)>, DecodeError> {
    use Marker::*;
    let count = |width: u64| {
        let digits = rest.get(..width as usize)?;
        Some(digits.iter().fold(0, |count, &byte| count << 8 | u64::from(byte)))
    };
    let blob = |width, tag| count(width).map(|len| (width + tag + len, 0));
    let container = |width, per_entry| count(width).map(|len| (width, len * per_entry));
    Ok(match marker {
        FixPos(_) | FixNeg(_) | Null | True | False => Some((0, 0)),
        U8 | I8 => Some((1, 0)),
        U16 | I16 | FixExt1 => Some((2, 0)),
        U32 | I32 | F32 => Some((4, 0)),
        U64 | I64 | F64 => Some((8, 0)),
        FixExt2 => Some((3, 0)),
        FixExt4 => Some((5, 0)),
        FixExt8 => Some((9, 0)),
        FixExt16 => Some((17, 0)),
        FixStr(len) => Some((len.into(), 0)),
        Str8 | Bin8 => blob(1, 0),
        Str16 | Bin16 => blob(2, 0),
        Str32 | Bin32 => blob(4, 0),
        Ext8 => blob(1, 1),
        Ext16 => blob(2, 1),
        Ext32 => blob(4, 1),
        FixArray(len) => Some((0, len.into())),
        Array16 => container(2, 1),
        Array32 => container(4, 1),
        FixMap(len) => Some((0, u64::from(len) * 2)),
        Map16 => container(2, 2),
        Map32 => container(4, 2),
        Reserved => return Err(DecodeError::NotMsgpack),
    })
}
