//! Puts a daemon on the network.

mod check;
mod side;
mod socket;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use carlad_api::{deadline::Deadlines, v1::ErrorReason, watchdog::NO_PING_TIMEOUT};
use tokio::{net::TcpListener, task::JoinSet, time::timeout};
use tonic::transport::Server;
use tower::service_fn;

use crate::{
    Config, Error, Limits, Result, auth,
    connections::{Connections, caller_address, tcp_info},
    daemon::Daemon,
    grpc::{self, Middleware},
    health, log_limit, metrics,
};

/// How long clients get to read the ends of their calls.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// For the last replies to leave. An idle client may never answer our GOAWAY.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(100);

/// A daemon that has recovered its state and bound its ports.
#[derive(Debug)]
pub struct Listening {
    daemon: Arc<Daemon>,
    server: Server,
    api: TcpListener,
    health: Option<TcpListener>,
    metrics: Option<TcpListener>,
}

/// A bad configuration fails before a port is bound, and a taken port before anything is adopted.
pub async fn listen(config: Config) -> Result<Listening> {
    if let Err(error) = carlad_launch::raise_file_limit() {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    let mut config = config.resolve()?;
    check::check_pools(&config)?;
    // Not an error, since a volume may be mounted later.
    for install in config.installs.iter().filter(|install| !install.exists()) {
        tracing::warn!("the install {} does not exist; check the path", install.display());
    }
    for folder in config.standin_maps.iter().filter(|folder| !folder.is_dir()) {
        tracing::warn!(
            "standin_maps holds {}, which is no folder; check the path",
            folder.display()
        );
    }
    let server = auth::secure(pinging_server(&config.limits), &config)?
        .max_frame_size(1 << 20)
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

/// Pings idle clients, so that only one that is paused or gone is silent for the client timeout.
fn pinging_server(limits: &Limits) -> Server {
    Server::builder()
        .http2_keepalive_interval(Some(limits.client_timeout / 4))
        .http2_keepalive_timeout(Some(NO_PING_TIMEOUT))
}

/// Puts the port that was picked in place of a 0.
async fn bind(address: &mut SocketAddr, flag: &str) -> Result<TcpListener> {
    let wanted = *address;
    let cannot_listen = |error| {
        let message = format!(
            "cannot listen on {wanted}: {error}; use or stop the carlad that runs there, if one \
             does, or choose another {flag}"
        );
        Error::new(ErrorReason::PortUnavailable, message)
    };
    let listener = socket::listen(wanted).await.map_err(cannot_listen)?;
    *address = listener.local_addr().map_err(cannot_listen)?;
    tracing::info!("{} is {address}", flag.trim_start_matches('-'));
    Ok(listener)
}

fn call_span(request: &http::Request<()>) -> tracing::Span {
    let caller = tcp_info(request).and_then(caller_address);
    let caller = caller.map(tracing::field::display);
    tracing::info_span!("call", method = log_limit::clip(request.uri().path()), caller)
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

    /// Serves until `stop`, and then ends every lease and stops every server. It fails if a
    /// simulator could not be stopped.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { daemon, server, api, health, metrics } = self;
        let (health_routes, follow_health) = health::service(daemon.clone()).await;
        let connections = Connections::for_api(&daemon.config.limits);
        let api = daemon.tickets.clone().divert(connections.incoming(api));
        let middleware = Arc::new(Middleware::new(
            daemon.clone(),
            connections,
            grpc::routes(&daemon, health_routes.clone())?,
        ));

        // Dropping the set ends these.
        let mut background = JoinSet::new();
        background.spawn(follow_health);
        background.spawn(metrics::follow_servers(daemon.clone()));
        let owner = daemon.clone();
        background.spawn(async move { owner.pools.reconcile().await });
        background.spawn(log_limit::report_periodically());
        if let Some(listener) = health {
            background.spawn(side::serve_health(daemon.clone(), health_routes, listener));
        }
        if let Some(listener) = metrics {
            background.spawn(side::serve_metrics(daemon.clone(), listener));
        }
        let shared = middleware.clone();
        let calls = Deadlines(service_fn(move |request| shared.clone().handle(request)));
        let closed = daemon.closed.clone().cancelled_owned();
        let mut server = tokio::spawn(server.serve_with_incoming_shutdown(calls, api, closed));

        let ended_early = tokio::select! {
            () = stop => None,
            ended = &mut server => Some(ended),
        };
        tracing::info!("shutting down");
        let stopped = daemon.shutdown().await;
        log_limit::report();
        if let Some(ended) = ended_early {
            let cause = ended?.err().map_or("the listener closed".into(), |it| it.to_string());
            return Err(Error::new(ErrorReason::InternalFault, format!("cannot serve: {cause}")));
        }
        let _ = timeout(DRAIN_TIMEOUT, middleware.idle()).await;
        let _ = timeout(FLUSH_TIMEOUT, server).await;
        stopped
    }
}
