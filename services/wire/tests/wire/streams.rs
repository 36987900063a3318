use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use carlad_wire::stream::{ActorState, Header, Layout, WorldHeader, WorldState};
use carlad_wire::{Client, DecodeError, Error, Release, Subscription, Token};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::peer::{Build, success};

pub const WORLD: u32 = 1;
const SENSOR: u32 = 8;

pub struct Simulator {
    pub client: Client,
    streams: TcpListener,
    port: u16,
    episode: Arc<AtomicU64>,
}

impl Simulator {
    pub async fn start(build: Build) -> Self {
        let streams = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = streams.local_addr().unwrap().port();
        let episode = Arc::new(AtomicU64::new(77));
        let id = episode.clone();
        let info = move |_: &str| success((id.load(Ordering::SeqCst), Token::new(WORLD, port)));
        Self { client: build.serve(info).await.0, streams, port, episode }
    }

    pub async fn accept(&self, stream_id: u32) -> TcpStream {
        let (mut socket, _) = self.streams.accept().await.unwrap();
        assert_eq!(socket.read_u32_le().await.unwrap(), stream_id);
        socket
    }

    async fn subscribe(&self) -> Subscription {
        self.client.subscribe(Token::new(SENSOR, self.port)).await.unwrap()
    }
}

async fn sensor() -> (Subscription, TcpStream) {
    let simulator = Simulator::start(Build::release("0.9.16")).await;
    (simulator.subscribe().await, simulator.accept(SENSOR).await)
}

pub fn message(layout: Layout, sensor_index: u64, payload: &[u8]) -> Vec<u8> {
    let header = Header { sensor_index, frame: 5, ..Header::default() };
    [&header.encode(layout, payload.len()), payload].concat()
}

fn world_state(layout: Layout, episode_id: u64) -> Vec<u8> {
    let header = WorldHeader { episode_id, ..WorldHeader::default() };
    let state = WorldState::new(layout, header, [ActorState::default()]);
    message(layout, layout.world_state_index(), &state.encode())
}

#[tokio::test]
async fn a_buffer_is_reused_once_dropped_and_never_while_held() {
    let (mut stream, mut socket) = sensor().await;
    tokio::spawn(async move {
        for fill in 1..=3 {
            socket.write_all(&message(Layout::V0_9_16, 13, &vec![fill; 3 << 20])).await.unwrap();
        }
    });
    let held = stream.next().await.unwrap().unwrap().payload;
    let dropped_at = stream.next().await.unwrap().unwrap().payload.as_ptr();
    // Were the buffer merely freed, this would take its place.
    let _decoy = Vec::<u8>::with_capacity((3 << 20) + 48);
    let third = stream.next().await.unwrap().unwrap().payload;
    assert_eq!(third.as_ptr(), dropped_at);
    assert!(held == vec![1; 3 << 20] && third == vec![3; 3 << 20]);
    assert_eq!(stream.next().await.unwrap(), None);
}

#[tokio::test]
async fn dropping_next_mid_message_loses_nothing() {
    let (mut stream, mut socket) = sensor().await;
    socket.set_nodelay(true).unwrap();
    let bytes = message(Layout::V0_9_16, 13, b"payload");
    for piece in bytes.chunks(3) {
        assert!(tokio::time::timeout(Duration::from_millis(1), stream.next()).await.is_err());
        socket.write_all(piece).await.unwrap();
    }
    assert_eq!(stream.next().await.unwrap().unwrap().payload, "payload");
}

#[tokio::test]
async fn a_false_length_or_a_cut_is_an_error() {
    let after = async |bytes: &[u8]| {
        let (mut stream, mut socket) = sensor().await;
        socket.write_all(bytes).await.unwrap();
        drop(socket);
        stream.next().await.unwrap_err()
    };
    use DecodeError::{Length, TooLarge};
    assert!(matches!(after(&[0xff; 4]).await, Error::Undecodable { source: TooLarge { .. }, .. }));
    assert!(matches!(after(&[0; 4]).await, Error::Undecodable { source: Length { .. }, .. }));
    assert!(matches!(after(&[9, 0]).await, Error::Closed { .. }));
    let (error, largest) = crate::malformed::largest_allocation(after(&[0, 0, 0, 15, 1])).await;
    assert!(matches!(error, Error::Closed { .. }) && largest <= 1 << 20);
}

#[tokio::test]
async fn an_unknown_builds_layout_is_learned_from_its_world_state() {
    let simulator = Simulator::start(Build::unknown()).await;
    let mut stream = simulator.subscribe().await;
    let (mut world, mut sensor) = (simulator.accept(WORLD).await, simulator.accept(SENSOR).await);
    world.write_all(&world_state(Layout::Development, 77)).await.unwrap();
    sensor.write_all(&message(Layout::Development, 13, b"payload")).await.unwrap();

    assert_eq!(stream.next().await.unwrap().unwrap().payload, "payload");
    assert_eq!(simulator.client.dialect().await.unwrap().layout(), Some(Layout::Development));
    assert_eq!(world.read(&mut [0]).await.unwrap(), 0, "the world state is no longer needed");
}

#[tokio::test]
async fn a_world_state_confirms_or_overrules_the_release_even_across_a_map_load() {
    for (layout, release) in
        [(Layout::V0_9_16, Release::V0_9_16), (Layout::Development, Release::Unknown)]
    {
        let simulator = Simulator::start(Build::release("0.9.16")).await;
        let mut states = simulator.client.world_states().await.unwrap();
        simulator.episode.store(78, Ordering::SeqCst);
        simulator.accept(WORLD).await.write_all(&world_state(layout, 78)).await.unwrap();

        let world = states.next().await.unwrap().unwrap();
        assert_eq!((world.frame, world.state.episode_id()), (5, 78));
        assert_eq!(simulator.client.dialect().await.unwrap().release(), release);
    }
}

#[tokio::test]
async fn a_layout_that_nobody_knows_is_not_guessed() {
    let simulator = Simulator::start(Build::release("0.9.16")).await;
    let mut states = simulator.client.world_states().await.unwrap();
    let longer_header = [&[0; 8], &world_state(Layout::V0_9_16, 77)[52..]].concat();
    let bytes = message(Layout::V0_9_16, 17, &longer_header);
    simulator.accept(WORLD).await.write_all(&bytes).await.unwrap();

    assert!(matches!(states.next().await, Err(Error::UnknownForm { .. })));
    assert_eq!(simulator.client.episode_info().await.unwrap().id, 77);
}
