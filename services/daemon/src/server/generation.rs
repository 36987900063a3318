//! One life of a simulator, from its spawn or adoption to its end.

use std::{
    future::pending,
    sync::Arc,
    time::{Duration, Instant},
};

use carlad_api::v1::{self, ErrorReason, history_entry::Outcome, server::State};
use carlad_launch::{Exit, OutputLog, Ports, ProcessGroup, SpawnError, SpawnOptions};
use carlad_wire::Settings;
use tokio::time::timeout;

use super::{
    ServerSource,
    desired::Action,
    diagnosis,
    monitor::Monitor,
    restarts::{HEALTHY_FOR, Restarts},
    status::{Record, failure},
    supervisor::Supervisor,
    surroundings::Surroundings,
    trust::Author,
};
use crate::{
    Error, Result,
    ros::RosClaim,
    simulator::{Origin, Simulator},
};

/// What is left of a simulator that crashed or hung has nothing to save.
const FAILED_GRACE: Duration = Duration::from_secs(1);
/// How long the stop of a launched simulator waits for its leases to be torn down.
const TEARDOWN_TIMEOUT: Duration = Duration::from_secs(10);
const SETTINGS_TIMEOUT: Duration = Duration::from_secs(1);
const PORT_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Generation {
    pub simulator: Arc<Simulator>,
    /// `None` if the simulator is attached.
    pub group: Option<Arc<ProcessGroup>>,
    pub ros: Option<RosClaim>,
    /// The map to load before READY.
    pub map: Option<String>,
    pub timeout: Duration,
}

pub(super) enum Ending {
    /// The desired state changed.
    Requested,
    /// With the failure, if it was one, and how long the generation was up.
    Unrequested(Option<v1::Diagnosis>, Duration),
}

/// What ends a generation.
enum Event {
    Request(Action),
    /// With whether a load of ours was under way.
    Exit(Exit, bool),
    Fault(v1::Diagnosis),
}

impl Generation {
    pub(super) async fn begin(supervisor: &mut Supervisor, source: &ServerSource) -> Result<Self> {
        match source {
            ServerSource::Launch { spec, pool } => {
                Self::launch(supervisor, spec, Author::of_pool(pool)).await
            }
            ServerSource::Attach(request) => {
                let generation = Self::attach(supervisor, request)?;
                let record = Record::of(&supervisor.status.borrow());
                supervisor.context.journal.put(&supervisor.id, &record).await?;
                Ok(generation)
            }
        }
    }

    async fn launch(
        supervisor: &mut Supervisor,
        spec: &v1::LaunchSpec,
        author: Author,
    ) -> Result<Self> {
        let context = supervisor.context.clone();
        supervisor.rotate_log()?;
        let mut launch = context.launcher.resolve(spec, author)?;
        let kept = supervisor.ports.take().filter(|kept| {
            launch.port.is_none_or(|port| port == kept.ports().rpc) && kept.ports().can_bind()
        });
        let reserved =
            kept.map_or_else(|| context.launcher.reserve(&supervisor.id, &launch), Ok)?;
        let ports = supervisor.ports.insert(reserved).ports();
        let mut warnings = context.launcher.admit(&launch).await?;
        let ros = match &spec.ros {
            Some(ros) => Some(context.launcher.ros.claim(&supervisor.id, ros).await?),
            None => None,
        };
        if let (Some(claim), Some(flags)) = (&ros, &mut launch.options.ros2) {
            flags.domain_id = claim.status().domain_id;
            warnings.extend(claim.warnings());
            launch.options.extra_env.extend(claim.simulator_environment());
        }
        let plan = context.launcher.plan(&launch, ports)?;
        // No caller waits for the start of a pool's server, to be told.
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let log = supervisor.open_log()?;
        supervisor.publish(|status| {
            status.view.install = Some(launch.install_view());
            status.view.endpoint = Some(endpoint(&context.config.simulator_host(), ports));
            status.view.ros = ros.as_ref().map(RosClaim::status);
            status.view.warnings = warnings;
            status.log = Some(log);
        });

        let options = SpawnOptions {
            output: supervisor.log_path(),
            run_as: context.launcher.run_as().cloned(),
            die_with_parent: context.config.ephemeral,
        };
        let record = Record { renders: plan.renders, ..Record::of(&supervisor.status.borrow()) };
        let id = supervisor.id.clone();
        let spawning = tokio::task::spawn_blocking(move || {
            ProcessGroup::spawn_on(Some(ports), &plan.command, &options, |identity| {
                let record = Record { process: Some(identity.clone()), ..record };
                futures::executor::block_on(context.journal.put(&id, &record))
            })
        });
        let group = spawning.await?.map_err(spawn_error)?;
        let origin = Origin::Launched { renders: plan.renders };
        Ok(Self::new(supervisor, origin, Some(group), ros, launch.options.map, launch.timeout))
    }

    fn attach(supervisor: &Supervisor, request: &v1::AttachServerRequest) -> Result<Self> {
        let context = &supervisor.context;
        let (endpoint, timeout) = context.launcher.attach_target(request)?;
        let ros = (request.ros.as_ref()).map(|ros| {
            let domain = context.launcher.ros.domain_hint(ros);
            context.launcher.ros.reclaim(&supervisor.id, ros, domain).on_host(&endpoint.host)
        });
        supervisor.publish(|status| status.view.endpoint = Some(endpoint));
        Ok(Self::new(supervisor, Origin::Attached(request.clone()), None, ros, None, timeout))
    }

    /// Takes over what an earlier daemon ran. If that is no longer there, gives its failure.
    pub(super) fn adopt(
        supervisor: &mut Supervisor,
        source: &ServerSource,
        record: &Record,
    ) -> Result<Result<Self, Option<v1::Diagnosis>>> {
        let spec = match source {
            ServerSource::Launch { spec, .. } => spec,
            ServerSource::Attach(request) => {
                // It may be in a map load, and its leases are torn down only if we reach it.
                let timeout = supervisor.context.config.simulator.hang_grace;
                let attached = Self::attach(supervisor, request).map(|it| Self { timeout, ..it });
                return Ok(attached.map_err(|refusal| Some(diagnosis::refused(&refusal))));
            }
        };
        let context = supervisor.context.clone();
        let log = supervisor.open_log().inspect_err(|error| tracing::warn!(%error, "no log")).ok();
        let group = record.process.as_ref().map(ProcessGroup::adopt).transpose();
        let group = group.map_err(|error| Error::storage("read /proc", &error))?.flatten();
        let Some(group) = group else {
            return Ok(Err(Some(diagnosis::vanished(supervisor, log))));
        };

        let ports = record.view.endpoint.as_ref().map(ports).unwrap_or_default();
        supervisor.ports = Some(context.launcher.ports().readopt(&supervisor.id, ports));
        let ros = (spec.ros.as_ref().zip(record.view.ros.as_ref())).map(|(ros, status)| {
            context.launcher.ros.reclaim(&supervisor.id, ros, status.domain_id)
        });
        // Once the world has answered, its map is for the users to choose.
        let map =
            Some(spec.map.clone()).filter(|map| !map.is_empty() && record.view.map.is_empty());
        let timeout = match record.view.map.as_str() {
            "" => (context.launcher.start_timeout(spec))
                .unwrap_or(context.config.simulator.start_timeout),
            _ => context.config.simulator.hang_grace,
        };
        supervisor.publish(|status| status.log = log);
        tracing::info!(server = supervisor.id, pid = group.identity().pid, "adopted");
        let origin = Origin::Launched { renders: record.renders };
        Ok(Ok(Self::new(supervisor, origin, Some(group), ros, map, timeout)))
    }

    fn new(
        supervisor: &Supervisor,
        origin: Origin,
        group: Option<ProcessGroup>,
        ros: Option<RosClaim>,
        map: Option<String>,
        timeout: Duration,
    ) -> Self {
        let simulator = Arc::new(Simulator::new(&supervisor.status.borrow().view, origin));
        let group = group.map(Arc::new);
        supervisor.publish(|status| {
            // An adopted server that was being stopped goes on with its stop.
            if status.view.state() != State::Stopping {
                status.view.set_state(State::Starting);
            }
            status.view.pid = group.as_ref().map_or(0, |group| group.identity().pid.unsigned_abs());
            status.view.ros = ros.as_ref().map(RosClaim::status);
            status.simulator = Some(simulator.clone());
            status.group.clone_from(&group);
        });
        Self { simulator, group, ros, map, timeout }
    }

    /// Watches the simulator until something ends it, and then sees that nothing of it is left.
    pub(super) async fn supervise(self, supervisor: &Supervisor, restarts: &Restarts) -> Ending {
        let began = Instant::now();
        let (surroundings, kills_hung) = (Surroundings::new(), restarts.kills_hung());
        let monitor = Monitor { supervisor, generation: &self, surroundings, kills_hung };
        let event = tokio::select! {
            biased;
            desired = supervisor.next_desired() => Event::Request(desired.action),
            // Asked before the monitor is dropped, which ends a load of its own.
            event = async { Event::Exit(self.exited().await, self.simulator.was_loading_map()) } => event,
            fault = monitor.run() => Event::Fault(fault),
            never = monitor.surroundings.count_memory_kills() => match never {},
        };
        let failed = match event {
            Event::Request(Action::Leave) => return Ending::Requested,
            Event::Request(_) => {
                self.stop(&monitor).await;
                supervisor.add_to_history(Outcome::Stopped, None).await;
                return Ending::Requested;
            }
            Event::Exit(exit, loading_map) => {
                diagnosis::exited(supervisor, exit, loading_map, &monitor.surroundings).await
            }
            Event::Fault(fault) => Some(fault),
        };
        let name = supervisor.status.borrow().view.name.clone();
        self.simulator.end(failed.as_ref().map_or_else(
            || Error::new(ErrorReason::ServerNotReady, format!("{name} exited; start it again")),
            |diagnosis| failure(&name, diagnosis),
        ));
        let answered = !supervisor.status.borrow().view.map.is_empty();
        let stuck = self.end_processes(supervisor, FAILED_GRACE).await.err();
        // One command that crashes a pool's server must not make those after it wait ever longer.
        let is_pools = !supervisor.status.borrow().view.pool.is_empty();
        let up_for = match answered {
            true if is_pools && self.simulator.has_run_command() => HEALTHY_FOR,
            true => began.elapsed(),
            false => Duration::ZERO,
        };
        Ending::Unrequested(stuck.or(failed), up_for)
    }

    async fn exited(&self) -> Exit {
        match &self.group {
            Some(group) => group.wait().await,
            None => pending().await,
        }
    }

    async fn stop(&self, monitor: &Monitor<'_>) {
        let (supervisor, simulator) = (monitor.supervisor, &self.simulator);
        let answering = supervisor.status.borrow().liveness == super::Liveness::Answering;
        let stopping = |status: &mut super::Status| {
            status.view.set_state(State::Stopping);
            status.view.state_detail.clear();
        };
        supervisor.publish_durably(stopping).await;
        let torn_down = simulator.close();
        if !simulator.is_launched() {
            // Its world outlives the stop, so the teardowns get as long as the simulator lives.
            tokio::select! {
                biased;
                () = torn_down => {}
                () = monitor.keep_connected() => {}
            }
        } else if answering {
            let _ = timeout(TEARDOWN_TIMEOUT, torn_down).await;
            // A synchronous world that waits for a tick does not notice SIGTERM.
            if let Ok(client) = simulator.unguarded_client() {
                let _ = timeout(SETTINGS_TIMEOUT, client.set_settings(&Settings::default())).await;
            }
        }
        simulator.end(simulator.closing_error());
        // If processes are stuck, the supervisor meets them again at the next request.
        if self
            .end_processes(supervisor, supervisor.context.config.simulator.stop_grace)
            .await
            .is_ok()
            && let Some(ports) = &supervisor.ports
        {
            let deadline = Instant::now() + PORT_TIMEOUT;
            while !ports.ports().can_bind() && Instant::now() < deadline {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
    }

    async fn end_processes(
        &self,
        supervisor: &Supervisor,
        grace: Duration,
    ) -> Result<(), v1::Diagnosis> {
        let ended = supervisor.end_group(grace).await;
        supervisor.publish(|status| {
            status.simulator = None;
            status.log.take().as_ref().map(OutputLog::close);
        });
        ended
    }
}

fn endpoint(host: &str, ports: Ports) -> v1::Endpoint {
    v1::Endpoint {
        host: host.into(),
        rpc_port: ports.rpc.into(),
        streaming_port: ports.streaming().into(),
        secondary_port: ports.secondary().into(),
        traffic_manager_port: ports.traffic_manager.into(),
    }
}

fn ports(endpoint: &v1::Endpoint) -> Ports {
    Ports { rpc: endpoint.rpc_port as u16, traffic_manager: endpoint.traffic_manager_port as u16 }
}

fn spawn_error(error: SpawnError) -> Error {
    match error {
        SpawnError::Record(cause) => match cause.downcast::<Error>() {
            Ok(error) => *error,
            Err(cause) => Error::new(ErrorReason::StorageFailed, cause.to_string()),
        },
        SpawnError::Output { path, error } => {
            Error::storage(format_args!("open {}", path.display()), &error)
        }
        error => Error::new(ErrorReason::PreflightFailed, error.to_string()),
    }
}
