//! The Traffic Manager, which runs inside a client, and the simulator's list of them.

use std::net::SocketAddr;

use super::connection::{Connection, open_socket};
use super::{Client, DEFAULT_DEADLINE, META};
use crate::Result;

/// A connection to a Traffic Manager's own RPC port.
#[derive(Debug)]
pub struct TrafficManager(Connection);

impl TrafficManager {
    /// The port that the official client uses unless it is given another.
    pub const DEFAULT_PORT: u16 = 8000;

    /// Opens the connection, within [`DEFAULT_DEADLINE`]. Nothing is sent yet.
    pub async fn connect(address: SocketAddr) -> Result<Self> {
        Ok(Self(Connection::new(open_socket(address, DEFAULT_DEADLINE).await?)))
    }

    /// In synchronous mode, has it plan from the last frame that its client received, and waits
    /// with no deadline until the simulator has its controls. In asynchronous mode it does nothing.
    pub async fn tick(&self) -> Result<()> {
        // Unlike the simulator's calls, it takes no metadata.
        self.0.call("synchronous_tick", [(); 0]).await.map(drop)
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

impl Client {
    /// The host that a Traffic Manager on this port has registered. The entry outlasts map loads and
    /// the death of its process. One whose host has no default route registers under the port 0.
    pub async fn traffic_manager_host(&self, port: u16) -> Result<Option<String>> {
        if !self.call("is_traffic_manager_running", (META, port)).await? {
            return Ok(None);
        }
        let (host, _): (String, u16) =
            self.call("get_traffic_manager_running", (META, port)).await?;
        Ok(Some(host))
    }

    /// Takes a Traffic Manager off the simulator's list, and returns whether it was there.
    pub async fn unregister_traffic_manager(&self, port: u16) -> Result<bool> {
        self.call("destroy_traffic_manager", (META, port)).await
    }
}
