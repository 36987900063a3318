//! The publisher of `/clock`, which exists only while nobody else has one.

use std::{
    env,
    sync::Arc,
    time::{Duration, Instant},
};

use carlad_api::v1::{self, ros_status::Condition};
use carlad_dataset::ros::world::clock_topic;
use parking_lot::Mutex;
use r2r::Node;

use super::outlet::{Outlet, qos};
use crate::bridge::rig::status::{ClockSource, Reporter, STRANGE_CLOCK};

/// How long to look for the clock of a simulator that has one on this domain, and of an attached one
/// that may. Discovery can stall for seconds.
const MAX_WAIT: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(3));
/// How often the graph is read, as r2r has no event for a change in it.
const GRAPH_POLL: Duration = Duration::from_millis(100);
/// CARLA's node name through DDS, where it is no node, and through Zenoh.
const SIMULATOR_NODES: [&str; 2] = ["_CREATED_BY_BARE_DDS_APP_", "carla_bridge"];

pub struct ClockOutlet {
    pub(super) outlet: Arc<Outlet>,
    offer: Mutex<Option<Offer>>,
    polled: Mutex<Instant>,
}

#[derive(Clone, Copy)]
struct Offer {
    /// When to give up looking for the simulator's clock.
    from: Instant,
    may_have_own: bool,
}

impl ClockOutlet {
    pub(super) fn new(reporter: &Reporter) -> Self {
        let outlet = Outlet::new(clock_topic(), None, reporter);
        Self { outlet, offer: Mutex::default(), polled: Instant::now().into() }
    }

    /// Has the bridge publish this server's clock, unless the server does.
    pub fn offer(&self, server: &v1::Server) {
        let own_domain = env::var("ROS_DOMAIN_ID").ok().and_then(|it| it.trim().parse().ok());
        let max_wait = match &server.ros {
            Some(ros) if ros.condition() == Condition::Disabled => Duration::ZERO,
            Some(ros)
                if ros.observed_domain_id.unwrap_or(ros.domain_id) == own_domain.unwrap_or(0) =>
            {
                MAX_WAIT.0
            }
            None if server.attached => MAX_WAIT.1,
            _ => Duration::ZERO,
        };
        let offer = Offer { from: Instant::now() + max_wait, may_have_own: !max_wait.is_zero() };
        *self.offer.lock() = Some(offer);
    }

    /// The next simulator may have a clock of its own.
    pub fn withdraw(&self) {
        *self.offer.lock() = None;
    }

    /// Makes or destroys the publisher. It runs on the thread that has the node.
    pub fn tend(&self, node: &mut Node, reporter: &Reporter) {
        let mut polled = self.polled.lock();
        if polled.elapsed() < GRAPH_POLL {
            return;
        }
        *polled = Instant::now();
        let source = self.decide(node).unwrap_or_else(|error| {
            self.outlet.fail(&error);
            ClockSource::Undecided
        });
        if reporter.read(|status| status.clock != source) {
            reporter.update(|status| status.clock = source);
            match source {
                ClockSource::Simulator => reporter.bridge.info("/clock is the simulator's own"),
                ClockSource::Stranger => reporter.bridge.warn(STRANGE_CLOCK),
                _ => {}
            }
        }
    }

    fn decide(&self, node: &mut Node) -> r2r::Result<ClockSource> {
        let (topic, offer) = (&self.outlet.topic, *self.offer.lock());
        let all = node.get_publishers_info_by_topic(&topic.name, false)?;
        let has_own = self.outlet.publisher.lock().is_some();
        let has_others = all.len() > has_own.into();
        let is_simulator = all.iter().any(|it| SIMULATOR_NODES.contains(&it.node_name.as_str()));
        // Beside another node's clock the older one stays, so that two bridges do not both yield.
        let (source, is_wanted) = match offer {
            None => (ClockSource::Undecided, false),
            Some(offer) if is_simulator && offer.may_have_own => (ClockSource::Simulator, false),
            Some(_) if has_others => (ClockSource::Stranger, has_own && !is_simulator),
            Some(offer) if Instant::now() < offer.from => (ClockSource::Undecided, false),
            Some(_) => (ClockSource::Bridge, true),
        };
        if is_wanted && !has_own {
            let made =
                node.create_publisher_untyped(&topic.name, &topic.full_kind(), qos(topic))?;
            *self.outlet.publisher.lock() = Some(made);
        } else if !is_wanted {
            let own = self.outlet.publisher.lock().take();
            own.into_iter().for_each(|publisher| node.destroy_publisher_untyped(publisher));
        }
        Ok(source)
    }
}
