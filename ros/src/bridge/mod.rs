//! A ROS node for one server of a carlad daemon, which it reaches through gRPC alone.

mod commands;
mod diagnostics;
mod monitor;
mod parameters;

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use carlad_api::{Client, ConnectOptions};
use futures::{Stream, StreamExt};
use r2r::{Context, Node, ParameterValue, QosProfile, ServiceRequest, std_srvs::srv::Trigger};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::Notify,
};
use tonic::Status;

use self::{commands::Command, monitor::Monitor, parameters::Parameters};
use crate::spin::spin_during;

pub const NODE_NAME: &str = "carlad";

/// What every task of the node shares.
struct Bridge {
    client: Client,
    address: String,
    logger: String,
    parameters: Arc<Mutex<Parameters>>,
    /// Signalled when the `server` parameter changes.
    server_changed: Notify,
}

/// Runs the node until SIGINT or SIGTERM. The server belongs to the daemon, and keeps running.
#[tokio::main(flavor = "current_thread")]
pub async fn run() -> Result<()> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut node = Node::create(Context::create()?, NODE_NAME, "")?;
    let parameters = Arc::new(Mutex::new(Parameters::from_env()?));
    let (parameter_services, changes) = node.make_derived_parameter_handler(parameters.clone())?;
    let connection = ConnectOptions::from_env();
    let bridge = Arc::new(Bridge {
        client: Client::new(&connection)?,
        address: connection.address,
        logger: node.logger().to_owned(),
        parameters,
        server_changed: Notify::new(),
    });

    tokio::spawn(parameter_services);
    tokio::spawn(bridge.clone().apply(changes));
    for (name, command) in Command::SERVICES {
        let requests =
            node.create_service::<Trigger::Service>(name, QosProfile::services_default())?;
        let bridge = bridge.clone();
        // Serves requests concurrently, so that a stop need not wait for a slow start.
        tokio::spawn(
            requests
                .for_each_concurrent(None, move |request| bridge.clone().answer(command, request)),
        );
    }
    let monitor = Monitor::new(&mut node, bridge)?;
    spin_during(node, async {
        let outcome = tokio::select! {
            outcome = monitor.run() => outcome,
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        };
        outcome.and(monitor.publish_readiness(false))
    })
    .await
}

impl Bridge {
    fn parameters(&self) -> Parameters {
        self.parameters.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Describes a failed call. Adds advice to a transport error; the daemon's errors have their
    /// own.
    fn explain(&self, status: &Status) -> String {
        match carlad_api::error_reason(status) {
            Some(_) => status.message().to_owned(),
            None => format!(
                "cannot reach carlad at {} ({}); check that it runs, and CARLAD_ADDR",
                self.address,
                status.message()
            ),
        }
    }

    async fn answer(self: Arc<Self>, command: Command, request: ServiceRequest<Trigger::Service>) {
        let outcome = command.run(&self.client, self.parameters()).await;
        let success = outcome.is_ok();
        let message = diagnostics::without_nul(&outcome.unwrap_or_else(|error| {
            error.downcast_ref().map_or_else(|| error.to_string(), |status| self.explain(status))
        }));
        if !success {
            r2r::log_error!(&self.logger, "{message}");
        }
        if let Err(error) = request.respond(Trigger::Response { success, message }) {
            r2r::log_warn!(&self.logger, "cannot answer a caller: {error}");
        }
    }

    /// Acts on the parameters that take effect at once. The others are read by the next call.
    async fn apply(
        self: Arc<Self>,
        mut changes: impl Stream<Item = (String, ParameterValue)> + Unpin,
    ) {
        while let Some((name, _)) = changes.next().await {
            if name == "server" {
                self.server_changed.notify_one();
            } else if name == "replay.speed"
                && let Err(status) = commands::set_speed(&self.client, self.parameters()).await
            {
                r2r::log_warn!(
                    &self.logger,
                    "the replay keeps its speed: {}",
                    self.explain(&status)
                );
            }
        }
    }
}
