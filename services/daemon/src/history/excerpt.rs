//! The beginning and the end of a simulator's output.

use std::{fs::File, io, os::unix::fs::FileExt};

/// Room for the line that stands for the middle.
const NOTE_BYTES: u64 = 64;

/// At most `limit` bytes, cut between lines. A sixteenth is for the boot messages.
pub(super) fn read(log: &File, limit: u64) -> io::Result<Vec<u8>> {
    let length = log.metadata()?.len();
    let part = |offset, count| {
        let mut bytes = vec![0; count as usize];
        log.read_exact_at(&mut bytes, offset).map(|()| bytes)
    };
    let (head_bytes, tail_bytes) = (limit / 16, limit - limit / 16 - NOTE_BYTES);
    let (head, tail) = if length <= limit {
        let whole = part(0, length)?;
        // What was dropped from a log's middle reads as zeros.
        let Some(hole) = whole.windows(512).position(|it| it == [0; 512]) else { return Ok(whole) };
        (whole[..hole].to_vec(), whole[hole..].to_vec())
    } else {
        (part(0, head_bytes)?, part(length - tail_bytes, tail_bytes)?)
    };
    let is_line_end = |byte: &u8| *byte == b'\n';
    let head = &head[..head.iter().rposition(is_line_end).map_or(0, |end| end + 1)];
    let tail = &tail[tail.iter().position(is_line_end).map_or(0, |end| end + 1)..];
    let note = format!("[{} bytes dropped]\n", length - (head.len() + tail.len()) as u64);
    Ok([head, note.as_bytes(), tail].concat())
}
