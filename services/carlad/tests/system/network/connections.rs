//! Idle connections cannot shut out a caller.

use carlad_api::v1::ErrorReason;
use futures::future::join_all;
use tokio::io::AsyncWriteExt;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::*;
use crate::support::{refused, standin};

async fn connect_and_send(address: &str, bytes: &[u8]) -> TcpStream {
    let mut socket = soon(TcpStream::connect(address)).await.unwrap();
    socket.write_all(bytes).await.unwrap();
    socket
}

#[tokio::test]
async fn more_idle_connections_than_descriptors_disturb_nobody() {
    let daemon = guarded("ulimit -n 128", "").await;
    daemon.start_server("sim", standin("")).await.unwrap();
    let (held, renewed) = (daemon.lease("sim").await, daemon.lease("sim").await);
    let holder = another_client(&daemon);
    let _hold = hold(&holder, &held).await.unwrap();

    let [api, health, metrics] = addresses(&daemon);
    let mut idle = Vec::new();
    for address in [&api, &health, &metrics] {
        for _ in 0..100 {
            idle.push(connect_and_send(address, b"").await);
        }
    }

    list_pools(&another_client(&daemon)).await.unwrap();
    let mut probe = HealthClient::new(without_credentials(&health).transport());
    soon(probe.check(HealthCheckRequest::default())).await.unwrap();
    let scrape = b"GET /metrics HTTP/1.1\r\nHost: carlad\r\nConnection: close\r\n\r\n";
    let mut reply = String::new();
    soon(connect_and_send(&metrics, scrape).await.read_to_string(&mut reply)).await.unwrap();
    assert!(reply.contains("carlad_streams 1"), "{reply}");
    renew(&daemon, &held).await;
    renew(&daemon, &renewed).await;
    daemon.start_server("another", standin("")).await.unwrap();
}

#[tokio::test]
async fn a_connection_without_credentials_is_closed_however_far_it_got() {
    let daemon = guarded("", "[limits]\nclient_timeout_seconds = 2").await;
    let mut sockets = Vec::new();
    for address in addresses(&daemon) {
        for start in [&b""[..], &HTTP2_PREFACE[..10], HTTP2_PREFACE] {
            sockets.push(connect_and_send(&address, start).await);
        }
    }
    // This one is never silent.
    let mut pinging = connect_and_send(&daemon.options.address, HTTP2_PREFACE).await;
    soon(async {
        while pinging.write_all(b"\0\0\x08\x06\0\0\0\0\0a ping..").await.is_ok() {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    })
    .await;
    join_all(sockets.into_iter().map(closed)).await;
}

#[tokio::test]
async fn an_unfinished_tls_handshake_is_closed_and_a_plain_client_is_advised() {
    let key = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let (cert, key) = (key.cert.pem(), key.signing_key.serialize_pem());
    let daemon = Daemon::after_shell(
        &format!("echo '{cert}' > cert; echo '{key}' > key"),
        "[tls]\ncert = 'cert'\nkey = 'key'\n[limits]\nclient_timeout_seconds = 0.5",
    )
    .await;
    closed(connect_and_send(&daemon.options.address, b"\x16\x03\x01").await).await;
    daemon.cli(&["server", "list"]).await.fails(1, "set CARLAD_TLS_CA");
}

#[tokio::test]
async fn a_watch_of_health_gives_way_to_a_caller_with_credentials() {
    let daemon = guarded("", "[limits]\nconnections = 4").await;
    let mut watches = Vec::new();
    for _ in 0..4 {
        let mut probe = HealthClient::new(without_credentials(&daemon.options.address).transport());
        let mut watch = probe.watch(HealthCheckRequest::default()).await.unwrap().into_inner();
        watch.message().await.unwrap();
        watches.push((probe, watch));
    }
    list_pools(&daemon).await.unwrap();
    soon(watches[0].1.message()).await.unwrap_err();
}

#[tokio::test]
async fn long_calls_leave_connections_for_short_ones() {
    let daemon = guarded("", "[limits]\nconnections = 4").await;
    daemon.start_server("sim", standin("")).await.unwrap();
    let lease = daemon.lease("sim").await;
    let mut holds = Vec::new();
    for _ in 0..3 {
        let client = another_client(&daemon);
        holds.push((hold(&client, &lease).await.unwrap(), client));
    }
    let said = refused(hold(&another_client(&daemon), &lease).await, ErrorReason::LimitReached);
    assert!(said.contains("limits.connections"), "{said}");
    // Each of these takes the place of the one before, and of no holder.
    let mut idle = Vec::new();
    for _ in 0..3 {
        idle.push(another_client(&daemon));
        renew(idle.last().unwrap(), &lease).await;
    }
    // A client that was evicted reconnects.
    renew(&idle[0], &lease).await;
}
