//! Leases and the worlds that they change.

mod lifetime;
mod roads;
mod traffic_ports;
mod world;

use carlad_api::v1;
use tonic::Status;

use crate::support::Daemon;

async fn freeze(daemon: &Daemon, lease: &str) -> Result<v1::WorldSettings, Status> {
    let settings = v1::WorldSettings {
        synchronous: Some(true),
        fixed_delta_seconds: Some(0.05),
        no_rendering: None,
    };
    let request = v1::UpdateWorldSettingsRequest { lease: lease.into(), settings: Some(settings) };
    Ok(daemon.world().update_world_settings(request).await?.into_inner())
}
