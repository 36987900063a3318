//! The `[ros]` table of the configuration file.

use std::{collections::BTreeMap, env, num::NonZeroU32, path::PathBuf, time::Duration};

use serde::Deserialize;

const PROBE_NAME: &str = "carlad-ros";
/// The router that CARLA and `rmw_zenoh` dial unless they are told otherwise.
pub(super) const DEFAULT_ZENOH_ROUTER: &str = "localhost:7447";
/// Discovery can stall for 3 s, and a large map takes up to 7 s through a small socket buffer.
const DEFAULT_TIMEOUT_SECONDS: u32 = 20;

/// How the daemon checks ROS 2 topics.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RosConfig {
    /// The `carlad-ros` program. Unset is the one beside the running binary, else on `PATH`.
    pub probe: Option<PathBuf>,
    /// Variables for the probe and the router, on top of the daemon's own.
    pub environment: BTreeMap<String, String>,
    /// How long topics may be missing before a server is DEGRADED. Unset is 20.
    pub timeout_seconds: Option<NonZeroU32>,
    /// `HOST:PORT` of the Zenoh router. Unset is `localhost:7447`.
    pub zenoh_router: Option<String>,
    /// A program and its arguments, run when no router answers. Empty starts none.
    pub zenoh_router_command: Vec<String>,
}

impl RosConfig {
    pub(super) fn probe_program(&self) -> PathBuf {
        let beside_us = || Some(env::current_exe().ok()?.with_file_name(PROBE_NAME));
        (self.probe.clone())
            .or_else(|| beside_us().filter(|path| path.is_file()))
            .unwrap_or_else(|| PROBE_NAME.into())
    }

    pub(super) fn timeout(&self) -> Duration {
        let seconds = self.timeout_seconds.map_or(DEFAULT_TIMEOUT_SECONDS, NonZeroU32::get);
        Duration::from_secs(seconds.into())
    }

    pub(super) fn router_address(&self) -> &str {
        self.zenoh_router.as_deref().unwrap_or(DEFAULT_ZENOH_ROUTER)
    }
}
