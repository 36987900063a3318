//! CARLA's encodings of optional values and of a call's outcome.

use serde::de::Error;
use serde::{Serialize, Serializer};

use crate::array::{or_default, required};

/// `[false]` or `[true, value]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Optional<T>(pub Option<T>);

impl<T> Default for Optional<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Serialize> Serialize for Optional<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(value) => (true, value).serialize(serializer),
            None => (false,).serialize(serializer),
        }
    }
}

deserialize_array!(Optional<T>, |seq| Optional(match required(seq)? {
    true => Some(required(seq)?),
    false => None,
}));

/// CARLA's `R<T>`: `[[1, value]]` or `[[0, [message]]]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply<T>(pub Result<T, String>);

impl<T: Serialize> Serialize for Reply<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Ok(value) => ((1, value),).serialize(serializer),
            Err(message) => ((0, (message,)),).serialize(serializer),
        }
    }
}

deserialize_array!(Reply<T>, |seq| Reply(required::<Outcome<T>, _>(seq)?.0));

/// CARLA's `R<void>`: `[[false]]` or `[[true, [message]]]`.
#[derive(Clone, Debug, PartialEq)]
pub struct VoidReply(pub Result<(), String>);

impl Serialize for VoidReply {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (Optional(self.0.as_ref().err().map(|message| (message,))),).serialize(serializer)
    }
}

deserialize_array!(VoidReply, |seq| {
    let Optional(refusal) = required::<Optional<Refusal>, _>(seq)?;
    VoidReply(refusal.map_or(Ok(()), |Refusal(message)| Err(message)))
});

struct Outcome<T>(Result<T, String>);

deserialize_array!(Outcome<T>, |seq| Outcome(match required::<u8, _>(seq)? {
    0 => Err(required::<Refusal, _>(seq)?.0),
    1 => Ok(required(seq)?),
    other => return Err(Error::custom(format_args!("{other} is neither success nor failure"))),
}));

struct Refusal(String);

deserialize_array!(Refusal, |seq| Refusal(or_default(seq)?));
