//! Starts and stops a caller's server.
//!
//! An attached simulator keeps running after its server's stop, so that stop succeeds only if its
//! teardowns do. A call that has waited long enough fails with what stays, and the stop goes on.

use std::{pin::pin, sync::Arc};

use carlad_api::v1::{self, ErrorReason, server::State};
use futures::future::join_all;
use tokio::time::{Instant, timeout};

use crate::{
    Error, Result,
    daemon::Daemon,
    lease::Lease,
    server::{PendingRequest, Server, ServerSource},
    simulator::Simulator,
};

/// A stop that is still waiting for its attached simulator.
struct Unfinished {
    simulator: Arc<Simulator>,
    /// What is still in the world. It may be empty.
    remains: String,
}

impl Daemon {
    pub(crate) async fn start_server(
        &self,
        name: &str,
        source: ServerSource,
    ) -> Result<PendingRequest> {
        self.leases.check_unmanaged(name)?;
        if let Ok(server) = self.servers.get(name)
            && server.status().view.attached
        {
            let mut status = server.watch();
            let stopped =
                async { drop(status.wait_for(|it| it.view.state() != State::Stopping).await) };
            self.await_stop(&server, stopped).await?;
        }
        self.servers.start(name, source)
    }

    /// Generation 0 is whichever runs.
    pub(crate) async fn stop_server(&self, name: &str, generation: u64) -> Result<v1::Server> {
        self.end_server(name, |server| server.stop(generation)).await
    }

    pub(crate) async fn delete_server(&self, name: &str) -> Result<()> {
        self.end_server(name, Server::delete).await.map(drop)
    }

    async fn end_server(
        &self,
        name: &str,
        request: impl FnOnce(&Server) -> Result<PendingRequest>,
    ) -> Result<v1::Server> {
        let server = self.callers_server(name)?;
        let leases = self.attached_leases(&server);
        let view = self.await_stop(&server, request(&server)?.served()).await??;
        let Some(remains) = left_behind(&leases).await else { return Ok(view) };
        let message = format!(
            "carlad lost its connection to {} before the teardown finished. If the simulator \
             still runs, its world still has {remains}; reload its map with a carla.Client",
            view.name
        );
        Err(Error::new(ErrorReason::SimulatorUnreachable, message))
    }

    /// As a stop, but it gives up on a teardown that does not finish, and says what stayed.
    pub(crate) async fn detach_server(&self, name: &str) -> Result<v1::Server> {
        let server = self.callers_server(name)?;
        if !server.status().view.attached {
            let message = format!("servers/{} is not attached, so stop it instead", server.id);
            return Err(Error::invalid(message));
        }
        let leases = self.attached_leases(&server);
        let mut stopped = pin!(server.stop(0)?.served());
        let (view, remains) = match self.await_stop(&server, &mut stopped).await {
            Ok(outcome) => (outcome?, left_behind(&leases).await),
            Err(Unfinished { simulator, remains }) => {
                simulator.end(simulator.closing_error());
                (stopped.await?, Some(remains).filter(|remains| !remains.is_empty()))
            }
        };
        let state_detail = remains.map(|remains| format!("its world still has {remains}"));
        Ok(v1::Server { state_detail: state_detail.unwrap_or_default(), ..view })
    }

    fn callers_server(&self, name: &str) -> Result<Arc<Server>> {
        self.leases.check_unmanaged(name)?;
        self.servers.get(name)
    }

    fn attached_leases(&self, server: &Server) -> Vec<Arc<Lease>> {
        let simulator = server.status().simulator.filter(|simulator| !simulator.is_launched());
        simulator.map(|simulator| self.leases.on(&simulator)).unwrap_or_default()
    }

    /// An attached simulator gets the time that a launched one gets to exit, and longer while it
    /// loads a map for carlad.
    async fn await_stop<T>(
        &self,
        server: &Server,
        stopped: impl Future<Output = T>,
    ) -> Result<T, Unfinished> {
        let (mut stopped, config) = (pin!(stopped), &self.config.simulator);
        let (began, mut was_loading) = (Instant::now(), false);
        loop {
            if let Ok(outcome) = timeout(config.stop_grace * 2, &mut stopped).await {
                return Ok(outcome);
            }
            let Some(simulator) = server.status().simulator else { continue };
            let is_loading = simulator.is_loading_map() && began.elapsed() < config.hang_grace;
            let is_busy = std::mem::replace(&mut was_loading, is_loading) || is_loading;
            if !(simulator.is_launched() || simulator.has_ended() || is_busy) {
                let remains = self.leases.remains_in(&simulator).join("; ");
                return Err(Unfinished { simulator, remains });
            }
        }
    }
}

/// What the leases of a stopped server could not undo.
async fn left_behind(leases: &[Arc<Lease>]) -> Option<String> {
    let remains = join_all(leases.iter().map(|lease| lease.left_behind())).await.concat();
    (!remains.is_empty()).then(|| remains.join("; "))
}

impl From<Unfinished> for Error {
    fn from(Unfinished { simulator, remains }: Unfinished) -> Self {
        let remains = match remains.as_str() {
            "" => String::new(),
            _ => format!(", and its world still has {remains}"),
        };
        let message = format!(
            "the teardown of {} has not finished{remains}. The server stays STOPPING, and carlad \
             goes on trying; 'carlad server detach' gives up",
            simulator.name
        );
        Self::new(ErrorReason::SimulatorTimeout, message)
    }
}
