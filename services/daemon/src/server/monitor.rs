//! Asks a running simulator how it is: first whether it is ready, then whether it still answers.
//!
//! It keeps one connection and one probe in flight. A call that waits for the game thread holds
//! one of the simulator's few RPC threads even after its caller has given up, so a probe has no
//! deadline and is never repeated before it is answered.

use std::{future::pending, pin::pin, time::Duration};

use carlad_api::v1::{self, ErrorReason};
use carlad_launch::{PortOwner, Quality};
use carlad_wire::same_map;
use tokio::{
    task::spawn_blocking,
    time::{sleep, timeout},
};

use super::{
    Liveness, diagnosis, generation::Generation, gpu, supervisor::Supervisor,
    surroundings::Surroundings,
};
use crate::{
    Error,
    ros::RosTarget,
    simulator::{AfterLoad, Simulator, layered_map_warning},
};

const BOOT_POLL: Duration = Duration::from_millis(20);
/// At Low quality a map change can crash the server, so another client's load must not be missed.
const LOW_QUALITY_INTERVAL: Duration = Duration::from_millis(100);
/// Longer than a frame, and shorter than any map load.
const BLOCKED_AFTER: Duration = Duration::from_millis(250);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Monitor<'a> {
    pub supervisor: &'a Supervisor,
    pub generation: &'a Generation,
    pub surroundings: Surroundings,
    pub kills_hung: bool,
}

/// Why a try at the boot failed.
enum BootError {
    /// Asking again may work.
    Transient(Error),
    Fatal(v1::Diagnosis),
}

impl From<Error> for BootError {
    fn from(error: Error) -> Self {
        Self::Transient(error)
    }
}

impl Monitor<'_> {
    /// Returns only with a fault that ends the generation.
    pub(super) async fn run(&self) -> v1::Diagnosis {
        if let Err(fault) = self.boot().await {
            return fault;
        }
        let booted = self.supervisor.publish_durably(|status| {
            status.view.map = self.simulator().episode().borrow().map.clone();
            status.view.capabilities = Some(self.simulator().capabilities());
            status.liveness = Liveness::Answering;
            status.derive_state();
        });
        booted.await;
        tokio::select! {
            fault = self.keep_probing() => fault,
            never = self.follow_map() => never,
            never = self.follow_ros() => never,
            never = gpu::follow(self.supervisor, self.generation.group.as_ref()) => match never {},
        }
    }

    fn simulator(&self) -> &Simulator {
        &self.generation.simulator
    }

    fn kills_hung(&self) -> bool {
        self.kills_hung || self.simulator().has_run_command()
    }

    async fn boot(&self) -> Result<(), v1::Diagnosis> {
        let (limit, simulator) = (self.generation.timeout, self.simulator());
        let mut last =
            Error::new(ErrorReason::SimulatorTimeout, format!("no answer within {limit:?}"));
        if let Ok(outcome) = timeout(limit, self.keep_booting(&mut last)).await {
            return outcome;
        }
        match (simulator.is_launched(), self.has_answered()) {
            (true, false) => return Err(diagnosis::timed_out(self.supervisor, limit).await),
            (true, true) if self.kills_hung() => {
                return Err(diagnosis::hung(self.supervisor, limit).await);
            }
            (false, adopted) if !adopted || simulator.client().is_err() => {
                return Err(diagnosis::unreachable(&last));
            }
            // It was adopted, and is hung rather than slow to boot. Its leases wait for it.
            _ => self.report(Liveness::Hung),
        }
        self.probe().await?;
        self.keep_booting(&mut last).await
    }

    /// `last` gets the reason why the latest try failed.
    async fn keep_booting(&self, last: &mut Error) -> Result<(), v1::Diagnosis> {
        loop {
            match self.try_boot().await {
                Ok(()) => return Ok(()),
                Err(BootError::Fatal(fault)) => return Err(fault),
                Err(BootError::Transient(error)) => *last = error,
            }
            sleep(BOOT_POLL).await;
        }
    }

    async fn try_boot(&self) -> Result<(), BootError> {
        let simulator = self.simulator();
        self.connect().await?;
        let episode = simulator.probe().await?;
        if self.has_answered() {
            simulator.set_identified();
        } else if !simulator.is_identified() {
            let checked = self.supervisor.context.check_identity(simulator).await;
            checked.map_err(|error| self.unless_refused(error))?;
        }
        if let Some(map) = self.generation.map.as_ref().filter(|map| !same_map(map, &episode.map)) {
            self.supervisor.publish(|status| status.view.state_detail = format!("loading {map}"));
            let (client, limit) = (simulator.unguarded_client()?, self.generation.timeout);
            let loading = simulator.load_map(&client, map, AfterLoad::Defaults, limit);
            let loaded = loading.await.map_err(|error| match error.reason() {
                ErrorReason::MapNotFound => BootError::Fatal(diagnosis::map_not_found(&error)),
                ErrorReason::RoadsUnreadable => BootError::Fatal(diagnosis::broken_map(&error)),
                _ => BootError::Transient(error),
            })?;
            if let Some(warning) = layered_map_warning(map, &loaded.episode.map) {
                self.supervisor.publish(|status| {
                    status.view.warnings.retain(|earlier| *earlier != warning);
                    status.view.warnings.push(warning);
                });
            }
        }
        Ok(simulator.learn().await?)
    }

    /// Connects unless we are connected, and only ever to our own process group.
    async fn connect(&self) -> Result<(), BootError> {
        let simulator = self.simulator();
        if simulator.client().is_ok() {
            return Ok(());
        }
        if let Some(group) = &self.generation.group {
            let (port, group) = (simulator.port(), group.clone());
            let owner =
                spawn_blocking(move || group.port_owner(port)).await.map_err(Error::from)?;
            match owner.map_err(|error| Error::storage("read /proc", &error))? {
                PortOwner::Group => {}
                PortOwner::Stranger => return Err(BootError::Fatal(diagnosis::port_taken(port))),
                PortOwner::Nobody => {
                    let message = format!("nothing listens on port {port}");
                    return Err(Error::new(ErrorReason::SimulatorUnreachable, message).into());
                }
            }
        }
        let address = simulator.resolve().await?;
        if !simulator.is_launched() && !self.has_answered() {
            let checked = self.supervisor.context.check_attach_address(address).await;
            checked.map_err(|error| self.unless_refused(error))?;
        }
        Ok(simulator.connect(address).await?)
    }

    /// An attach that is refused is not tried again, and its caller gets the refusal itself.
    fn unless_refused(&self, error: Error) -> BootError {
        if error.reason() != ErrorReason::PortUnavailable {
            return BootError::Transient(error);
        }
        let fault = diagnosis::attach_refused(&error);
        self.supervisor.publish(|status| status.refusal = Some(error));
        BootError::Fatal(fault)
    }

    /// Whether the world has answered this daemon or an earlier one.
    fn has_answered(&self) -> bool {
        diagnosis::has_answered(&self.supervisor.status.borrow().view)
    }

    /// Replaces each lost connection, and returns when there is no new one to be had.
    pub(super) async fn keep_connected(&self) {
        while self.connect().await.is_ok() {
            self.simulator().disconnected().await;
            sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn keep_probing(&self) -> v1::Diagnosis {
        let config = &self.supervisor.context.config.simulator;
        let spec = self.supervisor.status.borrow().view.spec.clone();
        let quality = spec.and_then(|spec| self.supervisor.context.launcher.quality(&spec));
        let interval = match quality {
            Some(Quality::Low) => config.probe_interval.min(LOW_QUALITY_INTERVAL),
            _ => config.probe_interval,
        };
        loop {
            let _ = timeout(interval, self.simulator().disconnected()).await;
            let mut probe = pin!(self.probe_noting_blocks());
            let mut outcome = timeout(config.unresponsive_after, &mut probe).await;
            if outcome.is_err() {
                self.report(Liveness::Silent);
                let rest = config.hang_grace.saturating_sub(config.unresponsive_after);
                outcome = timeout(rest, &mut probe).await;
            }
            let outcome = match outcome {
                Ok(outcome) => outcome,
                Err(_) if self.kills_hung() => {
                    Err(diagnosis::hung(self.supervisor, config.hang_grace).await)
                }
                Err(_) => {
                    self.report(Liveness::Hung);
                    // Half a message on the connection looks the same, so try one new connection.
                    self.simulator().disconnect();
                    probe.await
                }
            };
            match outcome {
                Ok(()) => self.report(Liveness::Answering),
                Err(fault) => return fault,
            }
        }
    }

    async fn probe_noting_blocks(&self) -> Result<(), v1::Diagnosis> {
        let mut probe = pin!(self.probe());
        let outcome = match timeout(BLOCKED_AFTER, &mut probe).await {
            Ok(outcome) => outcome,
            Err(_) => {
                // Without a connection it is not blocked, but gone.
                if self.simulator().client().is_ok() {
                    let log = self.supervisor.status.borrow().log.clone();
                    self.surroundings.note_blocked(log.as_ref());
                }
                probe.await
            }
        };
        self.surroundings.note_answer();
        outcome
    }

    /// Waits until the game thread answers.
    async fn probe(&self) -> Result<(), v1::Diagnosis> {
        loop {
            match self.connect().await {
                Ok(()) if self.simulator().probe().await.is_ok() => return Ok(()),
                Err(BootError::Fatal(fault)) => return Err(fault),
                // A closed port is the only sign that we get of an attached simulator's exit.
                Err(BootError::Transient(error)) if self.generation.group.is_none() => {
                    return Err(diagnosis::unreachable(&error));
                }
                Ok(()) | Err(BootError::Transient(_)) => sleep(RECONNECT_PAUSE).await,
            }
        }
    }

    fn report(&self, liveness: Liveness) {
        if self.supervisor.status.borrow().liveness != liveness {
            self.supervisor.publish(|status| {
                status.liveness = liveness;
                status.derive_state();
            });
        }
    }

    async fn follow_map(&self) -> v1::Diagnosis {
        let mut episode = self.simulator().episode();
        while episode.changed().await.is_ok() {
            let map = episode.borrow_and_update().map.clone();
            self.surroundings.note_new_episode();
            self.supervisor.publish(|status| status.view.map = map);
        }
        pending().await
    }

    async fn follow_ros(&self) -> v1::Diagnosis {
        let Some(claim) = &self.generation.ros else { return pending().await };
        let target = RosTarget {
            simulator: self.generation.simulator.clone(),
            log: self.generation.group.as_ref().map(|_| self.supervisor.log_path()),
        };
        let report = |ros| {
            self.supervisor.publish(|status| {
                status.view.ros = Some(ros);
                // A server that joined the domain later is this one's trouble too.
                for warning in claim.warnings() {
                    if !status.view.warnings.contains(&warning) {
                        status.view.warnings.push(warning);
                    }
                }
                status.derive_state();
            });
        };
        match claim.watch(target, report).await {}
    }
}
