//! One connection to a stream, with one message in flight.

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};

use crate::call_log::{CallLog, Event};
use crate::life::{lock, shut};

#[derive(Debug, Default)]
struct Outbox {
    /// What the socket has not taken yet of the message in flight.
    rest: Vec<Bytes>,
    /// Whether it takes no more messages.
    closed: bool,
}

#[derive(Debug)]
pub(super) struct Subscriber {
    pub stream: u32,
    actor: u32,
    socket: Arc<TcpStream>,
    outbox: Mutex<Outbox>,
    changed: Condvar,
    departure_logged: Mutex<bool>,
}

impl Subscriber {
    pub fn new(stream: u32, actor: u32, socket: Arc<TcpStream>) -> Self {
        let (outbox, changed, departure_logged) = Default::default();
        Self { stream, actor, socket, outbox, changed, departure_logged }
    }

    /// Waits for the message in flight, and returns whether it was sent within `limit`.
    pub fn wait_until_idle(&self, limit: Duration) -> bool {
        let is_busy = |outbox: &mut Outbox| !outbox.closed && !outbox.rest.is_empty();
        let waited = self.changed.wait_timeout_while(lock(&self.outbox), limit, is_busy);
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// Sends a message, unless the last one is still in flight. Returns false in that case.
    pub fn try_send(&self, parts: &[Bytes]) -> bool {
        let mut outbox = lock(&self.outbox);
        if outbox.closed || !outbox.rest.is_empty() {
            return outbox.closed;
        }
        // Most messages fit the socket's buffer and need not wake the writer. An error is left for the writer to meet.
        if let [whole] = parts {
            let sent =
                rustix::net::send(&self.socket, whole, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)
                    .unwrap_or(0);
            if sent == whole.len() {
                return true;
            }
            outbox.rest.push(whole.slice(sent..));
        } else {
            outbox.rest.extend_from_slice(parts);
        }
        self.changed.notify_all();
        true
    }

    /// Returns when a write fails, or once a closed or muted connection has ended.
    pub fn write_until_closed(&self) {
        loop {
            let outbox = self
                .changed
                .wait_while(lock(&self.outbox), |out| !out.closed && out.rest.is_empty());
            let parts = outbox.unwrap_or_else(PoisonError::into_inner).rest.clone();
            if parts.is_empty() {
                return self.wait_for_end();
            }
            if parts.iter().any(|part| (&*self.socket).write_all(part).is_err()) {
                return;
            }
            lock(&self.outbox).rest.clear();
            self.changed.notify_all();
        }
    }

    pub fn wait_for_end(&self) {
        let _ = io::copy(&mut &*self.socket, &mut io::sink());
    }

    /// Takes no more messages, and leaves the connection open.
    pub fn mute(&self, log: &CallLog) {
        lock(&self.outbox).closed = true;
        self.changed.notify_all();
        log.write(Event::Muted { stream: self.stream, actor: self.actor });
    }

    pub fn close(&self) {
        lock(&self.outbox).closed = true;
        shut(&*self.socket);
        self.changed.notify_all();
    }

    /// Closes it from the server's side.
    pub fn cut_off(&self, log: &CallLog) {
        self.log_departure(log, self.has_left());
        self.close();
    }

    pub fn has_left(&self) -> bool {
        let peeked =
            rustix::net::recv(&self.socket, &mut [0u8; 1], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        !matches!(peeked, Ok((1, _)) | Err(Errno::AGAIN))
    }

    pub fn log_departure(&self, log: &CallLog, by_itself: bool) {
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
