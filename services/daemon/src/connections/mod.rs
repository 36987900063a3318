//! Bounds a listener's connections, so that idle ones cannot shut out a caller.
//!
//! At the bound, a new connection takes the place of the one that `state` picks. A connection is
//! also closed if it shows no credentials in time, or if its peer goes silent.

mod state;

use std::{collections::HashMap, convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use carlad_api::{
    v1::ErrorReason,
    watchdog::{Activity, WatchedStream},
};
use futures::{Stream, stream};
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Notify,
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;
use tonic::transport::server::{Connected, TcpConnectInfo, TlsConnectInfo};

pub(crate) use self::state::CallKind;
use self::state::{State, pick_to_close};
use crate::{Error, Limits, Result, descriptors, log_limit};

/// How long a connection may go without credentials or an open call.
const CREDENTIALS_TIMEOUT: Duration = Duration::from_secs(20);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
/// For the health listener, and for the metrics listener.
const MAX_SIDE_CONNECTIONS: usize = 64;

/// The local and the remote address, which is all that a request knows of its connection.
type Addresses = (Option<SocketAddr>, Option<SocketAddr>);

/// The open connections of one listener.
#[derive(Debug)]
pub(crate) struct Connections {
    limit: usize,
    descriptor_share: fn() -> usize,
    client_timeout: Duration,
    open: Mutex<HashMap<Addresses, Arc<Connection>>>,
    one_closed: Notify,
}

#[derive(Debug)]
struct Connection {
    state: Mutex<State>,
    activity: Arc<Activity>,
    evicted: CancellationToken,
}

/// Keeps a connection in the table until it closes.
struct Entry {
    table: Arc<Connections>,
    addresses: Addresses,
    connection: Arc<Connection>,
}

/// Counts as an open call on its connection until it is dropped.
#[derive(Debug)]
pub(crate) struct OpenCall(Arc<Connection>, CallKind);

impl Connections {
    pub(crate) fn for_api(limits: &Limits) -> Arc<Self> {
        Self::new(limits.connections, descriptors::api_connections, limits.client_timeout)
    }

    /// For health or metrics.
    pub(crate) fn for_side_listener(limits: &Limits) -> Arc<Self> {
        Self::new(MAX_SIDE_CONNECTIONS, descriptors::side_connections, limits.client_timeout)
    }

    fn new(limit: usize, descriptor_share: fn() -> usize, client_timeout: Duration) -> Arc<Self> {
        let (open, one_closed) = Default::default();
        Arc::new(Self { limit, descriptor_share, client_timeout, open, one_closed })
    }

    fn limit(&self) -> usize {
        self.limit.min((self.descriptor_share)())
    }

    /// The connections that are let in. The stream neither fails nor ends.
    pub(crate) fn incoming(
        self: &Arc<Self>,
        listener: TcpListener,
    ) -> impl Stream<Item = Result<WatchedStream, Infallible>> + use<> {
        stream::unfold((self.clone(), listener), |(table, listener)| async move {
            Some((Ok(table.accept(&listener).await), (table, listener)))
        })
    }

    async fn accept(self: &Arc<Self>, listener: &TcpListener) -> WatchedStream {
        loop {
            let accepted = listener.accept().await;
            match accepted.and_then(|(tcp, caller)| tcp.set_nodelay(true).map(|()| (tcp, caller))) {
                Ok((tcp, caller)) => {
                    if self.make_room().await {
                        return self.register(tcp);
                    }
                    if log_limit::CONNECTIONS.allows() {
                        let caller = unmapped(caller);
                        tracing::warn!(%caller, "refused a connection, as all have open calls");
                    }
                }
                Err(error) => {
                    if log_limit::CONNECTIONS.allows() {
                        tracing::error!(%error, "cannot accept a connection; trying again");
                    }
                    sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    }

    /// Closes connections until one more fits. Returns false if none may be closed.
    async fn make_room(&self) -> bool {
        loop {
            let one_closed = self.one_closed.notified();
            let limit = self.limit();
            if self.open.lock().len() < limit {
                return true;
            }
            let Some((_, caller)) = self.evict(limit) else { return false };
            if log_limit::CONNECTIONS.allows() {
                let caller = caller.map(tracing::field::display);
                tracing::warn!(caller, limit, "closed an idle connection to make room");
            }
            one_closed.await;
        }
    }

    fn evict(&self, limit: usize) -> Option<Addresses> {
        let open = self.open.lock();
        let states = open.iter().map(|(addresses, connection)| {
            (*addresses, *connection.state.lock(), connection.activity.is_sending())
        });
        let addresses = pick_to_close(states, limit)?;
        open[&addresses].evicted.cancel();
        Some(addresses)
    }

    fn register(self: &Arc<Self>, tcp: TcpStream) -> WatchedStream {
        let addresses = addresses(&tcp.connect_info());
        let mut stream = WatchedStream::new(tcp, self.client_timeout);
        let connection = Arc::new(Connection {
            state: Mutex::new(State::new(Instant::now())),
            activity: stream.activity(),
            evicted: CancellationToken::new(),
        });
        // The same addresses can only belong to a connection that its peer has reset.
        if let Some(stale) = self.open.lock().insert(addresses, connection.clone()) {
            stale.evicted.cancel();
        }
        let entry = Entry { table: self.clone(), addresses, connection };
        let timeout = CREDENTIALS_TIMEOUT.min(self.client_timeout);
        stream.close_when(async move {
            let connection = &entry.connection;
            connection.evicted.run_until_cancelled(connection.overdue(timeout)).await;
            drop(entry);
        });
        stream
    }

    /// Notes a call on the request's connection.
    pub(crate) fn begin_call<B>(
        &self,
        request: &http::Request<B>,
        kind: CallKind,
    ) -> Result<OpenCall> {
        // Held to the end, so that the connection is not evicted meanwhile.
        let open = self.open.lock();
        let connection = tcp_info(request).and_then(|info| open.get(&addresses(info)));
        let connection = connection.filter(|connection| !connection.evicted.is_cancelled());
        let connection = connection.ok_or_else(|| {
            Error::new(ErrorReason::LimitReached, "the connection was closed to make room; retry")
        })?;
        if kind == CallKind::Long && connection.state.lock().long_calls == 0 {
            self.check_long_calls(&open)?;
        }
        connection.state.lock().begin(kind);
        Ok(OpenCall(connection.clone(), kind))
    }

    /// Keeps a quarter of the connections for short calls, such as a release or a stop.
    fn check_long_calls(&self, open: &HashMap<Addresses, Arc<Connection>>) -> Result<()> {
        let limit = self.limit();
        let most = limit - limit / 4;
        let busy = open.values().filter(|connection| connection.state.lock().long_calls > 0);
        if open.len() <= most || busy.count() < most {
            return Ok(());
        }
        let remedy = if limit == self.limit {
            "raise limits.connections"
        } else {
            "start the daemon under a higher 'ulimit -n'"
        };
        let message = format!(
            "{most} connections have a stream open or wait for a server, which is the limit; \
             close one, or {remedy}"
        );
        Err(Error::new(ErrorReason::LimitReached, message))
    }
}

impl Connection {
    /// Completes when it has been idle for `timeout` without ever showing credentials.
    async fn overdue(&self, timeout: Duration) {
        loop {
            let (state, now) = (*self.state.lock(), Instant::now());
            if state.authenticated {
                return std::future::pending().await;
            }
            let deadline = state.idle_since().unwrap_or(now) + timeout;
            if deadline <= now {
                return;
            }
            sleep_until(deadline).await;
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let mut open = self.table.open.lock();
        if open.get(&self.addresses).is_some_and(|listed| Arc::ptr_eq(listed, &self.connection)) {
            open.remove(&self.addresses);
        }
        drop(open);
        self.table.one_closed.notify_waiters();
        if self.connection.activity.has_timed_out() && self.connection.state.lock().authenticated {
            let caller = self.addresses.1.map(tracing::field::display);
            tracing::warn!(caller, "closed a connection after limits.client_timeout_seconds");
        }
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.0.state.lock().end(self.1, Instant::now());
    }
}

/// The TCP connection that a request came on, with or without TLS.
pub(crate) fn tcp_info<B>(request: &http::Request<B>) -> Option<&TcpConnectInfo> {
    let extensions = request.extensions();
    let secured = extensions.get::<TlsConnectInfo<TcpConnectInfo>>().map(TlsConnectInfo::get_ref);
    secured.or(extensions.get())
}

fn addresses(info: &TcpConnectInfo) -> Addresses {
    (info.local_addr(), caller_address(info))
}

pub(crate) fn caller_address(info: &TcpConnectInfo) -> Option<SocketAddr> {
    info.remote_addr().map(unmapped)
}

/// A listener on `[::]` sees an IPv4 caller as `::ffff:a.b.c.d`.
fn unmapped(mut address: SocketAddr) -> SocketAddr {
    address.set_ip(address.ip().to_canonical());
    address
}
