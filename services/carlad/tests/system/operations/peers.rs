//! Daemons that ask each other.

use crate::support::soon;
use std::{net::TcpListener, process::Stdio};
use tokio::io::{AsyncBufReadExt, BufReader};

use carlad_api::v1::{ErrorReason, lease::EndReason};
use nix::sys::signal::{Signal, kill};

use super::*;
use crate::support::refused;

fn peers(addresses: &[&str]) -> String {
    format!("[peers]\naddresses = {addresses:?}\n")
}

#[tokio::test]
async fn a_full_daemon_leases_from_a_peer_and_names_it() {
    let owner = warm(&format!("name = 'owner'\n{POOL}size = 2")).await;
    let front = warm(&format!("{POOL}{}", peers(&[&owner.options.address]))).await;
    assert_eq!(acquire(&front).await.daemon_address, "");
    let local = v1::AcquireLeaseRequest { local_only: true, ..no_wait() };
    refused(ask(&front, local).await, ErrorReason::PoolExhausted);

    let request = v1::AcquireLeaseRequest { request_id: "job".into(), ..from_pool() };
    let lease = ask(&front, request.clone()).await.unwrap();
    assert_eq!((&*lease.daemon, &lease.daemon_address), ("owner", &owner.options.address));
    renew(&owner, &lease).await.unwrap();

    // A retry must not take the server that has come free here.
    let own = front.leases().list_leases(v1::ListLeasesRequest::default()).await.unwrap();
    front.release(&own.get_ref().leases[0].name).await;
    assert_eq!(ask(&front, request).await.unwrap().name, lease.name);
    assert_eq!(pool_once(&owner, |_| true).await.leased_count, 1);
}

#[tokio::test]
async fn waiters_keep_asking_in_order_past_a_silent_peer() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let owner = warm(POOL).await;
    let mut held = acquire(&owner).await;
    let known = peers(&[&silent.local_addr().unwrap().to_string(), &owner.options.address]);
    let front = warm(&format!("{POOL}size = 0\n{known}")).await;
    let line = [join_queue(&front, from_pool()).await, join_queue(&front, from_pool()).await];
    for waiter in line {
        owner.release(&held.name).await;
        held = waiter.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn only_a_confirmed_provisional_lease_lasts() {
    let daemon = warm(&format!("{POOL}size = 2")).await;
    let provisional = v1::AcquireLeaseRequest { provisional: true, ..from_pool() };
    let confirmed = ask(&daemon, provisional.clone()).await.unwrap();
    renew(&daemon, &confirmed).await.unwrap();
    let lost = ask(&daemon, provisional).await.unwrap();
    assert_eq!(daemon.lease_ended(&lost.name).await.end_reason(), EndReason::Expired);
    renew(&daemon, &confirmed).await.unwrap();
}

#[tokio::test]
async fn a_draining_daemon_forwards_and_keeps_its_own_servers() {
    let owner = warm(&format!("name = 'owner'\n{POOL}")).await;
    let known = peers(&[&owner.options.address]);
    let front = warm(&format!("drain_seconds = 3600\n{POOL}size = 2\n{known}")).await;
    let held = acquire(&front).await;
    kill(front.pid(), Signal::SIGTERM).unwrap();
    health::wait_until_ready(&front, false).await;
    assert_eq!(acquire(&front).await.daemon, "owner");
    refused(ask(&front, no_wait()).await, ErrorReason::ShuttingDown);
    front.release(&held.name).await;
}

#[tokio::test]
async fn a_pool_that_cannot_start_says_so_while_it_asks_its_peers() {
    let owner = warm(POOL).await;
    let held = acquire(&owner).await;
    let broken =
        "[simulator]\narguments = ['--standin-crash-after=0', '--standin-crash-status=132']";
    let front =
        Daemon::with_config(&format!("{broken}\n{POOL}{}", peers(&[&owner.options.address]))).await;

    let mut run = front.command(&["run", "--", "true"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(run.stderr.take().unwrap()).lines();
    let mut hears = async |text: &str| loop {
        let line = soon(said.next_line()).await.unwrap().unwrap();
        if line.contains(text) {
            return line;
        }
    };
    assert!(hears("only a peer can grant").await.contains("SIGILL"));
    owner.release(&held.name).await;
    hears("is ready").await;
    assert!(soon(run.wait()).await.unwrap().success());

    pool_once(&front, |pool| pool.cannot_start).await;
    assert!(acquire(&front).await.warnings[0].contains("SIGILL"));
}
