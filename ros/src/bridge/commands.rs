//! The gRPC call behind each service.

use anyhow::Result;
use carlad_api::{
    Client, error_reason,
    v1::{self, ErrorReason, play_replay_request::Source},
};
use tonic::Status;

use super::{diagnostics, parameters::Parameters};

#[derive(Clone, Copy)]
pub enum Command {
    StartServer,
    StopServer,
    RestartServer,
    PlayReplay,
    StopReplay,
}

impl Command {
    pub const SERVICES: [(&str, Self); 5] = [
        ("~/start_server", Self::StartServer),
        ("~/stop_server", Self::StopServer),
        ("~/restart_server", Self::RestartServer),
        ("~/play_replay", Self::PlayReplay),
        ("~/stop_replay", Self::StopReplay),
    ];

    /// Makes the call, and returns a sentence on the outcome.
    pub async fn run(self, client: &Client, parameters: Parameters) -> Result<String> {
        let Parameters { server: name, launch, ros, replay } = parameters;
        Ok(match self {
            Self::StartServer => {
                let spec = Some(launch.spec(&ros)?);
                let request =
                    v1::StartServerRequest { server_id: name, spec, ..Default::default() };
                diagnostics::describe_server(
                    client.servers().start_server(request).await?.get_ref(),
                )
            }
            Self::StopServer => {
                let request = v1::StopServerRequest { name, ..Default::default() };
                diagnostics::describe_server(client.servers().stop_server(request).await?.get_ref())
            }
            Self::RestartServer => {
                let request = v1::RestartServerRequest { name, ..Default::default() };
                diagnostics::describe_server(
                    client.servers().restart_server(request).await?.get_ref(),
                )
            }
            Self::PlayReplay => {
                let request = v1::PlayReplayRequest {
                    server: name,
                    options: Some(replay.options()?),
                    source: Some(Source::Recording(replay.recording)),
                    ..Default::default()
                };
                diagnostics::describe_replay(client.replays().play_replay(request).await?.get_ref())
            }
            Self::StopReplay => {
                let request = v1::StopReplayRequest {
                    name,
                    keep_actors: replay.keep_actors,
                    ..Default::default()
                };
                diagnostics::describe_replay(client.replays().stop_replay(request).await?.get_ref())
            }
        })
    }
}

/// Changes the running replay's speed. If there is none, the parameter applies to the next one.
pub async fn set_speed(client: &Client, parameters: Parameters) -> Result<(), Status> {
    use ErrorReason::{ReplayNotFound, ServerNotFound};
    let request = v1::SetReplaySpeedRequest {
        name: parameters.server,
        time_factor: parameters.replay.speed.0,
        ..Default::default()
    };
    match client.replays().set_replay_speed(request).await {
        Err(status) if !matches!(error_reason(&status), Some(ReplayNotFound | ServerNotFound)) => {
            Err(status)
        }
        _ => Ok(()),
    }
}
