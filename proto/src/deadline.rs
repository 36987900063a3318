//! Ends a call with `DEADLINE_EXCEEDED` when its `grpc-timeout` is up, in clients and in the daemon.
//!
//! tonic's own timer answers `CANCELLED`, and stops counting once a reply has begun.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body::Frame;
use tokio::time::{Instant, Sleep, sleep};
use tonic::{Code, Status, body::Body};
use tower::Service;

/// A gRPC message begins with a flag byte and four bytes of length.
const PREFIX_BYTES: usize = 5;

/// The time that a call's `grpc-timeout` header gives it.
pub fn timeout(headers: &HeaderMap) -> Option<Duration> {
    let header = headers.get("grpc-timeout")?.to_str().ok()?;
    let (count, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}

/// Applies each call's deadline to a channel or a service. It drops the call at the deadline, as a
/// caller that goes away does.
#[derive(Clone, Debug)]
pub struct Deadlines<S>(pub S);

impl<S> Service<Request<Body>> for Deadlines<S>
where
    S: Service<Request<Body>, Response = Response<Body>>,
    S::Error: 'static,
    S::Future: Send + 'static,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, S::Error>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        // Started here and not at the first poll, so that it is never behind tonic's timer.
        let deadline = timeout(request.headers()).map(Deadline::after);
        let reply = self.0.call(request);
        match deadline {
            Some(deadline) => Box::pin(deadline.limit(reply)),
            None => Box::pin(reply),
        }
    }
}

struct Deadline(Pin<Box<Sleep>>);

impl Deadline {
    fn after(timeout: Duration) -> Self {
        Self(Box::pin(sleep(timeout)))
    }

    /// Reads the clock, because tonic's timer may fire first in the same millisecond.
    fn has_passed(&self) -> bool {
        Instant::now() >= self.0.deadline()
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let fired = self.0.as_mut().poll(cx);
        if self.has_passed() { Poll::Ready(()) } else { fired }
    }

    async fn limit<E>(
        mut self,
        reply: impl Future<Output = Result<Response<Body>, E>>,
    ) -> Result<Response<Body>, E> {
        let reply = tokio::select! {
            biased;
            reply = reply => reply,
            () = std::future::poll_fn(|cx| self.poll(cx)) => return Ok(exceeded().into_http()),
        };
        let status = reply.as_ref().map(|response| Status::from_header_map(response.headers()));
        match status.map(|status| status.map(|status| status.code())) {
            // These are how tonic's timers answer: in a channel, and in a server.
            Err(_) | Ok(Some(Code::Cancelled)) if self.has_passed() => Ok(exceeded().into_http()),
            Err(_) | Ok(Some(_)) => reply,
            Ok(None) => Ok(reply?.map(|body| {
                let framing = Framing::default();
                Body::new(LimitedBody { body: Some(body), deadline: self, framing })
            })),
        }
    }
}

fn exceeded() -> Status {
    Status::deadline_exceeded("the caller's deadline passed; allow the call more time")
}

/// A reply that ends at the deadline, after the message that it has begun.
struct LimitedBody {
    /// `None` once the reply has ended.
    body: Option<Body>,
    deadline: Deadline,
    framing: Framing,
}

impl http_body::Body for LimitedBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let this = self.get_mut();
        let Some(body) = &mut this.body else { return Poll::Ready(None) };
        let is_due = this.framing.is_between_messages() && this.deadline.has_passed();
        if !is_due && let Poll::Ready(frame) = Pin::new(body).poll_frame(cx) {
            match frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()) {
                Some(data) => this.framing.advance(data),
                None => this.body = None,
            }
            return Poll::Ready(frame);
        }
        ready!(this.deadline.poll(cx));
        this.body = None;
        if !this.framing.is_between_messages() {
            // Only a client waits inside a message. Trailers there would read as a broken stream.
            return Poll::Ready(Some(Err(exceeded())));
        }
        let mut trailers = HeaderMap::new();
        Poll::Ready(Some(exceeded().add_header(&mut trailers).map(|()| Frame::trailers(trailers))))
    }
}

/// Follows where the messages of a body begin and end.
#[derive(Default)]
struct Framing {
    prefix: Vec<u8>,
    /// What is left of the current message after its prefix.
    remaining: usize,
}

impl Framing {
    fn is_between_messages(&self) -> bool {
        self.prefix.is_empty() && self.remaining == 0
    }

    fn advance(&mut self, mut data: &[u8]) {
        loop {
            let skipped = self.remaining.min(data.len());
            self.remaining -= skipped;
            let Some((byte, rest)) = data[skipped..].split_first() else { return };
            data = rest;
            self.prefix.push(*byte);
            if let Ok([_, length @ ..]) = <[u8; PREFIX_BYTES]>::try_from(&*self.prefix) {
                self.remaining = u32::from_be_bytes(length) as usize;
                self.prefix.clear();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::VecDeque, future::poll_fn};

    use http_body::Body as _;

    use super::*;

    /// Gives its pieces, and then nothing for ever.
    struct Pieces(VecDeque<&'static [u8]>);

    impl http_body::Body for Pieces {
        type Data = Bytes;
        type Error = Status;

        fn poll_frame(
            mut self: Pin<&mut Self>,
            _: &mut Context<'_>,
        ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
            let piece = self.0.pop_front();
            piece.map_or(Poll::Pending, |piece| Poll::Ready(Some(Ok(Frame::data(piece.into())))))
        }
    }

    /// What follows the first piece of a reply, if the deadline passes after that piece.
    async fn after_the_deadline(pieces: &[&'static [u8]]) -> Vec<Result<Frame<Bytes>, Status>> {
        let mut reply = LimitedBody {
            body: Some(Body::new(Pieces(pieces.iter().copied().collect()))),
            deadline: Deadline::after(Duration::from_secs(3600)),
            framing: Framing::default(),
        };
        poll_fn(|cx| Pin::new(&mut reply).poll_frame(cx)).await.unwrap().unwrap();
        reply.deadline = Deadline::after(Duration::ZERO);
        let mut rest = Vec::new();
        while let Some(frame) = poll_fn(|cx| Pin::new(&mut reply).poll_frame(cx)).await {
            rest.push(frame);
        }
        rest
    }

    #[tokio::test]
    async fn a_reply_ends_after_the_message_that_it_has_begun() {
        let pieces: [&[u8]; 4] = [b"\0\0\0\0\0\0\0", b"\0\0\x03a", b"bc", b"\0\0\0\0\x01d"];
        let rest: Vec<_> = after_the_deadline(&pieces).await.into_iter().flatten().collect();
        let data: Vec<_> = rest.iter().filter_map(Frame::data_ref).collect();
        assert_eq!(data, pieces[1..3].iter().collect::<Vec<_>>());
        let status = Status::from_header_map(rest[2].trailers_ref().unwrap()).unwrap();
        assert_eq!((status.code(), rest.len()), (Code::DeadlineExceeded, 3));
    }

    #[tokio::test]
    async fn a_reply_that_stalls_inside_a_message_fails() {
        let [Err(status)] = &after_the_deadline(&[b"\0\0\0\0\x03a"]).await[..] else { panic!() };
        assert_eq!(status.code(), Code::DeadlineExceeded);
    }

    #[tokio::test]
    async fn tonics_answers_count_as_the_deadline_only_once_it_has_passed() {
        let code = async |seconds, reply: Result<Response<Body>, ()>| {
            let reply = Deadline::after(Duration::from_secs(seconds)).limit(async { reply }).await;
            reply.map(|reply| Status::from_header_map(reply.headers()).unwrap().code())
        };
        let cancelled = || Ok(Status::cancelled("").into_http());
        assert_eq!(code(0, cancelled()).await, Ok(Code::DeadlineExceeded));
        assert_eq!(code(0, Err(())).await, Ok(Code::DeadlineExceeded));
        assert_eq!(code(0, Ok(Status::not_found("").into_http())).await, Ok(Code::NotFound));
        assert_eq!(code(3600, cancelled()).await, Ok(Code::Cancelled));
        assert_eq!(code(3600, Err(())).await, Err(()));
    }
}
