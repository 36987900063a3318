//! What every call passes through: credentials, limits, timing, and the log of failures.

use std::{convert::Infallible, sync::Arc, time::Instant};

use carlad_api::{error_reason, v1::ErrorReason};
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};
use tonic::{Code, Status, body::Body, service::Routes};
use tower::ServiceExt;
use tracing::Span;

use crate::{
    Error, Result,
    auth::{self, Access},
    connections::{CallKind, Connections, OpenCall},
    daemon::Daemon,
    descriptors::{self, Holder, Reservation},
    log_limit,
    methods::{self, Method},
    pool::PEER_HEADER,
};

const HEALTH: [&str; 2] = ["/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"];
/// Methods that may wait without end, besides carlad's streams.
const WAITING: [&str; 2] = ["/carlad.v1.LeaseService/AcquireLease", "/grpc.health.v1.Health/Watch"];
/// Streams that open no file. They stay available when descriptors are short, to keep leases alive.
const WITHOUT_FILES: [&str; 8] = [
    "/carlad.v1.LeaseService/HoldLease",
    "/carlad.v1.LoopService/StepLoop",
    "/carlad.v1.ReplayService/WatchReplay",
    "/carlad.v1.SensorService/Step",
    "/carlad.v1.SensorService/StreamSensors",
    "/carlad.v1.ServerService/WatchServer",
    "/carlad.v1.ViewService/WatchFleet",
    "/carlad.v1.ViewService/WatchWorld",
];
const VIEW_SERVICE: &str = "/carlad.v1.ViewService/";

#[derive(Debug)]
pub(crate) struct Middleware {
    daemon: Arc<Daemon>,
    connections: Arc<Connections>,
    routes: Routes,
    streams: Arc<Semaphore>,
    /// The half of `streams` that viewers may take, so that they cannot shut jobs out.
    viewer_streams: Arc<Semaphore>,
    calls: TaskTracker,
}

/// Lives as long as its call's reply.
struct Call {
    daemon: Arc<Daemon>,
    span: Span,
    from_peer: bool,
    authenticated: bool,
    on_connection: Option<OpenCall>,
    descriptors: Option<Reservation>,
    stream: Option<OwnedSemaphorePermit>,
    viewer_stream: Option<OwnedSemaphorePermit>,
    /// The method of a call that is admitted and is no stream.
    timed: Option<&'static Method>,
    began: Instant,
    _open: TaskTrackerToken,
}

impl Middleware {
    pub(crate) fn new(daemon: Arc<Daemon>, connections: Arc<Connections>, routes: Routes) -> Self {
        let limit = daemon.config.limits.streams.min(Semaphore::MAX_PERMITS);
        let [streams, viewer_streams] = [limit, limit / 2].map(|it| Arc::new(Semaphore::new(it)));
        let (routes, calls) = (routes.prepare(), TaskTracker::new());
        Self { daemon, connections, routes, streams, viewer_streams, calls }
    }

    /// Waits until no call is open.
    pub(crate) async fn idle(&self) {
        self.calls.close();
        self.calls.wait().await;
    }

    pub(crate) async fn handle(
        self: Arc<Self>,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, Infallible> {
        let from_peer = request.headers().contains_key(PEER_HEADER);
        let mut call = Call {
            daemon: self.daemon.clone(),
            span: Span::current(),
            from_peer,
            authenticated: false,
            on_connection: None,
            descriptors: None,
            stream: None,
            viewer_stream: None,
            timed: None,
            began: Instant::now(),
            _open: self.calls.token(),
        };
        let mut response = match self.admit(&request, &mut call) {
            Ok(access) => {
                request.extensions_mut().insert(access);
                self.routes.clone().oneshot(request).await?
            }
            Err(refusal) => Status::from(refusal).into_http(),
        };
        call.inspect_status(response.headers_mut());
        Ok(response.map(|body| {
            Body::new(body.map_frame(move |mut frame| {
                if let Some(trailers) = frame.trailers_mut() {
                    call.inspect_status(trailers);
                }
                frame
            }))
        }))
    }

    fn admit(&self, request: &Request<Body>, call: &mut Call) -> Result<Access> {
        let path = request.uri().path();
        let method = methods::at(path);
        let streaming = method.is_some_and(|method| method.streams);
        let (access, kind) = match auth::check(&self.daemon.config, request) {
            Ok(access) if streaming || WAITING.contains(&path) => (access, CallKind::Long),
            Ok(access) => (access, CallKind::Short),
            Err(_) if HEALTH.contains(&path) => (Access::Viewer, CallKind::Public),
            Err(refusal) => return Err(refusal),
        };
        call.authenticated = kind != CallKind::Public;
        call.on_connection = Some(self.connections.begin_call(request, kind)?);
        access.check(path)?;
        if streaming {
            if access == Access::Viewer || path.starts_with(VIEW_SERVICE) {
                call.viewer_stream = Some(self.viewer_streams.clone().try_acquire_owned().map_err(|_| {
                    let message = "viewers have half of limits.streams, which is their share; close a \
                                   view, or raise that limit";
                    Error::new(ErrorReason::LimitReached, message)
                })?);
            }
            if !WITHOUT_FILES.contains(&path) {
                call.descriptors = Some(descriptors::reserve(Holder::Transfer)?);
            }
            call.stream = Some(self.streams.clone().try_acquire_owned().map_err(|_| {
                let limit = self.daemon.config.limits.streams;
                let message = format!(
                    "{limit} streams are open, which is the limit; close one, or raise limits.streams"
                );
                Error::new(ErrorReason::LimitReached, message)
            })?);
            self.daemon.counters.streams.inc();
        } else {
            call.timed = method;
        }
        Ok(access)
    }
}

impl Call {
    /// Looks at the headers or trailers of the reply, one of which holds its status.
    fn inspect_status(&self, headers: &mut HeaderMap) {
        let failure = Status::from_header_map(headers).filter(|status| status.code() != Code::Ok);
        let Some(mut status) = failure else { return };
        if is_too_large(&status) {
            status = Error::message_too_large(self.daemon.config.limits.message_bytes).into();
            // Our own text and details always fit a header.
            let _ = status.add_header(headers);
        }
        let reason = error_reason(&status).unwrap_or_default();
        // Peers ask several times a second, and "no" is a normal answer.
        if self.from_peer
            && matches!(reason, ErrorReason::PoolExhausted | ErrorReason::ShuttingDown)
        {
            return;
        }
        self.daemon.counters.call_failed(reason);
        // Every ROS 2 bridge asks once a second whether a replay runs.
        if reason == ErrorReason::ReplayNotFound {
            return;
        }
        let (code, reason, mut detail) = (status.code(), reason.as_str_name(), status.message());
        if !self.authenticated {
            if !log_limit::UNAUTHENTICATED_CALLS.allows() {
                return;
            }
            detail = log_limit::clip(detail);
        }
        if code == Code::Internal {
            tracing::error!(parent: &self.span, ?code, reason, detail, "the call failed");
        } else {
            tracing::info!(parent: &self.span, ?code, reason, detail, "the call failed");
        }
    }
}

/// Whether tonic refused a request's size, as it came or once decompressed. No handler answers so.
pub(super) fn is_too_large(status: &Status) -> bool {
    matches!(status.code(), Code::OutOfRange | Code::ResourceExhausted)
        && error_reason(status).is_none()
}

impl Drop for Call {
    fn drop(&mut self) {
        if self.stream.is_some() {
            self.daemon.counters.streams.dec();
        }
        if let Some(method) = self.timed {
            self.daemon.counters.call_ended(method, self.began.elapsed());
        }
    }
}
