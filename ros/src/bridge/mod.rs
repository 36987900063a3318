//! A ROS node for one server of a carlad daemon, which it reaches through the API alone.

mod commands;
mod diagnostics;
mod monitor;
mod parameters;
mod rig;
mod shared;

use std::{
    os::unix::process::CommandExt,
    sync::{Arc, Mutex},
};

use anyhow::{Context as _, Result};
use futures::{Stream, StreamExt, future::OptionFuture};
use r2r::{Context, Node, ParameterValue, QosProfile, ServiceRequest, std_srvs::srv::Trigger};
use tokio::signal::unix::{SignalKind, signal};

use self::{
    commands::Command,
    monitor::Monitor,
    parameters::Parameters,
    rig::{Handle, Rig},
    shared::Bridge,
};
use crate::{spin::spin_during, transports};

pub const NODE_NAME: &str = "carlad";

/// Runs the node until SIGINT or SIGTERM. The server belongs to the daemon, and keeps running.
pub fn run() -> Result<()> {
    if let Some(variable) = transports::for_bridge() {
        return Err(transports::again().envs([variable]).exec())
            .context("cannot restart the bridge with its transports");
    }
    serve()
}

#[tokio::main(flavor = "current_thread")]
async fn serve() -> Result<()> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut node = Node::create(Context::create()?, NODE_NAME, "")?;
    let parameters = Arc::new(Mutex::new(Parameters::defaults(&node)?));
    let (parameter_services, changes) = node.make_derived_parameter_handler(parameters.clone())?;
    let bridge = Arc::new(Bridge::new(node.logger(), parameters)?);
    for name in bridge.parameters().unknown(&node) {
        bridge.warn(format!("the bridge has no parameter {name}; docs/ros2.md lists its own"));
    }
    let mut rig = Rig::new(&mut node, &bridge)?;
    if rig.is_none() {
        bridge.info("without the parameter rig, the bridge only controls its server");
    }
    let handle = rig.as_ref().map(Rig::handle);

    tokio::spawn(parameter_services);
    tokio::spawn(apply(bridge.clone(), handle.clone(), changes));
    for (name, command) in Command::SERVICES {
        let requests =
            node.create_service::<Trigger::Service>(name, QosProfile::services_default())?;
        let (bridge, handle) = (bridge.clone(), handle.clone());
        // Serves requests concurrently, so that a stop need not wait for a slow start.
        tokio::spawn(requests.for_each_concurrent(None, move |request| {
            answer(bridge.clone(), handle.clone(), command, request)
        }));
    }
    let monitor = Monitor::new(&mut node, bridge, handle.clone())?;
    let tend_clock = move |node: &mut Node| handle.iter().for_each(|rig| rig.tend_clock(node));
    spin_during(node, tend_clock, async {
        let outcome = tokio::select! {
            outcome = monitor.run() => outcome,
            Some(error) = OptionFuture::from(rig.as_mut().map(Rig::run)) => Err(error),
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        };
        let outcome = outcome.and(monitor.publish_readiness(false));
        OptionFuture::from(rig.as_mut().map(Rig::release)).await;
        outcome
    })
    .await
}

async fn answer(
    bridge: Arc<Bridge>,
    rig: Option<Handle>,
    command: Command,
    request: ServiceRequest<Trigger::Service>,
) {
    let outcome = command.run(&bridge, rig.as_ref()).await;
    let success = outcome.is_ok();
    let message = outcome.unwrap_or_else(|error| bridge.explain_any(&error));
    if !success {
        bridge.error(&message);
    }
    let message = diagnostics::without_nul(&message);
    if let Err(error) = request.respond(Trigger::Response { success, message }) {
        bridge.warn(format!("cannot answer a caller: {error}"));
    }
}

/// Acts on the parameters that take effect at once. The others are read when they are needed.
async fn apply(
    bridge: Arc<Bridge>,
    rig: Option<Handle>,
    mut changes: impl Stream<Item = (String, ParameterValue)> + Unpin,
) {
    while let Some((name, _)) = changes.next().await {
        if name == "server" {
            bridge.server_changed.send_replace(());
        } else if name == "lockstep_timeout" {
            rig.iter().for_each(Handle::wake);
        } else if name == "replay.speed"
            && let Err(status) = commands::set_speed(&bridge, rig.as_ref()).await
        {
            bridge.warn(format!("the replay keeps its speed: {}", bridge.explain(&status)));
        }
    }
}
