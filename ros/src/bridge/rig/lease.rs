//! The rig's lease, which ends with this process, and the calls on its world.

use std::time::Duration;

use anyhow::{Result, anyhow};
use carlad_api::{
    Client, error_reason,
    v1::{self, acquire_lease_request::Target, actor::Detail, lease::State},
};
use tokio::time::timeout;
use tonic::Status;

use super::settings::Settings;
use crate::bridge::shared::Bridge;

/// How long the vehicles stay if both the bridge and the daemon are killed.
const TTL_SECONDS: f64 = 10.0;
const RELEASE_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Lease {
    pub view: v1::Lease,
    /// For the daemon that owns it.
    pub client: Client,
}

impl Lease {
    pub async fn acquire(bridge: &Bridge, settings: &Settings) -> Result<Self> {
        let target = match settings.pool.as_str() {
            "" => Target::Server(bridge.parameters().server.clone()),
            pool => Target::Pool(pool.into()),
        };
        let request = v1::AcquireLeaseRequest {
            target: Some(target),
            ttl_seconds: TTL_SECONDS,
            holder: format!("the ROS 2 bridge with pid {}", std::process::id()),
            local_only: settings.pool_local_only,
            ..Default::default()
        };
        let view = bridge.client.leases().acquire_lease(request).await?.into_inner();
        let client = match view.pool.as_str() {
            "" => bridge.client.clone(),
            _ => Client::new(&bridge.connection.for_lease(&view))?,
        };
        Ok(Self { view, client })
    }

    pub fn name(&self) -> String {
        self.view.name.clone()
    }

    pub fn server(&self) -> String {
        self.view.server.clone()
    }

    /// The lease lives for as long as the returned future, which says why it has ended.
    pub async fn hold(&self) -> Result<impl Future<Output = anyhow::Error> + use<>> {
        let request = v1::HoldLeaseRequest { name: self.name() };
        let mut call = self.client.leases().hold_lease(request).await?.into_inner();
        Ok(async move {
            loop {
                match call.message().await {
                    Ok(Some(now)) if now.state() != State::Ended => {}
                    Ok(Some(ended)) => return anyhow!("the lease ended, as {}", ended.end_detail),
                    Ok(None) => return anyhow!("the daemon has stopped"),
                    Err(status) => return status.into(),
                }
            }
        })
    }

    /// Sets a vehicle's or a walker's control.
    pub async fn control(&self, actor_id: u32, control: Detail) -> Result<(), Status> {
        let (mut world, lease) = (self.client.world(), self.name());
        match control {
            Detail::VehicleControl(control) => {
                let control = Some(control);
                world
                    .control_vehicle(v1::ControlVehicleRequest { lease, actor_id, control })
                    .await?;
            }
            Detail::WalkerControl(control) => {
                let control = Some(control);
                world.control_walker(v1::ControlWalkerRequest { lease, actor_id, control }).await?;
            }
            Detail::TrafficLight(_) => {}
        }
        Ok(())
    }

    pub async fn physics(&self, actor_id: u32) -> Result<v1::VehiclePhysics, Status> {
        let request = v1::GetVehiclePhysicsRequest { server: self.server(), actor_id };
        Ok(self.client.world().get_vehicle_physics(request).await?.into_inner())
    }

    pub async fn world(&self) -> Result<v1::World, Status> {
        let request = v1::GetWorldRequest { server: self.server() };
        Ok(self.client.world().get_world(request).await?.into_inner())
    }

    pub async fn open_drive(&self) -> Result<String> {
        let request = v1::ReadOpenDriveRequest { server: self.server() };
        let mut pieces = self.client.world().read_open_drive(request).await?.into_inner();
        let mut text = Vec::new();
        while let Some(reply) = pieces.message().await? {
            text.extend_from_slice(&reply.piece);
        }
        Ok(String::from_utf8(text)?)
    }

    pub async fn replay(&self, name: &str) -> Result<v1::Replay, Status> {
        let request = v1::GetReplayRequest { name: name.into() };
        Ok(self.client.replays().get_replay(request).await?.into_inner())
    }

    /// Returns whether the daemon has answered.
    pub async fn release(&self) -> bool {
        let (mut leases, name) = (self.client.leases(), self.name());
        let reply =
            timeout(RELEASE_TIMEOUT, leases.release_lease(v1::ReleaseLeaseRequest { name }));
        reply.await.is_ok_and(|reply| reply.err().is_none_or(|it| error_reason(&it).is_some()))
    }
}

/// Returns when the bridge's server is up or changes its state, or another is chosen. The daemon
/// logs each refusal, so asking again and again would fill its log while a simulator boots.
pub async fn wait_for_change(bridge: &Bridge) -> Result<(), Status> {
    use v1::server::State::{Degraded, Ready};
    let mut chosen = bridge.server_changed.subscribe();
    let request = v1::WatchServerRequest { name: bridge.parameters().server.clone() };
    let watching = async {
        let mut changes = bridge.client.servers().watch_server(request).await?.into_inner();
        let mut first = None;
        while let Some(state) = changes.message().await?.map(|server| server.state()) {
            if matches!(state, Ready | Degraded) || *first.get_or_insert(state) != state {
                break;
            }
        }
        Ok(())
    };
    tokio::select! {
        outcome = watching => outcome,
        _ = chosen.changed() => Ok(()),
    }
}
