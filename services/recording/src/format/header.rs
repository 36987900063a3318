use super::{Decoder, Encoder, Width};
use crate::{Error, Result};

/// What follows the version: the text's length, then the text.
const MAGIC: &[u8] = b"\x0e\x00CARLA_RECORDER";

/// The start of a recording.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// 1, or 2 where attribute type codes start at 1, as on the ue4-dev branch.
    pub version: u16,
    /// When recording began, in Unix seconds.
    pub date: i64,
    /// The map's short name, such as `Town03`.
    pub map: String,
}

impl Header {
    /// A header like those of CARLA's releases.
    pub fn new(map: impl Into<String>, date: i64) -> Self {
        Self { version: 1, date, map: map.into() }
    }

    /// The header that starts `bytes`, and its length.
    pub(crate) fn decode(bytes: &[u8]) -> Result<(Self, usize)> {
        if bytes.is_empty() {
            return Err(Error::Empty);
        }
        let mut input = Decoder { rest: bytes, width: Width::default() };
        let (Some(version), Some(MAGIC)) = (input.get(), input.take(MAGIC.len())) else {
            return Err(Error::NotARecording);
        };
        if !(1..=2).contains(&version) {
            return Err(Error::UnknownVersion(version));
        }
        let (date, map) = input.get().ok_or(Error::NoFrames)?;
        Ok((Self { version, date, map }, bytes.len() - input.rest.len()))
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        let mut output = Encoder::default();
        output.put(&self.version)?;
        output.bytes.extend(MAGIC);
        output.put(&self.date)?;
        output.put(&self.map)?;
        Ok(output.bytes)
    }
}
