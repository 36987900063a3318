//! One sensor's topics, and the thread that converts and publishes its measurements.

use std::{
    mem::take,
    sync::Arc,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::Result;
use carlad_api::v1;
use carlad_dataset::{Mount, ros::SensorTopics};

use super::{
    outlet::{Maker, Outlet},
    queue::Queue,
};

/// The measurements that may wait. A periodic sensor's are large, and old ones are of little use.
const PERIODIC_BACKLOG: usize = 3;
const EVENT_BACKLOG: usize = 256;

/// After a message, its thread rests for as long as the middleware took, up to this. DDS has no flow
/// control, and a subscriber that gets pictures back to back loses a part of every one.
const LONGEST_REST: Duration = Duration::from_millis(10);

pub struct Measurement {
    pub stamp: u64,
    pub mount: Arc<Mount>,
    pub frame: v1::Frame,
}

pub struct SensorOutput {
    outlets: Vec<Arc<Outlet>>,
    pub queue: Queue<Measurement>,
}

impl SensorOutput {
    pub(super) fn new(
        maker: &mut Maker,
        name: &str,
        topics: SensorTopics,
        is_periodic: bool,
    ) -> Result<Self> {
        let mut parts = Vec::new();
        for (part, topic) in topics.topics() {
            parts.extend(maker.make(topic)?.map(|outlet| (part, outlet)));
        }
        let outlets = parts.iter().map(|(_, outlet)| outlet.clone()).collect();
        let (name, reporter, mut buffer) = (name.to_owned(), maker.reporter.clone(), Vec::new());
        let publish = move |Measurement { stamp, mount, frame }| {
            let mut sending = Duration::ZERO;
            for (part, outlet) in parts.iter().filter(|(_, outlet)| outlet.is_wanted()) {
                match topics.encode(*part, &mount, &frame, stamp, take(&mut buffer)) {
                    Ok(Some(data)) => {
                        let began = Instant::now();
                        outlet.publish_cdr(&data);
                        sending += began.elapsed();
                        buffer = data;
                    }
                    Ok(None) => {}
                    Err(error) => outlet.fail(&error),
                }
            }
            reporter.arrived(&name);
            drop(frame);
            sleep(sending.min(LONGEST_REST));
        };
        let backlog = if is_periodic { PERIODIC_BACKLOG } else { EVENT_BACKLOG };
        Ok(Self { outlets, queue: Queue::new(backlog, publish) })
    }

    pub fn publish(&self, measurement: Measurement) {
        let lost = measurement.frame.dropped + u64::from(self.queue.push(measurement).is_some());
        self.outlets.iter().for_each(|outlet| outlet.count_dropped(lost));
    }
}
