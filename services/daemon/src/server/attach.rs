//! Keeps an attach from giving a simulator a second name, or from dialling a port that harms it.
//!
//! A second name would get round the first one's leases. A connection to a simulator's third port
//! turns its world synchronous, so that check is made without connecting.

use std::{
    net::{SocketAddr, UdpSocket},
    sync::Arc,
    time::Duration,
};

use carlad_api::v1::ErrorReason;
use futures::future::join_all;
use tokio::task::spawn_blocking;

use super::{Context, Server};
use crate::{Error, Result, simulator::Simulator};

/// A simulator that takes longer to answer is not the one that has just answered the attach.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

impl Context {
    /// Refuses an address that is not a simulator's RPC port, as far as that can be told.
    pub(super) async fn check_attach_address(&self, address: SocketAddr) -> Result<()> {
        let port = address.port();
        let mut rpc_port = None;
        // Only an address of this host can be bound.
        if UdpSocket::bind((address.ip(), 0)).is_ok() {
            if let Some(holder) = self.launcher.ports().holder(port) {
                return Err(second_name(&format!("port {port}"), &holder));
            }
            rpc_port = spawn_blocking(move || carlad_launch::rpc_port_of(port))
                .await?
                .map_err(|error| Error::storage("read /proc", &error))?;
        }
        let rpc_port = rpc_port.or_else(|| {
            let clients = self.simulators().into_iter().filter_map(|(_, it)| it.client().ok());
            let peers = clients.map(|client| client.peer()).filter(|it| it.ip() == address.ip());
            peers
                .map(|peer| peer.port())
                .find(|first| matches!(port.checked_sub(*first), Some(1 | 2)))
        });
        let Some(rpc_port) = rpc_port.filter(|rpc_port| *rpc_port != port) else { return Ok(()) };
        let message = format!(
            "port {port} is not the first of its simulator's three, and a connection to it can \
             freeze that world; attach to port {rpc_port}"
        );
        Err(Error::new(ErrorReason::PortUnavailable, message))
    }

    /// Refuses a simulator that another server already stands for. CARLA draws each episode's id at
    /// random, so the id tells a simulator by whatever address it is reached.
    pub(super) async fn check_identity(&self, simulator: &Simulator) -> Result<()> {
        let _one_at_a_time = self.identifying.lock().await;
        loop {
            let episode = simulator.current_episode().await?.id;
            let mut others = self.simulators();
            others.retain(|(_, other)| other.is_identified());
            let ask = |(server, other): (Arc<Server>, Arc<Simulator>)| async move {
                let client = other.client().ok()?.with_deadline(ANSWER_TIMEOUT);
                (client.episode_info().await.ok()?.id == episode).then_some(server)
            };
            if let Some(twin) =
                join_all(others.into_iter().map(ask)).await.into_iter().flatten().next()
            {
                return Err(second_name("this simulator", &twin.id));
            }
            // A map load in between would have hidden a match.
            if simulator.current_episode().await?.id == episode {
                simulator.set_identified();
                return Ok(());
            }
        }
    }

    fn simulators(&self) -> Vec<(Arc<Server>, Arc<Simulator>)> {
        let servers: Vec<_> = self.table.lock().servers.values().cloned().collect();
        let running = |server: Arc<Server>| {
            let simulator = server.status.borrow().simulator.clone()?;
            Some((server, simulator))
        };
        servers.into_iter().filter_map(running).collect()
    }
}

pub(super) fn second_name(what: &str, holder: &str) -> Error {
    let message = format!("{what} belongs to server {holder:?}; use it by that name");
    Error::new(ErrorReason::PortUnavailable, message)
}
