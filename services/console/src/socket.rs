//! Carries all calls of one page over one WebSocket, as a browser opens only six connections to a host.
//!
//! The page sends `{"call": {"id", "method", "request"}}`, `{"ack": ID}` and `{"cancel": ID}`. It gets
//! `{"id", "message"}` for each reply, and then `{"id"}` or `{"id", "failure"}`. `{}` is a heartbeat.
//! A call sends only a few replies ahead of their acks, so a page that stalls costs no memory.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{SinkExt, StreamExt};
use serde::Deserialize;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{Semaphore, mpsc},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;
use tokio_websockets::{Limits, Message, ServerBuilder};
use tonic::Status;

use crate::{calls::Backend, reply::failure};

const MAX_REQUEST_BYTES: usize = 1 << 20;
const MAX_CALLS: usize = 256;
/// The replies of one call that may await their acks.
const WINDOW: usize = 4;
/// A watch whose page takes nothing for this long is ended. The page then starts it anew, and gets
/// the present in place of a backlog.
const STALL_TIMEOUT: Duration = Duration::from_secs(15);
const HEARTBEAT: Duration = Duration::from_secs(10);
const SEND_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum FromPage {
    Call(Call),
    Ack(u64),
    Cancel(u64),
}

#[derive(Deserialize)]
struct Call {
    id: u64,
    method: String,
    request: serde_json::Value,
}

struct Open {
    credit: Arc<Semaphore>,
    task: AbortOnDropHandle<()>,
}

/// Returns when the page has gone, and its calls are cancelled.
pub(crate) async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, backend: Backend) {
    let limits = Limits::default().max_payload_len(Some(MAX_REQUEST_BYTES));
    let (mut sink, mut source) = ServerBuilder::new().limits(limits).serve(stream).split();
    let (replies, mut outgoing) = mpsc::channel(1);
    let sending = async {
        loop {
            let text = timeout(HEARTBEAT, outgoing.recv()).await.ok().flatten();
            let message = Message::text(text.unwrap_or_else(|| String::from("{}")));
            let Ok(Ok(())) = timeout(SEND_TIMEOUT, sink.send(message)).await else { return };
        }
    };
    let receiving = async {
        let mut calls = HashMap::<u64, Open>::new();
        while let Some(Ok(message)) = source.next().await {
            let Some(text) = message.as_text() else { continue };
            match serde_json::from_str(text) {
                Ok(FromPage::Call(call)) => {
                    calls.retain(|_, open| !open.task.is_finished());
                    if calls.len() >= MAX_CALLS {
                        return;
                    }
                    let (id, credit) = (call.id, Arc::new(Semaphore::new(WINDOW)));
                    let task =
                        tokio::spawn(call.run(backend.clone(), credit.clone(), replies.clone()));
                    calls.insert(id, Open { credit, task: AbortOnDropHandle::new(task) });
                }
                Ok(FromPage::Ack(id)) => {
                    let open =
                        calls.get(&id).filter(|open| open.credit.available_permits() < WINDOW);
                    open.inspect(|open| open.credit.add_permits(1));
                }
                Ok(FromPage::Cancel(id)) => drop(calls.remove(&id)),
                Err(_) => return,
            }
        }
    };
    tokio::select! {
        () = sending => {}
        () = receiving => {}
    }
}

impl Call {
    async fn run(self, backend: Backend, credit: Arc<Semaphore>, replies: mpsc::Sender<String>) {
        let Self { id, method, request } = self;
        let max_wait = if method.starts_with("Watch") { STALL_TIMEOUT } else { Duration::MAX };
        let passing = async {
            let mut messages = backend.call(&method, request).await?;
            while let Some(message) = messages.next().await.transpose()? {
                let sending = async {
                    credit.acquire().await.map(|permit| permit.forget()).ok()?;
                    replies.send(format!(r#"{{"id":{id},"message":{message}}}"#)).await.ok()
                };
                let stalled = |_| Status::aborted("the page fell behind");
                timeout(max_wait, sending).await.map_err(stalled)?;
            }
            Ok::<_, Status>(())
        };
        let end = match passing.await {
            Ok(()) => format!(r#"{{"id":{id}}}"#),
            Err(status) => format!(r#"{{"id":{id},"failure":{}}}"#, failure(&status)),
        };
        let _ = replies.send(end).await;
    }
}
