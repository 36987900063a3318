//! A server's middleware and domain, and the variables that a subscriber needs for them.

use std::collections::BTreeMap;

use carlad_api::v1::ros_spec::Rmw;

use crate::config::{DEFAULT_ZENOH_ROUTER, RosConfig};
use crate::names::is_loopback;

const FAST_DDS: &str = "rmw_fastrtps_cpp";
const CYCLONE_DDS: &str = "rmw_cyclonedds_cpp";
const ZENOH: &str = "rmw_zenoh_cpp";

/// A middleware and a domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Network {
    pub rmw: Rmw,
    pub domain_id: u32,
}

impl Network {
    /// Where CARLA's releases publish, whatever their flags say.
    pub const RELEASES: Self = Self { rmw: Rmw::Fastdds, domain_id: 0 };

    pub fn new(rmw: Rmw, domain_id: u32) -> Self {
        Self { rmw: if rmw == Rmw::Unspecified { Rmw::Fastdds } else { rmw }, domain_id }
    }

    /// The RMW packages that can read it, best first. The two DDS read each other.
    pub fn readers(self) -> &'static [&'static str] {
        match self.rmw {
            Rmw::Unspecified | Rmw::Fastdds => &[FAST_DDS, CYCLONE_DDS],
            Rmw::Cyclonedds => &[CYCLONE_DDS, FAST_DDS],
            Rmw::Zenoh => &[ZENOH],
        }
    }

    /// Whether a probe here also sees a release, which ignores the middleware and domain flags.
    pub fn sees_releases(self) -> bool {
        self.domain_id == 0 && self.rmw != Rmw::Zenoh
    }

    /// What a subscriber needs, also as another user or on another host.
    pub fn subscriber_environment(
        self,
        config: &RosConfig,
        hosts: &Hosts,
    ) -> BTreeMap<String, String> {
        let mut variables = self.environment(config);
        let mut set = |name: &str, value: String| variables.insert(name.into(), value);
        if self.rmw == Rmw::Fastdds {
            // Shared memory finds a publisher of another user or container, but carries no data.
            set("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4".into());
        }
        if self.rmw != Rmw::Zenoh {
            let peer = [&hosts.simulator, &hosts.daemon].into_iter().find(|it| !is_loopback(it));
            peer.and_then(|host| set("ROS_STATIC_PEERS", host.clone()));
        } else if let Some(router) = router_from_outside(&config.zenoh_router, &hosts.daemon) {
            // Zenoh's peers exchange data directly, and CARLA listens only on its own host.
            set("ZENOH_CONFIG_OVERRIDE", format!("mode=\"client\";{}", endpoints(&router)));
        }
        variables
    }

    /// What the probe needs.
    pub fn environment(self, config: &RosConfig) -> BTreeMap<String, String> {
        let mut variables = self.router_override(config);
        variables.insert("ROS_DOMAIN_ID".into(), self.domain_id.to_string());
        variables.insert("RMW_IMPLEMENTATION".into(), self.readers()[0].into());
        variables
    }

    /// Points Zenoh peers, CARLA among them, at a router other than the usual one.
    pub fn router_override(self, config: &RosConfig) -> BTreeMap<String, String> {
        let address = &config.zenoh_router;
        if self.rmw != Rmw::Zenoh || address == DEFAULT_ZENOH_ROUTER {
            return BTreeMap::new();
        }
        [("ZENOH_CONFIG_OVERRIDE".into(), endpoints(address))].into()
    }
}

/// The hosts as a client names them.
#[derive(Clone, Debug)]
pub(super) struct Hosts {
    pub daemon: String,
    pub simulator: String,
}

fn endpoints(router: &str) -> String {
    format!("connect/endpoints={}", serde_json::json!([format!("tcp/{router}")]))
}

/// The router's address for another host, or `None` if only this host is served.
fn router_from_outside(router: &str, daemon_host: &str) -> Option<String> {
    let (host, port) = router.rsplit_once(':')?;
    match (is_loopback(host), is_loopback(daemon_host)) {
        (false, _) => Some(router.into()),
        (true, true) => None,
        (true, false) if daemon_host.contains(':') => Some(format!("[{daemon_host}]:{port}")),
        (true, false) => Some(format!("{daemon_host}:{port}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variable(rmw: Rmw, router: &str, [daemon, simulator]: [&str; 2], name: &str) -> String {
        let config = RosConfig { zenoh_router: router.into(), ..RosConfig::default() };
        let hosts = Hosts { daemon: daemon.into(), simulator: simulator.into() };
        let mut variables = Network::new(rmw, 0).subscriber_environment(&config, &hosts);
        variables.remove(name).unwrap_or_default()
    }

    #[test]
    fn dds_gets_the_simulators_host_as_a_peer_unless_that_is_loopback() {
        let peer = |hosts| variable(Rmw::Cyclonedds, "", hosts, "ROS_STATIC_PEERS");
        assert_eq!(peer(["127.0.0.1", "localhost"]), "");
        assert_eq!(peer(["gpu1", "gpu2"]), "gpu2");
        assert_eq!(peer(["gpu1", "127.0.0.1"]), "gpu1");
    }

    #[test]
    fn zenoh_gets_the_router_under_a_name_that_other_hosts_reach() {
        let of = |router, host| variable(Rmw::Zenoh, router, [host; 2], "ZENOH_CONFIG_OVERRIDE");
        let client = |router| format!(r#"mode="client";connect/endpoints=["tcp/{router}"]"#);
        assert_eq!(of(DEFAULT_ZENOH_ROUTER, "127.0.0.1"), "");
        assert_eq!(of(DEFAULT_ZENOH_ROUTER, "gpu1"), client("gpu1:7447"));
        assert_eq!(of("[::1]:9", "fd00::2"), client("[fd00::2]:9"));
        assert_eq!(of("hub:9", "127.0.0.1"), client("hub:9"));
    }
}
