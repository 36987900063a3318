//! Files that only an attached simulator can read.

use carlad_api::v1::{
    self, ErrorReason::*, play_replay_request::Source, replay_actor::Match::Sure,
};
use carlad_standin::Remote;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::{fixture::*, recording::*};
use crate::support::*;

in_every_dialect![
    a_saved_name_or_a_path_is_passed_through,
    what_the_simulator_can_tell_is_checked_first,
    a_simulator_that_carlad_started_plays_only_stored_recordings,
    a_simulator_that_cannot_read_the_store_is_found_out_before_any_change,
    a_start_whose_answer_is_lost_is_taken_back,
];

fn server_side(path: &str, options: v1::ReplayOptions) -> v1::PlayReplayRequest {
    v1::PlayReplayRequest { source: Some(Source::ServerPath(path.into())), ..request("", options) }
}

async fn a_saved_name_or_a_path_is_passed_through(dialect: &'static str) {
    let (fixture, outside) = Fixture::attached(Daemon::start().await, dialect).await;
    let path = outside.folder.path().join("my drive.log");
    std::fs::write(&path, TestRecording::drive().on("Town03").bytes(dialect)).unwrap();
    for given in ["my drive.log", path.to_str().unwrap()] {
        let options =
            v1::ReplayOptions { start_seconds: -3.0, follow: by_role("hero"), ..paused() };
        let replay = fixture.send(server_side(given, options)).await.unwrap();
        assert_eq!(fixture.arguments("replay_file").last().unwrap()[0], given);
        assert_eq!(
            (&*replay.recording, &*replay.map, replay.start_seconds),
            (given, &*town(dialect, "Town03"), 1.0)
        );
        assert_eq!(matches(&replay), [HERO, TRUCK, 102, 103].map(|id| (id, id, Sure)));
        let [whole, width, indexes] = replay.skipped_checks.try_into().unwrap();
        assert!(
            whole.contains("cut-off") && width.contains("width") && indexes.contains("indexes")
        );
    }
    fixture.speed(50.0).await.unwrap();
    fixture.completed().await;
    fixture.stop(false).await.unwrap();
    assert!(fixture.spawned().is_empty());

    let options = v1::ReplayOptions { map_override: "Town02".into(), ..paused() };
    let moved = fixture.send(server_side("my drive.log", options)).await;
    if is_unreleased(dialect) {
        assert!(moved.unwrap().map == town(dialect, "Town02") && fixture.spawned().len() == 4);
    } else {
        assert!(refused(moved, UnsupportedBySimulator).contains("another map"));
    }
}

async fn what_the_simulator_can_tell_is_checked_first(dialect: &'static str) {
    let (fixture, outside) = Fixture::attached(Daemon::start().await, dialect).await;
    let save = |name: &str, bytes: &[u8]| std::fs::write(outside.folder.path().join(name), bytes);
    save("notes.txt", b"not a recording").unwrap();
    save("atlantis.log", &TestRecording::drive().on("Atlantis").bytes(dialect)).unwrap();
    for (path, reason) in [
        ("absent.log", RecordingNotFound),
        ("notes.txt", NotARecording),
        ("atlantis.log", MapNotFound),
        ("two\nlines", InvalidRequest),
    ] {
        refused(fixture.send(server_side(path, paused())).await, reason);
    }
    assert!(fixture.changes().is_empty());
}

async fn a_simulator_that_carlad_started_plays_only_stored_recordings(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    assert!(
        refused(fixture.send(server_side("a.log", paused())).await, NotAllowed).contains("upload")
    );
}

/// A stand-in behind a link that may alter each request, and is cut at one if told `false`.
/// It is then down until that request has spawned actors.
async fn behind(
    dialect: &'static str,
    tamper: impl Fn(&mut [u8]) -> bool + Send + 'static,
) -> (Fixture, External) {
    let daemon = Daemon::start().await;
    let outside = External::speaking(dialect).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (own_port, port) = (listener.local_addr().unwrap().port(), outside.port);
    let before = outside.live("").len();
    tokio::spawn(async move {
        while let Ok((link, _)) = listener.accept().await {
            let (mut from_daemon, mut to_daemon) = link.into_split();
            let simulator = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            let (mut from_simulator, mut to_simulator) = simulator.into_split();
            let replies =
                tokio::spawn(
                    async move { tokio::io::copy(&mut from_simulator, &mut to_daemon).await },
                );
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = from_daemon.read(&mut buffer).await {
                let is_cut = !tamper(&mut buffer[..length]);
                if is_cut {
                    replies.abort();
                }
                to_simulator.write_all(&buffer[..length]).await.unwrap();
                if is_cut {
                    while Remote::new(port).actors().unwrap().len() == before {
                        tokio::task::yield_now().await;
                    }
                    break;
                }
            }
        }
    });
    let server = daemon.attach("sim", own_port).await.unwrap();
    let sim = Simulator::of(&server, outside.folder.path().join("calls.jsonl"));
    (Fixture::of(daemon, sim, dialect).await, outside)
}

fn find(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}

async fn a_simulator_that_cannot_read_the_store_is_found_out_before_any_change(
    dialect: &'static str,
) {
    let (fixture, _outside) = behind(dialect, |request| {
        // A simulator plays from this folder under the store.
        find(request, "/work/").inspect(|at| request[at + 1] = b'f');
        true
    })
    .await;
    let message = refused(fixture.send(request("drive", paused())).await, StoreNotShared);
    assert!(message.contains("does not share carlad's files") && message.contains("--server-path"));
    assert!(fixture.changes().is_empty());
}

async fn a_start_whose_answer_is_lost_is_taken_back(dialect: &'static str) {
    let is_start = |request: &[u8]| find(request, "replay_file").and(find(request, "lost.log"));
    let (fixture, outside) = behind(dialect, move |request| is_start(request).is_none()).await;
    std::fs::write(outside.folder.path().join("lost.log"), TestRecording::drive().bytes(dialect))
        .unwrap();
    refused(fixture.send(server_side("lost.log", paused())).await, SimulatorUnreachable);
    assert!(fixture.get().await.state_detail.contains("its start failed"));
    until("its actors came and went", async || {
        let changes = fixture.changes();
        let since = changes.iter().skip_while(|call| *call != "replay_file");
        since.last().is_some_and(|call| call == "apply_batch")
            && outside.live("vehicle.").is_empty()
    })
    .await;
}
