//! Puts a daemon on the network.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use carlad_api::v1::ErrorReason;
use tokio::net::TcpListener;
use tonic::transport::{Server, server::TcpIncoming};

use crate::{Config, Error, Result, daemon::Daemon, grpc};

/// How long clients get to read the ends of their calls.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// A daemon that has recovered its state and bound its port.
#[derive(Debug)]
pub struct Listening {
    daemon: Arc<Daemon>,
    listener: TcpListener,
    address: SocketAddr,
}

/// A bad configuration or a taken port fails here, before anything is adopted.
pub async fn listen(config: Config) -> Result<Listening> {
    if !config.listen.ip().is_loopback() {
        return Err(Error::invalid(format!("{} is not on loopback", config.listen)));
    }
    let unbound = |error| {
        let message =
            format!("cannot listen on {}: {error}; choose another --listen", config.listen);
        Error::new(ErrorReason::PortUnavailable, message)
    };
    let listener = TcpListener::bind(config.listen).await.map_err(unbound)?;
    let address = listener.local_addr().map_err(unbound)?;
    Ok(Listening { daemon: Arc::new(Daemon::open(config).await?), listener, address })
}

impl Listening {
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`, and then winds up every lease and server.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { daemon, listener, .. } = self;
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let server = Server::builder()
            .max_frame_size(1 << 20)
            // Finds a client whose host went away without closing its connection.
            .http2_keepalive_interval(Some(Duration::from_secs(20)))
            .trace_fn(|request| tracing::info_span!("call", method = request.uri().path()))
            .add_routes(grpc::routes(&daemon).await?)
            .serve_with_incoming_shutdown(incoming, daemon.closed.clone().cancelled_owned());
        let mut server = tokio::spawn(server);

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
                let _ = tokio::time::timeout(LAST_WORDS, server).await;
                Ok(())
            }
        }
    }
}
