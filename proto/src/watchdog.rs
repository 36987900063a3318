//! Ends a connection whose peer has gone silent, but not one whose link is slow.
//!
//! The timeout of an HTTP/2 ping cannot tell the two apart, because the ping and its answer queue
//! behind data. So both sides send pings without a timeout, and judge the socket instead. The peer
//! is alive while bytes arrive from it, or while it works through a backlog of ours.

use std::{
    fmt,
    io::{self, ErrorKind, IoSlice},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::{Instant, Interval, MissedTickBehavior, interval_at},
};
use tonic::transport::server::{Connected, TcpConnectInfo};

/// For the timeout of HTTP/2 pings, which cannot be turned off.
pub const NO_PING_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);
/// Silence is counted in checks, so that a pause of this process is not blamed on the peer.
const CHECKS_PER_TIMEOUT: u32 = 40;
/// A peer that sends less has not spoken our protocol. A TLS alert, for one, has 7 bytes.
const HTTP2_HEADER_BYTES: u64 = 9;

/// A TCP stream that fails with `TimedOut` when its peer is silent for too long. Once the peer has
/// spoken, every other end of the connection is `ConnectionAborted`.
pub struct WatchedStream {
    tcp: TcpStream,
    checks: Interval,
    silence: Silence,
    received: u64,
    written: u64,
    activity: Arc<Activity>,
    close: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    closed: Option<(ErrorKind, &'static str)>,
}

/// What the owner of a [`WatchedStream`] can see of it after handing it on.
#[derive(Debug, Default)]
pub struct Activity {
    sending: AtomicBool,
    timed_out: AtomicBool,
}

impl Activity {
    /// Whether data was waiting for the link at the last check.
    pub fn is_sending(&self) -> bool {
        self.sending.load(Relaxed)
    }

    pub fn has_timed_out(&self) -> bool {
        self.timed_out.load(Relaxed)
    }
}

/// The bytes of a connection so far.
#[derive(Clone, Copy, Debug, Default)]
struct Totals {
    received: u64,
    written: u64,
    acknowledged: u64,
}

#[derive(Debug, Default)]
struct Silence {
    before: Totals,
    checks: u32,
}

impl Silence {
    /// Returns whether the peer has been silent for the whole timeout.
    fn check(&mut self, now: Totals) -> bool {
        let before = std::mem::replace(&mut self.before, now);
        // The host of a paused process acknowledges data too, but at once or not at all.
        let draining = before.acknowledged < now.acknowledged && now.acknowledged < before.written;
        let alive = draining || now.received > before.received;
        self.checks = if alive { 0 } else { self.checks + 1 };
        self.checks >= CHECKS_PER_TIMEOUT
    }
}

impl WatchedStream {
    /// The protocol above must ping the peer well within `timeout`.
    pub fn new(tcp: TcpStream, timeout: Duration) -> Self {
        let period = (timeout / CHECKS_PER_TIMEOUT).max(Duration::from_millis(1));
        let mut checks = interval_at(Instant::now() + period, period);
        checks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        Self {
            tcp,
            checks,
            silence: Silence::default(),
            received: 0,
            written: 0,
            activity: Arc::default(),
            close: None,
            closed: None,
        }
    }

    pub fn activity(&self) -> Arc<Activity> {
        self.activity.clone()
    }

    /// Makes the stream fail when `close` completes.
    pub fn close_when(&mut self, close: impl Future<Output = ()> + Send + 'static) {
        self.close = Some(Box::pin(close));
    }

    /// The next byte, which stays to be read. `None` if the peer has closed the connection.
    pub async fn peek(&mut self) -> io::Result<Option<u8>> {
        let mut byte = [0];
        let peeked = std::future::poll_fn(|context| {
            self.check(context)?;
            self.tcp.poll_peek(context, &mut ReadBuf::new(&mut byte))
        });
        Ok((peeked.await? > 0).then_some(byte[0]))
    }

    /// The socket, which is then no longer watched.
    pub fn into_inner(self) -> TcpStream {
        self.tcp
    }

    /// Runs before reads and writes alike, since HTTP/2 does not read while a write is blocked.
    fn check(&mut self, context: &mut Context<'_>) -> io::Result<()> {
        if self.closed.is_none()
            && self.close.as_mut().is_some_and(|close| close.as_mut().poll(context).is_ready())
        {
            self.closed = Some((ErrorKind::ConnectionAborted, "this side closed the connection"));
        }
        while self.closed.is_none() && self.checks.poll_tick(context).is_ready() {
            let (received, written) = (self.received, self.written);
            let acknowledged = written.saturating_sub(unacknowledged(&self.tcp)?);
            self.activity.sending.store(acknowledged < self.silence.before.written, Relaxed);
            if self.silence.check(Totals { received, written, acknowledged }) {
                self.activity.timed_out.store(true, Relaxed);
                self.closed = Some((ErrorKind::TimedOut, "the other side stopped answering"));
            }
        }
        self.closed.map_or(Ok(()), |(kind, cause)| Err(io::Error::new(kind, cause)))
    }

    fn has_spoken(&self) -> bool {
        self.received >= HTTP2_HEADER_BYTES
    }

    fn aborted(&self, cause: io::Error) -> io::Error {
        if self.has_spoken() { io::Error::new(ErrorKind::ConnectionAborted, cause) } else { cause }
    }
}

impl AsyncRead for WatchedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.check(context)?;
        let room = buffer.remaining();
        let read = ready!(Pin::new(&mut self.tcp).poll_read(context, buffer));
        read.map_err(|cause| self.aborted(cause))?;
        self.received += (room - buffer.remaining()) as u64;
        if room > 0 && room == buffer.remaining() && self.has_spoken() {
            return Poll::Ready(Err(self.aborted(io::Error::other("the other side closed it"))));
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for WatchedStream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.check(context)?;
        let written = ready!(Pin::new(&mut self.tcp).poll_write_vectored(context, slices));
        let count = written.map_err(|cause| self.aborted(cause))?;
        self.written += count as u64;
        Poll::Ready(Ok(count))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(context)
    }
}

impl Connected for WatchedStream {
    type ConnectInfo = TcpConnectInfo;

    fn connect_info(&self) -> TcpConnectInfo {
        self.tcp.connect_info()
    }
}

impl fmt::Debug for WatchedStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WatchedStream").field("tcp", &self.tcp).finish_non_exhaustive()
    }
}

/// The bytes that were written and that the peer's host has not acknowledged.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn unacknowledged(tcp: &TcpStream) -> io::Result<u64> {
    use std::os::fd::AsRawFd;

    let mut bytes: libc::c_int = 0;
    // SAFETY: the descriptor is open, and this request writes one int.
    match unsafe { libc::ioctl(tcp.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(bytes.unsigned_abs().into()),
    }
}

/// On other systems, only bytes from the peer show that it is alive.
#[cfg(not(target_os = "linux"))]
fn unacknowledged(_: &TcpStream) -> io::Result<u64> {
    Ok(0)
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpListener,
    };

    use super::*;

    /// The check at which a connection times out, given its totals at each.
    fn times_out_at(totals: impl Fn(u64) -> (u64, u64, u64)) -> Option<u64> {
        let mut silence = Silence::default();
        (1..1000).find(|&check| {
            let (received, written, acknowledged) = totals(check);
            silence.check(Totals { received, written, acknowledged })
        })
    }

    #[test]
    fn a_peer_that_sends_or_drains_a_backlog_is_alive() {
        assert_eq!(times_out_at(|check| (check / 39, 0, 0)), None);
        assert_eq!(times_out_at(|check| (0, 1 << 20, check / 39)), None);
    }

    #[test]
    fn acknowledgements_without_a_backlog_are_no_sign_of_life() {
        assert_eq!(times_out_at(|check| (0, check * 100, check * 100)), Some(40));
        // The latest bytes are always on their way.
        assert_eq!(times_out_at(|check| (0, check * 100, check * 100 - 10)), Some(40));
    }

    #[test]
    fn the_timeout_runs_from_the_last_progress() {
        assert_eq!(times_out_at(|check| (0, 1 << 20, check.min(100))), Some(140));
    }

    #[tokio::test]
    async fn a_silent_peer_fails_a_read_and_a_blocked_write() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let connect = async || {
            let tcp = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            WatchedStream::new(tcp, Duration::from_millis(80))
        };
        assert_eq!(connect().await.read_u8().await.unwrap_err().kind(), ErrorKind::TimedOut);
        let error = connect().await.write_all(&vec![0; 64 << 20]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
    }
}
