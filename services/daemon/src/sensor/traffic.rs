//! Ticks the lease's Traffic Manager after each frame, as `world.tick()` does.
//!
//! It is reached only on this host's loopback. The simulator lists where each one runs, but any
//! client can write that list, so it only decides what to warn of and what to leave alone.

use std::{
    collections::HashSet,
    net::{Ipv4Addr, UdpSocket},
    sync::Arc,
    time::Duration,
};

use carlad_api::v1::ErrorReason;
use carlad_launch::{Receipts, TrafficManagerPort};
use carlad_wire::{TrafficManager, WorldFrame};
use parking_lot::Mutex;
use tokio::{
    task::spawn_blocking,
    time::{Instant, timeout},
};

use crate::{Error, Result, lease::Guard};

/// How often the simulator is asked for Traffic Managers that cannot be ticked.
const SURVEY_INTERVAL: Duration = Duration::from_secs(1);
const OTHER_WAY: &str = "call world.tick() and ask for that frame's bundle";

#[derive(Debug, Default)]
pub(super) struct Traffic {
    link: Option<Link>,
    surveyed: Option<Instant>,
    /// Each warning is given once.
    warned: HashSet<String>,
}

#[derive(Debug)]
struct Link {
    manager: TrafficManager,
    receipts: Arc<Mutex<Receipts>>,
}

impl Traffic {
    /// The lease's port, if something listens there. It takes a few microseconds.
    pub(super) fn find(&mut self, guard: &Guard) -> Option<u16> {
        self.link.take_if(|link| link.manager.is_closed());
        let port = guard.lease()?.traffic_manager_port()?;
        (self.link.is_some() || TrafficManagerPort::is_taken(port)).then_some(port)
    }

    /// Follows the last frame of each batch, with what [`Self::find`] gave before it. Returns the
    /// warnings that are new.
    pub(super) async fn after_frame(
        &mut self,
        guard: &Guard,
        found: Option<u16>,
        world: &WorldFrame,
        max_wait: Duration,
    ) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        if let Some(port) = found {
            let was_linked = self.link.is_some();
            let mut warning = guard.run(self.tick(guard, port, world, max_wait)).await??;
            if was_linked && self.link.is_none() {
                // It had just gone, and another may have taken its place.
                warning = guard.run(self.tick(guard, port, world, max_wait)).await??;
            }
            warnings.extend(warning);
        }
        if self.surveyed.is_none_or(|last| last.elapsed() > SURVEY_INTERVAL) {
            warnings.extend(guard.run(survey(guard)).await??);
            self.surveyed = Some(Instant::now());
        }
        warnings.retain(|warning| self.warned.insert(warning.clone()));
        Ok(warnings)
    }

    /// Gives a warning if it could not, or not exactly. It keeps the link only if it could.
    async fn tick(
        &mut self,
        guard: &Guard,
        port: u16,
        world: &WorldFrame,
        max_wait: Duration,
    ) -> Result<Option<String>> {
        let link = match self.link.take() {
            Some(link) => link,
            None => {
                self.surveyed = None;
                if !TrafficManagerPort::is_taken(port) {
                    return Ok(None);
                }
                let Some(link) = Link::open(guard, port).await? else {
                    return Ok(Some(stranger(port)));
                };
                link
            }
        };
        let (receipts, world) = (link.receipts.clone(), world.clone());
        let wait = move || receipts.lock().wait(world.frame, world.state.encode().len());
        let receipt = spawn_blocking(wait).await?;
        if timeout(max_wait, link.manager.tick()).await.map_err(|_| hung(port, max_wait))?.is_err()
        {
            return Ok(TrafficManagerPort::is_taken(port).then(|| stranger(port)));
        }
        self.link = Some(link);
        Ok(receipt.err().map(|cause| {
            format!(
                "carlad cannot tell when the Traffic Manager on port {port} has received a frame, \
                 as {cause}, so its driving may differ from run to run; for the same result each \
                 time, {OTHER_WAY}"
            )
        }))
    }
}

impl Link {
    /// `None` if the listener has not registered with this simulator.
    async fn open(guard: &Guard, port: u16) -> Result<Option<Self>> {
        let client = guard.simulator().client()?;
        let (listed, without_route) =
            tokio::try_join!(client.traffic_manager_host(port), client.traffic_manager_host(0))?;
        if listed.or(without_route).is_none() {
            return Ok(None);
        }
        let Ok(manager) = TrafficManager::connect((Ipv4Addr::LOCALHOST, port).into()).await else {
            return Ok(None);
        };
        let stream = client.episode_info().await?.token.endpoint(client.peer().ip());
        let stream =
            stream.map_err(|error| Error::new(ErrorReason::SimulatorGarbled, error.to_string()))?;
        let receipts = spawn_blocking(move || Receipts::new(stream, port)).await?;
        Ok(Some(Self { manager, receipts: Arc::new(receipts.into()) }))
    }
}

/// The warnings for the Traffic Managers of this simulator that a step does not reach.
async fn survey(guard: &Guard) -> Result<Vec<String>> {
    let (lease, client) = (guard.require_lease()?, guard.simulator().client()?);
    let own = lease.traffic_manager_port();
    let mut ports = lease.nearby_traffic_manager_ports();
    ports.extend(own.into_iter().chain([TrafficManager::DEFAULT_PORT]));
    let mut warnings = Vec::new();
    for port in ports {
        // A simulator that has failed is for the next call to find.
        let Ok(Some(host)) = client.traffic_manager_host(port).await else { continue };
        let (is_here, listens) = (is_this_host(&host), TrafficManagerPort::is_taken(port));
        let (fault, remedy) = match (Some(port) == own, is_here, listens) {
            (true, _, true) | (false, true, false) => continue,
            (true, true, false) => ("has died".into(), "start another".into()),
            (_, false, _) => (format!("runs on another host, {host:?}"), OTHER_WAY.into()),
            (false, true, true) => (
                "is not on this lease's port".into(),
                own.map_or(OTHER_WAY.into(), |own| {
                    format!("start it on port {own}, or {OTHER_WAY}")
                }),
            ),
        };
        warnings.push(format!(
            "the Traffic Manager on port {port} {fault}, so a step does not tick it and in \
             synchronous mode its vehicles get no controls; {remedy}"
        ));
    }
    Ok(warnings)
}

/// Only an address of this host can be bound.
fn is_this_host(host: &str) -> bool {
    host.parse::<Ipv4Addr>().is_ok_and(|address| UdpSocket::bind((address, 0)).is_ok())
}

fn stranger(port: u16) -> String {
    format!(
        "what listens on port {port}, which is for this lease's Traffic Manager, is no Traffic \
         Manager of this simulator, so a step does not tick it; stop it, or acquire another lease"
    )
}

fn hung(port: u16, waited: Duration) -> Error {
    let message = format!(
        "the Traffic Manager on port {port} did not finish its step within {:.1} s; see whether its \
         process is stopped, or raise sensor_timeout_seconds",
        waited.as_secs_f64()
    );
    Error::new(ErrorReason::SimulatorTimeout, message)
}
