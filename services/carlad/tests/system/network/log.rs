//! The log never blocks the daemon, and callers without credentials cannot flood it.

use std::{fs::File, io::Write};

use carlad_api::v1::ErrorReason;
use nix::sys::signal::Signal;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe,
};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::*;
use crate::{
    operations::call,
    support::{refused, standin},
};

/// Makes standard error a pipe that is open and that nobody reads.
const UNREAD: &str = "mkfifo pipe; exec 2<>pipe";

/// Each of these calls adds 1.7 kB to the log. A pipe takes 64 KiB, and the daemon queues 1 MiB.
async fn fail_calls(daemon: &Daemon, count: usize) {
    for _ in 0..count {
        let request = v1::GetServerRequest { name: "x".repeat(1500) };
        soon(daemon.servers().get_server(request)).await.unwrap_err();
    }
}

#[tokio::test]
async fn an_unread_log_stops_nothing_and_its_lost_lines_are_counted() {
    let daemon = Daemon::after_shell(UNREAD, "").await;
    fail_calls(&daemon, 750).await;
    daemon.start_server("sim", standin("")).await.unwrap();
    let target = Some(v1::acquire_lease_request::Target::Server("sim".into()));
    let request = v1::AcquireLeaseRequest { target, ttl_seconds: 1.0, ..Default::default() };
    let lease = daemon.leases().acquire_lease(request).await.unwrap().into_inner();
    assert_eq!(daemon.lease_ended(&lease.name).await.end_reason(), v1::lease::EndReason::Expired);

    let pipe = pipe::OpenOptions::new().open_receiver(daemon.path("pipe")).unwrap();
    let (mut lines, mut failures) = (BufReader::new(pipe).lines(), 0);
    let lost: usize = loop {
        let line = soon(lines.next_line()).await.unwrap().unwrap();
        failures += usize::from(line.contains("the call failed"));
        if let Some((_, count)) = line.split_once(" lost=") {
            break count.parse().unwrap();
        }
    };
    assert!(failures < 750 && failures + lost >= 750, "{failures} written, {lost} lost");
}

#[tokio::test]
async fn an_unread_log_does_not_hold_up_the_exit() {
    let mut daemon = Daemon::after_shell(UNREAD, "").await;
    fail_calls(&daemon, 60).await;
    assert!(daemon.status_after(Signal::SIGTERM).await.success());
}

#[tokio::test]
async fn full_output_does_not_hold_up_a_start_or_its_failure() {
    let folder = tempfile::tempdir().unwrap();
    let (_reader, mut writer) = std::io::pipe().unwrap();
    let size = rustix::pipe::fcntl_getpipe_size(&writer).unwrap();
    writer.write_all(&vec![b'\n'; size]).unwrap();
    let serve = || {
        let mut command = crate::support::carlad();
        command.args(["serve", "--listen", "127.0.0.1:0", "--state-dir", "state"]);
        command.current_dir(&folder).stdout(writer.try_clone().unwrap());
        command
    };
    let log = folder.path().join("log");
    let _first = serve().stderr(File::create(&log).unwrap()).spawn().unwrap();
    let address = crate::support::eventually("it listens", async || {
        let text = std::fs::read_to_string(&log).unwrap();
        Some(text.split_once("listen is ")?.1.split_once('\n')?.0.to_owned())
    });
    list_pools(&without_credentials(&address.await)).await.unwrap();
    // The state folder is taken.
    let mut second = serve().stderr(writer.try_clone().unwrap()).spawn().unwrap();
    assert_eq!(soon(second.wait()).await.unwrap().code(), Some(1));
}

#[tokio::test]
async fn callers_without_credentials_get_a_few_short_lines() {
    let mut daemon = guarded("", "").await;
    let anonymous = without_credentials(&daemon.options.address);
    let mut health = HealthClient::new(anonymous.transport());
    for _ in 0..100 {
        refused(call(&anonymous, &"/x".repeat(4000)).await, ErrorReason::BadCredentials);
        health.check(HealthCheckRequest { service: "none".into() }).await.unwrap_err();
    }
    // The HTTP/2 library warns of each answer to a ping that it did not send.
    for address in addresses(&daemon) {
        let mut socket = TcpStream::connect(address).await.unwrap();
        let answers = b"\0\0\x08\x06\x01\0\0\0\0unasked.".repeat(100);
        let ping = b"\0\0\x08\x06\0\0\0\0\0the last";
        socket.write_all(&[HTTP2_PREFACE, &answers, ping].concat()).await.unwrap();
        let mut received = Vec::new();
        while !received.windows(8).any(|bytes| bytes == b"the last") {
            assert_ne!(soon(socket.read_buf(&mut received)).await.unwrap(), 0);
        }
    }
    daemon.servers().get_server(v1::GetServerRequest { name: "none".into() }).await.unwrap_err();

    daemon.end(Signal::SIGTERM).await;
    let log = daemon.log();
    assert!(log.lines().count() < 100 && log.lines().all(|line| line.len() < 600));
    assert!(log.contains("SERVER_NOT_FOUND"));
    let logged = log.lines().filter(|line| line.contains("the call failed")).count() - 1;
    let counts = log.lines().filter_map(|line| line.split_once(" omitted="));
    let omitted: usize = counts.map(|(_, count)| count.parse::<usize>().unwrap()).sum();
    assert_eq!(logged + omitted, 200);
}
