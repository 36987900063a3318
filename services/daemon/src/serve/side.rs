//! The listeners for health and for metrics, which need no credentials.

use std::sync::Arc;

use carlad_api::deadline::Deadlines;
use futures::TryFutureExt;
use http::{Request, Response};
use http_body_util::BodyExt;
use tokio::net::TcpListener;
use tonic::{body::Body, service::Routes, transport::Server};
use tower::{BoxError, Service, ServiceExt, service_fn};

use super::pinging_server;
use crate::{
    connections::{CallKind, Connections},
    daemon::Daemon,
    metrics,
};

const MAX_CALLS_PER_CONNECTION: u32 = 16;

pub(super) async fn serve_health(daemon: Arc<Daemon>, routes: Routes, listener: TcpListener) {
    serve(&daemon, pinging_server(&daemon.config.limits), routes, listener).await;
}

pub(super) async fn serve_metrics(daemon: Arc<Daemon>, listener: TcpListener) {
    let scraped = daemon.clone();
    let scrape = service_fn(move |request: Request<Body>| {
        metrics::respond(scraped.clone(), request).map_ok(|response| response.map(Body::new))
    });
    serve(&daemon, Server::builder().accept_http1(true), scrape, listener).await;
}

async fn serve<S>(daemon: &Daemon, server: Server, service: S, listener: TcpListener)
where
    S: Service<Request<Body>, Response = Response<Body>> + Clone + Send + 'static,
    S::Error: std::error::Error + Send + Sync,
    S::Future: Send,
{
    let connections = Connections::for_side_listener(&daemon.config.limits);
    let incoming = connections.incoming(listener);
    let counted = service_fn(move |request: Request<Body>| {
        let call = connections.begin_call(&request, CallKind::Public);
        let response = service.clone().oneshot(request);
        async move {
            let call = call?;
            // The call is open for as long as its body lives.
            let keep_open = move |error| {
                let _open = &call;
                error
            };
            Ok::<_, BoxError>(response.await?.map(|body| Body::new(body.map_err(keep_open))))
        }
    });
    let server = server.max_concurrent_streams(MAX_CALLS_PER_CONNECTION);
    if let Err(error) = server.serve_with_incoming(Deadlines(counted), incoming).await {
        tracing::error!(%error, "the health or metrics listener failed");
    }
}
