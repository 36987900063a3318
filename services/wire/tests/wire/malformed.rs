//! Bad input is an error: never a panic, a stack overflow or a huge allocation.

use std::alloc::{GlobalAlloc, Layout as Request, System};
use std::cell::Cell;
use std::sync::LazyLock;

use bytes::{Bytes, BytesMut};
use carlad_wire::rpc::{Framer, Reply, VoidReply, decode, encode};
use carlad_wire::stream::{ActorState, Layout, Message, Payload};
use carlad_wire::*;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::fixtures;

thread_local!(static LARGEST: Cell<usize> = const { Cell::new(0) });

struct Measuring;

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;

#[allow(unsafe_code)]
// SAFETY: every request goes unchanged to the system allocator.
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, request: Request) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(request.size()));
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(request) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, request: Request) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, request) }
    }
}

pub async fn largest_allocation<T>(work: impl Future<Output = T>) -> (T, usize) {
    LARGEST.set(0);
    (work.await, LARGEST.get())
}

/// Real results, batches and stream messages, to be damaged.
static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let part = |row: &serde_json::Value| fixtures::value(&fixtures::bytes(row))[3].clone();
    let responses = fixtures::accepted("0.9.16");
    let results =
        responses.iter().filter(|row| row["method"].is_string()).map(|r| encode(&part(r)));
    let requests = fixtures::rows("client-0.9.16-requests");
    let batches = requests.iter().filter(|row| row["method"] == "apply_batch");
    let messages = crate::messages::accepted().into_iter().map(|(.., bytes)| bytes[4..].to_vec());
    results.chain(batches.map(|row| encode(&part(row)[1]))).chain(messages).collect()
});

fn decode_as_everything(bytes: &[u8]) {
    drop(decode::<Reply<Vec<Definition>>>(bytes));
    drop(decode::<Reply<Vec<Actor>>>(bytes));
    drop(decode::<Reply<Actor>>(bytes));
    drop(decode::<Reply<Settings>>(bytes));
    drop(decode::<Reply<EpisodeInfo>>(bytes));
    drop(decode::<Reply<MapInfo>>(bytes));
    drop(decode::<VoidReply>(bytes));
    drop(decode::<Vec<Command>>(bytes));
    drop(String::from_utf8_lossy(bytes).parse::<ReplaySummary>());
    for layout in [Layout::V0_9_15, Layout::V0_9_16, Layout::Development] {
        match Message::parse(layout, Bytes::copy_from_slice(bytes)).and_then(|m| m.decode()) {
            Ok(Payload::WorldState(state)) => {
                state.actors().for_each(|ActorState { detail, .. }| {
                    drop((detail.vehicle(), detail.walker(), detail.traffic_light()));
                })
            }
            other => drop(other.map(|payload| payload.encode())),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_messages_cost_little(
        seed: Index,
        edits in prop::collection::vec(
            (any::<Index>(), prop_oneof![any::<u8>(), select(&[0xdd, 0xdc, 0xdb, 0xc6, 0xdf, 0xff][..])]),
            1..6,
        ),
    ) {
        let mut bytes = seed.get(&SEEDS).clone();
        for (at, byte) in edits {
            *at.get_mut(&mut bytes) = byte;
        }
        LARGEST.set(0);
        decode_as_everything(&bytes);
        prop_assert!(LARGEST.get() <= 2 << 20);
    }

    #[test]
    fn the_framer_agrees_with_another_decoder_however_the_bytes_are_cut(
        bytes in prop::collection::vec(prop_oneof![any::<u8>(), 0..3u8], 0..200),
        piece in 1..20usize,
    ) {
        let (mut framer, mut buffer) = (Framer::default(), BytesMut::new());
        let ours = bytes.chunks(piece).find_map(|chunk| {
            buffer.extend_from_slice(chunk);
            framer.split(&mut buffer).transpose()
        });
        let mut rest = &bytes[..];
        let theirs = rmpv::decode::read_value_ref(&mut rest).map(drop);
        match ours {
            // The other decoder reads the reserved marker as nil.
            Some(Err(DecodeError::NotMsgpack)) => prop_assert!(bytes.contains(&0xc1)),
            Some(Ok(message)) => prop_assert!(theirs.is_ok() && message.len() + rest.len() == bytes.len()),
            _ => prop_assert!(theirs.is_err()),
        }
    }
}

#[test]
fn no_message_with_its_last_byte_missing_decodes() {
    for (layout, row, bytes) in crate::messages::accepted() {
        let message = Message::parse(layout, bytes.slice(4..bytes.len() - 1)).unwrap();
        assert!(message.decode().is_err(), "{}", row["sensor"]);
    }
}

#[test]
fn deep_nesting_is_refused() {
    let deep = [vec![0x91; 500_000], vec![0]].concat();
    let settings = [&[0x9c], &encode(&Settings::default())[1..], &deep].concat();
    assert!(decode::<Settings>(&settings).is_err());
    assert!(decode::<Vec3>(&[&[0x94, 0, 0, 0], &deep[..]].concat()).is_err());

    let spawn_then = b"\x91\x92\x00\x94\x90\x90\x91\xc2\x91";
    let nested = |depth| [spawn_then.repeat(depth), encode(&Command::Destroy(0))].concat();
    assert!(decode::<Command>(&nested(2)).is_ok());
    assert!(decode::<Command>(&nested(50_000)).is_err());
}

#[test]
fn an_announced_flood_is_refused_at_once() {
    for header in [b"\xdd\x00\x20\x00\x00", b"\xdf\xff\xff\xff\xff", b"\xc6\x20\x00\x00\x00"] {
        assert!(matches!(decode::<Vec<Actor>>(header), Err(DecodeError::TooLarge { .. })));
    }
}
