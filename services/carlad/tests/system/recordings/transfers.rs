//! Uploads, downloads and the list.

use carlad_api::v1::ErrorReason::*;
use futures::StreamExt;
use nix::sys::signal::Signal;
use tokio::{sync::mpsc, task::JoinHandle};
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::*;

type Pieces = mpsc::UnboundedSender<v1::UploadRecordingRequest>;

/// An upload that has sent half of its bytes, and waits for the rest.
async fn half_sent(
    daemon: &Daemon,
    bytes: &[u8],
) -> (Pieces, JoinHandle<Result<v1::Recording, Status>>) {
    let (chunks, queued) = mpsc::unbounded_channel();
    chunks.send(upload_header("half", bytes)).unwrap();
    chunks.send(chunk(&bytes[..bytes.len() / 2])).unwrap();
    let mut service = daemon.recordings();
    let call = tokio::spawn(async move {
        Ok(service.upload_recording(UnboundedReceiverStream::new(queued)).await?.into_inner())
    });
    until("the upload has begun", async || !temporary_files(store_of(daemon)).is_empty()).await;
    (chunks, call)
}

/// The answer to an upload that never gets past its first message.
async fn answer_to(
    daemon: &Daemon,
    first: v1::UploadRecordingRequest,
) -> Result<v1::Recording, Status> {
    let chunks = stream::iter([first]).chain(stream::pending());
    Ok(soon(daemon.recordings().upload_recording(chunks)).await?.into_inner())
}

#[tokio::test]
async fn a_file_over_the_message_limit_comes_back_unchanged() {
    let (daemon, bytes) = (Daemon::start().await, drive(24_000));
    assert!(bytes.len() > 4 << 20);
    let stored = upload(&daemon, "a.log", &bytes).await.unwrap();
    assert_eq!((stored.name.as_str(), stored.map.as_str()), ("recordings/a.log", "Town03"));
    assert_eq!((stored.size_bytes, stored.duration_seconds), (bytes.len() as u64, 2399.9));
    assert!(download(&daemon, &stored.name).await.unwrap() == bytes);

    delete(&daemon, "a.log").await.unwrap();
    refused(delete(&daemon, "a.log").await, RecordingNotFound);
    refused(download(&daemon, "a.log").await, RecordingNotFound);
    assert_eq!((listed(&daemon).await, temporary_files(store_of(&daemon))), (vec![], vec![]));
}

#[tokio::test]
async fn what_the_first_message_decides_is_answered_without_the_bytes() {
    let daemon = Daemon::with_config("[limits]\nupload_bytes = 4611686018427387904").await;
    let stored = upload(&daemon, "a", &drive(3)).await.unwrap();
    assert_eq!(answer_to(&daemon, upload_header("a", &drive(3))).await.unwrap(), stored);
    refused(answer_to(&daemon, upload_header("a", &drive(4))).await, RecordingExists);

    let sized = |size_bytes| v1::UploadRecordingRequest { size_bytes, ..upload_header("b", b"") };
    let message = refused(answer_to(&daemon, sized((1 << 62) + 1)).await, LimitReached);
    assert!(message.contains("limits.upload_bytes"));
    refused(answer_to(&daemon, sized(1 << 62)).await, DiskFull);
    let unsummed = v1::UploadRecordingRequest { sha256: String::new(), ..sized(1) };
    refused(answer_to(&daemon, unsummed).await, InvalidRequest);
    assert!(download(&daemon, "a").await.unwrap() == drive(3));
}

#[tokio::test]
async fn a_faulty_upload_leaves_nothing() {
    let (daemon, bytes) = (Daemon::start().await, drive(20));
    let mut flipped = bytes.clone();
    flipped[500] ^= 1;
    for sent in [&flipped, &bytes[..100], &[&bytes[..], b"x"].concat()] {
        refused(send(&daemon, upload_header("a", &bytes), sent).await, ChecksumMismatch);
    }
    for other in [&b""[..], b"frame,time\n1,0.0\n", &bytes[..40]] {
        refused(upload(&daemon, "a", other).await, NotARecording);
    }
    let damaged = [&bytes[..], &[0xee; 64]].concat();
    assert!(refused(upload(&daemon, "a", &damaged).await, RecordingDamaged).contains("repair"));

    let (chunks, call) = half_sent(&daemon, &bytes).await;
    call.abort();
    drop(chunks);
    until("it is removed", async || temporary_files(store_of(&daemon)).is_empty()).await;
    assert!(listed(&daemon).await.is_empty());
}

#[tokio::test]
async fn a_killed_daemon_keeps_what_it_acknowledged_and_no_more() {
    let (mut daemon, bytes) = (Daemon::start().await, drive(50));
    upload(&daemon, "whole", &bytes).await.unwrap();
    let (_pieces, call) = half_sent(&daemon, &bytes).await;
    assert_eq!(listed(&daemon).await, ["recordings/whole"]);

    daemon.kill_and_restart().await;
    assert!(soon(call).await.unwrap().is_err());
    assert_eq!(listed(&daemon).await, ["recordings/whole"]);
    assert!(temporary_files(store_of(&daemon)).is_empty());
    assert!(download(&daemon, "whole").await.unwrap() == bytes);
}

#[tokio::test]
async fn daemons_share_a_store_and_the_first_to_finish_gets_the_name() {
    let (first, bytes) = (Daemon::start().await, drive(50));
    let config = format!("recordings_dir = {:?}", store_of(&first));
    let (chunks, call) = half_sent(&first, &bytes).await;

    // Its start removes abandoned work folders, and must keep the upload under way.
    let second = Daemon::with_config(&config).await;
    chunks.send(chunk(&bytes[bytes.len() / 2..])).unwrap();
    drop(chunks);
    soon(call).await.unwrap().unwrap();
    assert!(download(&second, "half").await.unwrap() == bytes);

    for (other, wins) in [(bytes.clone(), true), (drive(51), false)] {
        delete(&second, "half").await.unwrap();
        let (chunks, call) = half_sent(&first, &bytes).await;
        upload(&second, "half", &other).await.unwrap();
        chunks.send(chunk(&bytes[bytes.len() / 2..])).unwrap();
        drop(chunks);
        let late = soon(call).await.unwrap().map_err(|status| carlad_api::error_reason(&status));
        assert_eq!(late.map(drop), if wins { Ok(()) } else { Err(Some(RecordingExists)) });
        assert!(download(&first, "half").await.unwrap() == other);
    }
}

#[tokio::test]
async fn a_file_that_changed_on_disk_fails_its_download() {
    let daemon = Daemon::start().await;
    upload(&daemon, "a", &drive(5)).await.unwrap();
    fs::write(store_of(&daemon).join("files/a/recording.log"), drive(6)).unwrap();
    refused(download(&daemon, "a").await, ChecksumMismatch);
    daemon.cli(&["recording", "download", "a"]).await.fails(1, "changed on disk");
    assert!(!daemon.path("a").exists());
}

#[tokio::test]
async fn the_list_comes_in_pages() {
    let daemon = Daemon::start().await;
    for id in ["c", "a", "b"] {
        upload(&daemon, id, &drive(1)).await.unwrap();
    }
    let (mut request, mut pages) = (v1::ListRecordingsRequest::default(), Vec::new());
    request.page_size = 2;
    for _ in 0..2 {
        let page = daemon.recordings().list_recordings(request.clone()).await.unwrap().into_inner();
        pages.push(page.recordings.into_iter().map(|found| found.name).collect::<Vec<_>>());
        request.page_token = page.next_page_token;
    }
    assert_eq!(pages, [vec!["recordings/a", "recordings/b"], vec!["recordings/c"]]);
    assert_eq!(request.page_token, "");
}

#[tokio::test]
async fn a_store_of_a_newer_format_is_left_alone() {
    let mut daemon = Daemon::start().await;
    daemon.end(Signal::SIGTERM).await;
    let format = store_of(&daemon).join("FORMAT");
    assert_eq!(fs::read_to_string(&format).unwrap(), "1\n");
    fs::write(format, "2\n").unwrap();
    let serve = ["serve", "--listen", "127.0.0.1:0", "--state-dir", "state"];
    daemon.cli(&serve).await.fails(1, "use the newer carlad");
}
