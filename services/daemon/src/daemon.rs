//! The parts of a running daemon, from recovery to shutdown.

use std::{sync::Arc, time::Duration};

use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::{
    Config, Error, Result,
    channel::Tickets,
    counters::Counters,
    history::History,
    journal::Journal,
    lease::Leases,
    pool::Pools,
    recorder::Recorders,
    replay::Replays,
    sensor::Sensors,
    server::Servers,
    store::{Store, make_state_folder},
};

#[derive(Debug)]
pub(crate) struct Daemon {
    pub config: Arc<Config>,
    pub servers: Arc<Servers>,
    pub leases: Leases,
    pub pools: Pools,
    pub counters: Arc<Counters>,
    pub history: History,
    pub store: Arc<Store>,
    pub recorders: Recorders,
    pub replays: Replays,
    pub sensors: Sensors,
    pub tickets: Arc<Tickets>,
    /// Cancelled when the work is wound up, to end the calls that are still open.
    pub closed: CancellationToken,
    journal: Arc<Journal>,
}

impl Daemon {
    /// Opens the state folder, and takes over what an earlier daemon left in it.
    pub(crate) async fn open(mut config: Config) -> Result<Self> {
        let folder = &config.state_dir;
        config.state_dir = make_state_folder(&config)
            .map_err(|error| Error::storage(format_args!("make {}", folder.display()), &error))?;
        let config = Arc::new(config);
        let state_dir = config.state_dir.clone();
        let journal = spawn_blocking(move || Journal::open(&state_dir)).await??;
        let servers = Arc::new(Servers::new(config.clone(), journal.clone())?);
        let store = Arc::new(Store::open(&config, servers.launcher().run_as())?);
        let counters = Arc::new(Counters::new(config.pools.iter().map(|pool| pool.name.as_str())));
        let leases =
            Leases::new(config.clone(), journal.clone(), servers.clone(), counters.clone());
        let daemon = Self {
            pools: Pools::new(config.clone(), servers.clone(), leases.clone(), counters.clone()),
            replays: Replays::new(config.clone(), journal.clone(), leases.clone(), store.clone()),
            recorders: Recorders::new(
                journal.clone(),
                servers.clone(),
                leases.clone(),
                store.clone(),
            ),
            sensors: Sensors::new(config.limits.sensors),
            history: servers.history().clone(),
            tickets: Arc::default(),
            closed: CancellationToken::new(),
            config,
            journal,
            servers,
            leases,
            counters,
            store,
        };
        daemon.recover().await.map(|()| daemon)
    }

    /// Nothing acts until every layer has its rows back, so that each teardown is complete.
    async fn recover(&self) -> Result<()> {
        self.servers.recover().await?;
        self.leases.recover();
        self.replays.recover(&self.servers);
        self.recorders.recover();
        self.leases.resume();
        self.servers.resume();
        self.journal.flush().await;
        Ok(())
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

    pub(crate) async fn shutdown(&self) -> Result<()> {
        self.leases.shutdown().await;
        let stopped = self.servers.shutdown().await;
        self.journal.flush().await;
        self.closed.cancel();
        stopped
    }
}
