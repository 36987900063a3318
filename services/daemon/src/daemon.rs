//! The parts of a running daemon, from recovery to shutdown.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures::{Stream, stream};
use tokio_stream::wrappers::WatchStream;
use tokio_util::sync::CancellationToken;

use crate::{
    Config, Error, Result,
    journal::Journal,
    lease::{Lease, Leases, Visit},
    metrics::Metrics,
    pool::Pools,
    replay::Replays,
    sensor::Sensors,
    server::Servers,
    simulator::Simulator,
    store::Store,
};

#[derive(Debug)]
pub(crate) struct Daemon {
    pub config: Arc<Config>,
    pub servers: Arc<Servers>,
    pub leases: Leases,
    pub pools: Pools,
    pub metrics: Arc<Metrics>,
    pub store: Store,
    pub replays: Replays,
    pub sensors: Sensors,
    /// Cancelled when the work is wound up, to end the calls that are still open.
    pub closed: CancellationToken,
}

/// A world that the caller may change for as long as this is kept.
#[derive(Debug)]
pub(crate) struct Access {
    pub simulator: Arc<Simulator>,
    pub lease: Option<Arc<Lease>>,
    _visit: Option<Arc<Visit>>,
}

impl Daemon {
    /// Opens the state folder, and takes over what an earlier daemon left in it.
    pub(crate) async fn open(mut config: Config) -> Result<Self> {
        let folder = &config.state_dir;
        config.state_dir = make_state_folder(folder)
            .map_err(|error| Error::storage(format_args!("make {}", folder.display()), &error))?;
        let config = Arc::new(config);
        let journal = Arc::new(Journal::open(&config.state_dir)?);
        let servers = Arc::new(Servers::recover(config.clone(), journal.clone())?);
        let metrics = Arc::new(Metrics::default());
        let leases =
            Leases::recover(config.clone(), journal.clone(), servers.clone(), metrics.clone())
                .await?;
        let replays = Replays::recover(journal.clone(), &servers)?;
        let store = Store::recover(&config, journal, &servers, &leases)?;
        Ok(Self {
            pools: Pools::new(&config),
            metrics,
            config,
            servers,
            leases,
            store,
            replays,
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
            let _visit = Some(self.leases.visit(&simulator)?);
            return Ok(Access { simulator, lease: None, _visit });
        }
        let lease = self.leases.active(lease)?;
        if !server.is_empty() && self.servers.get(server)?.id != lease.server.id {
            let (name, held) = (lease.name(), &lease.simulator.name);
            return Err(Error::invalid(format!("{name} is on {held}, not on {server}")));
        }
        Ok(Access { simulator: lease.simulator.clone(), lease: Some(lease), _visit: None })
    }

    /// Yields at once, and after each change of a server or of the leases.
    pub(crate) fn changes(&self) -> impl Stream<Item = ()> + Unpin + use<> {
        let servers = WatchStream::new(self.servers.changes());
        stream::select(servers, WatchStream::from_changes(self.leases.changes()))
    }

    /// Takes no new lease, and waits for the current ones as long as is configured.
    pub(crate) async fn drain(&self) {
        self.leases.close();
        let seconds = self.config.drain_seconds;
        if seconds == 0 {
            return;
        }
        tracing::info!(seconds, "draining; a second signal ends the wait");
        let limit = Duration::from_secs(seconds.into());
        if tokio::time::timeout(limit, self.leases.drained()).await.is_err() {
            tracing::warn!("the time to drain is up; ending the leases that are left");
        }
    }

    pub(crate) async fn shutdown(&self) {
        self.leases.shutdown().await;
        self.servers.shutdown().await;
        self.closed.cancel();
    }
}

/// Others may pass through it, as a simulator's user must reach the recordings, but read nothing.
fn make_state_folder(folder: &Path) -> io::Result<PathBuf> {
    let restrict = |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode));
    if !folder.exists() {
        fs::create_dir_all(folder)?;
        restrict(folder, 0o711)?;
    }
    let logs = folder.join("servers");
    fs::create_dir_all(&logs)?;
    restrict(&logs, 0o700)?;
    // SQLite gives its other files the mode of the database.
    for path in ["journal.sqlite", "lock"].map(|name| folder.join(name)) {
        File::options().create(true).append(true).open(&path)?;
        restrict(&path, 0o600)?;
    }
    folder.canonicalize()
}
