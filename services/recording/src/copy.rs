//! Copies that keep every byte they are not asked to change, unknown packets included.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{BufWriter, Read, Write};

use crate::format::{DURATION_OFFSET, OPEN_DURATION, id};
use crate::{ActorId, Ending, Error, FrameView, Reader, Result};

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
    overwrite(&mut held, DURATION_OFFSET, &OPEN_DURATION.to_le_bytes());
    sink.write_all(&held)?;
    sink.flush()?;
    Ok(kept)
}

/// What [`rewrite`] is to change.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Changes {
    /// Another name for the map.
    pub map: Option<String>,
    /// By blueprint id, the index (`uid`) that it has on the server which will play the copy.
    /// Index 0 leaves its actors out: CARLA spawns nothing for it, and their positions are dropped.
    pub blueprint_indexes: HashMap<String, u32>,
}

impl Changes {
    pub fn new(map: Option<String>, blueprint_indexes: HashMap<String, u32>) -> Self {
        Self { map, blueprint_indexes }
    }
}

/// What [`rewrite`] did.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Rewritten {
    /// How many actors got another blueprint index.
    pub remapped: u64,
    /// Blueprints that the table lacks, whose indexes stay. Those of the map's own actors, such as
    /// `spectator` and `traffic.*`, are in no server's library and so are usually among them.
    pub unknown_blueprints: BTreeSet<String>,
}

/// Writes a copy of a whole recording with `changes` made. After an error, discard the copy.
/// The sink must not be the file that is being read.
pub fn rewrite(
    mut reader: Reader<impl Read>,
    sink: impl Write,
    changes: &Changes,
) -> Result<Rewritten> {
    let mut header = reader.header().clone();
    header.map = changes.map.clone().unwrap_or(header.map);
    let mut sink = BufWriter::new(sink);
    sink.write_all(&header.encode()?)?;

    let (mut report, mut copy) = (Rewritten::default(), Vec::new());
    let mut left_out = HashSet::new();
    while let Some(frame) = reader.next_frame()? {
        frame.bytes.clone_into(&mut copy);
        for spawn in frame.raw_spawns() {
            let blueprint = String::from_utf8_lossy(spawn.blueprint);
            left_out.remove(&spawn.id);
            let Some(index) = changes.blueprint_indexes.get(blueprint.as_ref()) else {
                report.unknown_blueprints.insert(blueprint.into_owned());
                continue;
            };
            let offset = spawn.blueprint_index.as_ptr().addr() - frame.bytes.as_ptr().addr();
            overwrite(&mut copy, offset, &index.to_le_bytes());
            report.remapped += u64::from(spawn.blueprint_index != index.to_le_bytes());
            left_out.extend((*index == 0).then_some(spawn.id));
        }
        if !left_out.is_empty() {
            invalidate_position_ids(&frame, &mut copy, &left_out);
        }
        sink.write_all(&copy)?;
    }
    if let Some(Ending::CutOff { lost_bytes }) = reader.ending() {
        return Err(Error::CutOff { lost_bytes });
    }
    sink.flush()?;
    Ok(report)
}

/// CARLA gives the positions of an actor that it did not spawn to any live one with that id.
fn invalidate_position_ids(frame: &FrameView<'_>, copy: &mut [u8], actors: &HashSet<ActorId>) {
    let record_bytes = size_of::<ActorId>() + frame.width.pair_bytes();
    for packet in frame.packets().filter(|packet| packet.id == id::POSITION) {
        let records = packet.body.get(size_of::<u16>()..).unwrap_or_default();
        for id in records.chunks_exact(record_bytes).filter_map(|record| record.first_chunk()) {
            if actors.contains(&ActorId::from_le_bytes(*id)) {
                let offset = id.as_ptr().addr() - frame.bytes.as_ptr().addr();
                overwrite(copy, offset, &ActorId::MAX.to_le_bytes());
            }
        }
    }
}

fn overwrite(bytes: &mut [u8], offset: usize, new: &[u8]) {
    bytes[offset..][..new.len()].copy_from_slice(new);
}
