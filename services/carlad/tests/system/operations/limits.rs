//! Each limit refuses by name, and harms nothing that is within it.

use carlad_api::v1::ErrorReason;

use super::*;
use crate::support::{refused, standin, until};

#[track_caller]
fn over_limit<T: std::fmt::Debug>(outcome: Result<T, Status>, key: &str) {
    let said = refused(outcome, ErrorReason::LimitReached);
    assert!(said.contains(key), "{said}");
}

#[tokio::test]
async fn servers_leases_and_waiters() {
    let daemon = warm(&format!("{POOL}[limits]\nservers = 2\nleases = 1\nwaiters = 1")).await;
    daemon.start_server("a", standin("")).await.unwrap();
    over_limit(daemon.start_server("b", standin("")).await, "limits.servers");
    let held = acquire(&daemon).await;
    over_limit(daemon.try_lease("a", false).await, "limits.leases");
    let waiter = join_queue(&daemon, from_pool()).await;
    over_limit(ask(&daemon, from_pool()).await, "limits.waiters");
    daemon.release(&held.name).await;
    waiter.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_refused_stream_ends_no_lease_and_a_closed_one_makes_room() {
    let daemon = warm(&format!("{POOL}[limits]\nstreams = 1")).await;
    let lease = acquire(&daemon).await;
    let watch = v1::WatchServerRequest { name: "p-0".into() };
    let open = daemon.servers().watch_server(watch).await.unwrap();
    let hold = v1::HoldLeaseRequest { name: lease.name.clone() };
    over_limit(daemon.leases().hold_lease(hold.clone()).await, "limits.streams");
    renew(&daemon, &lease).await.unwrap();
    drop(open);
    until("there is room", async || daemon.leases().hold_lease(hold.clone()).await.is_ok()).await;
}

#[tokio::test]
async fn message_size() {
    let daemon = Daemon::with_config("[limits]\nmessage_bytes = 2000").await;
    let list = async |bytes| {
        let request = v1::ListLeasesRequest { server: "x".repeat(bytes), ..Default::default() };
        daemon.leases().list_leases(request).await
    };
    over_limit(list(2000).await, "limits.message_bytes");
    list(1990).await.unwrap();
}
