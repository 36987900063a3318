//! The publishers, each with its counts for `/diagnostics`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use carlad_dataset::ros::Topic;
use parking_lot::Mutex;
use r2r::{Node, PublisherUntyped, QosProfile, diagnostic_msgs::msg::DiagnosticStatus};
use serde_json::Value;

use super::clock::ClockOutlet;
use crate::bridge::{
    diagnostics::{self, OK, WARN},
    rig::status::{RECENT, Reporter},
};

/// The least time over which a rate is measured.
const RATE_WINDOW: Duration = Duration::from_millis(900);

/// ros-bridge's: reliable, with a depth of 10. A latched topic keeps only its last message.
pub fn qos(topic: &Topic) -> QosProfile {
    if topic.is_latched { crate::latched() } else { QosProfile::default().reliable().keep_last(10) }
}

pub enum Payload {
    Cdr(Vec<u8>),
    /// By field name, for the types whose layout is that of the user's workspace.
    Fields(Value),
}

impl From<Vec<u8>> for Payload {
    fn from(data: Vec<u8>) -> Self {
        Self::Cdr(data)
    }
}

impl From<Value> for Payload {
    fn from(fields: Value) -> Self {
        Self::Fields(fields)
    }
}

pub struct Outlet {
    pub topic: Topic,
    /// `None` for a `/clock` that another publishes.
    pub(super) publisher: Mutex<Option<PublisherUntyped>>,
    counts: Mutex<Counts>,
    reporter: Reporter,
}

struct Counts {
    published: u64,
    dropped: u64,
    last_drop: Option<Instant>,
    /// When the rate was measured, and how many were published by then.
    window: (Instant, u64),
    rate: f64,
}

impl Outlet {
    pub(super) fn new(
        topic: Topic,
        publisher: Option<PublisherUntyped>,
        reporter: &Reporter,
    ) -> Arc<Self> {
        let window = (Instant::now(), 0);
        let counts = Counts { published: 0, dropped: 0, last_drop: None, window, rate: 0.0 };
        let reporter = reporter.clone();
        Arc::new(Self { topic, publisher: publisher.into(), counts: counts.into(), reporter })
    }

    fn subscribers(&self) -> usize {
        let count = |it: &PublisherUntyped| it.get_inter_process_subscription_count().ok();
        self.publisher.lock().as_ref().and_then(count).unwrap_or(0)
    }

    /// Whether a message would reach anyone, now or later.
    pub fn is_wanted(&self) -> bool {
        self.topic.is_latched || self.subscribers() > 0
    }

    /// May block for as long as the middleware does. A failure is counted and reported.
    pub fn publish(&self, payload: impl Into<Payload>) {
        match payload.into() {
            Payload::Cdr(data) => self.publish_cdr(&data),
            Payload::Fields(fields) => self.send(|publisher| publisher.publish(fields)),
        }
    }

    /// As [`Self::publish`], for a buffer that is used again.
    pub fn publish_cdr(&self, data: &[u8]) {
        self.send(|publisher| publisher.publish_raw(data));
    }

    fn send(&self, send: impl FnOnce(PublisherUntyped) -> r2r::Result<()>) {
        let publisher = self.publisher.lock().clone();
        match publisher.map(send) {
            Some(Ok(())) => self.counts.lock().published += 1,
            Some(Err(error)) => self.fail(&error),
            None => {}
        }
    }

    pub fn fail(&self, error: &dyn std::fmt::Display) {
        self.count_dropped(1);
        let text = format!("cannot publish on {}: {error}", self.topic.name);
        self.reporter.incident(|status| &mut status.faults, text);
    }

    /// Counts messages that its subscribers will not get.
    pub fn count_dropped(&self, count: u64) {
        if count > 0 && self.subscribers() > 0 {
            let mut counts = self.counts.lock();
            (counts.dropped, counts.last_drop) = (counts.dropped + count, Some(Instant::now()));
        }
    }

    fn diagnostics(&self) -> DiagnosticStatus {
        let (subscribers, mut counts) = (self.subscribers(), self.counts.lock());
        let (since, before) = counts.window;
        if since.elapsed() >= RATE_WINDOW {
            counts.rate = (counts.published - before) as f64 / since.elapsed().as_secs_f64();
            counts.window = (Instant::now(), counts.published);
        }
        let (level, message) = match subscribers {
            _ if counts.last_drop.is_some_and(|time| time.elapsed() < RECENT) => {
                (WARN, "messages are dropped, as a subscriber, its link or this host is too slow")
            }
            0 => (OK, "no subscriber"),
            _ => (OK, "publishing"),
        };
        let values = [
            ("rate_hz", format!("{:.1}", counts.rate)),
            ("subscribers", subscribers.to_string()),
            ("published", counts.published.to_string()),
            ("dropped", counts.dropped.to_string()),
        ];
        diagnostics::status(&self.topic.name, level, message.into(), values)
    }
}

/// Every outlet of the rig.
pub struct Outlets {
    pub clock: ClockOutlet,
    pub(super) others: Vec<Arc<Outlet>>,
}

impl Outlets {
    pub fn diagnostics(&self) -> Vec<DiagnosticStatus> {
        let clock = Some(&self.clock.outlet).filter(|it| it.publisher.lock().is_some());
        let periodic = self.others.iter().filter(|outlet| !outlet.topic.is_latched);
        clock.into_iter().chain(periodic).map(|outlet| outlet.diagnostics()).collect()
    }
}

/// Makes outlets, and keeps a list of them.
pub(super) struct Maker<'a> {
    pub node: &'a mut Node,
    pub reporter: &'a Reporter,
    pub made: Vec<Arc<Outlet>>,
}

impl Maker<'_> {
    /// `None` if this build lacks the topic's type.
    pub fn make(&mut self, topic: Topic) -> Result<Option<Arc<Outlet>>> {
        ensure!(
            self.made.iter().all(|other| other.topic.name != topic.name),
            "two things of the rig would publish on {}; give one another id",
            topic.name
        );
        let made = self.node.create_publisher_untyped(&topic.name, &topic.full_kind(), qos(&topic));
        let publisher = self.reporter.unless_lacking(&topic, made)?;
        let outlet = publisher.map(|publisher| Outlet::new(topic, Some(publisher), self.reporter));
        self.made.extend(outlet.clone());
        Ok(outlet)
    }
}
