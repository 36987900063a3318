//! The msgpack-rpc layer, for both ends of a connection.
//!
//! A request is `[0, id, method, [[ignore_reply], argument...]]` and its response is
//! `[1, id, error or nil, result]`.

mod framer;
mod reply;

use serde::{Deserialize, Serialize};

pub use framer::{Framer, MAX_MESSAGE_BYTES, MAX_MESSAGE_VALUES};
pub use reply::{Optional, Reply, VoidReply};

use crate::DecodeError;

/// The deepest nesting accepted, as decoding recurses. CARLA's deepest message has about a dozen
/// levels.
const MAX_DEPTH: usize = 48;

/// Encodes a value as CARLA does.
///
/// # Panics
/// If the value's `Serialize` fails, which none in this crate does.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    rmp_serde::to_vec(value).expect("wire types always serialize")
}

/// Decodes one value, within the limits of [`Framer`].
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, DecodeError> {
    Framer::default().scan(bytes)?;
    decode_framed(bytes)
}

/// Decodes bytes that a [`Framer`] has already measured.
pub(crate) fn decode_framed<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, DecodeError> {
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
    deserializer.set_max_depth(MAX_DEPTH);
    Ok(T::deserialize(&mut deserializer)?)
}
