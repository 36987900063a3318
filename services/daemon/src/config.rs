//! What the operator decides. The fields are the keys of the configuration file.

use std::{
    collections::BTreeMap,
    env,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use serde::{Deserialize, Deserializer, de};

use crate::{replay::ReplayConfig, ros::RosConfig};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    pub listen: SocketAddr,
    /// Holds the journal and the servers' logs. One daemon uses it at a time.
    pub state_dir: PathBuf,
    /// The folders that requests may start CARLA from. The first is the default.
    pub installs: Vec<PathBuf>,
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
    pub replay: ReplayConfig,
    pub ros: RosConfig,
    /// No daemon will follow this one, so its simulators die with it.
    #[serde(skip)]
    pub ephemeral: bool,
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
    pub leases: usize,
    /// Callers in line for one pool.
    pub waiters: usize,
    /// On one server.
    pub sensors: usize,
    /// Streaming calls that are open at once.
    pub streams: usize,
    pub message_bytes: usize,
    pub upload_bytes: u64,
}

impl Default for Config {
    fn default() -> Self {
        let state_home =
            env::var_os("XDG_STATE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let state_home = state_home.or_else(|| Some(env::home_dir()?.join(".local/state")));
        Self {
            listen: (Ipv4Addr::LOCALHOST, 50051).into(),
            state_dir: state_home.unwrap_or_default().join("carlad"),
            installs: Vec::new(),
            recordings_dir: None,
            run_as: None,
            attach_hosts: Vec::new(),
            advertise_host: None,
            keep_servers: false,
            simulator: SimulatorConfig::default(),
            limits: Limits::default(),
            replay: ReplayConfig::default(),
            ros: RosConfig::default(),
            ephemeral: false,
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
            log_limit_bytes: 16 << 20,
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            servers: 64,
            leases: 1024,
            waiters: 256,
            sensors: 64,
            streams: 256,
            message_bytes: 4 << 20,
            upload_bytes: 16 << 30,
        }
    }
}

impl Config {
    /// Reads a configuration file's text.
    pub fn from_toml(text: &str) -> Result<Self, toml::de::Error> {
        toml::from_str(text)
    }

    /// The host that clients are told to find our simulators on.
    pub(crate) fn simulator_host(&self) -> String {
        self.advertise_host.clone().unwrap_or_else(|| "127.0.0.1".into())
    }
}

pub(crate) fn seconds<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    match f64::deserialize(input)? {
        seconds if seconds > 0.0 && seconds <= 1e8 => Ok(Duration::from_secs_f64(seconds)),
        seconds => Err(de::Error::custom(format!("{seconds} is no number of seconds above 0"))),
    }
}
