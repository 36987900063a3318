//! The console: a web page that shows what a daemon's simulators are doing, and its server.
//!
//! ```text
//! browser ─ one WebSocket ─ socket ─ calls ─┬─ forward ──── gRPC ── daemon
//!         └ HTTP ─ routes ─┬─ the page      ├─ roads, poses ─┘
//!                          └─ upload        └─ batches ──── folders on this host
//! ```
//!
//! It is a client of the API like any other. The daemon's credentials stay in this process, and
//! the browser is admitted by the secret in the page's address.

mod access;
mod batches;
mod calls;
mod error;
mod forward;
mod poses;
mod reply;
mod roads;
mod routes;
mod socket;
mod tls;
mod upload;

use std::{
    convert::Infallible,
    io::ErrorKind,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use carlad_api::{Client, ConnectOptions};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use self::{access::Access, batches::Batches, calls::Backend, routes::Routes};
pub use self::{access::Secret, error::Error, tls::Tls};

const DEFAULT_PORT: u16 = 50080;
/// For a TLS handshake, and for the head of a request.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// Those that have become WebSockets do not count.
const MAX_CONNECTIONS: usize = 256;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// Small, so that little piles up here for a browser that is slow.
const STREAM_WINDOW_BYTES: u32 = 1 << 20;

/// How a console is served.
#[derive(Debug, Default)]
pub struct Options {
    /// `None` is port 50080 on loopback, or a free port if that is taken.
    pub listen: Option<SocketAddr>,
    /// `None` makes a new one.
    pub secret: Option<Secret>,
    /// Names that browsers may use, besides `localhost` and IP addresses.
    pub hosts: Vec<String>,
    pub tls: Option<Tls>,
    /// Allows an address off loopback with neither a given secret nor mutual TLS.
    pub insecure: bool,
    /// Each is a batch's folder, or a folder of such folders.
    pub batches: Vec<PathBuf>,
}

/// A console whose port is open.
pub struct Console {
    listener: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    routes: Arc<Routes>,
}

impl Console {
    /// The daemon need not run yet.
    pub async fn bind(daemon: &ConnectOptions, options: Options) -> Result<Self, Error> {
        let Options { listen, secret, hosts, tls, insecure, batches } = options;
        let wanted = listen.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into());
        let mutual = tls.as_ref().is_some_and(|tls| tls.client_ca.is_some());
        if !(wanted.ip().is_loopback() || secret.is_some() || mutual || insecure) {
            return Err(Error::Exposed(wanted));
        }
        let access = Access::new(secret.map_or_else(Secret::random, Ok)?, hosts, wanted.ip())?;
        let tls = tls.as_ref().map(Tls::acceptor).transpose()?;
        let mut connection = daemon.clone();
        connection.stream_window_bytes = Some(STREAM_WINDOW_BYTES);
        let backend = Backend {
            client: Client::new(&connection)?,
            daemon_address: daemon.address.clone(),
            batches: Arc::new(Batches::under(batches)?),
        };

        let bound = match TcpListener::bind(wanted).await {
            Err(error) if listen.is_none() && error.kind() == ErrorKind::AddrInUse => {
                TcpListener::bind((wanted.ip(), 0)).await
            }
            bound => bound,
        };
        let bound = bound.and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (address, listener) =
            bound.map_err(|source| Error::Listen { address: wanted, source })?;
        Ok(Self { listener, address, tls, routes: Arc::new(Routes::new(access, backend)) })
    }

    pub fn local_address(&self) -> SocketAddr {
        self.address
    }

    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// What to open in a browser. It holds the secret.
    pub fn page_address(&self) -> String {
        let scheme = if self.has_tls() { "https" } else { "http" };
        format!("{scheme}://{}", self.routes.access.page_at(self.address))
    }

    /// Serves until it is dropped.
    pub async fn serve(&self) -> Infallible {
        let mut connections = JoinSet::new();
        loop {
            while connections.try_join_next().is_some() {}
            if connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
            // A failure, such as a lack of descriptors, passes when a connection ends.
            let Ok((tcp, _)) = self.listener.accept().await else {
                sleep(ACCEPT_RETRY).await;
                continue;
            };
            let (routes, tls) = (self.routes.clone(), self.tls.clone());
            connections.spawn(async move {
                tcp.set_nodelay(true).ok()?;
                match tls {
                    Some(tls) => {
                        talk(timeout(HEAD_TIMEOUT, tls.accept(tcp)).await.ok()?.ok()?, routes).await
                    }
                    None => talk(tcp, routes).await,
                }
            });
        }
    }
}

/// A connection's failure concerns only its browser, which reconnects.
async fn talk(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    routes: Arc<Routes>,
) -> Option<()> {
    let service = service_fn(move |request| routes.clone().respond(request));
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    builder.serve_connection(TokioIo::new(stream), service).with_upgrades().await.ok()
}

impl std::fmt::Debug for Console {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Console").field("address", &self.address).finish_non_exhaustive()
    }
}
