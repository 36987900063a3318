//! The streaming server: one connection a subscription.

use std::collections::HashMap;
use std::io::Read;
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use bytes::Bytes;

use super::expected::Expected;
use super::subscriber::Subscriber;
use crate::call_log::{CallLog, Event};
use crate::dialect::Build;
use crate::life::{Stage, lock, print};
use crate::server::Server;

pub(crate) const WORLD_STATE: u32 = 1;
/// How long ue5-dev waits for a reader that has stalled a synchronous world.
const STALL_LIMIT: Duration = Duration::from_secs(10);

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
    /// Whether the frame after this one is cued already.
    pub back_to_back: AtomicBool,
    pub expected: Expected,
    build: Build,
    log: CallLog,
}

impl Streams {
    pub fn new(build: Build, log: CallLog) -> Self {
        let streams = Mutex::new(HashMap::from([(WORLD_STATE, Stream::default())]));
        let (lossless, back_to_back, expected) = Default::default();
        Self { streams, last_id: WORLD_STATE.into(), lossless, back_to_back, expected, build, log }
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

    pub fn close(&self, id: u32) {
        let stream = lock(&self.streams).remove(&id);
        stream
            .unwrap_or_default()
            .subscribers
            .iter()
            .for_each(|subscriber| subscriber.cut_off(&self.log));
    }

    pub fn mute(&self, actor: u32) {
        self.take_subscribers(actor).iter().for_each(|subscriber| subscriber.mute(&self.log));
    }

    pub fn cut_off(&self, actor: u32) {
        self.take_subscribers(actor).iter().for_each(|subscriber| subscriber.cut_off(&self.log));
    }

    fn take_subscribers(&self, actor: u32) -> Vec<Arc<Subscriber>> {
        let mut streams = lock(&self.streams);
        let its_own = streams.values_mut().filter(|stream| stream.actor == actor);
        its_own.flat_map(|stream| std::mem::take(&mut stream.subscribers)).collect()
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
        let lossless = self.lossless.load(SeqCst);
        if lossless && self.back_to_back.load(SeqCst) && !self.build.is_ue5_dev() {
            self.mute_last_of_two(id);
        }
        self.send_raw(id, parts, lossless);
    }

    /// If a subscriber's last message is still in flight, either waits for that or drops this one.
    pub fn send_raw(&self, id: u32, parts: &[Bytes], wait: bool) {
        let subscribers = lock(&self.streams).get(&id).map(|stream| stream.subscribers.clone());
        for subscriber in subscribers.into_iter().flatten() {
            while !subscriber.try_send(parts) && wait {
                if !subscriber.wait_until_idle(STALL_LIMIT) && self.build.is_ue5_dev() {
                    subscriber.cut_off(&self.log);
                }
            }
        }
    }

    /// If a second write follows a failed one closely, CARLA removes the subscriber twice. The second removal takes
    /// whoever is the only one left. There it is a race; here it always happens.
    fn mute_last_of_two(&self, id: u32) {
        let mut streams = lock(&self.streams);
        let Some(Stream { subscribers, .. }) = streams.get_mut(&id) else { return };
        if subscribers.len() == 2
            && let Some(index) = subscribers.iter().position(|subscriber| subscriber.has_left())
        {
            subscribers.remove(index).cut_off(&self.log);
            subscribers.remove(0).mute(&self.log);
        }
    }

    /// Logs who has left, so that a close shows before any call sent after it. Only the log learns of it: like CARLA,
    /// the server keeps a subscriber until a write fails.
    pub fn log_departures(&self) {
        let streams = lock(&self.streams);
        let subscribers = streams.values().flat_map(|stream| &stream.subscribers);
        subscribers
            .filter(|subscriber| subscriber.has_left())
            .for_each(|subscriber| subscriber.log_departure(&self.log, true));
    }

    fn join(&self, id: u32, socket: Arc<TcpStream>) -> Option<Arc<Subscriber>> {
        let mut streams = lock(&self.streams);
        let stream = streams.get_mut(&id)?;
        let subscriber = Arc::new(Subscriber::new(id, stream.actor, socket));
        stream.subscribers.push(Arc::clone(&subscriber));
        self.log.write(Event::Subscribe { stream: id, actor: stream.actor });
        Some(subscriber)
    }

    fn leave(&self, subscriber: &Arc<Subscriber>) {
        subscriber.log_departure(&self.log, true);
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
        server.life.sleep(server.switches.subscribe_delay.unwrap_or_default());
    }
    server.life.pass(Stage::Subscribe);
    let joined = server.streams.join(id, socket);
    server.streams.expected.remove(id);
    let Some(subscriber) = joined else {
        return print(&invalid_session(id));
    };
    thread::scope(|scope| {
        if server.log.is_on() {
            scope.spawn(|| {
                subscriber.wait_for_end();
                subscriber.log_departure(&server.log, true);
            });
        }
        subscriber.write_until_closed();
        server.streams.leave(&subscriber);
    });
}

pub(crate) fn invalid_session(stream: u32) -> String {
    format!("ERROR: Invalid session: no stream available with id {stream}")
}
