//! A rig in the world: it takes a lease, spawns, publishes, and starts again after any failure.
//!
//! ```text
//! subscriptions → inbox → driver ─┐                  ┌→ queue → /clock, /tf, odometry, …
//!                                 ├→ session → output┤
//! services ───────────────────────┘     │            └→ a queue for each sensor → its topics
//!                                 lease, scene
//! ```

mod blueprints;
mod driver;
mod inbox;
mod lease;
mod output;
mod pace;
mod scene;
mod session;
mod settings;
mod speed;
mod status;
mod subscriptions;

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, anyhow, ensure};
use carlad_api::{error_reason, v1::ErrorReason};
use r2r::{Node, diagnostic_msgs::msg::DiagnosticStatus};
use tokio::{
    sync::{oneshot, watch},
    time::sleep,
};

pub use self::status::Request;
use self::{
    inbox::Inbox,
    lease::Lease,
    output::{Outlets, Output},
    session::Session,
    settings::Settings,
    status::{Reporter, Status},
};
use super::shared::{Bridge, Target};

const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub struct Rig {
    context: Context,
    /// The last lease, until the daemon has said that it is over.
    lease: Option<Lease>,
}

/// What outlasts a lease.
struct Context {
    bridge: Arc<Bridge>,
    settings: Settings,
    output: Output,
    inbox: Inbox,
    reporter: Reporter,
}

/// The rig, for the node's other tasks.
#[derive(Clone)]
pub struct Handle {
    reporter: Reporter,
    inbox: Inbox,
    outlets: Arc<Outlets>,
}

impl Rig {
    /// Reads the file and makes its topics. `None` without the parameter `rig`.
    pub fn new(node: &mut Node, bridge: &Arc<Bridge>) -> Result<Option<Self>> {
        let parameters = bridge.parameters().clone();
        if parameters.rig.is_empty() {
            ensure!(parameters.pool.is_empty(), "only a rig takes a server from a pool; set rig");
            return Ok(None);
        }
        let settings = Settings::read(&parameters, |note| bridge.warn(note))?;
        let (reporter, inbox) = (Reporter::new(bridge.clone()), Inbox::new(&settings.objects));
        let output = Output::new(node, &settings, &reporter)?;
        subscriptions::start(node, &settings.objects, &inbox, &reporter)?;
        reporter.tell_lacking();
        let context = Context { bridge: bridge.clone(), settings, output, inbox, reporter };
        Ok(Some(Self { context, lease: None }))
    }

    pub fn handle(&self) -> Handle {
        let Context { reporter, inbox, output, .. } = &self.context;
        Handle { reporter: reporter.clone(), inbox: inbox.clone(), outlets: output.outlets.clone() }
    }

    /// Returns only if the rig has never run and cannot.
    pub async fn run(&mut self) -> anyhow::Error {
        loop {
            let Err(error) = self.attempt().await;
            let Context { bridge, settings, reporter, output, .. } = &self.context;
            output.outlets.clock.withdraw();
            reporter.update(|status| (status.lease, status.requests) = (None, None));
            let (explanation, reason) =
                (bridge.explain_any(&error), error.downcast_ref().and_then(error_reason));
            if is_final(&error) && !reporter.read(|status| status.has_run) {
                return anyhow!("{}", carlad_api::text::printable(&explanation));
            }
            let has_no_server = reason == Some(ErrorReason::ServerNotFound);
            let advice = if has_no_server { ", or call ~/start_server" } else { "" };
            reporter.stopped(format!("{explanation}{advice}"));
            let is_down =
                matches!(reason, Some(ErrorReason::ServerNotReady | ErrorReason::ServerFailed));
            let change = async {
                if is_down && self.lease.is_none() && settings.pool.is_empty() {
                    // A failed watch only means another try.
                    let _ = lease::wait_for_change(bridge).await;
                }
            };
            tokio::join!(change, sleep(RETRY_PAUSE));
        }
    }

    /// Returns when the world is clean, or the daemon cannot be reached.
    pub async fn release(&mut self) {
        if let Some(lease) = &self.lease
            && lease.release().await
        {
            self.lease = None;
        }
    }

    async fn attempt(&mut self) -> Result<Infallible> {
        // A lease outlives a restart of its daemon, and with it the vehicles.
        self.release().await;
        let Context { bridge, settings, .. } = &self.context;
        let (is_pooled, mut changed) =
            (!settings.pool.is_empty(), bridge.server_changed.subscribe());
        if is_pooled {
            bridge.set_pooled(None);
        }
        let lease = self.lease.insert(Lease::acquire(bridge, settings).await?);
        let lost = lease.hold().await?;
        if is_pooled {
            let (client, server) = (lease.client.clone(), lease.view.server.clone());
            bridge.set_pooled(Some(Target { client, server }));
        }
        tokio::select! {
            biased;
            error = lost => Err(error),
            _ = changed.changed(), if !is_pooled => Err(anyhow!("the parameter server has changed")),
            outcome = Session::run(&self.context, lease) => outcome,
        }
    }
}

/// Whether only another file or other parameters can help.
fn is_final(error: &anyhow::Error) -> bool {
    use ErrorReason::*;
    matches!(
        error.downcast_ref().and_then(error_reason),
        Some(
            InvalidRequest
                | InvalidRig
                | BadCredentials
                | BlueprintNotFound
                | MapNotFound
                | PoolNotFound
                | UnsupportedBySimulator
        )
    )
}

impl Handle {
    /// Has the rig do something between two frames, and returns a sentence on the outcome.
    pub async fn ask(&self, request: Request) -> Result<String> {
        let (reply, outcome) = oneshot::channel();
        if let Some(requests) = self.reporter.read(|status| status.requests.clone()) {
            // If the session is over, the reply is dropped.
            let _ = requests.send((request, reply)).await;
        } else {
            drop(reply);
        }
        let outcome = outcome.await.ok();
        outcome.with_context(|| {
            format!("the rig does not run: {}", self.reporter.read(Status::summary))
        })?
    }

    /// Has a tick that waits look at the parameters again.
    pub fn wake(&self) {
        self.inbox.put(|_| {});
    }

    /// Empty if it has none.
    pub fn lease(&self) -> String {
        self.reporter
            .read(|status| status.lease.as_ref().map(|it| it.name.clone()).unwrap_or_default())
    }

    pub fn status(&self) -> watch::Receiver<Status> {
        self.reporter.subscribe()
    }

    pub fn diagnostics(&self) -> Vec<DiagnosticStatus> {
        [self.reporter.read(Status::diagnostics), self.outlets.diagnostics()].concat()
    }

    pub fn tend_clock(&self, node: &mut Node) {
        self.outlets.clock.tend(node, &self.reporter);
    }
}
