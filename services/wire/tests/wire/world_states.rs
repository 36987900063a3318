//! CARLA 1.0's world states. The bytes are laid out here by the offsets in its
//! `EpisodeStateCodec.h` and `EpisodeStateSerializer.h`, without our encoder.

use carlad_wire::stream::{ActorState, Layout, WorldHeader, WorldState};
use carlad_wire::{Rotation, Transform, Vec3, WorldStates};
use proptest::prelude::*;
use tokio::io::AsyncWriteExt;

use crate::peer::Build;
use crate::streams::{Simulator, WORLD, message};

const LAYOUT: Layout = Layout::V0_9_16;
const EPISODE: u64 = 77;

/// A car `x` metres along, that turns, moves and has its throttle half open.
fn record(id: u32, x: f64) -> Vec<u8> {
    let mut record = vec![0; 131];
    let mut put = |at: usize, bytes: &[u8]| record[at..][..bytes.len()].copy_from_slice(bytes);
    put(0, &id.to_le_bytes());
    put(4, &[1]);
    put(5, &[x * 100.0, -250.0, 50.0].map(f64::to_le_bytes).concat());
    put(29, &[1.0, 90.0, 3.0].map(f32::to_le_bytes).concat());
    for (at, value) in [(41, 7.0), (53, 8.0), (65, 9.0), (77, 0.5), (96, 30.0)] {
        put(at, &f32::to_le_bytes(value));
    }
    record
}

fn header() -> Vec<u8> {
    [&EPISODE.to_le_bytes()[..], &[0; 28]].concat()
}

fn sequenced(kind: u8, actors: u32, [sequence, base]: [u64; 2], body: &[u8]) -> Vec<u8> {
    let counts = [actors, body.len() as u32].map(u32::to_le_bytes).concat();
    let numbers = [sequence, base, 0].map(u64::to_le_bytes).concat();
    [&b"CEPS"[..], &[2, 0, kind, 0], &header(), &counts, &numbers, body].concat()
}

/// Actors 9, 3 and 5, not in order.
fn key_frame() -> Vec<u8> {
    sequenced(0, 3, [10, 0], &[record(9, 9.0), record(3, 3.0), record(5, 5.0)].concat())
}

/// Actor 5 leaves, 4 joins, and 9, the second of those that stay, moves and turns dormant.
fn delta_body() -> Vec<u8> {
    let counts_and_leaver = [1, 1, 5].map(u32::to_le_bytes).concat();
    [&counts_and_leaver, &record(4, 4.0), &[0b10, 0b11, 2][..], &record(9, 12.0)[5..41]].concat()
}

fn places(state: &WorldState) -> Vec<(u32, f32)> {
    state.actors().map(|actor| (actor.id, actor.transform.location.x)).collect()
}

async fn receive(index: u64, payloads: &[Vec<u8>]) -> (WorldStates, Simulator) {
    let simulator = Simulator::start(Build::ue5_dev()).await;
    let states = simulator.client.world_states().await.unwrap();
    let bytes: Vec<_> = payloads.iter().flat_map(|it| message(LAYOUT, index, it)).collect();
    simulator.accept(WORLD).await.write_all(&bytes).await.unwrap();
    (states, simulator)
}

#[test]
fn a_wide_record_has_its_fields_where_the_source_puts_them() {
    let payload = [header(), record(3, 12.5)].concat();
    let state = WorldState::parse(LAYOUT, payload.clone().into()).unwrap();
    let car = state.actor(3).unwrap();
    let pose = Transform::new(Vec3::new(12.5, -2.5, 0.5), Rotation::new(1.0, 90.0, 3.0));
    assert_eq!(car.transform, pose);
    assert_eq!([car.velocity.x, car.angular_velocity.x, car.acceleration.x], [7.0, 8.0, 9.0]);
    let vehicle = car.detail.vehicle();
    assert_eq!((vehicle.control.unwrap().throttle, vehicle.speed_limit), (0.5, 30.0));
    assert_eq!(WorldState::new_wide(state.header, [car]).encode(), payload);
}

#[test]
fn states_of_equal_length_are_told_apart() {
    let actors = |count| (1..=count).map(|id| ActorState { id, state: 1, ..Default::default() });
    let usual = WorldState::new(LAYOUT, WorldHeader::default(), actors(131));
    let wide = WorldState::new_wide(WorldHeader::default(), actors(119));
    assert_eq!(usual.encode().len(), wide.encode().len());
    for state in [usual, wide] {
        assert_eq!(WorldState::parse(LAYOUT, state.encode().into()).unwrap(), state);
    }
}

#[tokio::test]
async fn the_stream_shows_that_a_build_is_1_0_under_any_later_index() {
    for index in [17, 19] {
        let (mut states, simulator) = receive(index, &[[header(), record(3, 1.0)].concat()]).await;
        assert_eq!(simulator.client.dialect().await.unwrap().name(), "ue5-dev");
        assert_eq!(places(&states.next().await.unwrap().unwrap().state), [(3, 1.0)]);
        assert_eq!(simulator.client.dialect().await.unwrap().name(), "1.0");
    }
}

#[tokio::test]
async fn deltas_build_on_the_state_before() {
    let unchanged = sequenced(1, 3, [12, 11], &[0; 9]);
    let payloads = [key_frame(), sequenced(1, 3, [11, 10], &delta_body()), unchanged];
    let (mut states, _simulator) = receive(17, &payloads).await;
    let first = states.next().await.unwrap().unwrap().state;
    assert_eq!((first.episode_id(), places(&first)), (EPISODE, vec![(9, 9.0), (3, 3.0), (5, 5.0)]));
    for _ in 0..2 {
        let state = states.next().await.unwrap().unwrap().state;
        assert_eq!(places(&state), [(3, 3.0), (4, 4.0), (9, 12.0)]);
        let moved = state.actor(9).unwrap();
        assert_eq!((moved.state, moved.velocity.x), (2, 7.0));
    }
}

#[tokio::test]
async fn what_cannot_be_read_rightly_is_refused() {
    let (body, mut newer) = (delta_body(), key_frame());
    newer[4] = 3;
    for (payload, cause) in [
        (sequenced(1, 3, [12, 11], &body), "a delta against number 11"),
        (newer, "unknown form: version 3"),
        (sequenced(2, 3, [11, 10], &body), "kind 2"),
        (sequenced(1, 4, [11, 10], &body), "do not fit"),
        (sequenced(1, 3, [11, 10], &body[..body.len() - 1]), "do not fit"),
        (sequenced(1, 3, [11, 10], &[&body[..], &[0]].concat()), "do not fit"),
    ] {
        let (mut states, _simulator) = receive(17, &[key_frame(), payload]).await;
        states.next().await.unwrap();
        let error = states.next().await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_delta_is_refused_or_has_its_stated_actors(at: prop::sample::Index, byte: u8) {
        let mut body = delta_body();
        *at.get_mut(&mut body) = byte;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let outcome = runtime.block_on(async {
            let payloads = [key_frame(), sequenced(1, 3, [11, 10], &body)];
            let (mut states, _simulator) = receive(17, &payloads).await;
            states.next().await.unwrap();
            states.next().await
        });
        if let Ok(frame) = outcome {
            prop_assert_eq!(frame.unwrap().state.actors().count(), 3);
        }
    }
}
