//! Follows the server, and publishes `~/ready` and `/diagnostics`.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::Result;
use carlad_api::v1::{self, server::State};
use futures::future::OptionFuture;
use r2r::{
    Clock, ClockType, Node, Publisher, QosProfile,
    diagnostic_msgs::msg::DiagnosticArray,
    std_msgs::msg::{Bool, Header},
};
use tokio::{
    sync::watch,
    task::spawn_blocking,
    time::{sleep, timeout},
};
use tonic::Status;

use super::{
    commands::NO_TARGET,
    diagnostics,
    rig::Handle,
    shared::{Bridge, Target},
};
use crate::latched;

/// How often diagnostics are repeated, so that aggregators do not call them stale.
const DIAGNOSTICS_PERIOD: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// The server, or why it cannot be seen.
type View = Result<v1::Server, String>;

pub struct Monitor {
    bridge: Arc<Bridge>,
    rig: Option<Handle>,
    node_name: String,
    ready: Publisher<Bool>,
    diagnostics: Publisher<DiagnosticArray>,
}

impl Monitor {
    pub(super) fn new(node: &mut Node, bridge: Arc<Bridge>, rig: Option<Handle>) -> Result<Self> {
        Ok(Self {
            bridge,
            rig,
            node_name: node.name()?,
            ready: node.create_publisher("~/ready", latched())?,
            diagnostics: node.create_publisher("/diagnostics", QosProfile::default())?,
        })
    }

    /// Publishes the server's state, and returns only if ROS fails.
    pub async fn run(&self) -> Result<()> {
        let (view, seen) = watch::channel(Err("waiting for carlad".to_owned()));
        tokio::select! {
            never = self.follow(&view) => match never {},
            outcome = self.report_readiness(seen.clone()) => outcome,
            outcome = self.report_diagnostics(seen) => outcome,
        }
    }

    pub fn publish_readiness(&self, data: bool) -> Result<()> {
        Ok(self.ready.publish(&Bool { data })?)
    }

    async fn follow(&self, view: &watch::Sender<View>) -> Infallible {
        let mut changed = self.bridge.server_changed.subscribe();
        loop {
            changed.mark_unchanged();
            let watching = async {
                let Some(target) = self.bridge.target() else { return NO_TARGET.to_owned() };
                match watch_server(target, view).await {
                    Ok(()) => "the server was deleted, or carlad is shutting down".to_owned(),
                    Err(status) => self.bridge.explain(&status),
                }
            };
            let reason = tokio::select! {
                reason = watching => reason,
                _ = changed.changed() => "turning to another server".to_owned(),
            };
            let latest = Err(reason);
            if *view.borrow() != latest {
                view.send_modify(|view| *view = latest);
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn report_readiness(&self, mut view: watch::Receiver<View>) -> Result<()> {
        let (mut rig, mut published) = (self.rig.as_ref().map(Handle::status), None);
        loop {
            let state = view.borrow_and_update().as_ref().map(v1::Server::state).ok();
            let is_ready = match &mut rig {
                None => state == Some(State::Ready),
                // A rig needs none of the simulator's own topics.
                Some(rig) => {
                    rig.borrow_and_update().is_ready()
                        && matches!(state, Some(State::Ready | State::Degraded))
                }
            };
            if published.replace(is_ready) != Some(is_ready) {
                self.publish_readiness(is_ready)?;
            }
            tokio::select! {
                changed = view.changed() => changed?,
                Some(changed) = OptionFuture::from(rig.as_mut().map(|it| it.changed())) => changed?,
            }
        }
    }

    async fn report_diagnostics(&self, mut view: watch::Receiver<View>) -> Result<()> {
        // Uses system time, as the simulator's clock stops when the simulator fails.
        let mut clock = Clock::create(ClockType::SystemTime)?;
        loop {
            let seen = view.borrow_and_update().clone();
            let mut status = match &seen {
                Ok(server) => {
                    let mut status = vec![diagnostics::server(server)];
                    status.extend(server.ros.as_ref().map(diagnostics::ros));
                    status.extend(self.replay(server).await.as_ref().map(diagnostics::replay));
                    status
                }
                Err(reason) => vec![diagnostics::unavailable(reason)],
            };
            status.extend(self.rig.iter().flat_map(Handle::diagnostics));
            let server = self.bridge.target().map(|it| it.server).unwrap_or_default();
            for entry in &mut status {
                entry.name = format!("{}: {}", self.node_name, entry.name);
                entry.hardware_id.clone_from(&server);
            }
            let stamp = Clock::to_builtin_time(&clock.get_now()?);
            let message = DiagnosticArray { header: Header { stamp, ..Header::default() }, status };
            // A slow link can hold up any publisher, and this thread also ticks the world.
            let publisher = self.diagnostics.clone();
            spawn_blocking(move || publisher.publish(&message)).await??;
            timeout(DIAGNOSTICS_PERIOD, view.changed()).await.unwrap_or(Ok(()))?;
        }
    }

    async fn replay(&self, server: &v1::Server) -> Option<v1::Replay> {
        let request = v1::GetReplayRequest { name: server.name.clone() };
        let mut replays = self.bridge.target()?.client.replays();
        let reply = timeout(DIAGNOSTICS_PERIOD, replays.get_replay(request)).await;
        Some(reply.ok()?.ok()?.into_inner())
    }
}

async fn watch_server(target: Target, view: &watch::Sender<View>) -> Result<(), Status> {
    let request = v1::WatchServerRequest { name: target.server };
    let mut changes = target.client.servers().watch_server(request).await?.into_inner();
    while let Some(server) = changes.message().await? {
        view.send_modify(|view| *view = Ok(server));
    }
    Ok(())
}
