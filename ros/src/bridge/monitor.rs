//! Follows the server, and publishes `~/ready` and `/diagnostics`.

use std::sync::Arc;
use std::{convert::Infallible, time::Duration};

use anyhow::Result;
use carlad_api::v1::{self, server::State};
use r2r::{
    Clock, ClockType, Node, Publisher, QosProfile,
    diagnostic_msgs::msg::DiagnosticArray,
    std_msgs::msg::{Bool, Header},
};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tonic::Status;

use super::{Bridge, diagnostics};
use crate::latched;

/// How often diagnostics are repeated, so that aggregators do not call them stale.
const DIAGNOSTICS_PERIOD: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// The server, or why it cannot be seen.
type View = Result<v1::Server, String>;

pub struct Monitor {
    bridge: Arc<Bridge>,
    node_name: String,
    ready: Publisher<Bool>,
    diagnostics: Publisher<DiagnosticArray>,
}

impl Monitor {
    pub(super) fn new(node: &mut Node, bridge: Arc<Bridge>) -> Result<Self> {
        Ok(Self {
            bridge,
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
        loop {
            let reason = tokio::select! {
                ended = self.watch_server(view) => match ended {
                    Ok(()) => "the server was deleted, or carlad is shutting down".to_owned(),
                    Err(status) => self.bridge.explain(&status),
                },
                () = self.bridge.server_changed.notified() => {
                    "turning to another server".to_owned()
                }
            };
            let latest = Err(reason);
            if *view.borrow() != latest {
                view.send_modify(|view| *view = latest);
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn watch_server(&self, view: &watch::Sender<View>) -> Result<(), Status> {
        let request = v1::WatchServerRequest { name: self.bridge.parameters().server };
        let mut changes = self.bridge.client.servers().watch_server(request).await?.into_inner();
        while let Some(server) = changes.message().await? {
            view.send_modify(|view| *view = Ok(server));
        }
        Ok(())
    }

    async fn report_readiness(&self, mut view: watch::Receiver<View>) -> Result<()> {
        let mut ready = false;
        loop {
            self.publish_readiness(ready)?;
            ready = !ready;
            view.wait_for(|view| is_ready(view) == ready).await?;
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
            for entry in &mut status {
                entry.name = format!("{}: {}", self.node_name, entry.name);
                entry.hardware_id = self.bridge.parameters().server;
            }
            let stamp = Clock::to_builtin_time(&clock.get_now()?);
            self.diagnostics.publish(&DiagnosticArray {
                header: Header { stamp, ..Header::default() },
                status,
            })?;
            timeout(DIAGNOSTICS_PERIOD, view.changed()).await.unwrap_or(Ok(()))?;
        }
    }

    async fn replay(&self, server: &v1::Server) -> Option<v1::Replay> {
        let request = v1::GetReplayRequest { name: server.name.clone() };
        let reply =
            timeout(DIAGNOSTICS_PERIOD, self.bridge.client.replays().get_replay(request)).await;
        Some(reply.ok()?.ok()?.into_inner())
    }
}

fn is_ready(view: &View) -> bool {
    view.as_ref().is_ok_and(|server| server.state() == State::Ready)
}
