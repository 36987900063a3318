//! How the rig stands, for `~/ready`, `/diagnostics` and the log.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use carlad_api::v1;
use carlad_dataset::ros::Topic;
use r2r::diagnostic_msgs::msg::DiagnosticStatus;
use tokio::sync::{mpsc, oneshot, watch};

use crate::bridge::{
    diagnostics::{self, ERROR, OK, WARN},
    shared::Bridge,
};

/// How long an incident keeps its status at WARN, and the least time between two of its log lines.
pub const RECENT: Duration = Duration::from_secs(5);

/// What a service asks of a running rig.
#[derive(Clone, Copy)]
pub enum Request {
    Pause,
    Resume,
    Step,
    Reset,
    PlayReplay,
    StopReplay,
}

pub type Reply = oneshot::Sender<Result<String>>;

/// Who publishes `/clock`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ClockSource {
    #[default]
    Undecided,
    Bridge,
    Simulator,
    /// A publisher that is not known to be the simulator, in place of the bridge or beside it.
    Stranger,
}

#[derive(Default)]
pub struct Status {
    /// Why no frames are published. `None` while they are.
    stopped: Option<String>,
    /// The vehicles that are not in the world yet, and what has yet to publish.
    pub awaited: BTreeSet<String>,
    pub clock: ClockSource,
    pub lease: Option<v1::Lease>,
    pub requests: Option<mpsc::Sender<(Request, Reply)>>,
    pub spawn_count: u64,
    /// Whether everything has published at least once.
    pub has_run: bool,
    last_failure: String,
    pub is_paused: bool,
    /// The vehicles whose controls have stopped.
    pub braking: BTreeSet<String>,
    pub refusals: Incidents,
    pub control_timeouts: Incidents,
    pub lockstep_timeouts: Incidents,
    pub faults: Incidents,
    /// By the message package that this build lacks.
    lacking: BTreeMap<&'static str, Vec<String>>,
}

/// Things of one kind that went wrong, and did not stop the rig.
#[derive(Default)]
pub struct Incidents {
    count: u64,
    last: Option<(Instant, String)>,
    logged: Option<Instant>,
}

impl Incidents {
    fn recent(&self) -> Option<String> {
        self.last.as_ref().filter(|(time, _)| time.elapsed() < RECENT).map(|(_, text)| text.clone())
    }

    fn last(&self) -> String {
        self.last.as_ref().map(|(_, text)| text.clone()).unwrap_or_default()
    }
}

impl Status {
    pub fn is_ready(&self) -> bool {
        self.stopped.is_none() && self.awaited.is_empty() && self.clock != ClockSource::Undecided
    }

    pub fn summary(&self) -> String {
        match &self.stopped {
            Some(why) => why.clone(),
            None if !self.awaited.is_empty() => format!("waiting for {}", list(&self.awaited)),
            None if self.clock == ClockSource::Undecided => {
                "looking for the simulator's /clock".into()
            }
            None if self.is_paused => "paused".into(),
            None => "publishing".into(),
        }
    }

    pub fn diagnostics(&self) -> Vec<DiagnosticStatus> {
        vec![self.of_rig(), self.of_controls()]
    }

    fn of_rig(&self) -> DiagnosticStatus {
        let stranger = (self.clock == ClockSource::Stranger).then(|| STRANGE_CLOCK.into());
        let (level, message) = match self.faults.recent().or(stranger) {
            _ if self.stopped.is_some() && self.has_run => (ERROR, self.summary()),
            _ if !self.is_ready() => (WARN, self.summary()),
            Some(fault) => (WARN, fault),
            None => (OK, self.summary()),
        };
        let lease = self.lease.clone().unwrap_or_default();
        let traffic_port = lease.endpoint.map(|it| it.traffic_manager_port.to_string());
        let clock = match self.clock {
            ClockSource::Undecided => "",
            ClockSource::Bridge => "bridge",
            ClockSource::Simulator => "simulator",
            ClockSource::Stranger => "unknown",
        };
        let values = [
            ("lease", lease.name),
            ("traffic_manager_port", traffic_port.unwrap_or_default()),
            ("clock_publisher", clock.into()),
            ("paused", self.is_paused.to_string()),
            ("spawn_count", self.spawn_count.to_string()),
            ("last_failure", self.last_failure.clone()),
            ("lacking_topics", list(self.lacking.values().flatten())),
        ];
        diagnostics::status("rig", level, message, values)
    }

    fn of_controls(&self) -> DiagnosticStatus {
        let braking = list(&self.braking);
        let stopped = (!braking.is_empty()).then(|| format!("no controls come for {braking}"));
        let trouble = self.refusals.recent().or(self.lockstep_timeouts.recent()).or(stopped);
        let values = [
            ("braking", braking),
            ("refused", self.refusals.count.to_string()),
            ("last_refusal", self.refusals.last()),
            ("control_timeouts", self.control_timeouts.count.to_string()),
            ("lockstep_timeouts", self.lockstep_timeouts.count.to_string()),
        ];
        let (level, message) = trouble.map_or((OK, "in order".into()), |text| (WARN, text));
        diagnostics::status("controls", level, message, values)
    }
}

pub const STRANGE_CLOCK: &str = "something that is not known to be this simulator publishes /clock; \
    stop it, or give the bridge another ROS_DOMAIN_ID";

fn list<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    Vec::from_iter(names.into_iter().map(String::as_str)).join(", ")
}

/// Changes the status, and logs what a user should hear of.
#[derive(Clone)]
pub struct Reporter {
    pub bridge: Arc<Bridge>,
    status: watch::Sender<Status>,
}

impl Reporter {
    pub fn new(bridge: Arc<Bridge>) -> Self {
        let status = Status { stopped: Some("waiting for a lease".into()), ..Status::default() };
        Self { bridge, status: watch::Sender::new(status) }
    }

    pub fn subscribe(&self) -> watch::Receiver<Status> {
        self.status.subscribe()
    }

    pub fn read<T>(&self, read: impl FnOnce(&Status) -> T) -> T {
        read(&self.status.borrow())
    }

    pub fn update(&self, change: impl FnOnce(&mut Status)) {
        self.status.send_modify(change);
    }

    /// A new set of vehicles and sensors is in the world, or looked for.
    pub fn started(&self, awaited: BTreeSet<String>) {
        self.update(|status| {
            (status.stopped, status.awaited) = (None, awaited);
            status.spawn_count += 1;
            status.braking.clear();
        });
    }

    /// Takes a name off the list of what readiness waits for.
    pub fn arrived(&self, name: &str) {
        self.status.send_if_modified(|status| {
            let is_new = status.awaited.remove(name);
            status.has_run |= is_new && status.awaited.is_empty();
            is_new
        });
    }

    /// The rig is being spawned anew on request.
    pub fn changing(&self) {
        self.update(|status| status.stopped = Some("spawning again".into()));
    }

    /// The rig failed, and tries again.
    pub fn stopped(&self, why: String) {
        if self.read(|status| status.stopped.as_ref() != Some(&why)) {
            self.bridge.warn(format!("the rig waits: {why}"));
        }
        self.update(|status| {
            if status.stopped.is_none() {
                status.last_failure.clone_from(&why);
            }
            status.stopped = Some(why);
        });
    }

    pub fn incident(&self, kind: fn(&mut Status) -> &mut Incidents, text: String) {
        let (now, mut line) = (Instant::now(), None);
        self.update(|status| {
            let incidents = kind(status);
            incidents.count += 1;
            if incidents.logged.is_none_or(|time| now - time >= RECENT) {
                incidents.logged = Some(now);
                line = Some(format!("{text} ({} so far)", incidents.count));
            }
            incidents.last = Some((now, text));
        });
        line.into_iter().for_each(|line| self.bridge.warn(line));
    }

    /// `None` for a topic whose type this build lacks, which is noted.
    pub fn unless_lacking<T>(&self, topic: &Topic, made: r2r::Result<T>) -> Result<Option<T>> {
        match made {
            Err(r2r::Error::InvalidMessageType { .. }) => {
                let package = topic.kind.split('/').next().unwrap_or_default();
                self.update(|it| it.lacking.entry(package).or_default().push(topic.name.clone()));
                Ok(None)
            }
            made => Ok(Some(anyhow::Context::with_context(made, || {
                format!("cannot make the topic {}", topic.name)
            })?)),
        }
    }

    pub fn tell_lacking(&self) {
        for (package, topics) in self.read(|status| status.lacking.clone()) {
            self.bridge.warn(format!(
                "this bridge was built without {package}, so it lacks {}; to get them, source a \
                 workspace that has the package and build again",
                list(&topics)
            ));
        }
    }
}
