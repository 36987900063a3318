//! Live streams and stepping, under the caller's lease or one that the call carries.

use std::sync::Arc;

use carlad_api::v1;
use futures::{Stream, TryStreamExt};

use super::uncancelled;
use crate::{
    Result,
    daemon::Daemon,
    lease::{CallLease, Guard, Lease},
    replay::{History, Replay},
    sensor::{self, Steps, StreamOptions, WarmUpHook},
};

/// Whose sensors a call reads.
#[derive(Debug)]
pub(crate) enum SensorSource {
    Lease(String),
    /// The call leases the server, and attaches the rig.
    Server {
        name: String,
        rig: Option<v1::Rig>,
    },
}

impl Daemon {
    pub(crate) async fn stream_sensors(
        self: &Arc<Self>,
        source: SensorSource,
        options: StreamOptions,
    ) -> Result<impl Stream<Item = Result<v1::StreamSensorsResponse>> + use<>> {
        let call = self.call_lease(source, "StreamSensors").await?;
        let lease = call.lease.clone();
        Ok(self.diagnosing(lease, sensor::stream(call, options).await?))
    }

    /// Each item has the messages of one or more whole bundles.
    pub(crate) async fn step(
        self: &Arc<Self>,
        source: SensorSource,
        steps: Steps,
    ) -> Result<impl Stream<Item = Result<Vec<v1::step_response::Event>>> + use<>> {
        let call = self.call_lease(source, "Step").await?;
        let (lease, hook) = (call.lease.clone(), self.warm_up_hook(&call.lease));
        match sensor::step(call, steps, hook).await {
            Ok(batches) => Ok(self.diagnosing(lease, batches)),
            Err(error) => Err(self.leases.diagnosed(&lease.id, error).await),
        }
    }

    fn diagnosing<T, S: Stream<Item = Result<T>>>(
        self: &Arc<Self>,
        lease: Arc<Lease>,
        items: S,
    ) -> impl Stream<Item = Result<T>> + use<T, S> {
        let daemon = self.clone();
        items.or_else(move |error| {
            let (daemon, id) = (daemon.clone(), lease.id.clone());
            async move { Err(daemon.leases.diagnosed(&id, error).await) }
        })
    }

    async fn call_lease(self: &Arc<Self>, source: SensorSource, method: &str) -> Result<CallLease> {
        let (server, rig) = match source {
            SensorSource::Lease(name) => {
                return self.active_lease(&name).await.map(CallLease::callers);
            }
            SensorSource::Server { name, rig } => (self.servers.get(&name)?, rig),
        };
        let call = CallLease::carried(&self.leases, &server, format!("a call of {method}")).await?;
        let Some(rig) = rig else { return Ok(call) };
        let (daemon, lease) = (self.clone(), call.lease.clone());
        match uncancelled(async move { daemon.sensors.attach(&lease.guard().await?, rig).await })
            .await
        {
            Ok(_) => Ok(call),
            Err(error) => Err(call.fail(error).await),
        }
    }

    pub(crate) fn warm_up_hook(&self, lease: &Lease) -> Box<dyn WarmUpHook> {
        Box::new(PauseReplay { history: self.replays.history(&lease.server), paused: None })
    }
}

/// Holds any running replay at speed 0 during a warm-up.
#[derive(Debug)]
struct PauseReplay {
    history: Arc<History>,
    paused: Option<Arc<Replay>>,
}

#[tonic::async_trait]
impl WarmUpHook for PauseReplay {
    async fn pause(&mut self, guard: &Guard) -> Result<()> {
        self.paused = self.history.latest_on(guard.simulator());
        let Some(replay) = &self.paused else { return Ok(()) };
        replay.pause(guard).await
    }

    async fn resume(&mut self, guard: &Guard) -> Result<()> {
        let Some(replay) = self.paused.take() else { return Ok(()) };
        replay.resume(guard).await
    }
}
