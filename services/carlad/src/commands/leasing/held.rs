//! A lease that lasts as long as this process holds it, and why it was lost.

use std::{
    future::pending,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use carlad_api::{
    Client, ConnectOptions, error_reason,
    v1::{self, ErrorReason, diagnosis::Cause, install::Shape, lease::EndReason, server::State},
};
use tokio::{
    net::lookup_host,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tonic::{Status, Streaming};

use super::messages::say;
use crate::commands::server::describe;

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
const DIRECT_TIMEOUT: Duration = Duration::from_secs(10);
const STATE_INTERVAL: Duration = Duration::from_millis(100);

/// Why the command could not keep its simulator.
pub struct Loss {
    pub explanation: String,
    pub retryable: bool,
    pub diagnosis: Option<v1::Diagnosis>,
}

/// How a simulator's game thread took a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GameThread {
    Answers,
    Silent,
    /// Neither it nor its daemon answers.
    Unreachable,
    /// The daemon refused the question, and the end of the lease will tell why.
    Unknown,
}

pub struct HeldLease {
    pub lease: v1::Lease,
    /// The daemon that owns the lease, which may be a peer of the one that was asked.
    pub daemon: ConnectOptions,
    client: Client,
    /// The task that keeps the hold call open. `None` once the loss has been reported.
    holding: Option<AbortOnDropHandle<Loss>>,
}

impl HeldLease {
    /// From here on the lease ends with this value or this process, however that ends.
    pub async fn hold(lease: v1::Lease, asked: &ConnectOptions) -> Result<Self> {
        let daemon = asked.for_lease(&lease);
        let client = Client::new(&daemon)?;
        // In a task, so that the lease also ends at once if this future is dropped.
        let (caller, granted) = (client.clone(), lease.clone());
        let call = tokio::spawn(async move { open(&caller, &granted).await }).await??;
        let holding = tokio::spawn(hold_until_lost(client.clone(), lease.clone(), call));
        Ok(Self { lease, daemon, client, holding: Some(AbortOnDropHandle::new(holding)) })
    }

    pub async fn load_map(&self, map: &str) -> Result<()> {
        if !map.is_empty() && self.server().await?.map != map {
            let lease = self.lease.name.clone();
            let request = v1::LoadMapRequest { lease, map: map.into(), ..Default::default() };
            let loaded = self.client.world().load_map(request).await?.into_inner().map;
            if !carlad_wire::same_map(&loaded, map) {
                say(&format!("warning: this build has no map {map}, so {loaded} is used"));
            }
        }
        Ok(())
    }

    pub async fn describe(&self) -> Result<String> {
        let server = self.server().await?;
        // Those of a pool's lease were shown when it was granted.
        let is_new = |it: &&String| self.lease.pool.is_empty() || !self.lease.warnings.contains(it);
        server.warnings.iter().filter(is_new).for_each(|it| say(&format!("warning: {it}")));
        let v1::Endpoint { host, rpc_port, .. } = self.lease.endpoint.clone().unwrap_or_default();
        let what = match server.install.unwrap_or_default().shape() {
            Shape::Standin => "the stand-in, which is not CARLA,",
            _ => "CARLA",
        };
        let (server, map, lease) = (server.name, server.map, &self.lease.name);
        Ok(format!("{what} is ready at {host}:{rpc_port} on {map} ({server}, {lease})"))
    }

    /// Waits for the lease to end while the command runs. Safe to cancel.
    pub async fn lost(&mut self) -> Loss {
        let Some(holding) = &mut self.holding else { return pending().await };
        let loss = holding.await.expect("the task is only aborted with its handle");
        self.holding = None;
        loss
    }

    /// Waits until the game thread answers, or the server has been UNRESPONSIVE for `max_wait`.
    pub async fn game_thread(&self, max_wait: Duration) -> GameThread {
        let silent = async {
            while !self.is_unresponsive().await {
                sleep(STATE_INTERVAL).await;
            }
            sleep(max_wait).await;
        };
        tokio::select! {
            answer = self.ask_game_thread() => answer,
            () = silent => GameThread::Silent,
        }
    }

    async fn ask_game_thread(&self) -> GameThread {
        let request = v1::GetWorldRequest { server: self.lease.server.clone() };
        loop {
            let asked = self.client.world().get_world(request.clone()).await;
            return match asked.map_err(|status| error_reason(&status)) {
                // A pool may have restarted its server since.
                Ok(_) => match self.server().await {
                    Ok(now) if now.generation != self.lease.generation => GameThread::Unknown,
                    _ => GameThread::Answers,
                },
                Err(Some(ErrorReason::SimulatorTimeout)) => GameThread::Silent,
                Err(None) => self.ask_without_daemon().await,
                Err(_) if self.is_unresponsive().await => {
                    sleep(STATE_INTERVAL).await;
                    continue;
                }
                Err(_) => GameThread::Unknown,
            };
        }
    }

    /// The daemon may only be restarting, or its host may have gone with the simulator.
    async fn ask_without_daemon(&self) -> GameThread {
        let v1::Endpoint { host, rpc_port, .. } = self.lease.endpoint.clone().unwrap_or_default();
        let ask = async {
            let addresses = lookup_host((host, rpc_port as u16)).await.ok()?;
            let address = addresses.min_by_key(|address| address.is_ipv6())?;
            carlad_wire::Client::connect(address).await.ok()?.episode_info().await.ok()
        };
        match timeout(DIRECT_TIMEOUT, ask).await {
            Ok(Some(_)) => GameThread::Answers,
            _ => GameThread::Unreachable,
        }
    }

    async fn is_unresponsive(&self) -> bool {
        self.server().await.is_ok_and(|server| server.state() == State::Unresponsive)
    }

    /// Says that no process of the holder is left. If that fails, the server is only restarted.
    pub async fn vacate(&self) {
        if self.holding.is_some() {
            let request = v1::VacateLeaseRequest { name: self.lease.name.clone() };
            let _ = self.client.leases().vacate_lease(request).await;
        }
    }

    /// Waits for the teardown. Returns a failure of the simulator that `lost` has not reported.
    pub async fn release(self) -> Option<Loss> {
        self.holding.as_ref()?;
        let request = v1::ReleaseLeaseRequest { name: self.lease.name.clone() };
        let released = self.client.leases().release_lease(request).await;
        let warn =
            |status: &Status| say(&format!("warning: the release failed: {}", status.message()));
        let ended = released.inspect_err(warn).ok()?.into_inner();
        (ended.diagnosis.is_some() || ended.end_reason() == EndReason::ServerGone)
            .then(|| Loss::of(&ended))
    }

    pub async fn server(&self) -> Result<v1::Server, Status> {
        let request = v1::GetServerRequest { name: self.lease.server.clone() };
        Ok(self.client.servers().get_server(request).await?.into_inner())
    }
}

impl Loss {
    fn of(ended: &v1::Lease) -> Self {
        ended.diagnosis.clone().map_or_else(
            || Self {
                explanation: format!("the lease on the simulator ended, as {}", ended.end_detail),
                // Whoever released it wants the command to stop.
                retryable: ended.end_reason() != EndReason::Released,
                diagnosis: None,
            },
            Self::diagnosed,
        )
    }

    /// A failure that only the holder can see, and that a retry can help.
    pub fn inferred(cause: Cause, summary: String, remedy: &str) -> Self {
        Self::diagnosed(v1::Diagnosis {
            cause: cause.into(),
            summary,
            remedy: remedy.into(),
            retryable: true,
            time: Some(SystemTime::now().into()),
            ..Default::default()
        })
    }

    fn diagnosed(diagnosis: v1::Diagnosis) -> Self {
        Self {
            explanation: format!("the simulator failed\n{}", describe::diagnosis(&diagnosis)),
            retryable: diagnosis.retryable,
            diagnosis: Some(diagnosis),
        }
    }
}

async fn open(client: &Client, lease: &v1::Lease) -> Result<Streaming<v1::Lease>, Status> {
    let request = v1::HoldLeaseRequest { name: lease.name.clone() };
    Ok(client.leases().hold_lease(request).await?.into_inner())
}

async fn hold_until_lost(client: Client, lease: v1::Lease, mut call: Streaming<v1::Lease>) -> Loss {
    loop {
        while let Ok(Some(now)) = call.message().await {
            if now.state() == v1::lease::State::Ended {
                return Loss::of(&now);
            }
        }
        match reopen(&client, &lease).await {
            Ok(reopened) => call = reopened,
            Err(loss) => return loss,
        }
    }
}

/// A lease survives a restart of its daemon, for as long as it would live without a keep-alive.
async fn reopen(client: &Client, lease: &v1::Lease) -> Result<Streaming<v1::Lease>, Loss> {
    let deadline = Instant::now() + Duration::from_secs_f64(lease.ttl_seconds);
    loop {
        sleep(RECONNECT_PAUSE).await;
        let status = match open(client, lease).await {
            Ok(call) => return Ok(call),
            Err(status) => status,
        };
        let explanation = match error_reason(&status) {
            Some(ErrorReason::LeaseEnded) => {
                let request = v1::GetLeaseRequest { name: lease.name.clone() };
                match client.leases().get_lease(request).await {
                    Ok(ended) => return Err(Loss::of(ended.get_ref())),
                    Err(_) => status.message().into(),
                }
            }
            Some(ErrorReason::LeaseNotFound) => "the daemon restarted without the lease".into(),
            _ if Instant::now() < deadline => continue,
            _ => format!("the daemon that held the simulator is gone: {}", status.message()),
        };
        return Err(Loss { explanation, retryable: true, diagnosis: None });
    }
}
