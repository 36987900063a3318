//! Pools, peers, trust, health, limits, metrics and the configuration.

mod configuration;
mod dedicated;
mod health;
mod limits;
mod metrics;
mod peers;
mod pools;
mod systemd;
mod trust;
mod upkeep;

use std::{fs, path::PathBuf};

use carlad_api::{
    Client,
    v1::{self, acquire_lease_request::Target},
};
use tokio::task::JoinHandle;
use tonic::Status;

pub use self::trust::call;
use crate::support::{Daemon, Simulator, eventually, soon};

/// Pool keys may follow it, and top-level keys go before it.
const POOL: &str = "[[pools]]\nname = 'p'\nstandin = true\n";

/// A daemon whose first pool has every server free.
async fn warm(config: &str) -> Daemon {
    let daemon = Daemon::with_config(config).await;
    pool_once(&daemon, |pool| pool.free_count == pool.size).await;
    daemon
}

async fn pool_once(client: &Client, wanted: impl Fn(&v1::Pool) -> bool) -> v1::Pool {
    eventually("the pool is as wanted", async || {
        let reply = client.leases().list_pools(v1::ListPoolsRequest {}).await.unwrap();
        reply.into_inner().pools.into_iter().next().filter(&wanted)
    })
    .await
}

/// Asks the first pool for a lease that outlasts any test.
fn from_pool() -> v1::AcquireLeaseRequest {
    let target = Some(Target::Pool(String::new()));
    v1::AcquireLeaseRequest { target, ttl_seconds: 3600.0, ..Default::default() }
}

fn no_wait() -> v1::AcquireLeaseRequest {
    v1::AcquireLeaseRequest { no_wait: true, ..from_pool() }
}

async fn ask(client: &Client, request: v1::AcquireLeaseRequest) -> Result<v1::Lease, Status> {
    Ok(soon(client.leases().acquire_lease(request)).await?.into_inner())
}

pub async fn acquire(client: &Client) -> v1::Lease {
    ask(client, from_pool()).await.unwrap()
}

fn ask_aside(
    client: &Client,
    request: v1::AcquireLeaseRequest,
) -> JoinHandle<Result<v1::Lease, Status>> {
    let client = client.clone();
    tokio::spawn(async move { ask(&client, request).await })
}

/// Returns once the caller is in the queue.
async fn join_queue(
    client: &Client,
    request: v1::AcquireLeaseRequest,
) -> JoinHandle<Result<v1::Lease, Status>> {
    let ahead = pool_once(client, |_| true).await.waiting_count;
    let call = ask_aside(client, request);
    pool_once(client, |pool| pool.waiting_count > ahead).await;
    call
}

async fn renew(client: &Client, lease: &v1::Lease) -> Result<v1::Lease, Status> {
    let request = v1::KeepLeaseAliveRequest { name: lease.name.clone() };
    Ok(client.leases().keep_lease_alive(request).await?.into_inner())
}

async fn servers(client: &Client) -> Vec<v1::Server> {
    let reply = client.servers().list_servers(v1::ListServersRequest::default()).await;
    reply.unwrap().into_inner().servers
}

async fn simulator(daemon: &Daemon, server: &str) -> Simulator {
    Simulator::of(&daemon.server(server).await, PathBuf::new())
}

/// For the next daemon on this state folder.
fn reconfigure(daemon: &Daemon, config: &str) {
    fs::write(daemon.path("carlad.toml"), config).unwrap();
}

/// The port that was picked for a listener, such as `health-listen`.
pub fn side_address(daemon: &Daemon, listener: &str) -> String {
    let log = daemon.log();
    let (_, rest) = log.rsplit_once(&format!("{listener} is ")).unwrap();
    rest.lines().next().unwrap().into()
}
