//! A response body that hands a frame's bytes to the socket as they are.
//!
//! tonic's codec copies each message into a buffer, once for every client. So the handlers that
//! send frames give tonic an empty stream, with the real body in an extension, and
//! [`SharedBodies`] swaps it in. The bytes on the wire are ordinary gRPC.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::{BufMut, Bytes, BytesMut};
use carlad_api::v1::{self, step_loop_response, step_response, stream_sensors_response};
use futures::{StreamExt, TryFutureExt, future::MapOk, stream};
use http_body::Frame;
use parking_lot::Mutex;
use prost::{
    Message,
    encoding::{WireType, encode_key, encode_varint, encoded_len_varint, key_len},
};
use tonic::{Response, Status, body::Body, server::NamedService};
use tower::Service;

use super::Replies;

/// The field numbers that all three responses use, and that of `Frame.data`.
const FRAME: u32 = 2;
const DATA_PIECE: u32 = 3;
const DATA: u32 = 7;

/// Less than this is cheaper to copy than to write by itself.
const SMALL_BYTES: usize = 16 << 10;

/// A message as far as its large part matters.
pub(super) enum Parts<M> {
    Frame(Box<v1::Frame>),
    Piece(Bytes),
    Other(M),
}

macro_rules! parts_of {
    ($($message:ident: $events:ident),*) => {$(
        impl From<v1::$message> for Parts<v1::$message> {
            fn from(message: v1::$message) -> Self {
                match message.event {
                    Some($events::Event::Frame(frame)) => Self::Frame(frame.into()),
                    Some($events::Event::DataPiece(piece)) => Self::Piece(piece),
                    _ => Self::Other(message),
                }
            }
        }
    )*};
}

parts_of!(
    StepResponse: step_response,
    StepLoopResponse: step_loop_response,
    StreamSensorsResponse: stream_sensors_response
);

impl<M: Message> Parts<M> {
    /// Writes the gRPC message up to its large part, and returns that part.
    fn encode(self, out: &mut BytesMut) -> Bytes {
        let field_len = |tag, len: usize| key_len(tag) + encoded_len_varint(len as u64) + len;
        let begin_field = |tag, len: usize, out: &mut BytesMut| {
            encode_key(tag, WireType::LengthDelimited, out);
            encode_varint(len as u64, out);
        };
        let begin_message = |len: usize, out: &mut BytesMut| {
            // Not compressed.
            out.put_u8(0);
            out.put_u32(len as u32);
        };
        match self {
            Self::Frame(mut frame) => {
                let data = std::mem::take(&mut frame.data);
                let len = frame.encoded_len() + field_len(DATA, data.len());
                begin_message(field_len(FRAME, len), out);
                begin_field(FRAME, len, out);
                frame.encode_raw(out);
                begin_field(DATA, data.len(), out);
                data
            }
            Self::Piece(piece) => {
                begin_message(field_len(DATA_PIECE, piece.len()), out);
                begin_field(DATA_PIECE, piece.len(), out);
                piece
            }
            Self::Other(message) => {
                begin_message(message.encoded_len(), out);
                message.encode_raw(out);
                Bytes::new()
            }
        }
    }
}

struct SharedBody<M> {
    /// `None` once they have ended.
    messages: Option<Replies<M>>,
    small: BytesMut,
    /// Follows `small`.
    large: Option<Bytes>,
    /// Follows everything.
    status: Option<Status>,
}

impl<M: Message + Into<Parts<M>>> http_body::Body for SharedBody<M> {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Self { messages, small, large, status } = self.get_mut();
        while let Some(open) =
            messages.as_mut().filter(|_| large.is_none() && small.len() < SMALL_BYTES)
        {
            match open.poll_next_unpin(context) {
                Poll::Ready(Some(Ok(message))) => match message.into().encode(small) {
                    data if data.len() < SMALL_BYTES => small.extend_from_slice(&data),
                    data => *large = Some(data),
                },
                Poll::Ready(end) => {
                    *status = Some(end.and_then(Result::err).unwrap_or_else(|| Status::ok("")));
                    *messages = None;
                }
                Poll::Pending if small.is_empty() => return Poll::Pending,
                Poll::Pending => break,
            }
        }
        let data = if small.is_empty() { large.take() } else { Some(small.split().freeze()) };
        Poll::Ready(data.map(|data| Ok(Frame::data(data))).or_else(|| {
            let mut trailers = http::HeaderMap::new();
            Some(status.take()?.add_header(&mut trailers).map(|()| Frame::trailers(trailers)))
        }))
    }
}

#[derive(Clone)]
struct Replacement(Arc<Mutex<Body>>);

/// The same response, for a service inside [`SharedBodies`].
pub(super) fn without_copies<M>(response: Response<Replies<M>>) -> Response<Replies<M>>
where
    M: Message + Into<Parts<M>> + 'static,
{
    let (metadata, messages, mut extensions) = response.into_parts();
    let body =
        SharedBody { messages: Some(messages), small: BytesMut::new(), large: None, status: None };
    extensions.insert(Replacement(Arc::new(Body::new(body).into())));
    Response::from_parts(metadata, stream::empty().boxed(), extensions)
}

#[derive(Clone, Debug)]
pub(super) struct SharedBodies<S>(pub S);

type HttpResponse = http::Response<Body>;

impl<S: Service<Request, Response = HttpResponse>, Request> Service<Request> for SharedBodies<S> {
    type Response = HttpResponse;
    type Error = S::Error;
    type Future = MapOk<S::Future, fn(HttpResponse) -> HttpResponse>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        self.0.call(request).map_ok(|mut response| {
            if let Some(Replacement(body)) = response.extensions_mut().remove() {
                *response.body_mut() = std::mem::take(&mut *body.lock());
            }
            response
        })
    }
}

impl<S: NamedService> NamedService for SharedBodies<S> {
    const NAME: &'static str = S::NAME;
}

#[cfg(test)]
mod tests {
    use std::fmt::Debug;

    use super::*;

    fn check<M: Message + Into<Parts<M>> + Default + Clone + PartialEq + Debug>(
        message: M,
        data: &Bytes,
    ) {
        let mut bytes = BytesMut::new();
        let large = message.clone().into().encode(&mut bytes);
        assert_eq!(large.as_ptr(), data.as_ptr(), "the data was copied");
        bytes.extend_from_slice(&large);
        let (prefix, rest) = bytes.split_at(5);
        assert_eq!(prefix, [&[0][..], &(rest.len() as u32).to_be_bytes()].concat());
        assert_eq!(M::decode(rest).unwrap(), message);
    }

    #[test]
    fn prost_reads_what_is_written_by_hand() {
        for len in [1, 127, 128, 16_383, 16_384, 3 << 20] {
            let data = Bytes::from(vec![7; len]);
            let frame = v1::Frame { number: 9, data: data.clone(), ..Default::default() };
            {
                use step_response::Event::*;
                for event in [Frame(frame.clone()), DataPiece(data.clone())] {
                    check(v1::StepResponse { event: Some(event) }, &data);
                }
            }
            {
                use step_loop_response::Event::*;
                for event in [Frame(frame.clone()), DataPiece(data.clone())] {
                    check(v1::StepLoopResponse { event: Some(event), shared_offset: None }, &data);
                }
            }
            use stream_sensors_response::Event::*;
            for event in [Frame(frame), DataPiece(data.clone())] {
                check(v1::StreamSensorsResponse { event: Some(event) }, &data);
            }
        }
    }
}
