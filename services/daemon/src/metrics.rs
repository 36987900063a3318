//! Prometheus metrics. Events are counted as they happen, and states are read at each scrape.
//!
//! The encoder does not escape label values. Ours are enum names and checked IDs, which need none.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use carlad_api::v1::{self, ErrorReason, server::State};
use http::{Method, Request, Response, StatusCode, header::CONTENT_TYPE};
use parking_lot::Mutex;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{daemon::Daemon, health};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

#[derive(Debug)]
pub(crate) struct Metrics {
    pub streams: Gauge,
    pub forwarded: Counter,
    boots: Family<Labels, Histogram>,
    waits: Family<Labels, Histogram>,
    restarts: Family<Labels, Counter>,
    endings: Family<Labels, Counter>,
    failures: Family<Labels, Counter>,
    /// Why the daemon itself restarts a server, until the next generation shows.
    causes: Mutex<HashMap<String, &'static str>>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            streams: Gauge::default(),
            forwarded: Counter::default(),
            boots: Family::new_with_constructor(|| Histogram::new(exponential_buckets(1., 2., 10))),
            waits: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4., 11))
            }),
            restarts: Family::default(),
            endings: Family::default(),
            failures: Family::default(),
            causes: Mutex::default(),
        }
    }
}

impl Metrics {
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
        self.causes.lock().insert(server.into(), cause);
    }

    /// Counts what lies between two views of one server.
    fn compare(&self, id: &str, before: Option<&v1::Server>, now: &v1::Server) {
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

/// Counts the boots and restarts from this moment on.
pub(crate) fn follow_servers(daemon: Arc<Daemon>) -> impl Future<Output = ()> {
    let views = |daemon: &Daemon| -> HashMap<_, _> {
        daemon.servers.list().iter().map(|it| (it.id.clone(), it.status().view)).collect()
    };
    let (mut changes, mut before) = (daemon.servers.changes(), views(&daemon));
    async move {
        while changes.changed().await.is_ok() {
            let now = views(&daemon);
            now.iter().for_each(|(id, view)| daemon.metrics.compare(id, before.get(id), view));
            before = now;
        }
    }
}

/// Answers a request to the metrics listener.
pub(crate) fn respond<B>(daemon: &Daemon, request: &Request<B>) -> http::Result<Response<String>> {
    let reply = Response::builder();
    if (request.method(), request.uri().path()) != (&Method::GET, "/metrics") {
        return reply.status(StatusCode::NOT_FOUND).body("the metrics are at /metrics\n".into());
    }
    let mut registry = Registry::with_prefix("carlad");
    register_events(&mut registry, daemon);
    register_states(&mut registry, daemon);
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = encode(&mut text, &registry);
    reply.header(CONTENT_TYPE, OPEN_METRICS).body(text)
}

fn register_events(registry: &mut Registry, daemon: &Daemon) {
    let Metrics { forwarded, boots, waits, restarts, endings, failures, .. } = &*daemon.metrics;
    registry.register("server_boot_seconds", "Time from a start until READY", boots.clone());
    registry.register("server_restarts", "Starts of a server that ran before", restarts.clone());
    registry.register("pool_wait_seconds", "Time until a pool gave a lease", waits.clone());
    registry.register("leases_ended", "Leases that are over", endings.clone());
    registry.register("leases_forwarded", "Leases that a peer granted", forwarded.clone());
    registry.register("call_failures", "Calls that ended in an error", failures.clone());
    let (frames, dropped) = daemon.sensors.frame_counts();
    registry.register("frames", "Sensor frames received", ConstCounter::new(frames));
    registry.register("frames_dropped", "Frames lost to slow readers", ConstCounter::new(dropped));
}

fn register_states(registry: &mut Registry, daemon: &Daemon) {
    let flag = |set: bool| ConstGauge::new(i64::from(set));
    registry.register("ready", "1 if the daemon is ready", flag(health::is_ready(daemon)));
    registry.register("draining", "1 if it takes no new lease", flag(daemon.leases.is_closed()));
    registry.register("streams", "Open streaming calls", daemon.metrics.streams.clone());

    let [servers, memory, leases, size, free, waiters] = [
        ("servers", "Servers by state"),
        ("server_memory_bytes", "Resident memory of a server"),
        ("leases", "Leases in force or being torn down"),
        ("pool_size", "Servers that a pool should have"),
        ("pool_free", "Servers that could be leased now"),
        ("pool_waiters", "Callers in line"),
    ]
    .map(|(name, help)| {
        let family = Family::<Labels, Gauge>::default();
        registry.register(name, help, family.clone());
        family
    });
    // A series that is missing instead of 0 would leave an autoscaler or an alert blind.
    leases.get_or_create(&labels([("pool", "")])).set(0);
    for pool in daemon.pools.views(daemon) {
        let ready = labels([("pool", &pool.name), ("state", State::Ready.as_str_name())]);
        servers.get_or_create(&ready).set(0);
        let name = labels([("pool", &pool.name)]);
        leases.get_or_create(&name).set(0);
        size.get_or_create(&name).set(pool.size.into());
        free.get_or_create(&name).set(pool.free_count.into());
        waiters.get_or_create(&name).set(pool.waiting_count.into());
    }
    for server in daemon.servers.list() {
        let view = server.status().report();
        let state = labels([("pool", &view.pool), ("state", view.state().as_str_name())]);
        servers.get_or_create(&state).inc();
        if let Some(usage) = view.usage {
            let name = labels([("pool", &view.pool), ("server", &server.id)]);
            memory.get_or_create(&name).set(usage.memory_bytes.cast_signed());
        }
    }
    for lease in daemon.leases.list() {
        leases.get_or_create(&labels([("pool", &lease.view().pool)])).inc();
    }
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.to_owned())).into()
}
