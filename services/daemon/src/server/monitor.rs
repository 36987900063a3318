//! Asks a running simulator how it is: first whether it is ready, then whether it still answers.
//!
//! It keeps one connection and one probe in flight. A call that waits for the game thread holds
//! one of the simulator's few RPC threads even after its caller has given up, so a probe has no
//! deadline and is never repeated before it is answered.

use std::{future::pending, pin::pin, time::Duration};

use carlad_api::v1::{self, ErrorReason};
use carlad_launch::PortOwner;
use carlad_wire::same_map;
use tokio::time::{sleep, timeout};

use super::{Pulse, diagnosis, generation::Generation, supervisor::Supervisor};
use crate::{
    Error,
    ros::RosTarget,
    simulator::{AfterLoad, Simulator},
};

const BOOT_POLL: Duration = Duration::from_millis(20);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Monitor<'a> {
    pub supervisor: &'a Supervisor,
    pub generation: &'a Generation,
    pub kills_hung: bool,
}

/// Why the world did not answer.
enum Setback {
    /// Asking again may work.
    Passing(Error),
    Final(v1::Diagnosis),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Passing(error)
    }
}

impl Monitor<'_> {
    /// Returns only with a fault that ends the generation.
    pub(super) async fn run(&self) -> v1::Diagnosis {
        if let Err(fault) = self.boot().await {
            return fault;
        }
        self.supervisor.publish_for_good(|status| {
            status.view.map = self.simulator().episode().borrow().map.clone();
            status.view.capabilities = Some(self.simulator().capabilities());
            status.pulse = Pulse::Answering;
            status.settle();
        });
        tokio::select! {
            fault = self.keep_probing() => fault,
            never = self.follow_map() => never,
            never = self.follow_ros() => never,
        }
    }

    fn simulator(&self) -> &Simulator {
        &self.generation.simulator
    }

    async fn boot(&self) -> Result<(), v1::Diagnosis> {
        let limit = self.generation.timeout;
        let mut last =
            Error::new(ErrorReason::SimulatorTimeout, format!("no answer within {limit:?}"));
        let trying = async {
            loop {
                match self.try_boot().await {
                    Ok(()) => return Ok(()),
                    Err(Setback::Final(fault)) => return Err(fault),
                    Err(Setback::Passing(error)) => last = error,
                }
                sleep(BOOT_POLL).await;
            }
        };
        if self.generation.group.is_none() {
            let outcome = timeout(limit, trying).await;
            return outcome.unwrap_or_else(|_| Err(diagnosis::unreachable(&last)));
        }
        let mut trying = pin!(trying);
        if let Ok(outcome) = timeout(limit, &mut trying).await {
            return outcome;
        }
        let status = self.supervisor.status.borrow().clone();
        if !diagnosis::has_answered(&status.view) {
            return Err(diagnosis::timed_out(&status, limit).await);
        }
        // It was adopted, and is hung rather than slow to boot.
        if self.kills_hung {
            return Err(diagnosis::hung(&status, limit).await);
        }
        self.report(Pulse::Hung);
        trying.await
    }

    async fn try_boot(&self) -> Result<(), Setback> {
        let simulator = self.simulator();
        self.connect().await?;
        let episode = simulator.probe().await?;
        if let Some(map) = self.generation.map.as_ref().filter(|map| !same_map(map, &episode.map)) {
            self.supervisor.publish(|status| status.view.state_detail = format!("loading {map}"));
            let loading = simulator.load_map(map, AfterLoad::Defaults, self.generation.timeout);
            loading.await.map_err(|error| match error.reason() {
                ErrorReason::MapNotFound => Setback::Final(diagnosis::map_not_found(&error)),
                _ => Setback::Passing(error),
            })?;
        }
        Ok(simulator.learn().await?)
    }

    /// Connects unless we are connected, and only ever to our own process group.
    async fn connect(&self) -> Result<(), Setback> {
        let simulator = self.simulator();
        if simulator.client().is_ok() {
            return Ok(());
        }
        if let Some(group) = &self.generation.group {
            let port = simulator.port();
            match group.port_owner(port).map_err(|error| Error::storage("read /proc", &error))? {
                PortOwner::Group => {}
                PortOwner::Stranger => return Err(Setback::Final(diagnosis::stranger(port))),
                PortOwner::Nobody => {
                    let message = format!("nothing listens on port {port}");
                    return Err(Error::new(ErrorReason::SimulatorUnreachable, message).into());
                }
            }
        }
        Ok(simulator.connect().await?)
    }

    async fn keep_probing(&self) -> v1::Diagnosis {
        let config = &self.supervisor.context.config.simulator;
        loop {
            let _ = timeout(config.probe_interval, self.simulator().disconnected()).await;
            let mut probe = pin!(self.probe());
            let mut outcome = timeout(config.unresponsive_after, &mut probe).await;
            if outcome.is_err() {
                self.report(Pulse::Silent);
                let rest = config.hang_grace.saturating_sub(config.unresponsive_after);
                outcome = timeout(rest, &mut probe).await;
            }
            let outcome = match outcome {
                Ok(outcome) => outcome,
                Err(_) if self.kills_hung => {
                    let status = self.supervisor.status.borrow().clone();
                    Err(diagnosis::hung(&status, config.hang_grace).await)
                }
                Err(_) => {
                    self.report(Pulse::Hung);
                    // Half a message on the connection looks the same, so try one new connection.
                    if let Ok(client) = self.simulator().client() {
                        client.close();
                    }
                    probe.await
                }
            };
            match outcome {
                Ok(()) => self.report(Pulse::Answering),
                Err(fault) => return fault,
            }
        }
    }

    /// Waits until the game thread answers.
    async fn probe(&self) -> Result<(), v1::Diagnosis> {
        loop {
            match self.connect().await {
                Ok(()) if self.simulator().probe().await.is_ok() => return Ok(()),
                Err(Setback::Final(fault)) => return Err(fault),
                // A closed port is the only sign that we get of an attached simulator's exit.
                Err(Setback::Passing(error)) if self.generation.group.is_none() => {
                    return Err(diagnosis::unreachable(&error));
                }
                Ok(()) | Err(Setback::Passing(_)) => sleep(RECONNECT_PAUSE).await,
            }
        }
    }

    fn report(&self, pulse: Pulse) {
        if self.supervisor.status.borrow().pulse != pulse {
            self.supervisor.publish(|status| {
                status.pulse = pulse;
                status.settle();
            });
        }
    }

    async fn follow_map(&self) -> v1::Diagnosis {
        let mut episode = self.simulator().episode();
        while episode.changed().await.is_ok() {
            let map = episode.borrow_and_update().map.clone();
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
                status.settle();
            });
        };
        match claim.watch(target, report).await {}
    }
}
