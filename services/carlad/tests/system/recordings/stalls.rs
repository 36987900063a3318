//! Callers that stop reading hold no thread and little data, and delay nobody else.

use carlad_api::v1::recording_service_client::RecordingServiceClient;
use prost::Message;
use tonic::transport::{Channel, Endpoint};

use super::*;

const STALLED: usize = 64;
const FRAMES: u32 = 4000;
/// What is in flight for a stalled call is a few messages, so each must be small.
const MESSAGE_BYTES: usize = 80 << 10;

/// One actor whose long role makes the trajectory take 4 MB, from few rows.
fn long_drive() -> Vec<u8> {
    let header = Header::new("Town03", 0);
    let sink = Cursor::new(Vec::new());
    let mut writer = Writer::new(sink, &header, Width::F32, PacketOrder::DoorsLast).unwrap();
    let attributes =
        vec![Attribute { type_code: 3, key: "role_name".into(), value: "x".repeat(1000) }];
    let mut spawn =
        Some(Spawn { id: HERO, kind: ActorKind::Vehicle, attributes, ..Default::default() });
    for number in 0..FRAMES {
        let mut frame = Frame::at(number.into());
        frame.spawns.extend(spawn.take());
        frame.positions.push(Position { id: HERO, pose: Pose::default() });
        writer.write(&frame).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// A client that buffers little of a reply that it does not read.
async fn small_windows(daemon: &Daemon) -> RecordingServiceClient<Channel> {
    let endpoint = Endpoint::from_shared(format!("http://{}", daemon.options.address)).unwrap();
    let endpoint =
        endpoint.initial_stream_window_size(16 << 10).initial_connection_window_size(1 << 30);
    RecordingServiceClient::new(endpoint.connect().await.unwrap())
}

fn threads(daemon: &Daemon) -> usize {
    entries(format!("/proc/{}/task", daemon.pid()).into()).len()
}

#[tokio::test]
async fn stalled_queries_hold_no_threads_and_go_on_later() {
    let daemon = Daemon::start().await;
    upload(&daemon, "a", &long_drive()).await.unwrap();
    let request = v1::QueryTrajectoriesRequest { name: "a".into(), ..Default::default() };
    let (mut client, before) = (small_windows(&daemon).await, threads(&daemon));
    let mut stalled = Vec::new();
    for _ in 0..STALLED {
        let mut replies = client.query_trajectories(request.clone()).await.unwrap().into_inner();
        stalled.push((soon(replies.message()).await.unwrap().unwrap(), replies));
    }
    let more_threads = threads(&daemon).saturating_sub(before);
    assert!(more_threads < STALLED / 2, "{more_threads} threads for {STALLED} stalled queries");

    let whole = samples(&daemon, request).await.unwrap();
    assert_eq!(whole.len(), FRAMES as usize);
    let (first, rest) = stalled.swap_remove(0);
    assert!(first.encoded_len() < MESSAGE_BYTES);
    let rest: Vec<_> = soon(rest.try_collect()).await.unwrap();
    assert!([first].into_iter().chain(rest).flat_map(|batch| batch.samples).eq(whole));
}

#[tokio::test]
async fn a_download_is_read_in_small_chunks() {
    let daemon = Daemon::start().await;
    let size = upload(&daemon, "a", &long_drive()).await.unwrap().size_bytes;
    assert!(size > 2 * MESSAGE_BYTES as u64);
    let request = v1::DownloadRecordingRequest { name: "a".into() };
    let chunks = all(stock(&daemon).download_recording(request).await).await.unwrap();
    let largest = chunks.iter().map(Message::encoded_len).max().unwrap();
    assert!(largest < MESSAGE_BYTES, "{largest} bytes");
}
