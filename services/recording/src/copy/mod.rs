//! Copies of a recording. They keep the packets that this crate does not know.

mod editor;
mod repair;
mod resample;

use std::collections::{BTreeSet, HashMap};
use std::io::{BufWriter, Read, Write};

use self::editor::Editor;
pub use self::repair::{Repaired, repair};
pub use self::resample::{Sampling, resample};
use crate::format::Encoder;
use crate::{ActorId, Ending, Error, PacketOrder, Reader, Result};

/// What [`rewrite`] and [`resample`] are to change, for the server that will play the copy.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Changes {
    /// Another name for the map.
    pub map: Option<String>,
    /// By recorded blueprint id, the index (`uid`) to spawn on that server. Index 0 leaves its
    /// actors out: CARLA spawns nothing for it, and their positions are dropped.
    pub blueprint_indexes: HashMap<String, u32>,
    /// By recorded blueprint id, another id for its actors.
    pub substitutes: HashMap<String, String>,
    /// By [`Actor::index`](crate::Actor::index), the actors that the server will not spawn. CARLA
    /// gives their positions to any live actor with their id. Here they go to the given live
    /// actor, or with `None` are dropped.
    pub unspawned: HashMap<usize, Option<ActorId>>,
    /// That server's type code for a bool attribute, from which the others count up. An attribute
    /// with a wrong code gets its default.
    pub first_type_code: Option<u8>,
    /// That server's numbers for the packets. With the wrong ones, it can hang.
    pub packet_order: Option<PacketOrder>,
}

impl Changes {
    pub fn new(map: Option<String>, blueprint_indexes: HashMap<String, u32>) -> Self {
        Self { map, blueprint_indexes, ..Self::default() }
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

/// Writes a copy of a whole recording with `changes` made, and every other byte kept. After an
/// error, discard the copy. The sink must not be the file that is being read.
pub fn rewrite(
    mut reader: Reader<impl Read>,
    sink: impl Write,
    changes: &Changes,
) -> Result<Rewritten> {
    let (mut editor, mut sink) = (Editor::new(changes), BufWriter::new(sink));
    sink.write_all(&editor.header(reader.header())?)?;
    let mut copy = Encoder::default();
    while let Some(frame) = reader.next_frame()? {
        copy.bytes.clear();
        frame.packets().try_for_each(|packet| editor.copy(&frame, packet, &mut copy))?;
        sink.write_all(&copy.bytes)?;
    }
    if let Some(Ending::CutOff { lost_bytes }) = reader.ending() {
        return Err(Error::CutOff { lost_bytes });
    }
    sink.flush()?;
    Ok(editor.report)
}
