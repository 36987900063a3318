//! One simulator's place on a domain, and the watch over its topics.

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
    config::RosConfig,
    domains::Hold,
    network::Network,
    probe::{Probe, Publishers, Sight},
    router::Router,
    verdict::{Facts, Patience, Verdict, World},
    world,
};
use crate::simulator::Simulator;

/// A change of rate alone is reported at most this often, and only if it is this large.
const RATE_INTERVAL: Duration = Duration::from_secs(2);
const RATE_CHANGE: f64 = 0.1;
/// Suspicions ripen and the scout is consulted at this pace, even if nothing else happens.
const REVIEW: Duration = Duration::from_millis(500);
/// CARLA speaks of ROS 2 while it boots.
const LOG_HEAD_BYTES: u64 = 8 << 20;

/// The simulator whose topics are watched.
#[derive(Debug)]
pub(crate) struct RosTarget {
    pub simulator: Arc<Simulator>,
    /// Its output, unless it is attached.
    pub log: Option<PathBuf>,
}

/// Frees its domain on drop.
#[derive(Debug)]
pub(crate) struct RosClaim {
    pub(super) config: Arc<RosConfig>,
    pub(super) router: Arc<Router>,
    pub(super) network: Network,
    pub(super) map_topic: MapTopic,
    pub(super) hold: Hold,
    /// The publishers from before the spawn. Unknown for a simulator that already ran.
    pub(super) strangers: Option<Publishers>,
    /// Started before the spawn, and handed over to the watch.
    pub(super) early: Mutex<Option<Probes>>,
}

#[derive(Debug)]
pub(super) struct Probes {
    pub own: Probe,
    /// Looks where the releases publish, unless `own` does.
    pub scout: Option<Probe>,
}

impl Probes {
    pub fn start(config: &Arc<RosConfig>, network: Network, scout: bool) -> Self {
        let scout =
            (scout && !network.hears_releases()).then(|| Probe::start(config, Network::RELEASES));
        Self { own: Probe::start(config, network), scout }
    }
}

impl RosClaim {
    /// The status before any verdict.
    pub fn status(&self) -> v1::RosStatus {
        let message =
            format!("looking for /clock and /carla/map on domain {}", self.network.domain_id);
        self.describe(Verdict { condition: Condition::Probing, message, remedy: "" })
    }

    /// As of now: a server that joins the domain later adds one.
    pub fn warnings(&self) -> Vec<String> {
        let warn = |other| {
            format!(
                "server {other} is on ROS domain {} too, so subscribers get two clocks; use --ros-domain-id auto",
                self.network.domain_id
            )
        };
        self.hold.neighbours().into_iter().map(warn).collect()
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
            sight: Sight::Pending,
            strangers: self.strangers.clone().unwrap_or_default(),
            strayed: false,
            world: World::Busy,
        };
        let early = self.early.lock().unwrap_or_else(PoisonError::into_inner).take();
        // Without a survey, only a release is known to be the one on domain 0.
        let may_scout = self.strangers.is_some() || facts.is_release();
        let Probes { mut own, mut scout } =
            early.unwrap_or_else(|| Probes::start(&self.config, self.network, may_scout));
        let _router = self.revive_router();

        let (world_sender, mut world) = watch::channel(World::Busy);
        let mut inquiry: Option<BoxFuture<Infallible>> = None;
        let mut patience = Patience::new(self.config.timeout);
        let (mut unheard, mut reported, mut reported_at) = (true, self.status(), Instant::now());
        loop {
            facts.sight = own.sight.borrow_and_update().clone();
            let seen = facts.sight.observation();
            let rate = seen.map_or(0.0, |seen| seen.clock_rate_hz);
            if seen.is_some_and(|seen| seen.clock_ticking) {
                (unheard, inquiry) = (unheard && !facts.has_clock(), None);
                world_sender.send_replace(World::Advancing);
            } else if inquiry.is_none() {
                inquiry = Some(world::follow(&target.simulator, unheard, &world_sender).boxed());
            }
            facts.world = *world.borrow_and_update();

            let probing = reported.condition() == Condition::Probing;
            if facts.has_clock() {
                (facts.strayed, facts.disabled_by, scout) = (false, None, None);
            } else if probing {
                facts.strayed |=
                    scout.as_ref().is_some_and(|scout| sees_new_clock(scout, &facts.strangers));
                facts.disabled_by = disabling_line(target.log.clone()).await;
            } else {
                scout = None;
            }

            let now = Instant::now();
            let mut status = match patience.weigh(facts.judge(), now) {
                Some(verdict) => self.describe(verdict),
                None => reported.clone(),
            };
            status.clock_rate_hz = if facts.has_clock() { rate } else { 0.0 };
            if is_news(&reported, &status, now - reported_at) {
                (reported, reported_at) = (status.clone(), now);
                report(status);
            }

            tokio::select! {
                Ok(()) = own.sight.changed() => {}
                Ok(()) = world.changed() => {}
                Some(never) = OptionFuture::from(inquiry.as_mut()) => return never,
                () = tokio::time::sleep(REVIEW) => {}
            }
        }
    }

    /// A router that an earlier daemon ran has died with it, while the adopted simulator dials on.
    fn revive_router(&self) -> Option<AbortOnDropHandle<()>> {
        let router = self.router.clone();
        let revive = async move {
            if let Err(error) = router.ensure().await {
                tracing::warn!(%error, "a running simulator has no router");
            }
        };
        (self.network.rmw == Rmw::Zenoh).then(|| AbortOnDropHandle::new(tokio::spawn(revive)))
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
                .environment(&self.config)
                .into_iter()
                .collect(),
        }
    }
}

fn sees_new_clock(scout: &Probe, strangers: &Publishers) -> bool {
    scout
        .sight
        .borrow()
        .observation()
        .is_some_and(|seen| !seen.clock_publishers.is_subset(strangers))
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

fn is_news(old: &v1::RosStatus, new: &v1::RosStatus, age: Duration) -> bool {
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
        assert!(!is_news(&at(20.0), &at(21.0), RATE_INTERVAL * 100));
        assert!(!is_news(&at(20.0), &at(40.0), RATE_INTERVAL / 2));
        assert!(is_news(&at(20.0), &at(40.0), RATE_INTERVAL));
        assert!(is_news(&at(20.0), &at(0.0), Duration::ZERO));
        assert!(is_news(&at(20.0), &v1::RosStatus { condition: 2, ..at(20.0) }, Duration::ZERO));
    }
}
