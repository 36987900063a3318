//! The changes of all servers, their leases and the pools.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use carlad_api::v1;
use futures::{FutureExt, Stream, StreamExt, stream};
use tokio::{
    task::JoinHandle,
    time::{Instant, sleep_until, timeout_at},
};

use super::{frame_rate::FrameRate, parts, subscribe};
use crate::{
    Result,
    daemon::Daemon,
    server::Server,
    simulator::{Simulator, WorldFeed},
};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(200);
/// For what signals no change: frame rates, and a pool's queue.
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);
const USAGE_INTERVAL: Duration = Duration::from_secs(2);

struct Fleet {
    daemon: Arc<Daemon>,
    frame_rates: bool,
    /// By name.
    servers: BTreeMap<String, Watched>,
    /// `None` before the first update.
    pools: Option<Vec<v1::Pool>>,
}

#[derive(Default)]
struct Watched {
    sent: v1::FleetServer,
    usage_read_at: Option<Instant>,
    meter: Option<Meter>,
}

/// Measures the frame rate of one generation.
struct Meter {
    generation: u64,
    subscribing: JoinHandle<Result<WorldFeed>>,
    feed: Option<WorldFeed>,
    rate: FrameRate,
}

impl Daemon {
    pub(crate) fn watch_fleet(
        self: Arc<Self>,
        frame_rates: bool,
    ) -> impl Stream<Item = v1::FleetUpdate> {
        let changes = self.leases.changes_with_servers();
        let fleet = Fleet { daemon: self, frame_rates, servers: BTreeMap::new(), pools: None };
        let updates =
            stream::unfold((fleet, changes, None), |(mut fleet, mut changes, last)| async move {
                if let Some(last) = last {
                    sleep_until(last + SHORTEST_INTERVAL).await;
                    let _ = timeout_at(last + LONGEST_INTERVAL, changes.next()).await;
                }
                let now = Some(Instant::now());
                Some((stream::iter(fleet.update().await), (fleet, changes, now)))
            });
        updates.flatten()
    }
}

impl Fleet {
    /// No message if nothing has changed.
    async fn update(&mut self) -> Vec<v1::FleetUpdate> {
        let mut leases = HashMap::<_, Vec<_>>::new();
        for lease in self.daemon.leases.list() {
            let view = v1::Lease { remaining_seconds: 0.0, ..lease.view() };
            leases.entry(view.server.clone()).or_default().push(view);
        }
        let (mut gone, mut changed) = (std::mem::take(&mut self.servers), Vec::new());
        for server in self.daemon.servers.list() {
            let name = format!("servers/{}", server.id);
            let mut watched = gone.remove(&name).unwrap_or_default();
            let now = v1::FleetServer {
                server: Some(watched.view(&server).await),
                leases: leases.remove(&name).unwrap_or_default(),
                frame_rate_hz: self.frame_rates.then(|| watched.frame_rate(&server)).flatten(),
            };
            if now != watched.sent {
                changed.push(now.clone());
                watched.sent = now;
            }
            self.servers.insert(name, watched);
        }
        let pools = self.daemon.pools.views();
        let same_pools = self.pools.replace(pools.clone()).as_ref() == Some(&pools);
        if changed.is_empty() && gone.is_empty() && same_pools {
            return Vec::new();
        }
        let parts = parts(changed);
        let (count, mut deleted) = (parts.len(), Vec::from_iter(gone.into_keys()));
        let update = |(servers, number)| v1::FleetUpdate {
            servers,
            deleted: std::mem::take(&mut deleted),
            pools: pools.clone(),
            more: number < count,
            daemon: self.daemon.config.name.clone(),
            read_only: false,
        };
        parts.into_iter().zip(1..).map(update).collect()
    }
}

impl Watched {
    async fn view(&mut self, server: &Server) -> v1::Server {
        let status = server.status();
        let is_recent = self.usage_read_at.is_some_and(|time| time.elapsed() < USAGE_INTERVAL);
        let same =
            |sent: &&v1::Server| (sent.pid, sent.state) == (status.view.pid, status.view.state);
        match self.sent.server.as_ref().filter(|_| is_recent).filter(same) {
            Some(sent) => v1::Server { usage: sent.usage, gpu: sent.gpu.clone(), ..status.view },
            None => {
                self.usage_read_at = Some(Instant::now());
                status.report().await
            }
        }
    }

    fn frame_rate(&mut self, server: &Server) -> Option<f64> {
        let simulator = server.simulator().ok();
        let generation = simulator.as_ref().map(|it| it.generation);
        let kept = self.meter.take().filter(|meter| Some(meter.generation) == generation);
        let mut meter = kept.or_else(|| simulator.as_ref().map(Meter::new))?;
        // After a failure, the next update subscribes anew.
        let rate = meter.read().ok()?;
        self.meter = Some(meter);
        rate
    }
}

impl Meter {
    fn new(simulator: &Arc<Simulator>) -> Self {
        let (generation, subscribing) = (simulator.generation, subscribe(simulator));
        Self { generation, subscribing, feed: None, rate: FrameRate::default() }
    }

    /// Never waits, so that one simulator that does not answer holds up no other.
    fn read(&mut self) -> Result<Option<f64>> {
        if self.feed.is_none() {
            self.feed = (&mut self.subscribing).now_or_never().transpose()?.transpose()?;
        }
        let Some(feed) = &self.feed else { return Ok(None) };
        Ok(self.rate.update(Instant::now(), feed.latest()?.map(|frame| frame.frame)))
    }
}
