//! World states as key frames and deltas, which late builds of the UE 5.8 line send. Experimental.
//!
//! A key frame holds every actor's record. A delta says how the records differ from those of the
//! message before. Both carry a hash of the records, which is not checked.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::records::{record, take};
use super::world_state::WIDE_RECORD_LEN;
use super::{WorldHeader, WorldState};
use crate::{ActorId, DecodeError};

const MAGIC: &[u8] = b"CEPS";
const VERSION: u16 = 2;
const KEY_FRAME: u8 = 0;
const DELTA: u8 = 1;
/// The bounds of the groups of fields in a record. A delta sends only the groups that changed.
const GROUPS: [usize; 7] = [4, 5, 41, 77, 96, 121, WIDE_RECORD_LEN];
const WHAT: &str = "a world state";

type Record = [u8; WIDE_RECORD_LEN];

record! {
    struct Preamble {
        magic: [u8; 4],
        version: u16,
        kind: u8,
        flags: u8,
        world: WorldHeader,
        actor_count: u32,
        body_len: u32,
        sequence: u64,
        base_sequence: u64,
        hash: u64,
    }
}

/// A world state that a delta can refer to.
#[derive(Clone, Debug)]
pub(crate) struct Sequenced {
    sequence: u64,
    pub state: WorldState,
}

impl Sequenced {
    pub fn is_in(payload: &[u8]) -> bool {
        payload.starts_with(MAGIC)
    }

    /// Reads a key frame, or a delta against `last`.
    pub fn parse(mut payload: Bytes, last: Option<&Self>) -> Result<Self, DecodeError> {
        let misfit = DecodeError::Length { what: WHAT, len: payload.len() };
        let preamble: Preamble = take(&mut payload, WHAT)?;
        let Preamble { version, kind, flags, world, sequence, base_sequence, .. } = preamble;
        if version != VERSION || flags != 0 || kind > DELTA {
            return Err(DecodeError::WorldStateForm { version, kind, flags });
        }
        if payload.len() != preamble.body_len as usize {
            return Err(misfit);
        }
        let records = if kind == KEY_FRAME {
            Some(payload)
        } else {
            let is_base = |last: &&Self| {
                last.sequence == base_sequence && last.state.episode_id() == { world.episode_id }
            };
            let base = last.filter(is_base).ok_or(DecodeError::DeltaBase(base_sequence))?;
            apply_delta(base.state.records(), payload)
        };
        let expected = u64::from(preamble.actor_count) * WIDE_RECORD_LEN as u64;
        let records = records.filter(|records| records.len() as u64 == expected).ok_or(misfit)?;
        Ok(Self { sequence, state: WorldState::from_wide_records(world, records) })
    }
}

/// A delta holds two counts, the ids that left and the records that joined. Then come a bit for
/// each actor that stayed, in order of id, and for each set bit a mask of groups and their bytes.
fn apply_delta(base: &[u8], mut delta: Bytes) -> Option<Bytes> {
    let id = |[a, b, c, d, ..]: Record| ActorId::from_le_bytes([a, b, c, d]);
    let base = base.as_chunks().0.iter();
    let mut actors: BTreeMap<_, Record> = base.map(|&record| (id(record), record)).collect();

    let [left, joined]: [u32; 2] = take(&mut delta, WHAT).ok()?;
    for _ in 0..left {
        actors.remove(&take(&mut delta, WHAT).ok()?)?;
    }
    let joined: Vec<Record> =
        (0..joined).map(|_| take(&mut delta, WHAT).ok()).collect::<Option<_>>()?;

    let (changed, mut rest) = delta.split_at_checked(actors.len().div_ceil(8))?;
    for (position, record) in actors.values_mut().enumerate() {
        if !has_bit(changed[position / 8], position % 8) {
            continue;
        }
        let mask = *rest.split_off_first()?;
        for (_, bounds) in GROUPS.windows(2).enumerate().filter(|&(bit, _)| has_bit(mask, bit)) {
            let group = &mut record[bounds[0]..bounds[1]];
            group.copy_from_slice(rest.split_off(..group.len())?);
        }
    }
    actors.extend(joined.into_iter().map(|record| (id(record), record)));
    rest.is_empty().then(|| actors.into_values().flatten().collect())
}

fn has_bit(byte: u8, bit: usize) -> bool {
    byte >> bit & 1 == 1
}
