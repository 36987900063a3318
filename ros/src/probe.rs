//! Watches `/clock` and `/carla/map`, and prints what it sees. The daemon judges it.

use std::{
    collections::{BTreeSet, VecDeque},
    env,
    io::{self, Write},
    os::unix::process::CommandExt,
    process,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result};
use futures::{FutureExt, StreamExt};
use r2r::{Context, Node, QosProfile, rosgraph_msgs::msg::Clock, std_msgs};
use serde::Serialize;

use crate::transports;

const CLOCK_TOPIC: &str = "/clock";
const MAP_TOPIC: &str = "/carla/map";
const NAME_NOT_YET_KNOWN: &str = "_NODE_NAME_UNKNOWN_";
const NO_LOG_FILES: &str = "--disable-external-lib-logs";

/// The longest time between two lines. A line shows the daemon that the probe runs, and a failed
/// write shows the probe that the daemon is gone.
const HEARTBEAT: Duration = Duration::from_millis(500);
/// How often the publishers are listed, as r2r has no event for a change in the graph.
const GRAPH_POLL: Duration = Duration::from_millis(50);
const RATE_WINDOW: Duration = Duration::from_secs(2);

/// One line of output.
#[derive(Serialize)]
struct Observation<'a> {
    format: u32,
    #[serde(flatten)]
    topics: &'a Topics,
    clock_rate_hz: f64,
}

/// The part whose changes are printed at once.
#[derive(Clone, Default, PartialEq, Serialize)]
struct Topics {
    clock_publishers: BTreeSet<String>,
    /// Whether a sample came within the rate window.
    clock_ticking: bool,
    map_publishers: BTreeSet<String>,
    /// The size of the latest map, once there has been one.
    map_bytes: Option<usize>,
}

/// Runs until nobody reads standard output.
pub fn run() -> Result<()> {
    if !env::args().any(|arg| arg == NO_LOG_FILES) {
        let mut command = transports::again();
        command.args(["--ros-args", NO_LOG_FILES, "--disable-rosout-logs"]);
        return Err(command.envs(transports::for_probe()).exec())
            .context("cannot restart the probe with its ROS arguments");
    }
    // The underscore hides it from `ros2 node list`.
    let name = format!("_carlad_probe_{}", process::id());
    let mut node = Node::create(Context::create()?, &name, "")?;
    // The clock's durability depends on CARLA's middleware; this reader matches either.
    let any_clock = QosProfile::default().best_effort().volatile().keep_last(100);
    let mut clock = node.subscribe_native::<Clock>(CLOCK_TOPIC, any_clock)?;
    let mut map = node.subscribe::<std_msgs::msg::String>(MAP_TOPIC, crate::latched())?;

    let mut ticks = Ticks::default();
    let mut topics = Topics::default();
    let (mut next_poll, mut next_heartbeat) = (Instant::now(), Instant::now());
    loop {
        let (now, before) = (Instant::now(), topics.clone());
        while let Some(Some(_)) = clock.next().now_or_never() {
            ticks.0.push_back(now);
        }
        while let Some(Some(text)) = map.next().now_or_never() {
            topics.map_bytes = Some(text.data.len());
        }
        ticks.expire(now);
        topics.clock_ticking = !ticks.0.is_empty();
        if topics != before || now >= next_poll {
            topics.clock_publishers = publishers(&node, CLOCK_TOPIC)?;
            topics.map_publishers = publishers(&node, MAP_TOPIC)?;
            next_poll = now + GRAPH_POLL;
        }
        if topics != before || now >= next_heartbeat {
            let observation =
                Observation { format: 1, topics: &topics, clock_rate_hz: ticks.rate() };
            match writeln!(io::stdout(), "{}", serde_json::to_string(&observation)?) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
                written => written?,
            }
            next_heartbeat = now + HEARTBEAT;
        }
        node.spin_once(GRAPH_POLL);
    }
}

/// The ids of a topic's publishers. The list of topics would not do: a subscriber adds to it too.
fn publishers(node: &Node, topic: &str) -> Result<BTreeSet<String>> {
    let mut ids = BTreeSet::new();
    for endpoint in node.get_publishers_info_by_topic(topic, false)? {
        if !may_be_bridge(node, &endpoint.node_namespace, &endpoint.node_name)? {
            ids.insert(hex::encode(endpoint.endpoint_gid));
        }
    }
    Ok(ids)
}

/// The bridge has both topics, and must not pass for a simulator that lacks them. It may have any
/// name, and is known by its own `~/ready`.
fn may_be_bridge(node: &Node, namespace: &str, name: &str) -> Result<bool> {
    let ready = format!("{}/{name}/ready", namespace.trim_end_matches('/'));
    Ok(name == NAME_NOT_YET_KNOWN
        || namespace.starts_with('/')
            && !node.get_publishers_info_by_topic(&ready, false)?.is_empty())
}

/// When the recent clock samples arrived.
#[derive(Default)]
struct Ticks(VecDeque<Instant>);

impl Ticks {
    fn expire(&mut self, now: Instant) {
        while self.0.pop_front_if(|tick| now - *tick > RATE_WINDOW).is_some() {}
    }

    fn rate(&self) -> f64 {
        match (self.0.front(), self.0.back()) {
            (Some(&first), Some(&last)) if last > first => {
                (self.0.len() - 1) as f64 / (last - first).as_secs_f64()
            }
            _ => 0.0,
        }
    }
}
