//! The streaming server: one connection a subscription, one message in flight on each.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;

use bytes::Bytes;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};

use crate::call_log::{CallLog, Event};
use crate::life::{Stage, lock, print, shut};
use crate::server::Server;

pub(crate) const WORLD_STATE: u32 = 1;

#[derive(Debug, Default)]
struct Outbox {
    /// What the socket has not taken yet of the message in flight.
    rest: Vec<Bytes>,
    closed: bool,
}

#[derive(Debug)]
struct Subscriber {
    stream: u32,
    actor: u32,
    socket: Arc<TcpStream>,
    outbox: Mutex<Outbox>,
    changed: Condvar,
    departure_logged: Mutex<bool>,
}

impl Subscriber {
    /// Sends a message. If the last one is still on its way, either waits for it or drops this one.
    fn send(&self, parts: &[Bytes], wait: bool) {
        let outbox = self
            .changed
            .wait_while(lock(&self.outbox), |out| wait && !out.closed && !out.rest.is_empty());
        let mut outbox = outbox.unwrap_or_else(PoisonError::into_inner);
        if outbox.closed || !outbox.rest.is_empty() {
            return;
        }
        // Most messages fit the socket's buffer and need not wake the writer. An error is left for the writer to meet.
        if let [whole] = parts {
            let sent =
                rustix::net::send(&self.socket, whole, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)
                    .unwrap_or(0);
            if sent == whole.len() {
                return;
            }
            outbox.rest.push(whole.slice(sent..));
        } else {
            outbox.rest.extend_from_slice(parts);
        }
        self.changed.notify_all();
    }

    fn write_until_closed(&self) {
        loop {
            let outbox = self
                .changed
                .wait_while(lock(&self.outbox), |out| !out.closed && out.rest.is_empty());
            let parts = outbox.unwrap_or_else(PoisonError::into_inner).rest.clone();
            if parts.is_empty() || parts.iter().any(|part| (&*self.socket).write_all(part).is_err())
            {
                return;
            }
            lock(&self.outbox).rest.clear();
            self.changed.notify_all();
        }
    }

    fn close(&self) {
        lock(&self.outbox).closed = true;
        shut(&*self.socket);
        self.changed.notify_all();
    }

    fn has_left(&self) -> bool {
        let peeked =
            rustix::net::recv(&self.socket, &mut [0u8; 1], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        !matches!(peeked, Ok((1, _)) | Err(Errno::AGAIN))
    }

    fn log_departure(&self, log: &CallLog, by_itself: bool) {
        let (stream, actor) = (self.stream, self.actor);
        // Held while writing, so that whoever finds the flag set may rely on the line being there.
        let mut logged = lock(&self.departure_logged);
        if !std::mem::replace(&mut *logged, true) {
            log.write(if by_itself {
                Event::Unsubscribe { stream, actor }
            } else {
                Event::CutOff { stream, actor }
            });
        }
    }
}

#[derive(Debug, Default)]
struct Stream {
    actor: u32,
    /// The subscribers whose subscription has taken effect.
    subscribers: Vec<Arc<Subscriber>>,
}

#[derive(Debug)]
pub(crate) struct Streams {
    streams: Mutex<HashMap<u32, Stream>>,
    last_id: AtomicU32,
    /// Whether a slow reader stalls the sender. Only `set_episode_settings` changes it, not a map load.
    pub lossless: AtomicBool,
}

impl Streams {
    pub fn new() -> Self {
        let streams = Mutex::new(HashMap::from([(WORLD_STATE, Stream::default())]));
        Self { streams, last_id: WORLD_STATE.into(), lossless: false.into() }
    }

    pub fn open(&self, actor: u32) -> u32 {
        let id = self.last_id.fetch_add(1, SeqCst) + 1;
        lock(&self.streams).insert(id, Stream { actor, subscribers: Vec::new() });
        id
    }

    /// Asking for the token of an unknown stream creates a silent one.
    pub fn ensure(&self, id: u32) {
        lock(&self.streams).entry(id).or_default();
    }

    pub fn close(&self, id: u32, log: &CallLog) {
        let stream = lock(&self.streams).remove(&id);
        for subscriber in stream.unwrap_or_default().subscribers {
            subscriber.log_departure(log, subscriber.has_left());
            subscriber.close();
        }
    }

    pub fn close_all(&self) {
        lock(&self.streams)
            .drain()
            .flat_map(|(_, stream)| stream.subscribers)
            .for_each(|subscriber| subscriber.close());
    }

    pub fn is_watched(&self, id: u32) -> bool {
        lock(&self.streams).get(&id).is_some_and(|stream| !stream.subscribers.is_empty())
    }

    /// Sends the parts of one message, length prefix included.
    pub fn send(&self, id: u32, parts: &[Bytes]) {
        self.send_raw(id, parts, self.lossless.load(SeqCst));
    }

    pub fn send_raw(&self, id: u32, parts: &[Bytes], wait: bool) {
        let subscribers = lock(&self.streams).get(&id).map(|stream| stream.subscribers.clone());
        subscribers.into_iter().flatten().for_each(|subscriber| subscriber.send(parts, wait));
    }

    /// Logs who has left, so that a close shows before any call sent after it. Only the log learns of it: like CARLA,
    /// the server keeps a subscriber until a write fails.
    pub fn log_departures(&self, log: &CallLog) {
        let streams = lock(&self.streams);
        let subscribers = streams.values().flat_map(|stream| &stream.subscribers);
        subscribers
            .filter(|subscriber| subscriber.has_left())
            .for_each(|subscriber| subscriber.log_departure(log, true));
    }

    fn join(&self, id: u32, socket: Arc<TcpStream>, log: &CallLog) -> Option<Arc<Subscriber>> {
        let mut streams = lock(&self.streams);
        let stream = streams.get_mut(&id)?;
        let subscriber = Arc::new(Subscriber {
            stream: id,
            actor: stream.actor,
            socket,
            outbox: Mutex::default(),
            changed: Condvar::new(),
            departure_logged: Mutex::default(),
        });
        stream.subscribers.push(Arc::clone(&subscriber));
        log.write(Event::Subscribe { stream: id, actor: stream.actor });
        Some(subscriber)
    }

    fn leave(&self, subscriber: &Arc<Subscriber>, log: &CallLog) {
        subscriber.log_departure(log, true);
        subscriber.close();
        if let Some(stream) = lock(&self.streams).get_mut(&subscriber.stream) {
            stream.subscribers.retain(|other| !Arc::ptr_eq(other, subscriber));
        }
    }
}

pub(crate) fn serve(server: &Arc<Server>, socket: Arc<TcpStream>) {
    let mut id = [0; 4];
    if let Err(error) = (&*socket).read_exact(&mut id) {
        return print(&format!("ERROR: session: error retrieving stream id : {error}"));
    }
    let id = u32::from_le_bytes(id);
    // The official client subscribes to the world state and ticks at once, which works against CARLA.
    if id != WORLD_STATE {
        server.life.sleep(server.switches.subscribe_delay);
    }
    server.life.pass(Stage::Subscribe);
    let Some(subscriber) = server.streams.join(id, socket, &server.log) else {
        return print(&invalid_session(id));
    };
    thread::scope(|scope| {
        if server.log.is_on() {
            scope.spawn(|| {
                let _ = io::copy(&mut &*subscriber.socket, &mut io::sink());
                subscriber.log_departure(&server.log, true);
            });
        }
        subscriber.write_until_closed();
        server.streams.leave(&subscriber, &server.log);
    });
}

pub(crate) fn invalid_session(stream: u32) -> String {
    format!("ERROR: Invalid session: no stream available with id {stream}")
}
