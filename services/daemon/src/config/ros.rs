//! The `[ros]` table of the configuration file.

use std::{collections::BTreeMap, env, path::PathBuf, time::Duration};

use serde::Deserialize;

use super::seconds;

const PROBE_NAME: &str = "carlad-ros";
/// The router that CARLA and `rmw_zenoh` dial unless they are told otherwise.
pub(crate) const DEFAULT_ZENOH_ROUTER: &str = "localhost:7447";

/// How the daemon checks ROS 2 topics.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RosConfig {
    /// The `carlad-ros` program. Unset is the one beside the running binary, else on `PATH`.
    pub probe: Option<PathBuf>,
    /// Variables for the probe and the router, on top of the daemon's own.
    pub environment: BTreeMap<String, String>,
    /// How long topics may be missing before a server is DEGRADED.
    #[serde(rename = "timeout_seconds", deserialize_with = "seconds")]
    pub timeout: Duration,
    /// How long the probe listens for other publishers before a simulator is spawned.
    #[serde(rename = "survey_seconds", deserialize_with = "seconds")]
    pub survey: Duration,
    /// `HOST:PORT` of the Zenoh router.
    pub zenoh_router: String,
    /// A program and its arguments, run when no router answers. Empty starts none.
    pub zenoh_router_command: Vec<String>,
}

impl Default for RosConfig {
    fn default() -> Self {
        Self {
            probe: None,
            environment: BTreeMap::new(),
            // Discovery can stall for 3 s, and a large map takes 7 s through a small socket buffer.
            timeout: Duration::from_secs(20),
            survey: Duration::from_secs(1),
            zenoh_router: DEFAULT_ZENOH_ROUTER.into(),
            zenoh_router_command: Vec::new(),
        }
    }
}

impl RosConfig {
    pub(crate) fn probe_program(&self) -> PathBuf {
        let beside_us = || Some(env::current_exe().ok()?.with_file_name(PROBE_NAME));
        (self.probe.clone())
            .or_else(|| beside_us().filter(|path| path.is_file()))
            .unwrap_or_else(|| PROBE_NAME.into())
    }
}
