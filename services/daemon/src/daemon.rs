//! The parts of a running daemon, from recovery to shutdown.

use std::{fs, sync::Arc};

use tokio_util::sync::CancellationToken;

use crate::{
    Config, Error, Result,
    journal::Journal,
    lease::{Lease, Leases},
    replay::Replays,
    sensor::Sensors,
    server::Servers,
    simulator::Simulator,
    store::Store,
};

#[derive(Debug)]
pub(crate) struct Daemon {
    pub config: Arc<Config>,
    pub servers: Servers,
    pub leases: Leases,
    pub store: Store,
    pub replays: Replays,
    pub sensors: Sensors,
    /// Cancelled when the work is wound up, to end the calls that are still open.
    pub closed: CancellationToken,
}

/// A world that the caller may change.
#[derive(Debug)]
pub(crate) struct Access {
    pub simulator: Arc<Simulator>,
    pub lease: Option<Arc<Lease>>,
}

impl Daemon {
    /// Opens the state folder, and takes over what an earlier daemon left in it.
    pub(crate) async fn open(mut config: Config) -> Result<Self> {
        let folder = &config.state_dir;
        config.state_dir = (fs::create_dir_all(folder).and_then(|()| folder.canonicalize()))
            .map_err(|error| Error::storage(format_args!("make {}", folder.display()), &error))?;
        let config = Arc::new(config);
        let journal = Arc::new(Journal::open(&config.state_dir)?);
        let servers = Servers::recover(config.clone(), journal.clone())?;
        let leases = Leases::recover(config.clone(), journal, &servers).await?;
        let store = Store::open(&config, servers.launcher().run_as())?;
        Ok(Self {
            config,
            servers,
            leases,
            store,
            replays: Replays::default(),
            sensors: Sensors::default(),
            closed: CancellationToken::new(),
        })
    }

    /// The world of a server, to read.
    pub(crate) fn simulator(&self, server: &str) -> Result<Arc<Simulator>> {
        self.servers.get(server)?.simulator()
    }

    /// The world that a request names by its server, by a lease, or by both.
    pub(crate) fn access(&self, server: &str, lease: &str) -> Result<Access> {
        if lease.is_empty() {
            let simulator = self.simulator(server)?;
            self.leases.check_open(&simulator)?;
            return Ok(Access { simulator, lease: None });
        }
        let lease = self.leases.active(lease)?;
        if !server.is_empty() && self.servers.get(server)?.id != lease.server.id {
            let (name, held) = (lease.name(), &lease.simulator.name);
            return Err(Error::invalid(format!("{name} is on {held}, not on {server}")));
        }
        Ok(Access { simulator: lease.simulator.clone(), lease: Some(lease) })
    }

    pub(crate) async fn shutdown(&self) {
        self.leases.shutdown().await;
        self.servers.shutdown().await;
        self.closed.cancel();
    }
}
