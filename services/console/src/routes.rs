//! Answers HTTP requests: the page's files, its socket, and uploads.

use std::{convert::Infallible, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{
    HeaderValue, Method, Request, StatusCode,
    header::{
        CONNECTION, CONTENT_TYPE, LOCATION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, UPGRADE,
    },
};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use tokio::sync::Semaphore;

use crate::{access::Access, calls::Backend, forward, reply::failure, socket, upload};

/// The name, the media type and the content of each file of the page.
const FILES: &[(&str, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
/// The page loads nothing from elsewhere, no text can become markup or script, and the secret in
/// its address is sent nowhere.
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'",
    ),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];
/// From RFC 6455.
const WEBSOCKET_GUID: &[u8] = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
/// Each open page has one.
const MAX_SOCKETS: usize = 64;

type Response = http::Response<Full<Bytes>>;

pub(crate) struct Routes {
    pub access: Access,
    backend: Backend,
    sockets: Arc<Semaphore>,
}

impl Routes {
    pub(crate) fn new(access: Access, backend: Backend) -> Self {
        Self { access, backend, sockets: Arc::new(Semaphore::new(MAX_SOCKETS)) }
    }

    pub(crate) async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response, Infallible> {
        let mut response = self.route(request).await;
        for (name, value) in HEADERS {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        Ok(response)
    }

    async fn route(&self, request: Request<Incoming>) -> Response {
        let path = match self.access.admit(&request) {
            Ok(path) => path,
            Err(refusal) => return text(StatusCode::FORBIDDEN, refusal),
        };
        match (request.method(), path) {
            // The page's own addresses are relative to the secret's folder.
            (&Method::GET, "") => {
                let folder = format!("{}/", request.uri().path());
                with(text(StatusCode::TEMPORARY_REDIRECT, ""), LOCATION, &folder)
            }
            (&Method::GET, "/socket") => self.open_socket(request),
            (&Method::GET, "/") => file("index.html"),
            (&Method::GET, path) => file(&path[1..]),
            (&Method::POST, "/upload") => {
                let stored = upload::receive(&self.backend.client, request).await;
                let (status, json) = match stored.and_then(|it| forward::to_json(&it)) {
                    Ok(recording) => (StatusCode::OK, recording.to_string()),
                    Err(status) => (StatusCode::BAD_REQUEST, failure(&status).to_string()),
                };
                with(text(status, json), CONTENT_TYPE, "application/json")
            }
            _ => text(StatusCode::METHOD_NOT_ALLOWED, "The console does not take this request."),
        }
    }

    fn open_socket(&self, request: Request<Incoming>) -> Response {
        let Some(key) = request.headers().get(SEC_WEBSOCKET_KEY) else {
            return text(StatusCode::BAD_REQUEST, "This address is a WebSocket.");
        };
        let Ok(place) = self.sockets.clone().try_acquire_owned() else {
            let message = format!("{MAX_SOCKETS} pages are open, which is the limit; close one.");
            return text(StatusCode::SERVICE_UNAVAILABLE, message);
        };
        let proof = digest(&SHA1_FOR_LEGACY_USE_ONLY, &[key.as_bytes(), WEBSOCKET_GUID].concat());
        let backend = self.backend.clone();
        tokio::spawn(async move {
            if let Ok(upgraded) = hyper::upgrade::on(request).await {
                socket::serve(TokioIo::new(upgraded), backend).await;
            }
            drop(place);
        });
        let response = with(text(StatusCode::SWITCHING_PROTOCOLS, ""), UPGRADE, "websocket");
        with(
            with(response, CONNECTION, "upgrade"),
            SEC_WEBSOCKET_ACCEPT,
            &BASE64_STANDARD.encode(proof),
        )
    }
}

fn file(name: &str) -> Response {
    match FILES.iter().find(|(known, ..)| *known == name) {
        Some((_, media_type, content)) => {
            with(text(StatusCode::OK, content), CONTENT_TYPE, media_type)
        }
        None => text(StatusCode::NOT_FOUND, "The console has no such file."),
    }
}

fn text(status: StatusCode, body: impl ToString) -> Response {
    let mut response = Response::new(body.to_string().into());
    *response.status_mut() = status;
    with(response, CONTENT_TYPE, "text/plain; charset=utf-8")
}

/// `value` is printable ASCII.
fn with(mut response: Response, name: http::HeaderName, value: &str) -> Response {
    response.headers_mut().extend(value.parse().ok().map(|value| (name, value)));
    response
}
