//! One socket shared by any number of calls.
//!
//! A task owns the socket and writes whole requests, so a caller that goes away cannot leave half
//! of one behind. Replies find their callers by id, in whatever order they come.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use serde::Serialize;
use serde::de::IgnoredAny;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::{mpsc, oneshot, watch};

use crate::rpc::{self, Framer};
use crate::{Error, Result};

const REQUEST: u8 = 0;
const RESPONSE: u8 = 1;
const QUEUED_REQUESTS: usize = 256;
const READ_SIZE: usize = 16 << 10;

/// TCP keepalive, without which a call with no deadline would wait for ever on a host that is gone.
const KEEPALIVE: Duration = Duration::from_secs(10);

pub(super) async fn open_socket(address: SocketAddr, deadline: Duration) -> Result<TcpStream> {
    let connecting = async {
        let socket = tokio::time::timeout(deadline, TcpStream::connect(address)).await??;
        // Polling a free local port can end in a socket that is connected to itself.
        if socket.local_addr()? == socket.peer_addr()? {
            return Err(std::io::ErrorKind::ConnectionRefused.into());
        }
        socket.set_nodelay(true)?;
        let keepalive = TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE);
        SockRef::from(&socket).set_tcp_keepalive(&keepalive)?;
        Ok(socket)
    };
    connecting.await.map_err(|source| Error::Connect { address, source })
}

/// A call's undecoded result, or the text of the response's error slot.
type Response = Result<Bytes, String>;

#[derive(Debug)]
pub(super) struct Connection {
    next_id: AtomicU32,
    requests: mpsc::Sender<Vec<u8>>,
    shared: Arc<Shared>,
}

#[derive(Debug, Default)]
struct Shared {
    waiting: Mutex<HashMap<u32, oneshot::Sender<Response>>>,
    /// The reason, once the connection has ended.
    ended: watch::Sender<Option<String>>,
}

impl Connection {
    pub fn new(mut socket: TcpStream) -> Self {
        let (requests, queue) = mpsc::channel(QUEUED_REQUESTS);
        let shared = Arc::<Shared>::default();
        let state = shared.clone();
        tokio::spawn(async move {
            let (reader, writer) = socket.split();
            tokio::select! {
                biased;
                _ = state.ended() => {}
                Err(reason) = state.read_responses(reader) => state.end(reason),
                Err(reason) = write_requests(writer, queue) => state.end(reason),
            }
        });
        Self { next_id: AtomicU32::new(1), requests, shared }
    }

    pub async fn call(&self, method: &'static str, params: impl Serialize) -> Result<Bytes> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let request = rpc::encode(&(REQUEST, id, method, params));
        let (reply, response) = oneshot::channel();
        self.shared.waiting().insert(id, reply);
        let _forget_on_drop = Waiting { id, shared: &self.shared };
        let exchange = async {
            self.requests.send(request).await.ok()?;
            response.await.ok()
        };
        tokio::select! {
            // A reply that came just before the end still counts.
            biased;
            Some(response) = exchange => response.map_err(|text| Error::from_rpclib(method, text)),
            reason = self.shared.ended() => Err(Error::Closed { reason }),
        }
    }

    pub async fn closed(&self) -> String {
        self.shared.ended().await
    }

    pub fn is_closed(&self) -> bool {
        self.shared.ended.borrow().is_some()
    }

    pub fn close(&self) {
        self.shared.end("this client closed it".to_owned());
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}

struct Waiting<'a> {
    id: u32,
    shared: &'a Shared,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.shared.waiting().remove(&self.id);
    }
}

impl Shared {
    fn waiting(&self) -> MutexGuard<'_, HashMap<u32, oneshot::Sender<Response>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn end(&self, reason: String) {
        self.ended.send_modify(|ended| _ = ended.get_or_insert(reason));
    }

    async fn ended(&self) -> String {
        let mut ended = self.ended.subscribe();
        let reason = ended.wait_for(Option::is_some).await;
        reason.ok().and_then(|reason| reason.clone()).unwrap_or_default()
    }

    async fn read_responses(&self, mut socket: ReadHalf<'_>) -> Result<Infallible, String> {
        let (mut framer, mut buffer) = (Framer::default(), BytesMut::new());
        loop {
            while let Some(message) = framer.split(&mut buffer).map_err(|e| e.to_string())? {
                if message.len() > READ_SIZE {
                    // Frees the memory that a map's OpenDRIVE text needed.
                    buffer = BytesMut::from(&buffer[..]);
                }
                let (id, response) = open_envelope(&message)
                    .ok_or("the peer does not speak msgpack-rpc; is this CARLA's RPC port?")?;
                // Nobody waits for the reply to a call that was dropped or timed out.
                if let Some(caller) = self.waiting().remove(&id) {
                    let _ = caller.send(response);
                }
            }
            buffer.reserve(READ_SIZE);
            if socket.read_buf(&mut buffer).await.map_err(|e| e.to_string())? == 0 {
                return Err("the simulator closed it".to_owned());
            }
        }
    }
}

async fn write_requests(
    mut socket: WriteHalf<'_>,
    mut queue: mpsc::Receiver<Vec<u8>>,
) -> Result<(), String> {
    // Calls that are made together leave in one write, and so wake the simulator once.
    let mut requests = Vec::new();
    while queue.recv_many(&mut requests, QUEUED_REQUESTS).await > 0 {
        socket.write_all(&requests.concat()).await.map_err(|error| error.to_string())?;
        requests.clear();
    }
    Ok(())
}

fn open_envelope(message: &Bytes) -> Option<(u32, Response)> {
    let rest = &mut &message[..];
    if rmp::decode::read_array_len(rest).ok()? != 4
        || rmp::decode::read_int::<u8, _>(rest).ok()? != RESPONSE
    {
        return None;
    }
    let id = rmp::decode::read_int(rest).ok()?;
    let response = match rpc::decode_framed::<Option<IgnoredAny>>(rest).ok()? {
        None => Ok(message.slice_ref(&rest[1..])),
        Some(_) => Err(match rpc::decode_framed(rest).ok()? {
            rmpv::Value::String(text) => String::from_utf8_lossy(text.as_bytes()).into_owned(),
            other => other.to_string(),
        }),
    };
    Some((id, response))
}
