//! The daemon's link to one generation of a simulator, shared by everything that uses its world.

mod actors;
mod blueprints;
mod clock;
mod episode;
mod errors;
mod feed;
mod maps;
mod reader;
mod retry;
mod roads;
mod subscriptions;

use std::{
    net::SocketAddr,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
    time::Duration,
};

use carlad_api::v1::{self, ErrorReason};
use carlad_wire::{Client, Definition, Dialect};
use tokio::{
    net::lookup_host,
    sync::{OnceCell, watch},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) use self::{
    clock::{Runs, held_by_another},
    episode::{AfterLoad, Episode},
    feed::WorldFeed,
    maps::layered_map_warning,
    reader::ReadClient,
    roads::read_roads_file,
};
use crate::{Error, Result};

/// The first spawn of a blueprint loads its assets, which takes a real CARLA many seconds.
const CALL_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) enum Origin {
    Launched { renders: bool },
    Attached(v1::AttachServerRequest),
}

impl Origin {
    pub(crate) fn renders(&self) -> bool {
        match self {
            Self::Launched { renders } => *renders,
            Self::Attached(request) => !request.nullrhi,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Simulator {
    /// `servers/ID`.
    pub name: String,
    pub generation: u64,
    origin: Origin,
    /// Whether it is known to be no other server's simulator.
    identified: AtomicBool,
    host: String,
    port: u16,
    /// Only the server's monitor connects.
    link: watch::Sender<Option<Client>>,
    build: OnceLock<(String, Dialect)>,
    definitions: OnceCell<Vec<Definition>>,
    episode: watch::Sender<Episode>,
    map_loads: AtomicU32,
    /// Whether a load lost its connection, and the simulator has not answered since.
    load_was_cut: AtomicBool,
    has_run_command: AtomicBool,
    highest_actor_id: AtomicU32,
    feed: feed::Slot,
    roads: roads::RoadsCache,
    closing: CancellationToken,
    cleanups: TaskTracker,
    end: watch::Sender<Option<Error>>,
}

impl Simulator {
    pub(crate) fn new(view: &v1::Server, origin: Origin) -> Self {
        let endpoint = view.endpoint.clone().unwrap_or_default();
        Self {
            name: view.name.clone(),
            generation: view.generation,
            identified: AtomicBool::new(matches!(origin, Origin::Launched { .. })),
            host: match origin {
                Origin::Launched { .. } => "127.0.0.1".into(),
                Origin::Attached(_) => endpoint.host,
            },
            port: endpoint.rpc_port as u16,
            origin,
            link: watch::Sender::default(),
            build: OnceLock::new(),
            definitions: OnceCell::new(),
            episode: watch::Sender::default(),
            map_loads: AtomicU32::default(),
            load_was_cut: AtomicBool::default(),
            has_run_command: AtomicBool::default(),
            highest_actor_id: AtomicU32::default(),
            feed: feed::Slot::default(),
            roads: roads::RoadsCache::default(),
            closing: CancellationToken::new(),
            cleanups: TaskTracker::new(),
            end: watch::Sender::default(),
        }
    }

    pub(crate) fn origin(&self) -> &Origin {
        &self.origin
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    pub(crate) fn is_launched(&self) -> bool {
        matches!(self.origin, Origin::Launched { .. })
    }

    pub(crate) fn is_identified(&self) -> bool {
        self.identified.load(Ordering::Relaxed)
    }

    pub(crate) fn set_identified(&self) {
        self.identified.store(true, Ordering::Relaxed);
    }

    /// Notes that a holder runs a command on a simulator that carlad started. A hang then ends this
    /// generation, also where no restart would follow.
    pub(crate) fn note_command(&self) {
        self.has_run_command.store(self.is_launched(), Ordering::Relaxed);
    }

    pub(crate) fn has_run_command(&self) -> bool {
        self.has_run_command.load(Ordering::Relaxed)
    }

    /// `HOST:PORT`, as it was given.
    pub(crate) fn address(&self) -> String {
        let host = if self.host == "localhost" { "127.0.0.1" } else { &self.host };
        format!("{}:{}", host.to_ascii_lowercase(), self.port)
    }

    /// The one RPC connection, to read. Ask anew for each piece of work, as a lost one is replaced.
    pub(crate) fn client(&self) -> Result<ReadClient> {
        self.unguarded_client().map(ReadClient)
    }

    /// The connection with the calls that change a world. It is for the lease guard, and for the
    /// server's supervisor before the first lease and after the last.
    pub(crate) fn unguarded_client(&self) -> Result<Client> {
        if let Some(end) = self.end.borrow().clone() {
            return Err(end);
        }
        self.link.borrow().clone().filter(|client| !client.is_closed()).ok_or_else(|| {
            let message = format!("carlad has no connection to {}; retry shortly", self.name);
            Error::new(ErrorReason::SimulatorUnreachable, message)
        })
    }

    pub(crate) async fn resolve(&self) -> Result<SocketAddr> {
        let Self { host, port, .. } = self;
        let unknown = |cause: &dyn std::fmt::Display| {
            Error::new(ErrorReason::SimulatorUnreachable, format!("cannot look up {host}: {cause}"))
        };
        let addresses =
            lookup_host((host.as_str(), *port)).await.map_err(|error| unknown(&error))?;
        // CARLA listens on IPv4 alone.
        let address = addresses.min_by_key(|address| address.is_ipv6());
        address.ok_or_else(|| unknown(&"it has no address"))
    }

    pub(crate) async fn connect(&self, address: SocketAddr) -> Result<()> {
        let client = Client::connect(address).await?;
        self.link.send_replace(Some(client.with_deadline(CALL_DEADLINE)));
        Ok(())
    }

    /// Waits until there is a connection, or there never will be one.
    pub(crate) async fn connected(&self) {
        let mut link = self.link.subscribe();
        tokio::select! {
            _ = link.wait_for(|link| link.as_ref().is_some_and(|client| !client.is_closed())) => {}
            _ = self.ended() => {}
        }
    }

    pub(crate) async fn disconnected(&self) {
        if let Ok(client) = self.unguarded_client() {
            client.closed().await;
        }
    }

    pub(crate) fn disconnect(&self) {
        if let Ok(client) = self.unguarded_client() {
            client.close();
        }
    }

    /// Learns which build this is.
    pub(crate) async fn learn(&self) -> Result<()> {
        let client = self.client()?.without_deadline();
        let (version, dialect) = tokio::try_join!(client.version(), client.dialect())?;
        self.build.get_or_init(|| (version, dialect));
        Ok(())
    }

    pub(crate) fn capabilities(&self) -> v1::Capabilities {
        let Some((version, dialect)) = self.build.get() else { return v1::Capabilities::default() };
        v1::Capabilities {
            version: version.clone(),
            dialect: dialect.name().into(),
            experimental: dialect.is_experimental(),
            cameras: self.origin.renders(),
            replay_weather: dialect.replays_weather(),
            map_override: dialect.overrides_replay_map(),
        }
    }

    /// Runs work that a stop waits for. It should finish once [`Self::closing`] returns.
    pub(crate) fn spawn_cleanup(self: &Arc<Self>, work: impl Future<Output = ()> + Send + 'static) {
        self.cleanups.spawn(work);
    }

    /// Waits until the server is about to stop, or has ended.
    pub(crate) async fn closing(&self) {
        self.closing.cancelled().await;
    }

    /// Waits until this generation is over, and says why.
    pub(crate) async fn ended(&self) -> Error {
        let mut end = self.end.subscribe();
        let reason = end.wait_for(Option::is_some).await.ok().and_then(|end| end.clone());
        reason.unwrap_or_else(Error::shutting_down)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.end.borrow().is_some()
    }

    /// The error of a call that the server's stop or end cut short.
    pub(crate) fn closing_error(&self) -> Error {
        self.end.borrow().clone().unwrap_or_else(|| {
            let message = format!("generation {} of {} was stopped", self.generation, self.name);
            Error::new(ErrorReason::StaleGeneration, message)
        })
    }

    /// Begins the stop, and gives the wait for the work of [`Self::spawn_cleanup`].
    pub(crate) fn close(&self) -> impl Future<Output = ()> {
        self.closing.cancel();
        self.cleanups.close();
        self.cleanups.wait()
    }

    pub(crate) fn end(&self, reason: Error) {
        self.end.send_replace(Some(reason));
        self.closing.cancel();
        if let Some(client) = self.link.send_replace(None) {
            client.close();
        }
    }
}
