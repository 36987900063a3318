//! Counts events as they happen, for the metrics endpoint.
//!
//! The encoder does not escape label values. Ours are enum names and checked IDs, which need none.

use std::{
    collections::HashMap,
    time::{Duration, SystemTime},
};

use carlad_api::v1::{self, ErrorReason, diagnosis::Cause, lease::EndReason};
use parking_lot::Mutex;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::methods::{self, Method};

pub(crate) type Labels = Vec<(&'static str, String)>;

/// The causes of a restart that are no diagnosis.
const OWN_CAUSES: [&str; 8] = [
    "DEGRADED",
    "JOURNAL_DAMAGED",
    "MEMORY",
    "NOT_VACATED",
    "RECONFIGURED",
    "REQUESTED",
    "RESET_FAILED",
    "USES",
];
/// No value of the API's enums has a higher number.
const MAX_ENUM_NUMBER: i32 = 999;

#[derive(Debug)]
pub(crate) struct Counters {
    pub streams: Gauge,
    pub forwarded: Counter,
    boots: Family<Labels, Histogram>,
    waits: Family<Labels, Histogram>,
    calls: Family<Labels, Histogram>,
    restarts: Family<Labels, Counter>,
    endings: Family<Labels, Counter>,
    failures: Family<Labels, Counter>,
    /// Why the daemon itself restarts a server, until the next generation shows.
    causes: Mutex<HashMap<String, &'static str>>,
}

impl Counters {
    /// Every series begins at 0, since `rate()` misses the event with which a series appears.
    pub(crate) fn new<'a>(pools: impl Iterator<Item = &'a str>) -> Self {
        let counters = Self {
            streams: Gauge::default(),
            forwarded: Counter::default(),
            boots: Family::new_with_constructor(|| Histogram::new(exponential_buckets(1., 2., 10))),
            waits: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4., 11))
            }),
            calls: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4., 9))
            }),
            restarts: Family::default(),
            endings: Family::default(),
            failures: Family::default(),
            causes: Mutex::default(),
        };
        for reason in values::<ErrorReason>() {
            drop(counters.failures.get_or_create(&labels([("reason", reason.as_str_name())])));
        }
        for method in methods::all().filter(|method| !method.streams) {
            drop(counters.calls.get_or_create(&labels([("method", &method.name)])));
        }
        counters.add_server_series("");
        for pool in pools {
            counters.add_server_series(pool);
            drop(counters.waits.get_or_create(&labels([("pool", pool)])));
        }
        counters
    }

    fn add_server_series(&self, pool: &str) {
        drop(self.boots.get_or_create(&labels([("pool", pool)])));
        let diagnoses = values::<Cause>().filter(|cause| *cause != Cause::Unspecified);
        for cause in diagnoses.map(|cause| cause.as_str_name()).chain(OWN_CAUSES) {
            drop(self.restarts.get_or_create(&labels([("pool", pool), ("cause", cause)])));
        }
        for reason in values::<EndReason>().filter(|reason| *reason != EndReason::Unspecified) {
            let labels = labels([("pool", pool), ("reason", reason.as_str_name())]);
            drop(self.endings.get_or_create(&labels));
        }
    }

    pub(crate) fn call_ended(&self, method: &Method, time: Duration) {
        self.calls.get_or_create(&labels([("method", &method.name)])).observe(time.as_secs_f64());
    }

    pub(crate) fn call_failed(&self, reason: ErrorReason) {
        self.failures.get_or_create(&labels([("reason", reason.as_str_name())])).inc();
    }

    pub(crate) fn lease_ended(&self, lease: &v1::Lease) {
        let labels = labels([("pool", &lease.pool), ("reason", lease.end_reason().as_str_name())]);
        self.endings.get_or_create(&labels).inc();
    }

    pub(crate) fn waited(&self, pool: &str, time: Duration) {
        self.waits.get_or_create(&labels([("pool", pool)])).observe(time.as_secs_f64());
    }

    pub(crate) fn restarting(&self, server: &str, cause: &'static str) {
        debug_assert!(OWN_CAUSES.contains(&cause), "add {cause} to OWN_CAUSES");
        self.causes.lock().insert(server.into(), cause);
    }

    /// Adds every counter but the gauge of streams.
    pub(crate) fn register(&self, registry: &mut Registry) {
        let Self { forwarded, boots, waits, calls, restarts, endings, failures, .. } = self;
        registry.register("server_boot_seconds", "Time from a start until READY", boots.clone());
        registry.register(
            "server_restarts",
            "Starts of a server that ran before",
            restarts.clone(),
        );
        registry.register("pool_wait_seconds", "Time until a pool gave a lease", waits.clone());
        registry.register("leases_ended", "Leases that are over", endings.clone());
        registry.register("leases_forwarded", "Leases that a peer granted", forwarded.clone());
        registry.register("call_failures", "Calls that ended in an error", failures.clone());
        registry.register("call_seconds", "Time that a call without a stream took", calls.clone());
    }

    /// Counts what lies between two views of one server.
    pub(crate) fn compare(&self, id: &str, before: Option<&v1::Server>, now: &v1::Server) {
        let restarted = before.is_some_and(|old| (1..now.generation).contains(&old.generation));
        if restarted {
            let cause = self.causes.lock().remove(id).unwrap_or(match &now.diagnosis {
                _ if now.restart_count == 0 => "REQUESTED",
                Some(failure) => failure.cause().as_str_name(),
                None => "EXITED",
            });
            self.restarts.get_or_create(&labels([("pool", &now.pool), ("cause", cause)])).inc();
        }
        if !now.attached && before.is_none_or(|old| old.ready_time != now.ready_time) {
            let time = |stamp: Option<_>| SystemTime::try_from(stamp?).ok();
            let boot = time(now.ready_time).zip(time(now.start_time));
            if let Some(boot) = boot.and_then(|(ready, start)| ready.duration_since(start).ok()) {
                let pool = labels([("pool", &now.pool)]);
                self.boots.get_or_create(&pool).observe(boot.as_secs_f64());
            }
        }
    }
}

fn values<E: TryFrom<i32>>() -> impl Iterator<Item = E> {
    (0..=MAX_ENUM_NUMBER).filter_map(|number| E::try_from(number).ok())
}

pub(crate) fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.to_owned())).into()
}
