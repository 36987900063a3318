//! The Prometheus endpoint. It reads the counters and the daemon's state at each scrape.

use std::{collections::HashMap, sync::Arc};

use carlad_api::v1::server::State;
use http::{Method, Request, Response, StatusCode, header::CONTENT_TYPE};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::ConstCounter,
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};

use crate::{
    counters::{Labels, labels},
    daemon::Daemon,
    health,
};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Counts the boots and restarts from this moment on.
pub(crate) fn follow_servers(daemon: Arc<Daemon>) -> impl Future<Output = ()> {
    let views = |daemon: &Daemon| -> HashMap<_, _> {
        daemon.servers.list().iter().map(|it| (it.id.clone(), it.status().view)).collect()
    };
    let (mut changes, mut before) = (daemon.servers.changes(), views(&daemon));
    async move {
        while changes.changed().await.is_ok() {
            let now = views(&daemon);
            now.iter().for_each(|(id, view)| daemon.counters.compare(id, before.get(id), view));
            before = now;
        }
    }
}

/// Answers a request to the metrics listener.
pub(crate) async fn respond<B>(
    daemon: Arc<Daemon>,
    request: Request<B>,
) -> http::Result<Response<String>> {
    let reply = Response::builder();
    if (request.method(), request.uri().path()) != (&Method::GET, "/metrics") {
        return reply.status(StatusCode::NOT_FOUND).body("the metrics are at /metrics\n".into());
    }
    let mut registry = Registry::with_prefix("carlad");
    register_build(&mut registry);
    register_events(&mut registry, &daemon);
    register_states(&mut registry, &daemon).await;
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = encode(&mut text, &registry);
    reply.header(CONTENT_TYPE, OPEN_METRICS).body(text)
}

fn register_build(registry: &mut Registry) {
    let build = Family::<Labels, Gauge>::default();
    build.get_or_create(&labels([("version", env!("CARGO_PKG_VERSION"))])).set(1);
    registry.register("build_info", "Always 1, with the daemon's version as a label", build);
}

fn register_events(registry: &mut Registry, daemon: &Daemon) {
    daemon.counters.register(registry);
    let (frames, dropped) = daemon.sensors.frame_counts();
    registry.register("frames", "Sensor frames received", ConstCounter::new(frames));
    registry.register("frames_dropped", "Frames lost to slow readers", ConstCounter::new(dropped));
}

async fn register_states(registry: &mut Registry, daemon: &Daemon) {
    let flag = |set: bool| ConstGauge::new(i64::from(set));
    registry.register("ready", "1 if the daemon is ready", flag(health::is_ready(daemon)));
    registry.register("draining", "1 if it takes no new lease", flag(daemon.leases.is_closed()));
    registry.register("streams", "Open streaming calls", daemon.counters.streams.clone());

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
    for pool in daemon.pools.views() {
        let ready = labels([("pool", &pool.name), ("state", State::Ready.as_str_name())]);
        servers.get_or_create(&ready).set(0);
        let name = labels([("pool", &pool.name)]);
        leases.get_or_create(&name).set(0);
        size.get_or_create(&name).set(pool.size.into());
        free.get_or_create(&name).set(pool.free_count.into());
        waiters.get_or_create(&name).set(pool.waiting_count.into());
    }
    for server in daemon.servers.list() {
        let view = server.status().report().await;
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
