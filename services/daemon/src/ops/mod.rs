//! Operations that join features, as methods of the daemon. They take typed inputs, not requests.

mod capture;
mod play;
mod record;
mod sensors;
mod servers;
mod view;
mod warnings;
pub(crate) mod world;

use std::sync::Arc;

use tracing::Instrument;

pub(crate) use self::{capture::Capture, play::Play, sensors::SensorSource};
use crate::{
    Error, Result,
    daemon::Daemon,
    lease::{Guard, Lease},
    server::Server,
    simulator::Simulator,
};

/// A world, named by its server, by a lease, or by both. An empty name is none.
#[derive(Clone, Debug, Default)]
pub(crate) struct WorldName {
    pub server: String,
    pub lease: String,
}

impl Daemon {
    /// The world of a server, to read.
    pub(crate) fn simulator(&self, server: &str) -> Result<Arc<Simulator>> {
        self.servers.get(server)?.simulator()
    }

    /// The named server, and the lease if one is named.
    pub(crate) fn resolve(&self, world: &WorldName) -> Result<(Arc<Server>, Option<Arc<Lease>>)> {
        if world.lease.is_empty() {
            return Ok((self.servers.get(&world.server)?, None));
        }
        let lease = self.leases.active(&world.lease)?;
        if !world.server.is_empty() && self.servers.get(&world.server)?.id != lease.server.id {
            let (name, held, named) = (lease.name(), &lease.simulator.name, &world.server);
            return Err(Error::invalid(format!("{name} is on {held}, not on {named}")));
        }
        Ok((lease.server.clone(), Some(lease)))
    }

    /// Admits a change to a world, under its lease or without one.
    pub(crate) async fn guard(&self, world: &WorldName) -> Result<Guard> {
        match self.resolve(world)? {
            (_, Some(lease)) => lease.guard().await,
            (server, None) => self.leases.unleased_guard(&server.simulator()?),
        }
    }

    /// Admits a change that needs a lease.
    pub(crate) async fn lease_guard(&self, lease: &str) -> Result<Guard> {
        self.active_lease(lease).await?.guard().await
    }

    /// A lease that is in force. The error for one that a crash has ended has the diagnosis.
    pub(crate) async fn active_lease(&self, name: &str) -> Result<Arc<Lease>> {
        match self.leases.active(name) {
            Err(error) => Err(self.leases.diagnosed(name, error).await),
            active => active,
        }
    }
}

/// Runs work to its end even if the caller goes away. Work that holds a guard needs that.
pub(crate) async fn uncancelled<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work.in_current_span()).await?
}
