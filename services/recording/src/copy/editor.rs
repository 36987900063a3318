//! Makes [`Changes`] to a recording's packets, one after another.

use std::collections::HashMap;

use crate::format::{COUNT_BYTES, Decoder, Encoder, RawSpawn, id};
use crate::{ActorId, Changes, FrameView, Header, Packet, Result, Rewritten};

/// The id in a position that is to move nothing.
pub(super) const NOBODY: ActorId = ActorId::MAX;
/// How far the type code of a string lies from that of a bool.
const STRING_AFTER_BOOL: u8 = 3;

#[derive(Debug)]
pub(super) struct Editor<'a> {
    changes: &'a Changes,
    /// How many actors have been created so far.
    created: usize,
    /// By recorded id, the id to write in its positions.
    position_ids: HashMap<ActorId, ActorId>,
    pub report: Rewritten,
}

impl<'a> Editor<'a> {
    pub fn new(changes: &'a Changes) -> Self {
        Self { changes, created: 0, position_ids: HashMap::new(), report: Rewritten::default() }
    }

    /// The version tells the builds whose type codes start at 1 not to add 1 themselves.
    pub fn header(&self, recorded: &Header) -> Result<Vec<u8>> {
        let Changes { map, first_type_code, .. } = self.changes;
        let version = first_type_code.map_or(recorded.version, |first| 1 + u16::from(first.min(1)));
        let map = map.as_ref().unwrap_or(&recorded.map).clone();
        Header { version, map, date: recorded.date }.encode()
    }

    pub fn position_id(&self, recorded: ActorId) -> ActorId {
        self.position_ids.get(&recorded).copied().unwrap_or(recorded)
    }

    pub fn copy(
        &mut self,
        frame: &FrameView<'_>,
        Packet { id, body }: Packet<'_>,
        output: &mut Encoder,
    ) -> Result<()> {
        let id = self.changes.packet_order.map_or(id, |order| frame.order.renumber(id, order));
        let Some((count, records)) = body.split_at_checked(COUNT_BYTES) else {
            return output.raw_packet(id, body);
        };
        match id {
            id::SPAWN => output.packet_with(id, |output| {
                output.bytes.extend(count);
                let mut input = Decoder { rest: records, width: frame.width };
                let mut spawns = std::iter::from_fn(|| RawSpawn::decode(&mut input));
                spawns.try_for_each(|spawn| self.spawn(&spawn, output))
            }),
            id::POSITION if !self.position_ids.is_empty() => output.packet_with(id, |output| {
                output.bytes.extend(count);
                let records = records.chunks_exact(size_of::<ActorId>() + frame.width.pair_bytes());
                for (id, pose) in records.filter_map(<[u8]>::split_first_chunk) {
                    output.put(&self.position_id(ActorId::from_le_bytes(*id)))?;
                    output.bytes.extend(pose);
                }
                Ok(())
            }),
            _ => output.raw_packet(id, body),
        }
    }

    fn spawn(&mut self, spawn: &RawSpawn<'_>, output: &mut Encoder) -> Result<()> {
        let blueprint = String::from_utf8_lossy(spawn.blueprint);
        let index = self.changes.blueprint_indexes.get(blueprint.as_ref()).copied();
        let unspawned = self.changes.unspawned.get(&self.created).copied();
        self.created += 1;
        match unspawned.or((index == Some(0)).then_some(None)) {
            Some(moved) => self.position_ids.insert(spawn.id, moved.unwrap_or(NOBODY)),
            None => self.position_ids.remove(&spawn.id),
        };

        output.bytes.extend(spawn.head);
        output.put(&index.unwrap_or(spawn.blueprint_index))?;
        let substitute = self.changes.substitutes.get(blueprint.as_ref());
        output.text(substitute.map_or(spawn.blueprint, String::as_bytes))?;
        self.attributes(spawn, output)?;
        match index {
            Some(index) => self.report.remapped += u64::from(index != spawn.blueprint_index),
            None => drop(self.report.unknown_blueprints.insert(blueprint.into_owned())),
        }
        Ok(())
    }

    /// Every blueprint has a `role_name`, a string, which shows where the recorded codes start.
    fn attributes(&self, spawn: &RawSpawn<'_>, output: &mut Encoder) -> Result<()> {
        let role = spawn.attributes().find(|(_, key, _)| *key == b"role_name");
        let shift = role.zip(self.changes.first_type_code).map_or(0, |((code, ..), first)| {
            first.wrapping_add(STRING_AFTER_BOOL).wrapping_sub(code)
        });
        output.put(&spawn.attribute_count)?;
        spawn.attributes().try_for_each(|(code, key, value)| {
            output.put(&code.wrapping_add(shift))?;
            output.text(key).and_then(|()| output.text(value))
        })
    }
}
