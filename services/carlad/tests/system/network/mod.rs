//! File descriptors, connections, deadlines, compression, the log and slow links.

mod connections;
mod deadlines;
mod descriptors;
mod gzip;
mod log;
mod slow_link;

use carlad_api::{Client, ConnectOptions, v1};
use tokio::{io::AsyncReadExt, net::TcpStream};
use tonic::{Status, Streaming};

use crate::{
    operations::side_address,
    support::{Daemon, soon},
};

/// Top-level keys that open all three ports, and ask for a token on the first.
const GUARDED: &str =
    "health_listen = '127.0.0.1:0'\nmetrics_listen = '127.0.0.1:0'\ntoken_file = 'token'\n";
const TOKEN: &str = "word";

/// A daemon with `GUARDED` before its configuration, whose client has the token.
async fn guarded(shell: &str, config: &str) -> Daemon {
    let shell = format!("echo {TOKEN} > token; {shell}");
    let mut daemon = Daemon::after_shell(&shell, &format!("{GUARDED}{config}")).await;
    daemon.reconnect(|options| options.token = Some(TOKEN.into()));
    daemon
}

/// The addresses of the API, health and metrics.
fn addresses(daemon: &Daemon) -> [String; 3] {
    let side = |listener| side_address(daemon, listener);
    [daemon.options.address.clone(), side("health-listen"), side("metrics-listen")]
}

/// A client with a connection of its own.
fn another_client(daemon: &Daemon) -> Client {
    Client::new(&daemon.options).unwrap()
}

fn without_credentials(address: &str) -> Client {
    Client::new(&ConnectOptions::new(address)).unwrap()
}

async fn list_pools(client: &Client) -> Result<(), Status> {
    soon(client.leases().list_pools(v1::ListPoolsRequest {})).await.map(drop)
}

async fn hold(client: &Client, lease: &str) -> Result<Streaming<v1::Lease>, Status> {
    let request = v1::HoldLeaseRequest { name: lease.into() };
    Ok(soon(client.leases().hold_lease(request)).await?.into_inner())
}

async fn renew(client: &Client, lease: &str) {
    let request = v1::KeepLeaseAliveRequest { name: lease.into() };
    soon(client.leases().keep_lease_alive(request)).await.unwrap();
}

/// Waits until the daemon has closed the connection.
async fn closed(mut socket: TcpStream) {
    // A reset is a close too.
    let _ = soon(socket.read_to_end(&mut Vec::new())).await;
}

/// What an HTTP/2 client sends first: the preface and an empty SETTINGS frame.
const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
