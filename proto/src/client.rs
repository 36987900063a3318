//! One connection to a daemon, with its credentials.

use std::{
    env, fmt, fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use hyper_util::{client::legacy::connect::HttpConnector, rt::TokioIo};
use tokio::net::TcpStream;
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity, Uri},
};
use tower::ServiceExt;

use crate::v1::{
    history_service_client::HistoryServiceClient, lease_service_client::LeaseServiceClient,
    loop_service_client::LoopServiceClient, recording_service_client::RecordingServiceClient,
    replay_service_client::ReplayServiceClient, rig_service_client::RigServiceClient,
    sensor_service_client::SensorServiceClient, server_service_client::ServerServiceClient,
    view_service_client::ViewServiceClient, world_service_client::WorldServiceClient,
};
use crate::{
    deadline::Deadlines,
    watchdog::{NO_PING_TIMEOUT, WatchedStream},
};

/// Where a daemon listens unless it is told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";

/// Large HTTP/2 frames and windows are what lets camera data flow at the speed of the socket.
const HTTP2_FRAME_BYTES: u32 = 1 << 20;
const HTTP2_WINDOW_BYTES: u32 = 16 << 20;
const MAX_MESSAGE_BYTES: usize = 512 << 20;
/// The silence after which a daemon counts as gone.
const DAEMON_TIMEOUT: Duration = Duration::from_secs(40);
const PING_INTERVAL: Duration = Duration::from_secs(10);

/// How to reach a daemon.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ConnectOptions {
    /// `HOST:PORT`.
    pub address: String,
    /// The bearer token, if the daemon wants one.
    pub token: Option<String>,
    /// A file that holds the token; `token` wins over it.
    pub token_file: Option<PathBuf>,
    /// The PEM certificate that signed the daemon's. Setting it turns TLS on.
    pub tls_ca: Option<PathBuf>,
    /// The name in the daemon's certificate, where that is not the host of `address`.
    pub tls_server_name: Option<String>,
    /// The client's PEM certificate, for mutual TLS.
    pub tls_cert: Option<PathBuf>,
    /// The key of `tls_cert`.
    pub tls_key: Option<PathBuf>,
    /// How much of a stream may arrive before it is read. `None` is 16 MiB, which suits camera
    /// data. A viewer takes less, so that it does not fall behind.
    pub stream_window_bytes: Option<u32>,
}

impl ConnectOptions {
    /// A plain connection without credentials.
    pub fn new(address: impl Into<String>) -> Self {
        Self { address: address.into(), ..Self::default() }
    }

    /// Reads `CARLAD_ADDR`, `CARLAD_TOKEN`, `CARLAD_TOKEN_FILE` and the `CARLAD_TLS_*` variables.
    pub fn from_env() -> Self {
        let var = |name| env::var(name).ok().filter(|value| !value.is_empty());
        Self {
            address: var("CARLAD_ADDR").unwrap_or_else(|| DEFAULT_ADDRESS.into()),
            token: var("CARLAD_TOKEN"),
            token_file: var("CARLAD_TOKEN_FILE").map(Into::into),
            tls_ca: var("CARLAD_TLS_CA").map(Into::into),
            tls_server_name: var("CARLAD_TLS_SERVER_NAME"),
            tls_cert: var("CARLAD_TLS_CERT").map(Into::into),
            tls_key: var("CARLAD_TLS_KEY").map(Into::into),
            stream_window_bytes: None,
        }
    }

    /// The same options for the daemon that owns a lease, which may be a peer of this one.
    #[must_use]
    pub fn for_lease(&self, lease: &crate::v1::Lease) -> Self {
        let mut owner = self.clone();
        if !lease.daemon_address.is_empty() {
            let host = self.address.rsplit_once(':').map(|(host, _)| host.trim_matches(['[', ']']));
            if owner.tls_ca.is_some() && owner.tls_server_name.is_none() {
                owner.tls_server_name = host.map(Into::into);
            }
            owner.address.clone_from(&lease.daemon_address);
        }
        owner
    }

    fn endpoint(&self) -> Result<Endpoint, ConnectError> {
        let tls = self.tls()?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let endpoint = Endpoint::from_shared(format!("{scheme}://{}", self.address))
            .ok()
            .filter(|endpoint| endpoint.uri().port().is_some())
            .ok_or_else(|| ConnectError::Address(self.address.clone()))?
            .connect_timeout(Duration::from_secs(5))
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_while_idle(true)
            .keep_alive_timeout(NO_PING_TIMEOUT)
            .max_frame_size(HTTP2_FRAME_BYTES)
            .initial_stream_window_size(self.stream_window_bytes.unwrap_or(HTTP2_WINDOW_BYTES))
            // Wider than one stream's, so that a stream that nobody reads cannot block the others.
            .initial_connection_window_size(HTTP2_WINDOW_BYTES * 64);
        match tls {
            Some(tls) => endpoint.tls_config(tls).map_err(ConnectError::Tls),
            None => Ok(endpoint),
        }
    }

    fn tls(&self) -> Result<Option<ClientTlsConfig>, ConnectError> {
        let (ca, identity) = match (&self.tls_ca, &self.tls_cert, &self.tls_key) {
            (None, None, None) => return Ok(None),
            (Some(ca), None, None) => (ca, None),
            (Some(ca), Some(cert), Some(key)) => {
                (ca, Some(Identity::from_pem(read(cert)?, read(key)?)))
            }
            _ => return Err(ConnectError::IncompleteTls),
        };
        let mut tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(ca)?));
        if let Some(identity) = identity {
            tls = tls.identity(identity);
        }
        if let Some(name) = &self.tls_server_name {
            tls = tls.domain_name(name);
        }
        Ok(Some(tls))
    }

    fn bearer(&self) -> Result<Bearer, ConnectError> {
        let token = match (&self.token, &self.token_file) {
            (Some(token), _) => token.clone(),
            (None, Some(file)) => read(file)?,
            (None, None) => return Ok(Bearer(None)),
        };
        let token = token.trim_start_matches('\u{feff}').trim();
        let mut header: AsciiMetadataValue =
            format!("Bearer {token}").parse().map_err(|_| ConnectError::Token)?;
        header.set_sensitive(true);
        Ok(Bearer(Some(header)))
    }
}

impl fmt::Debug for ConnectOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Leaves out the token.
        f.debug_struct("ConnectOptions").field("address", &self.address).finish_non_exhaustive()
    }
}

fn read(path: &Path) -> Result<String, ConnectError> {
    fs::read_to_string(path).map_err(|source| ConnectError::File { path: path.into(), source })
}

/// Why a [`Client`] could not be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    #[error("'{0}' is no daemon address; give HOST:PORT, such as {DEFAULT_ADDRESS}")]
    Address(String),
    #[error("cannot read {path}")]
    File { path: PathBuf, source: io::Error },
    #[error("the token has characters that a header cannot carry; use one line of printable ASCII")]
    Token,
    #[error("mutual TLS needs all three of CARLAD_TLS_CA, CARLAD_TLS_CERT and CARLAD_TLS_KEY")]
    IncompleteTls,
    #[error("cannot set up TLS; check that the certificates and the key are PEM files")]
    Tls(#[source] tonic::transport::Error),
}

/// Adds the token to each call.
#[derive(Clone, Debug)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

/// What the generated clients run on.
pub type Transport = InterceptedService<Deadlines<Channel>, Bearer>;

/// A handle to one daemon. It is cheap to clone, and connects at the first call.
#[derive(Clone, Debug)]
pub struct Client {
    transport: Transport,
}

macro_rules! service_clients {
    ($($method:ident: $client:ident),* $(,)?) => {$(
        #[doc = concat!("A [`", stringify!($client), "`] on this connection.")]
        pub fn $method(&self) -> $client<Transport> {
            $client::new(self.transport()).max_decoding_message_size(MAX_MESSAGE_BYTES)
        }
    )*};
}

impl Client {
    /// Must be called inside a Tokio runtime.
    pub fn new(options: &ConnectOptions) -> Result<Self, ConnectError> {
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        let connector = ServiceExt::<Uri>::map_response(connector, |tcp: TokioIo<TcpStream>| {
            TokioIo::new(WatchedStream::new(tcp.into_inner(), DAEMON_TIMEOUT))
        });
        let channel = options.endpoint()?.connect_with_connector_lazy(connector);
        Ok(Self { transport: InterceptedService::new(Deadlines(channel), options.bearer()?) })
    }

    /// The connection itself, for other services such as health.
    pub fn transport(&self) -> Transport {
        self.transport.clone()
    }

    service_clients! {
        servers: ServerServiceClient,
        leases: LeaseServiceClient,
        world: WorldServiceClient,
        replays: ReplayServiceClient,
        sensors: SensorServiceClient,
        loops: LoopServiceClient,
        rigs: RigServiceClient,
        recordings: RecordingServiceClient,
        history: HistoryServiceClient,
        views: ViewServiceClient,
    }
}
