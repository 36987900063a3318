//! A playable copy of a recording that is cut off or damaged.

use std::io::{BufWriter, Read, Write};

use crate::format::{DURATION_OFFSET, OPEN_DURATION};
use crate::{Ending, Error, Reader, Result};

/// What [`repair`] kept.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Repaired {
    pub frames: u64,
    /// The time of the last frame kept.
    pub duration: f64,
    /// What is wrong with the first frame left out, or `None` if the recording was whole.
    pub fault: Option<&'static str>,
}

/// Writes a playable copy, up to the last whole frame before a cut or before any damage.
/// The sink must not be the file that is being read.
pub fn repair(mut reader: Reader<impl Read>, sink: impl Write) -> Result<Repaired> {
    let mut sink = BufWriter::new(sink);
    let mut kept = Repaired::default();
    // Output lags by a frame, since the last one must have its duration reopened.
    let mut held = reader.header().encode()?;
    let damage = loop {
        match reader.next_frame() {
            Ok(Some(frame)) => {
                sink.write_all(&held)?;
                frame.bytes.clone_into(&mut held);
                (kept.frames, kept.duration) = (kept.frames + 1, frame.time());
            }
            Ok(None) => break None,
            Err(Error::Damaged { cause, .. }) => break Some(cause),
            Err(error) => return Err(error),
        }
    };
    let is_cut_off = matches!(reader.ending(), Some(Ending::CutOff { .. }));
    kept.fault = damage.or(is_cut_off.then_some("the file ends inside it"));
    held[DURATION_OFFSET..][..size_of::<f64>()].copy_from_slice(&OPEN_DURATION.to_le_bytes());
    sink.write_all(&held)?;
    sink.flush()?;
    Ok(kept)
}
