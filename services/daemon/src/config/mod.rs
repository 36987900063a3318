//! What the operator decides. The fields are the keys of the configuration file.

mod check;
mod file;
mod history;
mod pool;
mod replay;
mod ros;
mod token;

use std::{
    collections::BTreeMap,
    env,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use serde::{Deserialize, Deserializer, de};

pub(crate) use self::{
    file::read_file,
    pool::{PoolConfig, Slot},
    ros::DEFAULT_ZENOH_ROUTER,
    token::TOKEN_VARIABLES,
    token::without_tokens,
};
pub use self::{
    history::HistoryConfig, pool::PrivatePool, replay::ReplayConfig, ros::RosConfig, token::Token,
};
use crate::names::id_in;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    pub listen: SocketAddr,
    /// Serves health alone, in the clear, for probes that speak neither TLS nor tokens.
    pub health_listen: Option<SocketAddr>,
    pub metrics_listen: Option<SocketAddr>,
    /// What leases call this daemon.
    pub name: String,
    /// The bearer token that callers must send. It wins over `token_file`.
    #[serde(skip)]
    pub token: Option<Token>,
    pub token_file: Option<PathBuf>,
    /// A second token, with which callers may look and change nothing. It wins over its file.
    #[serde(skip)]
    pub viewer_token: Option<Token>,
    pub viewer_token_file: Option<PathBuf>,
    /// Allows an address off loopback with neither a token nor mutual TLS.
    pub insecure: bool,
    /// How long a shutdown waits for leases to end by themselves.
    pub drain_seconds: u32,
    /// Holds the journal, the servers' logs and the history. One daemon uses it at a time.
    pub state_dir: PathBuf,
    /// The folders that requests may start CARLA from. The first is the default.
    pub installs: Vec<PathBuf>,
    /// The folders that requests may have the stand-in read maps from.
    pub standin_maps: Vec<PathBuf>,
    /// The recording store. By default it is `recordings` in the state folder.
    pub recordings_dir: Option<PathBuf>,
    /// The user that simulators run as, since CARLA refuses root.
    pub run_as: Option<String>,
    /// Hosts besides loopback that requests may attach to.
    pub attach_hosts: Vec<String>,
    /// The name under which clients reach this host.
    pub advertise_host: Option<String>,
    /// Leaves the simulators running at shutdown, for the next daemon to adopt.
    pub keep_servers: bool,
    pub simulator: SimulatorConfig,
    pub limits: Limits,
    pub history: HistoryConfig,
    pub replay: ReplayConfig,
    pub ros: RosConfig,
    pub(crate) tls: Option<TlsConfig>,
    pub(crate) peers: PeersConfig,
    pub(crate) pools: Vec<PoolConfig>,
    /// No daemon will follow this one, so its simulators die with it.
    #[serde(skip)]
    pub ephemeral: bool,
    /// It serves the user who started it, so requests may name any folder of maps.
    #[serde(skip)]
    pub private: bool,
    /// The stand-in's switches, with their values, that requests may use besides the open ones.
    #[serde(skip)]
    pub allowed_switches: Vec<String>,
    /// The `carlad` binary, which is also the stand-in.
    #[serde(skip)]
    pub program: PathBuf,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SimulatorConfig {
    /// Added to every simulator's command line.
    pub arguments: Vec<String>,
    /// Added to every simulator's environment.
    pub environment: BTreeMap<String, String>,
    #[serde(rename = "start_timeout_seconds", deserialize_with = "seconds")]
    pub start_timeout: Duration,
    #[serde(rename = "probe_interval_seconds", deserialize_with = "seconds")]
    pub probe_interval: Duration,
    #[serde(rename = "unresponsive_after_seconds", deserialize_with = "seconds")]
    pub unresponsive_after: Duration,
    /// How long a silent game thread may still be loading a map.
    #[serde(rename = "hang_grace_seconds", deserialize_with = "seconds")]
    pub hang_grace: Duration,
    /// The wait after each SIGTERM.
    #[serde(rename = "stop_grace_seconds", deserialize_with = "seconds")]
    pub stop_grace: Duration,
    /// The disk that one generation's output may take.
    pub log_limit_bytes: u64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    pub servers: usize,
    /// FAILED servers that stay listed. Beyond that, the oldest is deleted.
    pub failed_servers: usize,
    pub leases: usize,
    /// Callers queued for one pool.
    pub waiters: usize,
    /// On one server.
    pub sensors: usize,
    /// Streaming calls that are open at once.
    pub streams: usize,
    /// Open connections to the API.
    pub connections: usize,
    /// The silence after which a client's connection is closed, which ends its calls.
    #[serde(rename = "client_timeout_seconds", deserialize_with = "seconds")]
    pub client_timeout: Duration,
    pub message_bytes: usize,
    pub upload_bytes: u64,
    /// The most memory that one loop shares with its client. 0 shares none.
    pub shared_memory_bytes: u64,
}

/// PEM files.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TlsConfig {
    pub cert: PathBuf,
    pub key: PathBuf,
    /// Callers must show a certificate that this one signed.
    pub client_ca: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PeersConfig {
    /// `HOST:PORT`. Each address of a host is a peer.
    pub addresses: Vec<String>,
    /// How many peers one round asks.
    pub sample: usize,
    pub tls_ca: Option<PathBuf>,
    pub tls_server_name: Option<String>,
}

impl Default for PeersConfig {
    fn default() -> Self {
        Self { addresses: Vec::new(), sample: 8, tls_ca: None, tls_server_name: None }
    }
}

impl Default for Config {
    fn default() -> Self {
        let state_home =
            env::var_os("XDG_STATE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let state_home = state_home.or_else(|| Some(env::home_dir()?.join(".local/state")));
        Self {
            listen: (Ipv4Addr::LOCALHOST, 50051).into(),
            health_listen: None,
            metrics_listen: None,
            name: host_name(),
            token: None,
            token_file: None,
            viewer_token: None,
            viewer_token_file: None,
            insecure: false,
            drain_seconds: 0,
            state_dir: state_home.unwrap_or_default().join("carlad"),
            installs: Vec::new(),
            standin_maps: Vec::new(),
            recordings_dir: None,
            run_as: None,
            attach_hosts: Vec::new(),
            advertise_host: None,
            keep_servers: false,
            simulator: SimulatorConfig::default(),
            limits: Limits::default(),
            history: HistoryConfig::default(),
            replay: ReplayConfig::default(),
            ros: RosConfig::default(),
            tls: None,
            peers: PeersConfig::default(),
            pools: Vec::new(),
            ephemeral: false,
            private: false,
            allowed_switches: Vec::new(),
            program: env::current_exe().unwrap_or_else(|_| "carlad".into()),
        }
    }
}

impl Default for SimulatorConfig {
    fn default() -> Self {
        Self {
            arguments: Vec::new(),
            environment: BTreeMap::new(),
            start_timeout: Duration::from_secs(300),
            probe_interval: Duration::from_secs(1),
            unresponsive_after: Duration::from_secs(5),
            hang_grace: Duration::from_secs(120),
            stop_grace: Duration::from_secs(5),
            log_limit_bytes: 32 << 20,
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            servers: 64,
            failed_servers: 100,
            leases: 1024,
            waiters: 256,
            sensors: 64,
            streams: 256,
            connections: 2048,
            client_timeout: Duration::from_secs(40),
            message_bytes: 4 << 20,
            upload_bytes: 16 << 30,
            shared_memory_bytes: 256 << 20,
        }
    }
}

impl Config {
    pub fn history_dir(&self) -> PathBuf {
        self.history.dir.clone().unwrap_or_else(|| self.state_dir.join("history"))
    }

    /// The file that a server's simulator writes its output to.
    pub fn log_path(&self, server: &str) -> PathBuf {
        self.state_dir.join("servers").join(id_in("servers", server)).join("output.log")
    }

    /// The same for a daemon that serves one process on loopback. It starts no pool, and keeps its
    /// history where this one would.
    #[must_use]
    pub fn into_private(mut self) -> Self {
        self.history.dir = Some(self.history_dir());
        self.installs.extend(self.pools.iter().filter_map(|pool| pool.install.clone()));
        let Self { name, state_dir, installs, recordings_dir, run_as, attach_hosts, .. } = self;
        let Self { simulator, limits, history, replay, ros, program, .. } = self;
        Self {
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            ephemeral: true,
            private: true,
            name,
            state_dir,
            installs,
            recordings_dir,
            run_as,
            attach_hosts,
            simulator,
            limits,
            history,
            replay,
            ros,
            program,
            ..Self::default()
        }
    }

    pub fn add_pool(&mut self, pool: PrivatePool) {
        self.limits.servers = self.limits.servers.max(pool.size.into());
        self.pools.push(pool.into());
    }

    /// The host that clients are told to find our simulators on.
    pub(crate) fn simulator_host(&self) -> String {
        self.advertise_host.clone().unwrap_or_else(|| match self.listen.ip() {
            ip if ip.is_loopback() => Ipv4Addr::LOCALHOST.to_string(),
            ip if ip.is_unspecified() => host_name(),
            ip => ip.to_string(),
        })
    }

    /// Where clients and peers are told to find this daemon.
    pub(crate) fn advertised_address(&self) -> Option<String> {
        let (host, port) = (self.advertise_host.as_ref()?, self.listen.port());
        Some(if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
    }

    pub(crate) fn pool(&self, name: &str) -> Option<&PoolConfig> {
        self.pools.iter().find(|pool| pool.name == name)
    }
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

fn seconds<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    match f64::deserialize(input)? {
        seconds if seconds > 0.0 && seconds <= 1e8 => Ok(Duration::from_secs_f64(seconds)),
        seconds => Err(de::Error::custom(format!("{seconds} is no number of seconds above 0"))),
    }
}
