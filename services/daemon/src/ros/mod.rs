//! The second stage of readiness: are a simulator's ROS 2 topics really there?
//!
//! Before each spawn a server takes a [`RosClaim`]: a domain, a running probe, and a survey of the
//! publishers that are not its own. Once the world answers, [`RosClaim::watch`] gathers facts from
//! the probe, the log and the simulator, and `verdict` judges them.

mod claim;
mod domains;
mod network;
mod probe;
mod router;
#[cfg(test)]
mod tests;
mod verdict;
mod world;

use std::{
    env,
    path::Path,
    sync::{Arc, Mutex},
};

use carlad_api::v1::{
    self, ErrorReason,
    ros_spec::{Domain, MapTopic, Rmw},
    ros_status::Condition,
};
use carlad_launch::MAX_ROS_DOMAIN_ID;
use futures::future::OptionFuture;

pub(crate) use self::claim::{RosClaim, RosTarget};
use self::{
    claim::Probes,
    domains::{Domains, Reservation},
    network::{Hosts, Network},
    router::Router,
};
use crate::{Error, Result, RosConfig};

/// Whether a condition lets a server be READY. `None` while there is no verdict.
pub(crate) fn is_ready(condition: Condition) -> Option<bool> {
    match condition {
        Condition::Unspecified | Condition::Probing => None,
        Condition::Publishing | Condition::WaitingForTick | Condition::ClockOnly => Some(true),
        _ => Some(false),
    }
}

/// What the servers of one daemon share: the domains and the Zenoh router.
#[derive(Debug)]
pub(crate) struct Ros {
    config: Arc<RosConfig>,
    /// The host on which clients find this daemon's simulators.
    host: String,
    /// The daemon's own `ROS_DOMAIN_ID`.
    default_domain: Result<u32>,
    /// Domains that `auto` never picks: the pools', and the default one with the operator's nodes.
    excluded: Vec<u32>,
    domains: Domains,
    router: Arc<Router>,
}

impl Ros {
    pub fn new(config: RosConfig, state_dir: &Path, host: String) -> Self {
        let config = Arc::new(config);
        let default_domain =
            default_domain(&env::var_os("ROS_DOMAIN_ID").unwrap_or_default().to_string_lossy());
        Self {
            excluded: default_domain.iter().copied().collect(),
            default_domain,
            domains: Domains::default(),
            router: Router::new(config.clone(), state_dir),
            config,
            host,
        }
    }

    /// Keeps `auto` from picking the domains that these specs name.
    pub fn sparing<'a>(mut self, specs: impl Iterator<Item = &'a v1::RosSpec>) -> Self {
        let named: Vec<_> = specs.filter_map(|spec| self.fixed_domain(spec).ok()?).collect();
        self.excluded.extend(named);
        self
    }

    pub fn validate(&self, spec: &v1::RosSpec) -> Result<()> {
        if Rmw::try_from(spec.rmw).is_err() {
            return Err(Error::invalid(format!(
                "rmw {} is unknown; use FASTDDS, CYCLONEDDS or ZENOH",
                spec.rmw
            )));
        }
        if MapTopic::try_from(spec.map_topic).is_err() {
            return Err(Error::invalid(format!(
                "map_topic {} is unknown; use REQUIRED or WAIVED",
                spec.map_topic
            )));
        }
        self.fixed_domain(spec).map(drop)
    }

    /// The domain that a start would probably get. Reserves nothing.
    pub fn domain_hint(&self, spec: &v1::RosSpec) -> u32 {
        let fixed = self.fixed_domain(spec).ok().flatten();
        fixed.or_else(|| self.domains.next_free(&self.excluded)).unwrap_or_default()
    }

    /// Prepares for a simulator that is about to be spawned. Takes a while, to survey its domain.
    pub async fn claim(&self, server_id: &str, spec: &v1::RosSpec) -> Result<RosClaim> {
        self.validate(spec)?;
        let fixed = self.fixed_domain(spec)?;
        if spec.rmw() == Rmw::Zenoh {
            self.router.ensure().await?;
        }
        let mut taken = self.excluded.clone();
        loop {
            let reservation = match fixed {
                Some(domain_id) => self.domains.reserve(server_id, domain_id),
                None => self.domains.reserve_free(server_id, &taken).ok_or_else(no_free_domain)?,
            };
            let mut claim = self.assemble(spec, reservation);
            let mut probes = Probes::start(&self.config, claim.network, true);
            let listen = self.config.survey;
            let on_default_domain = OptionFuture::from(
                probes.default_domain_probe.as_mut().map(|probe| probe.survey(listen)),
            );
            let (mut preexisting, on_default_domain) =
                tokio::join!(probes.own.survey(listen), on_default_domain);
            if fixed.is_none() && !preexisting.is_empty() {
                taken.push(claim.network.domain_id);
                continue;
            }
            preexisting.extend(on_default_domain.into_iter().flatten());
            (claim.preexisting, claim.started_probes) =
                (Some(preexisting), Mutex::new(Some(probes)));
            return Ok(claim);
        }
    }

    /// The claim of an adopted or attached simulator, which already runs on `domain_id`.
    pub fn reclaim(&self, server_id: &str, spec: &v1::RosSpec, domain_id: u32) -> RosClaim {
        self.assemble(spec, self.domains.reserve(server_id, domain_id))
    }

    /// Stops the router, if we started it.
    pub async fn shutdown(&self) {
        self.router.stop().await;
    }

    fn assemble(&self, spec: &v1::RosSpec, reservation: Reservation) -> RosClaim {
        RosClaim {
            config: self.config.clone(),
            router: self.router.clone(),
            network: Network::new(spec.rmw(), reservation.domain_id),
            hosts: Hosts { daemon: self.host.clone(), simulator: self.host.clone() },
            map_topic: spec.map_topic(),
            reservation,
            preexisting: None,
            started_probes: Mutex::default(),
        }
    }

    /// The domain that a spec names or defaults to. `None` if it asks for a free one.
    pub fn fixed_domain(&self, spec: &v1::RosSpec) -> Result<Option<u32>> {
        match spec.domain {
            Some(Domain::AutoDomain(true)) => Ok(None),
            Some(Domain::DomainId(id)) if id <= MAX_ROS_DOMAIN_ID => Ok(Some(id)),
            Some(Domain::DomainId(id)) => Err(Error::invalid(format!(
                "ROS domain {id} is out of range; use 0 to {MAX_ROS_DOMAIN_ID}, or auto"
            ))),
            Some(Domain::AutoDomain(false)) | None => self.default_domain.clone().map(Some),
        }
    }
}

fn default_domain(variable: &str) -> Result<u32> {
    if variable.trim().is_empty() {
        return Ok(0);
    }
    variable.trim().parse().ok().filter(|id| *id <= MAX_ROS_DOMAIN_ID).ok_or_else(|| {
        Error::invalid(format!(
            "the daemon's ROS_DOMAIN_ID is {variable:?}; set it to 0 to {MAX_ROS_DOMAIN_ID}, or name a domain in the request"
        ))
    })
}

fn no_free_domain() -> Error {
    let (first, last) = domains::AUTOMATIC.into_inner();
    let message =
        format!("ROS domains {first} to {last} are all in use; stop a server, or name a domain");
    Error::new(ErrorReason::LimitReached, message)
}
