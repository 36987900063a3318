//! Turns observations into a condition and a remedy. It runs no process and reads no clock.

use std::time::{Duration, Instant};

use carlad_api::v1::{
    ros_spec::{MapTopic, Rmw},
    ros_status::Condition,
};
use carlad_launch::Ros2Notice;

use super::{
    network::Network,
    probe::{Observation, ProbeState, Publishers},
};

/// The dialects that ignore the middleware and domain flags.
const IGNORE_FLAGS: [&str; 3] = ["0.9.16", "0.10.0", "ue5-dev"];
/// The dialects that are known to lack the map topic.
const LACK_MAP: [&str; 4] = ["0.9.16", "0.10.0", "ue5-dev", "1.0"];

/// Everything that a verdict rests on.
#[derive(Clone, Debug)]
pub(super) struct Facts {
    pub network: Network,
    pub map_topic: MapTopic,
    pub dialect: String,
    /// The log line that says that ROS 2 is off.
    pub disabled_by: Option<(String, Ros2Notice)>,
    pub state: ProbeState,
    /// Publishers that were there before the simulator, and so are not its own.
    pub preexisting: Publishers,
    /// Whether a new clock appeared where the releases publish.
    pub clock_on_default_domain: bool,
    pub world: World,
}

/// What the simulator itself says about its clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum World {
    Advancing,
    AwaitingTick,
    /// It does not answer, as while it loads a map.
    Busy,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Verdict {
    pub condition: Condition,
    pub message: String,
    pub remedy: &'static str,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Finding {
    Certain(Verdict),
    /// A fault only if it lasts: discovery and delivery take time.
    Suspected(Verdict),
    /// No verdict is possible now.
    Undecided,
}

/// Withholds a suspected fault until it has lasted for the timeout.
#[derive(Debug)]
pub(super) struct Debounce {
    timeout: Duration,
    suspected_since: Option<Instant>,
}

impl Debounce {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, suspected_since: None }
    }

    /// The verdict to announce, or `None` to keep the last one.
    pub fn update(&mut self, finding: Finding, now: Instant) -> Option<Verdict> {
        let since = self.suspected_since.take().unwrap_or(now);
        match finding {
            Finding::Certain(verdict) => Some(verdict),
            Finding::Suspected(verdict) => {
                self.suspected_since = Some(since);
                (now - since >= self.timeout).then_some(verdict)
            }
            Finding::Undecided => None,
        }
    }
}

fn verdict(condition: Condition, message: impl Into<String>, remedy: &'static str) -> Verdict {
    Verdict { condition, message: message.into(), remedy }
}

impl Facts {
    pub fn ignores_flags(&self) -> bool {
        IGNORE_FLAGS.contains(&self.dialect.as_str())
    }

    /// Whether the probe sees a clock publisher that can be the simulator's.
    pub fn has_clock(&self) -> bool {
        self.state.observation().is_some_and(|seen| self.has_own(&seen.clock_publishers))
    }

    fn has_own(&self, publishers: &Publishers) -> bool {
        !publishers.is_subset(&self.preexisting)
    }

    pub fn judge(&self) -> Finding {
        if let Some((line, notice)) = &self.disabled_by {
            return Finding::Certain(verdict(
                Condition::Disabled,
                format!("the simulator runs with ROS 2 off; its log says: {line}"),
                notice.remedy().unwrap_or_default(),
            ));
        }
        if self.clock_on_default_domain && !self.has_clock() {
            // Another build may be slow to show up, while another program started on domain 0.
            let finding = if self.ignores_flags() { Finding::Certain } else { Finding::Suspected };
            return finding(self.wrong_domain());
        }
        match &self.state {
            ProbeState::Failed(reason) => Finding::Certain(self.cannot_verify(reason)),
            ProbeState::Pending => {
                Finding::Suspected(self.cannot_verify("it does not keep running"))
            }
            ProbeState::Running(seen) => match self.judge_topics(seen) {
                Finding::Suspected(_) if self.world == World::Busy => Finding::Undecided,
                finding => finding,
            },
        }
    }

    fn judge_topics(&self, seen: &Observation) -> Finding {
        let domain = self.network.domain_id;
        if !self.has_clock() {
            return Finding::Suspected(self.no_publisher(seen));
        }
        if seen.clock_publishers.len() > 1 {
            return Finding::Certain(verdict(
                Condition::MultipleClocks,
                format!("/clock has {} publishers on domain {domain}", seen.clock_publishers.len()),
                "give each simulator a domain of its own (--ros-domain-id auto), or stop the other \
                 publisher; a killed one stays listed for up to a minute",
            ));
        }
        if !seen.clock_ticking && self.world != World::AwaitingTick {
            return Finding::Suspected(self.no_data("/clock"));
        }
        let has_map = self.has_own(&seen.map_publishers);
        let waiver = match self.map_topic {
            MapTopic::Waived => Some("/carla/map was waived".to_owned()),
            MapTopic::Unspecified if LACK_MAP.contains(&self.dialect.as_str()) && !has_map => {
                Some(format!("CARLA {} has no /carla/map", self.dialect))
            }
            MapTopic::Unspecified | MapTopic::Required => None,
        };
        let (condition, map) = match (has_map, seen.map_bytes, waiver) {
            (true, Some(bytes), _) => {
                (Condition::Publishing, format!("/carla/map gave {bytes} bytes"))
            }
            (_, _, Some(waiver)) => (Condition::ClockOnly, waiver),
            (true, None, None) => return Finding::Suspected(self.no_data("/carla/map")),
            (false, _, None) => return Finding::Suspected(self.no_map()),
        };
        Finding::Certain(if seen.clock_ticking {
            verdict(condition, format!("/clock is ticking on domain {domain}; {map}"), "")
        } else {
            let message = format!(
                "/clock has a publisher on domain {domain}, but the world is synchronous and nobody ticks; {map}"
            );
            verdict(
                Condition::WaitingForTick,
                message,
                "tick the world, or turn synchronous mode off",
            )
        })
    }

    fn wrong_domain(&self) -> Verdict {
        let message = format!(
            "nothing of this simulator is on domain {}, but a new clock appeared on domain 0: this \
             build ignores --ros-domain-id and --rmw, and publishes there through Fast DDS",
            self.network.domain_id
        );
        let remedy = "start it with --ros-domain-id 0 and --rmw fastdds; to keep two such builds \
                      apart, give each a network namespace or container";
        verdict(Condition::WrongDomain, message, remedy)
    }

    fn cannot_verify(&self, reason: &str) -> Verdict {
        let remedy = if self.network.rmw == Rmw::Zenoh {
            "install carlad-ros and rmw_zenoh_cpp, and start carlad with ROS 2 sourced"
        } else {
            "install carlad-ros beside carlad or name it as `probe` under [ros], and start carlad \
             with ROS 2 sourced"
        };
        verdict(
            Condition::CannotVerify,
            format!("cannot verify the topics, as the probe fails: {reason}"),
            remedy,
        )
    }

    fn no_publisher(&self, seen: &Observation) -> Verdict {
        let domain = self.network.domain_id;
        let message = if seen.clock_publishers.is_empty() {
            format!("nothing publishes /clock on domain {domain}")
        } else {
            format!(
                "/clock on domain {domain} comes only from a publisher older than this simulator"
            )
        };
        let remedy = match (self.dialect.as_str(), self.network.rmw) {
            ("0.9.15", _) => "CARLA 0.9.15 is released without native ROS 2; use 0.9.16 or newer",
            (_, Rmw::Zenoh) => "check that the build has Zenoh and that it reaches the router",
            _ => "check that the build has ROS 2, and that no firewall drops UDP multicast",
        };
        verdict(Condition::NoPublisher, message, remedy)
    }

    fn no_data(&self, topic: &str) -> Verdict {
        verdict(
            Condition::NoData,
            format!(
                "{topic} has a publisher on domain {}, but no sample arrives",
                self.network.domain_id
            ),
            "check that no firewall drops UDP, and that the simulator is not limited to shared \
             memory; for a large map, raise net.core.rmem_max",
        )
    }

    fn no_map(&self) -> Verdict {
        verdict(
            Condition::NoMap,
            format!(
                "/clock is on domain {}, but nothing publishes /carla/map",
                self.network.domain_id
            ),
            "use a build that has /carla/map, or waive the map topic in the request",
        )
    }
}

#[cfg(test)]
mod tests;
