//! A server's middleware and domain, and the variables that a subscriber needs for them.

use std::collections::BTreeMap;

use carlad_api::v1::ros_spec::Rmw;

use crate::config::{DEFAULT_ZENOH_ROUTER, RosConfig};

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

    /// What a subscriber needs.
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
        let endpoints = serde_json::json!([format!("tcp/{address}")]);
        [("ZENOH_CONFIG_OVERRIDE".into(), format!("connect/endpoints={endpoints}"))].into()
    }
}
