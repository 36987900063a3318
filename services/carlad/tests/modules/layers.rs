//! The layers of the daemon, as `docs/architecture.md` draws them.

use crate::graph::{self, Graph, Sources};

const FEATURES: &[&str] = &["pool", "recorder", "replay", "sensor"];
/// From the top. A module may use its own row and those below.
const LAYERS: &[&[&str]] = &[
    &["serve"],
    &["grpc", "health", "metrics"],
    &["auth", "connections"],
    &["ops"],
    &["daemon"],
    &["channel"],
    FEATURES,
    &["lease"],
    &["server"],
    &["ros"],
    &["simulator"],
    &["store"],
    &["config", "counters", "history", "journal"],
    &["convert", "descriptors", "log_limit", "methods", "selector"],
    &["names"],
    &["error"],
];

fn row(module: &str) -> usize {
    let found = LAYERS.iter().position(|row| row.contains(&module));
    found.unwrap_or_else(|| panic!("give the module {module} a layer"))
}

/// What each of the daemon's top-level modules uses of the others.
fn top_level(sources: &Sources) -> Graph {
    let mut top = Graph::new();
    for (module, used) in graph::uses(sources).into_iter().filter(|(it, _)| !it.is_empty()) {
        let others = used.iter().filter_map(|used| used.first()).filter(|it| **it != module[0]);
        top.entry(module[..1].into()).or_default().extend(others.map(|name| vec![name.clone()]));
    }
    top
}

fn forbidden_uses(sources: &Sources) -> Vec<String> {
    let is_allowed = |from: &str, to: &str| match to {
        "store" => row(from) < row(FEATURES[0]) || ["recorder", "replay"].contains(&from),
        _ if FEATURES.contains(&to) => row(from) < row(to),
        _ => row(from) <= row(to),
    };
    let top = top_level(sources);
    let arrows = top.iter().flat_map(|(from, used)| used.iter().map(|to| (&from[0], &to[0])));
    arrows.filter(|(from, to)| !is_allowed(from, to)).map(|(a, b)| format!("{a} → {b}")).collect()
}

#[test]
fn every_arrow_points_down() {
    let sources = graph::read_crate("daemon");
    assert_eq!(forbidden_uses(&sources), [""; 0]);
    assert_eq!(graph::cyclic(top_level(&sources)), Graph::new());
}

#[test]
fn an_arrow_that_points_up_or_between_features_is_found() {
    for (from, code, to) in [
        ("lease", "use crate::{sensor::Rig};", "sensor"),
        ("sensor", "fn f(_: crate::replay::Replay) {}", "replay"),
        ("pool", "use crate::store::Store;", "store"),
        ("replay", "use crate::daemon::Daemon;", "daemon"),
        ("config", "use crate::Launcher;", "server"),
    ] {
        let mut sources = graph::read_crate("daemon");
        sources.insert(vec![from.into(), "added".into()], code.into());
        assert_eq!(forbidden_uses(&sources), [format!("{from} → {to}")]);
    }
}

/// Every other module gets a `ReadClient`, which has no call that changes a world.
#[test]
fn only_the_guard_and_the_supervisor_reach_the_calls_that_change_a_world() {
    let mut sources = graph::read_crate("daemon");
    sources.retain(|_, code| graph::tokens(code).contains(&"unguarded_client"));
    let users: Vec<_> = sources.keys().map(|module| module.join("::")).collect();
    assert_eq!(users, ["lease::guard", "server::generation", "server::monitor", "simulator"]);
}
