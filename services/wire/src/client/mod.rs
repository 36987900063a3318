mod actors;
mod collision;
mod connection;
mod learn;
mod recorder;
mod subscription;
mod traffic;
mod world;

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;
use tokio::sync::OnceCell;

pub use subscription::{Subscription, WorldFrame, WorldStates};
pub use traffic::TrafficManager;

use crate::rpc::{self, Reply, VoidReply};
use crate::stream::Layout;
use crate::{Dialect, Error, Result};
use connection::Connection;

/// How long a call may take unless [`Client::with_deadline`] says otherwise.
pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(10);

/// The first argument of every call. `true` would ask for a placeholder instead of the outcome.
const META: (bool,) = (false,);

/// A handle to one RPC connection. Clones share it, and it closes with the last of them.
///
/// Calls are pipelined, and the simulator may run concurrent ones in any order. Dropping a call's
/// future is safe, though the simulator may still run the call. The client never reconnects.
#[derive(Clone, Debug)]
pub struct Client {
    shared: Arc<Shared>,
    deadline: Option<Duration>,
}

#[derive(Debug)]
struct Shared {
    peer: SocketAddr,
    connection: Connection,
    /// The dialect as learnt from calls.
    dialect: OnceCell<Dialect>,
    /// The stream layout as learnt from a world state.
    layout: OnceLock<Layout>,
}

impl Client {
    /// Opens the connection, within [`DEFAULT_DEADLINE`]. Nothing is sent yet.
    pub async fn connect(peer: SocketAddr) -> Result<Self> {
        let connection = Connection::new(connection::open_socket(peer, DEFAULT_DEADLINE).await?);
        let shared = Shared { peer, connection, dialect: OnceCell::new(), layout: OnceLock::new() };
        Ok(Self { shared: Arc::new(shared), deadline: Some(DEFAULT_DEADLINE) })
    }

    /// A handle to the same connection on which each call may take this long.
    #[must_use]
    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { shared: self.shared.clone(), deadline: Some(deadline) }
    }

    /// A handle whose calls wait until they are answered or the connection closes.
    #[must_use]
    pub fn without_deadline(&self) -> Self {
        Self { shared: self.shared.clone(), deadline: None }
    }

    pub fn peer(&self) -> SocketAddr {
        self.shared.peer
    }

    /// Waits for the connection to end, and says why it did.
    pub async fn closed(&self) -> String {
        self.shared.connection.closed().await
    }

    pub fn is_closed(&self) -> bool {
        self.shared.connection.is_closed()
    }

    /// Ends the connection for every clone. Subscriptions have their own and go on.
    pub fn close(&self) {
        self.shared.connection.close();
    }

    async fn within_deadline<T>(
        &self,
        method: &'static str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Some(after) = self.deadline else { return work.await };
        tokio::time::timeout(after, work).await.map_err(|_| Error::Timeout { method, after })?
    }

    /// `params` is a tuple that starts with [`META`].
    async fn call_raw<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: impl Serialize,
    ) -> Result<T> {
        let result = self.within_deadline(method, self.shared.connection.call(method, params));
        rpc::decode_framed(&result.await?)
            .map_err(|source| Error::Undecodable { what: method, source })
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: impl Serialize,
    ) -> Result<T> {
        let Reply(outcome) = self.call_raw(method, params).await?;
        outcome.map_err(|message| Error::Refused { method, message })
    }

    async fn call_void(&self, method: &'static str, params: impl Serialize) -> Result<()> {
        let VoidReply(outcome) = self.call_raw(method, params).await?;
        outcome.map_err(|message| Error::Refused { method, message })
    }

    /// For text that quotes files, where the simulator passes on bytes that need not be UTF-8.
    async fn call_text(&self, method: &'static str, params: impl Serialize) -> Result<String> {
        let bytes: ByteBuf = self.call(method, params).await?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
