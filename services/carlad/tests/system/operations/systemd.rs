//! What the daemon sends to `NOTIFY_SOCKET`. `tests/run systemd` has a real systemd read it.

use std::{io::ErrorKind, os::unix::net::UnixDatagram};

use nix::sys::signal::Signal;

use super::*;

/// Every message of a daemon that starts and stops.
async fn messages(variables: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notify");
    let socket = UnixDatagram::bind(&path).unwrap();
    let exports = format!("export NOTIFY_SOCKET='{}' {variables}", path.display());
    let mut daemon = Daemon::after_shell(&exports, "drain_seconds = 40").await;
    assert!(daemon.status_after(Signal::SIGTERM).await.success());

    socket.set_nonblocking(true).unwrap();
    let mut buffer = [0; 256];
    std::iter::from_fn(|| match socket.recv(&mut buffer) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => None,
        received => Some(String::from_utf8_lossy(&buffer[..received.unwrap()]).into_owned()),
    })
    .collect()
}

#[tokio::test]
async fn systemd_hears_of_the_start_and_of_the_time_that_a_stop_may_take() {
    assert_eq!(messages("").await, ["READY=1", "STOPPING=1\nEXTEND_TIMEOUT_USEC=100000000"]);
}

#[tokio::test]
async fn a_private_daemon_does_not_speak_for_its_parent() {
    assert_eq!(messages("CARLAD_PRIVATE=true").await, [""; 0]);
}

#[tokio::test]
async fn a_socket_that_is_gone_stops_nothing() {
    let daemon = Daemon::after_shell("export NOTIFY_SOCKET=$PWD/gone", "").await;
    assert!(servers(&daemon).await.is_empty());
    assert!(daemon.log().contains("cannot notify systemd"));
}
