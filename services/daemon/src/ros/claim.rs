//! One simulator's ROS domain, and the loop that checks its topics.

use std::{
    convert::Infallible,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use carlad_api::v1::{
    self,
    ros_spec::{MapTopic, Rmw},
    ros_status::Condition,
};
use carlad_launch::{Ros2Notice, ros2_notice};
use futures::{
    FutureExt,
    future::{BoxFuture, OptionFuture},
};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    domains::Reservation,
    network::{Hosts, Network},
    probe::{Probe, ProbeState, Publishers},
    router::Router,
    verdict::{Debounce, Facts, Verdict, World},
    world,
};
use crate::{RosConfig, simulator::Simulator};

/// A change of rate alone is reported at most this often, and only if it is this large.
const RATE_INTERVAL: Duration = Duration::from_secs(2);
const RATE_CHANGE: f64 = 0.1;
/// How often verdicts are re-evaluated and the domain 0 probe is read, if nothing else happens.
const REEVALUATE_INTERVAL: Duration = Duration::from_millis(500);
/// How much of the log is searched for a notice on ROS 2, which CARLA prints while it boots.
const LOG_HEAD_BYTES: u64 = 8 << 20;

/// The simulator whose topics are watched.
#[derive(Debug)]
pub(crate) struct RosTarget {
    pub simulator: Arc<Simulator>,
    /// Its output, unless it is attached.
    pub log: Option<PathBuf>,
}

/// A simulator's ROS domain and probes. Dropping it frees the domain.
#[derive(Debug)]
pub(crate) struct RosClaim {
    pub(super) config: Arc<RosConfig>,
    pub(super) router: Arc<Router>,
    pub(super) network: Network,
    pub(super) hosts: Hosts,
    pub(super) map_topic: MapTopic,
    pub(super) reservation: Reservation,
    /// The publishers found before the spawn. `None` for a simulator that already ran.
    pub(super) preexisting: Option<Publishers>,
    /// The probes started before the spawn, until [`Self::watch`] takes them.
    pub(super) started_probes: Mutex<Option<Probes>>,
}

#[derive(Debug)]
pub(super) struct Probes {
    pub own: Probe,
    /// Probes domain 0, where CARLA's releases always publish, unless `own` covers it.
    pub default_domain_probe: Option<Probe>,
}

impl Probes {
    pub fn start(config: &Arc<RosConfig>, network: Network, with_default_domain: bool) -> Self {
        let default_domain_probe = (with_default_domain && !network.sees_releases())
            .then(|| Probe::start(config, Network::RELEASES));
        Self { own: Probe::start(config, network), default_domain_probe }
    }
}

impl RosClaim {
    /// For an attached simulator, which may run on another host than the daemon.
    pub fn on_host(mut self, host: &str) -> Self {
        self.hosts.simulator = host.into();
        self
    }

    /// The status before any verdict.
    pub fn status(&self) -> v1::RosStatus {
        let message =
            format!("looking for /clock and /carla/map on domain {}", self.network.domain_id);
        self.describe(Verdict { condition: Condition::Probing, message, remedy: "" })
    }

    /// A warning for each other server that is on this domain now.
    pub fn warnings(&self) -> Vec<String> {
        let warn = |other| {
            format!(
                "server {other} is on ROS domain {} too, so subscribers get two clocks; use --ros-domain-id auto",
                self.network.domain_id
            )
        };
        self.reservation.other_servers().into_iter().map(warn).collect()
    }

    /// Variables that the simulator needs besides its flags.
    pub fn simulator_environment(&self) -> impl Iterator<Item = (String, String)> + use<> {
        self.network.router_override(&self.config).into_iter()
    }

    /// Reports each change of the status. Dropping the future kills the probe.
    pub async fn watch(
        &self,
        target: RosTarget,
        mut report: impl FnMut(v1::RosStatus) + Send,
    ) -> Infallible {
        let mut facts = Facts {
            network: self.network,
            map_topic: self.map_topic,
            dialect: target.simulator.capabilities().dialect,
            disabled_by: None,
            state: ProbeState::Pending,
            preexisting: self.preexisting.clone().unwrap_or_default(),
            clock_on_default_domain: false,
            world: World::Busy,
        };
        let started_probes =
            self.started_probes.lock().unwrap_or_else(PoisonError::into_inner).take();
        // Without a survey, a clock on domain 0 can be attributed only to a build that
        // always publishes there.
        let with_default_domain = self.preexisting.is_some() || facts.ignores_flags();
        let Probes { mut own, mut default_domain_probe } = started_probes
            .unwrap_or_else(|| Probes::start(&self.config, self.network, with_default_domain));
        let _router = self.restart_router();

        let (world_sender, mut world) = watch::channel(World::Busy);
        let mut world_poll: Option<BoxFuture<Infallible>> = None;
        let mut debounce = Debounce::new(self.config.timeout);
        let (mut no_sample_yet, mut reported, mut reported_at) =
            (true, self.status(), Instant::now());
        loop {
            facts.state = own.state.borrow_and_update().clone();
            let seen = facts.state.observation();
            let rate = seen.map_or(0.0, |seen| seen.clock_rate_hz);
            if seen.is_some_and(|seen| seen.clock_ticking) {
                (no_sample_yet, world_poll) = (no_sample_yet && !facts.has_clock(), None);
                world_sender.send_replace(World::Advancing);
            } else if world_poll.is_none() {
                world_poll =
                    Some(world::follow(&target.simulator, no_sample_yet, &world_sender).boxed());
            }
            facts.world = *world.borrow_and_update();

            let probing = reported.condition() == Condition::Probing;
            if facts.has_clock() {
                (facts.clock_on_default_domain, facts.disabled_by, default_domain_probe) =
                    (false, None, None);
            } else if probing {
                facts.clock_on_default_domain |= default_domain_probe
                    .as_ref()
                    .is_some_and(|probe| sees_new_clock(probe, &facts.preexisting));
                facts.disabled_by = disabling_line(target.log.clone()).await;
            } else {
                default_domain_probe = None;
            }

            let now = Instant::now();
            let mut status = match debounce.update(facts.judge(), now) {
                Some(verdict) => self.describe(verdict),
                None => reported.clone(),
            };
            status.clock_rate_hz = if facts.has_clock() { rate } else { 0.0 };
            if should_report(&reported, &status, now - reported_at) {
                (reported, reported_at) = (status.clone(), now);
                report(status);
            }

            tokio::select! {
                Ok(()) = own.state.changed() => {}
                Ok(()) = world.changed() => {}
                Some(never) = OptionFuture::from(world_poll.as_mut()) => return never,
                () = tokio::time::sleep(REEVALUATE_INTERVAL) => {}
            }
        }
    }

    /// Starts the Zenoh router for an adopted simulator, whose router ended with the last daemon.
    fn restart_router(&self) -> Option<AbortOnDropHandle<()>> {
        let router = self.router.clone();
        let restart = async move {
            if let Err(error) = router.ensure().await {
                tracing::warn!(%error, "a running simulator has no router");
            }
        };
        (self.network.rmw == Rmw::Zenoh).then(|| AbortOnDropHandle::new(tokio::spawn(restart)))
    }

    fn describe(&self, verdict: Verdict) -> v1::RosStatus {
        let observed = (verdict.condition == Condition::WrongDomain).then_some(Network::RELEASES);
        v1::RosStatus {
            condition: verdict.condition.into(),
            message: verdict.message,
            remedy: verdict.remedy.into(),
            rmw: self.network.rmw.into(),
            domain_id: self.network.domain_id,
            observed_domain_id: observed
                .map(|real| real.domain_id)
                .filter(|id| *id != self.network.domain_id),
            clock_rate_hz: 0.0,
            environment: observed
                .unwrap_or(self.network)
                .subscriber_environment(&self.config, &self.hosts)
                .into_iter()
                .collect(),
        }
    }
}

fn sees_new_clock(probe: &Probe, preexisting: &Publishers) -> bool {
    probe
        .state
        .borrow()
        .observation()
        .is_some_and(|seen| !seen.clock_publishers.is_subset(preexisting))
}

async fn disabling_line(log: Option<PathBuf>) -> Option<(String, Ros2Notice)> {
    let search = move || {
        let head = BufReader::new(File::open(log?).ok()?.take(LOG_HEAD_BYTES));
        let mut lines = head.split(b'\n').map_while(Result::ok);
        lines.find_map(|line| {
            let line = String::from_utf8_lossy(&line);
            let notice = ros2_notice(&line).filter(|notice| notice.is_disabled())?;
            Some((line.trim().to_owned(), notice))
        })
    };
    tokio::task::spawn_blocking(search).await.ok()?
}

fn should_report(old: &v1::RosStatus, new: &v1::RosStatus, age: Duration) -> bool {
    let (before, after) = (old.clock_rate_hz, new.clock_rate_hz);
    (old.condition, &old.message) != (new.condition, &new.message)
        || (before == 0.0) != (after == 0.0)
        || (age >= RATE_INTERVAL && (after - before).abs() > before * RATE_CHANGE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mere_change_of_rate_is_throttled() {
        let at = |clock_rate_hz| v1::RosStatus { clock_rate_hz, ..Default::default() };
        assert!(!should_report(&at(20.0), &at(21.0), RATE_INTERVAL * 100));
        assert!(!should_report(&at(20.0), &at(40.0), RATE_INTERVAL / 2));
        assert!(should_report(&at(20.0), &at(40.0), RATE_INTERVAL));
        assert!(should_report(&at(20.0), &at(0.0), Duration::ZERO));
        assert!(should_report(
            &at(20.0),
            &v1::RosStatus { condition: 2, ..at(20.0) },
            Duration::ZERO
        ));
    }
}
