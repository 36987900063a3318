use std::io;
use std::net::SocketAddr;
use std::time::Duration;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call or a stream failed. The simulator's own words are kept.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot connect to {address}: {source}")]
    Connect { address: SocketAddr, source: io::Error },
    /// The simulator ran the call and said no.
    #[error("the simulator refused {method}: {message}")]
    Refused { method: &'static str, message: String },
    #[error("this simulator has no call named {method}: {message}")]
    UnknownMethod { method: &'static str, message: String },
    /// `expected` is the simulator's own figure, which counts the leading metadata argument.
    #[error("this simulator's {method} takes other arguments: {message}")]
    ArgumentCount { method: &'static str, expected: usize, message: String },
    /// The simulator could not decode the arguments, or its handler threw.
    #[error("{method} failed inside the simulator: {message}")]
    Exception { method: &'static str, message: String },
    /// The simulator may still run the call later.
    #[error("the simulator did not answer {method} within {after:?}")]
    Timeout { method: &'static str, after: Duration },
    #[error("the connection to the simulator is closed: {reason}")]
    Closed { reason: String },
    /// `what` is a method's name, or names a stream message.
    #[error("cannot decode what the simulator sent for {what}: {source}")]
    Undecodable { what: &'static str, source: DecodeError },
    #[error("this simulator build does not support {feature}")]
    Unsupported { feature: &'static str },
    #[error("this simulator build has an unknown form of {feature}, so that feature is off")]
    UnknownForm { feature: &'static str },
    #[error(
        "the simulator cannot write {name}; choose a folder that exists and that its user may write to"
    )]
    RecorderCannotWrite { name: String },
    #[error(transparent)]
    Recording(#[from] crate::RecordingFailure),
}

impl Error {
    /// Whether the simulator is up but has no map running yet.
    pub fn is_episode_not_ready(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains("episode not ready"))
    }

    /// Whether a spawn was refused because something stands in its place.
    pub fn is_spawn_collision(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains("collision"))
    }

    pub(crate) fn closed(reason: impl ToString) -> Self {
        Self::Closed { reason: reason.to_string() }
    }

    /// Sorts the text in a response's error slot, which is written by rpclib.
    pub(crate) fn from_rpclib(method: &'static str, message: String) -> Self {
        let expected = message
            .split_once("invalid number of arguments. Expected: ")
            .and_then(|(_, counts)| counts.split(',').next()?.parse().ok());
        match expected {
            Some(expected) => Self::ArgumentCount { method, expected, message },
            None if message.contains("could not find function") => {
                Self::UnknownMethod { method, message }
            }
            None => Self::Exception { method, message },
        }
    }
}

/// Why some bytes are not the message that they should be.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    #[error(transparent)]
    Msgpack(#[from] rmp_serde::decode::Error),
    #[error("the bytes are not msgpack")]
    NotMsgpack,
    #[error("the message is over the limit of {limit} {unit}")]
    TooLarge { limit: usize, unit: &'static str },
    #[error("{len} bytes do not fit the layout of {what}")]
    Length { what: &'static str, len: usize },
    #[error("sensor type {0} has no known payload")]
    UnknownSensor(u64),
    #[error("the world state is of an unknown form: version {version}, kind {kind}, flags {flags}")]
    WorldStateForm { version: u16, kind: u8, flags: u8 },
    #[error("the world state is a delta against number {0}, which was not the last to arrive")]
    DeltaBase(u64),
    #[error("the stream token does not name a TCP endpoint")]
    Token,
}
