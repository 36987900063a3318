//! Puts a daemon on the network.

use std::{future::ready, net::SocketAddr, sync::Arc, time::Duration};

use carlad_api::v1::ErrorReason;
use tokio::{net::TcpListener, task::JoinSet, time::timeout};
use tonic::transport::{
    Server,
    server::{TcpConnectInfo, TcpIncoming, TlsConnectInfo},
};
use tower::service_fn;

use crate::{
    Config, Error, Result, auth,
    daemon::Daemon,
    grpc::{self, Gate},
    health, metrics, pool,
};

/// How long clients get to read the ends of their calls.
const LAST_WORDS: Duration = Duration::from_secs(2);
/// For the last replies to leave. An idle client may never answer our goodbye.
const FLUSH: Duration = Duration::from_millis(100);

/// A daemon that has recovered its state and bound its ports.
#[derive(Debug)]
pub struct Listening {
    daemon: Arc<Daemon>,
    server: Server,
    api: TcpIncoming,
    health: Option<TcpIncoming>,
    metrics: Option<TcpIncoming>,
}

/// A bad configuration fails before a port is bound, and a taken port before anything is adopted.
pub async fn listen(config: Config) -> Result<Listening> {
    let mut config = config.settle()?;
    // Not an error, since a volume may be mounted later.
    for install in config.installs.iter().filter(|install| !install.exists()) {
        tracing::warn!("the install {} does not exist; check the path", install.display());
    }
    let server = auth::secure(Server::builder(), &config)?
        .max_frame_size(1 << 20)
        // Finds a client whose host went away without closing its connection.
        .http2_keepalive_interval(Some(Duration::from_secs(20)))
        .trace_fn(call_span);
    let api = bind(&mut config.listen, "--listen").await?;
    let (mut health, mut metrics) = (None, None);
    if let Some(address) = &mut config.health_listen {
        health = Some(bind(address, "--health-listen").await?);
    }
    if let Some(address) = &mut config.metrics_listen {
        metrics = Some(bind(address, "--metrics-listen").await?);
    }
    Ok(Listening { daemon: Arc::new(Daemon::open(config).await?), server, api, health, metrics })
}

/// Puts the port that was picked in place of a 0.
async fn bind(address: &mut SocketAddr, flag: &str) -> Result<TcpIncoming> {
    let wanted = *address;
    let unbound = |error| {
        let message = format!(
            "cannot listen on {wanted}: {error}; use or stop the carlad that runs there, if one \
             does, or choose another {flag}"
        );
        Error::new(ErrorReason::PortUnavailable, message)
    };
    let listener = TcpListener::bind(wanted).await.map_err(unbound)?;
    *address = listener.local_addr().map_err(unbound)?;
    tracing::info!("{} is {address}", flag.trim_start_matches('-'));
    Ok(TcpIncoming::from(listener).with_nodelay(Some(true)))
}

fn call_span(request: &http::Request<()>) -> tracing::Span {
    let extensions = request.extensions();
    let secured = extensions.get::<TlsConnectInfo<TcpConnectInfo>>().map(TlsConnectInfo::get_ref);
    let caller = secured.or(extensions.get()).and_then(TcpConnectInfo::remote_addr);
    let caller = caller.map(tracing::field::display);
    tracing::info_span!("call", method = request.uri().path(), caller)
}

impl Listening {
    pub fn address(&self) -> SocketAddr {
        self.daemon.config.listen
    }

    pub fn health_address(&self) -> Option<SocketAddr> {
        self.daemon.config.health_listen
    }

    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.daemon.config.metrics_listen
    }

    /// For use in the `stop` of [`Self::serve`]. Once polled, it turns the daemon unready and
    /// refuses new leases. It ends when the current ones have, or `drain_seconds` are up.
    pub fn drain(&self) -> impl Future<Output = ()> + use<> {
        let daemon = self.daemon.clone();
        async move { daemon.drain().await }
    }

    /// Serves until `stop`, and then winds up every lease and server.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { daemon, server, api, health, metrics } = self;
        let (health_routes, follow_health) = health::service(daemon.clone()).await;
        let gate =
            Arc::new(Gate::new(daemon.clone(), grpc::routes(&daemon, health_routes.clone())?)?);

        // Dropping the set ends these.
        let mut chores = JoinSet::new();
        chores.spawn(follow_health);
        chores.spawn(metrics::follow_servers(daemon.clone()));
        chores.spawn(pool::tend(daemon.clone()));
        let mut side_listeners = JoinSet::new();
        if let Some(incoming) = health {
            side_listeners.spawn(Server::builder().serve_with_incoming(health_routes, incoming));
        }
        if let Some(incoming) = metrics {
            let daemon = daemon.clone();
            let scrape = service_fn(move |request| ready(metrics::respond(&daemon, &request)));
            let server = Server::builder().accept_http1(true);
            side_listeners.spawn(server.serve_with_incoming(scrape, incoming));
        }
        let entrance = gate.clone();
        let calls = service_fn(move |request| entrance.clone().pass(request));
        let closed = daemon.closed.clone().cancelled_owned();
        let mut server = tokio::spawn(server.serve_with_incoming_shutdown(calls, api, closed));

        let failed = tokio::select! {
            () = stop => None,
            ended = &mut server => ended?.err(),
        };
        tracing::info!("shutting down");
        daemon.shutdown().await;
        match failed {
            Some(error) => {
                Err(Error::new(ErrorReason::InternalFault, format!("cannot serve: {error}")))
            }
            None => {
                let _ = timeout(LAST_WORDS, gate.idle()).await;
                let _ = timeout(FLUSH, server).await;
                Ok(())
            }
        }
    }
}
