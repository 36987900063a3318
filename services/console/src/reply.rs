//! Replies and failures as the page gets them.

use carlad_api::{error_reason, is_broken_connection};
use futures::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use serde::Serialize;
use serde_json::{json, value::RawValue};
use tonic::{Code, Status};

pub(crate) type Json = Box<RawValue>;
pub(crate) type Replies = BoxStream<'static, Result<Json, Status>>;

pub(crate) fn encode(reply: &impl Serialize) -> Result<Json, Status> {
    serde_json::value::to_raw_value(reply).map_err(|error| Status::internal(error.to_string()))
}

pub(crate) fn one(reply: impl Serialize) -> Replies {
    stream::iter([encode(&reply)]).boxed()
}

pub(crate) fn many<T: Serialize + Send>(
    replies: impl Stream<Item = Result<T, Status>> + Send + 'static,
) -> Replies {
    replies.and_then(|reply| std::future::ready(encode(&reply))).boxed()
}

/// Its `reason` is the API's, `DAEMON_UNREACHABLE`, or empty.
pub(crate) fn failure(status: &Status) -> serde_json::Value {
    let is_lost = status.code() == Code::Unavailable || is_broken_connection(status);
    let own = if is_lost { "DAEMON_UNREACHABLE" } else { "" };
    let reason = error_reason(status).map_or(own, |reason| reason.as_str_name());
    json!({ "reason": reason, "message": status.message() })
}
