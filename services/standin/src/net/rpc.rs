//! The msgpack-rpc server.
//!
//! CARLA takes each request on one of a few pool threads, which then waits for the game thread. Here a counter stands
//! for that pool: while every thread is taken, even `version` queues behind the game thread.

use std::collections::HashMap;
use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmpv::Value;

use super::call::{Call, Refusal, Reply, failure, success};
use super::controls::control;
use super::missing::MissingCalls;
use crate::call_log::{Event, readable};
use crate::calls;
use crate::dialect::Build;
use crate::life::{lock, print, shut};
use crate::server::Server;

const MAX_REQUEST_BYTES: u64 = 64 << 20;
const MAX_REQUEST_DEPTH: usize = 64;
/// How long a reply may take to write. The game thread writes it, and must not wait for a stalled client.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

/// Work for the game thread.
#[derive(Debug)]
pub(crate) enum Job {
    Call(Request),
    Disconnected(u64),
    SecondaryConnected,
    Booted,
}

#[derive(Debug)]
pub(crate) struct Request {
    pub call: Call,
    /// The message id, while a reply is owed.
    id: Option<Value>,
    peer: Arc<Peer>,
}

#[derive(Debug)]
struct Peer(Mutex<Arc<TcpStream>>);

impl Peer {
    fn send(&self, bytes: &[u8]) {
        let socket = lock(&self.0);
        if (&**socket).write_all(bytes).is_err() {
            shut(&**socket);
        }
    }
}

impl Request {
    fn reply(&mut self, reply: Reply) {
        let Some(id) = self.id.take() else { return };
        let (error, result) = match reply {
            Ok(result) => (Value::Nil, result),
            Err(refusal) => (self.call.explain(&refusal).into(), Value::Nil),
        };
        self.peer.send(&carlad_wire::rpc::encode(&(1, id, error, result)));
    }
}

#[derive(Debug)]
pub(crate) struct Rpc {
    jobs: Sender<Job>,
    threads: usize,
    threads_taken: AtomicUsize,
    connections: AtomicU64,
    peers: Mutex<HashMap<u64, Arc<Peer>>>,
    missing: MissingCalls,
}

impl Rpc {
    pub fn new(jobs: Sender<Job>, threads: usize) -> Self {
        Self {
            jobs,
            threads,
            threads_taken: 0.into(),
            connections: 0.into(),
            peers: Mutex::default(),
            missing: MissingCalls::default(),
        }
    }

    pub fn queue(&self, job: Job) {
        if matches!(job, Job::Call(Request { id: Some(_), .. })) {
            self.threads_taken.fetch_add(1, SeqCst);
        }
        // The game thread is gone only when the stand-in has ended.
        let _ = self.jobs.send(job);
    }

    /// Answers a request that the game thread took from the queue.
    pub fn finish(&self, mut request: Request, reply: Reply) {
        if request.id.is_some() {
            self.threads_taken.fetch_sub(1, SeqCst);
        }
        request.reply(reply);
    }

    pub fn send_to_others(&self, connection: u64, bytes: &[u8]) {
        lock(&self.peers)
            .iter()
            .filter(|(id, _)| **id != connection)
            .for_each(|(_, peer)| peer.send(bytes));
    }
}

/// What a pool thread answers alone: two calls, and rpclib's refusals. `None` is left to the game thread.
pub(crate) fn answer_directly(server: &Server, call: &Call) -> Option<Reply> {
    match call.method.as_str() {
        "version" => Some(call.takes(0).map(|_| success(server.switches.build.version()))),
        "get_available_maps" if server.switches.build != Build::V1_0 => {
            Some(call.takes(0).map(|_| success(server.maps.list())))
        }
        _ => {
            let refusal = calls::find(server.switches.build, call).err()?;
            if matches!(refusal, Refusal::UnknownMethod)
                && let Some(line) = server.rpc.missing.report(call)
            {
                print(&line);
            }
            Some(Err(refusal))
        }
    }
}

pub(crate) fn serve(server: &Arc<Server>, socket: Arc<TcpStream>) {
    let connection = server.rpc.connections.fetch_add(1, SeqCst) + 1;
    let _ = socket.set_write_timeout(Some(WRITE_TIMEOUT));
    let peer = Arc::new(Peer(Mutex::new(Arc::clone(&socket))));
    lock(&server.rpc.peers).insert(connection, Arc::clone(&peer));
    server.log.write(Event::Connect { connection });

    let mut reader = BufReader::new(&*socket);
    while let Some((id, call, reply_ignored)) = read_request(&mut reader, connection) {
        if server.log.is_on() {
            server.streams.log_departures();
            let args = readable(&call.method, &call.args);
            server.log.write(Event::Call { connection, method: call.method.clone(), args });
        }
        dispatch(server, Request { call, id, peer: Arc::clone(&peer) }, reply_ignored);
    }
    shut(&*socket);
    lock(&server.rpc.peers).remove(&connection);
    server.log.write(Event::Disconnect { connection });
    server.rpc.queue(Job::Disconnected(connection));
}

/// The message id (none for a notification), the call and its `meta`. Anything else ends the connection.
fn read_request(reader: &mut impl Read, connection: u64) -> Option<(Option<Value>, Call, bool)> {
    let message = rmpv::decode::read_value_with_max_depth(
        &mut reader.take(MAX_REQUEST_BYTES),
        MAX_REQUEST_DEPTH,
    )
    .ok()?;
    let (id, method, params) = match message.as_array()?.as_slice() {
        [_, id, method, params] => (Some(id.clone()), method, params),
        [_, method, params] => (None, method, params),
        _ => return None,
    };
    let (meta, args) = params.as_array()?.split_first()?;
    Some((
        id,
        Call { method: method.as_str()?.to_owned(), args: args.to_vec(), connection },
        meta[0].as_bool()?,
    ))
}

fn dispatch(server: &Server, mut request: Request, reply_ignored: bool) {
    let thread_free = server.rpc.threads_taken.load(SeqCst) < server.rpc.threads;
    let reply = match control(server, &request.call) {
        Err(Refusal::UnknownMethod) => {
            thread_free.then(|| answer_directly(server, &request.call)).flatten()
        }
        reply => Some(reply),
    };
    if let Some(reply) = reply {
        return request.reply(reply);
    }
    if reply_ignored && thread_free {
        let is_batch = request.call.method == "apply_batch";
        request.reply(Ok(if is_batch {
            Value::Array(Vec::new())
        } else {
            failure("unknown error".into())
        }));
    }
    server.rpc.queue(Job::Call(request));
}
