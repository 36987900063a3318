//! Waits until a CARLA client on this host has taken in a world state.
//!
//! No call of CARLA's says which frame another client has, so this asks the kernel. A client has
//! the frame once its connection has received all of the bytes, none is unread, and the thread
//! that read them has gone back to sleep.

mod sockets;
mod threads;

use std::io;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::thread::sleep;
use std::time::{Duration, Instant};

use self::sockets::{Socket, Sockets};
use self::threads::Threads;

/// The time that a frame gets to arrive while the connections that carry it are not known.
const ARRIVAL_TIME: Duration = Duration::from_millis(100);
/// The time that a frame gets for any stage that cannot be seen.
const BLIND_TIME: Duration = Duration::from_millis(2);
/// The longest wait for a stage that can be seen.
const MAX_WAIT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_micros(20);
/// What a stream message adds to its payload: the length, and a header whose size depends on the build.
const OVERHEAD: RangeInclusive<u64> = 4..=128;
/// After this many pairs of frames in a row that showed no connections, it stops looking.
const MOST_ATTEMPTS: u32 = 10;

/// Follows the world states that reach the process which listens on a port. Its calls block.
#[derive(Debug)]
pub struct Receipts {
    stream: SocketAddr,
    /// `None` if the kernel does not show them, or they could not be told apart.
    sockets: Option<Sockets>,
    threads: Option<Threads>,
    /// The last frame, and every connection to the stream port as it was then.
    last_frame: Option<u64>,
    connections: Vec<Socket>,
    /// Whether `connections` has been narrowed to those that carry the world state.
    identified: bool,
    attempts: u32,
    /// The inodes of connections whose client has stopped reading.
    stalled: Vec<u64>,
}

/// Why a client may not have a frame yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unconfirmed {
    #[error("the kernel does not show its connection to the simulator")]
    ConnectionHidden,
    #[error("its process belongs to another user or container")]
    ProcessHidden,
    #[error("a client on this host did not read a frame within {} s", MAX_WAIT.as_secs())]
    Overdue,
}

impl Receipts {
    /// `stream` is the simulator's stream port. The caller must be subscribed to its world state.
    pub fn new(stream: SocketAddr, listening_port: u16) -> Self {
        let mut sockets = Sockets::open().ok();
        let listener = sockets.as_mut().and_then(|it| it.listening_on(listening_port).ok()?.pop());
        let threads = listener.and_then(|listener| Threads::of_socket(listener.inode).ok()?);
        let (last_frame, connections, identified, attempts, stalled) = Default::default();
        Self { stream, sockets, threads, last_frame, connections, identified, attempts, stalled }
    }

    /// Waits until the process has this frame, which the caller has received whole with a payload
    /// of this length. The world must stand still meanwhile.
    pub fn wait(&mut self, frame: u64, payload_bytes: usize) -> Result<(), Unconfirmed> {
        let is_next = self.last_frame.replace(frame).is_some_and(|last| last + 1 == frame);
        let read = self.until_read(is_next, payload_bytes as u64).unwrap_or_else(|_| {
            self.sockets = None;
            Err(Unconfirmed::ConnectionHidden)
        });
        let outcome = read.and(match &self.threads {
            Some(threads) => threads.settle().then_some(()).ok_or(Unconfirmed::Overdue),
            None => Err(Unconfirmed::ProcessHidden),
        });
        outcome.inspect_err(|_| sleep(BLIND_TIME))
    }

    fn until_read(&mut self, is_next: bool, payload: u64) -> io::Result<Result<(), Unconfirmed>> {
        let mut arrived = true;
        if !(is_next && self.identified) {
            self.identify(is_next, payload)?;
        } else {
            let before = self.connections.clone();
            arrived =
                poll(|| Ok(!self.refresh()? || have_grown_alike(&before, &self.connections)))?;
            if !self.identified {
                self.identify(false, payload)?;
            }
        }
        // The kernel takes `unread` before `received`, so only a later look can be trusted.
        let read = poll(|| {
            self.refresh()?;
            Ok(self.connections.iter().all(|connection| connection.unread == 0))
        })?;
        if !read {
            let unread = self.connections.iter().filter(|connection| connection.unread > 0);
            self.stalled.extend(unread.map(|connection| connection.inode));
        }
        self.identified &= arrived && read;
        Ok((arrived && read).then_some(()).ok_or(Unconfirmed::Overdue))
    }

    /// Gives the frame time to arrive. The connections that it alone has made grow by its length
    /// carry the world state: the caller's, and at least one more.
    fn identify(&mut self, is_next: bool, payload: u64) -> io::Result<()> {
        let sockets = self.sockets.as_mut().ok_or(io::ErrorKind::Unsupported)?;
        sleep(ARRIVAL_TIME);
        let (stream, mut now) = (self.stream, sockets.connected_to(self.stream.port())?);
        now.retain(|it| *it.remote.ip() == stream.ip() || it.remote.ip() == it.local.ip());
        // Some other client, such as a viewer that is paused, must not hold up each frame.
        match self.threads.as_ref().map(Threads::their_sockets_and_ours).transpose()? {
            Some(wanted) => now.retain(|it| wanted.contains(&it.inode)),
            None => now.retain(|it| !self.stalled.contains(&it.inode)),
        }
        let before = std::mem::replace(&mut self.connections, now.clone());
        now.retain(|now| {
            let before = before.iter().find(|before| before.inode == now.inode);
            let overhead = before.and_then(|it| now.received.checked_sub(it.received + payload));
            overhead.is_some_and(|overhead| OVERHEAD.contains(&overhead))
        });
        self.identified = is_next && now.len() >= 2;
        if self.identified {
            (self.connections, self.attempts) = (now, 0);
        } else {
            self.attempts += u32::from(is_next);
        }
        if self.attempts < MOST_ATTEMPTS { Ok(()) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    /// Returns false if a connection has closed, as another may have taken its place.
    fn refresh(&mut self) -> io::Result<bool> {
        let sockets = self.sockets.as_mut().ok_or(io::ErrorKind::Unsupported)?;
        let now = self.connections.iter().filter_map(|it| sockets.again(it).transpose());
        let now = now.collect::<io::Result<Vec<_>>>()?;
        self.identified &= now.len() == self.connections.len();
        self.connections = now;
        Ok(self.identified)
    }
}

/// One of them is the caller's, which has the whole frame.
fn have_grown_alike(before: &[Socket], now: &[Socket]) -> bool {
    let growth = || before.iter().zip(now).map(|(before, now)| now.received - before.received);
    growth().min() > Some(0) && growth().min() == growth().max()
}

/// Returns whether the condition came true in time.
fn poll(mut holds: impl FnMut() -> io::Result<bool>) -> io::Result<bool> {
    let began = Instant::now();
    while !holds()? {
        if began.elapsed() > MAX_WAIT {
            return Ok(false);
        }
        sleep(POLL_INTERVAL.max(began.elapsed() / 8));
    }
    Ok(true)
}
