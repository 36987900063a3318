//! What each service does.

use anyhow::{Context, Result, bail};
use carlad_api::{
    error_reason,
    v1::{
        self,
        ErrorReason::{ReplayNotFound, ServerExists, ServerNotFound},
        play_replay_request::Source,
        server::State,
    },
};
use tonic::{Response, Status};

use super::{
    diagnostics,
    parameters::Parameters,
    rig::{Handle, Request},
    shared::{Bridge, Target},
};

pub const NO_TARGET: &str = "the pool has not given the bridge a server yet";

#[derive(Clone, Copy)]
pub enum Command {
    StartServer,
    StopServer,
    RestartServer,
    PlayReplay,
    StopReplay,
    OnRig(Request),
}

impl Command {
    pub const SERVICES: [(&str, Self); 9] = [
        ("~/start_server", Self::StartServer),
        ("~/stop_server", Self::StopServer),
        ("~/restart_server", Self::RestartServer),
        ("~/play_replay", Self::PlayReplay),
        ("~/stop_replay", Self::StopReplay),
        ("~/pause", Self::OnRig(Request::Pause)),
        ("~/resume", Self::OnRig(Request::Resume)),
        ("~/step", Self::OnRig(Request::Step)),
        ("~/reset", Self::OnRig(Request::Reset)),
    ];

    /// Returns a sentence on the outcome.
    pub async fn run(self, bridge: &Bridge, rig: Option<&Handle>) -> Result<String> {
        let parameters = bridge.parameters().clone();
        match (self, rig) {
            (Self::OnRig(request), Some(rig)) => rig.ask(request).await,
            (Self::PlayReplay, Some(rig)) => rig.ask(Request::PlayReplay).await,
            (Self::StopReplay, Some(rig)) => rig.ask(Request::StopReplay).await,
            (Self::StartServer, _) if !parameters.pool.is_empty() => {
                Ok(format!("the pool {} starts its own servers", *parameters.pool))
            }
            (Self::StartServer, Some(_)) => start_for_rig(bridge, parameters).await,
            _ => self.call(bridge.target().context(NO_TARGET)?, parameters).await,
        }
    }

    async fn call(self, target: Target, parameters: Parameters) -> Result<String> {
        let (Target { client, server: name }, Parameters { launch, ros, replay, .. }) =
            (target, parameters);
        Ok(match self {
            Self::OnRig(_) => bail!("this service needs a rig; start the bridge with rig:=FILE"),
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

/// A rig spawns on its server however that was started, so one that runs already is no failure.
async fn start_for_rig(bridge: &Bridge, parameters: Parameters) -> Result<String> {
    let target = bridge.target().context(NO_TARGET)?;
    let request = v1::GetServerRequest { name: target.server.clone() };
    if let Ok(server) = target.client.servers().get_server(request).await.map(Response::into_inner)
        && server.attached
        && !matches!(server.state(), State::Stopping | State::Stopped | State::Failed)
    {
        return Ok(diagnostics::describe_server(&server));
    }
    let name = target.server.clone();
    match Command::StartServer.call(target, parameters).await {
        Err(error) if error.downcast_ref().and_then(error_reason) == Some(ServerExists) => {
            let text = format!(
                "{name} runs already with other options, and is used as it is; to apply launch.* \
                 and ros.*, stop it first"
            );
            bridge.warn(&text);
            Ok(text)
        }
        outcome => outcome,
    }
}

/// Changes the running replay's speed. If there is none, the parameter applies to the next one.
pub async fn set_speed(bridge: &Bridge, rig: Option<&Handle>) -> Result<(), Status> {
    let Some(Target { client, server }) = bridge.target() else { return Ok(()) };
    let request = v1::SetReplaySpeedRequest {
        name: server,
        lease: rig.map(Handle::lease).unwrap_or_default(),
        time_factor: bridge.parameters().replay.speed.0,
    };
    match client.replays().set_replay_speed(request).await {
        Err(status) if !matches!(error_reason(&status), Some(ReplayNotFound | ServerNotFound)) => {
            Err(status)
        }
        _ => Ok(()),
    }
}
