use carlad_api::v1::{
    self,
    replay_service_server::{ReplayService, ReplayServiceServer},
};
use futures::StreamExt;
use tonic::{Request, Response, service::Routes};

use super::{Api, Replies, Reply, input};
use crate::{names::server_of, ops::WorldName};

pub(super) fn route(routes: Routes, api: Api, message_limit: usize) -> Routes {
    routes.add_service(ReplayServiceServer::new(api).max_decoding_message_size(message_limit))
}

#[tonic::async_trait]
impl ReplayService for Api {
    type WatchReplayStream = Replies<v1::Replay>;

    async fn play_replay(&self, request: Request<v1::PlayReplayRequest>) -> Reply<v1::Replay> {
        let (world, play) = input::play(request.into_inner())?;
        self.uncancelled(|daemon| async move { Ok(daemon.play(&world, play).await?.view()) }).await
    }

    async fn get_replay(&self, request: Request<v1::GetReplayRequest>) -> Reply<v1::Replay> {
        Ok(Response::new(
            self.0.latest_replay(server_of(&request.get_ref().name, "replay"))?.view(),
        ))
    }

    async fn watch_replay(
        &self,
        request: Request<v1::WatchReplayRequest>,
    ) -> Reply<Self::WatchReplayStream> {
        self.streaming(
            self.0.latest_replay(server_of(&request.get_ref().name, "replay"))?.watch().map(Ok),
        )
    }

    async fn set_replay_speed(
        &self,
        request: Request<v1::SetReplaySpeedRequest>,
    ) -> Reply<v1::Replay> {
        let v1::SetReplaySpeedRequest { name, lease, time_factor } = request.into_inner();
        self.uncancelled(|daemon| async move {
            Ok(daemon.set_replay_speed(&world_of(&name, lease), time_factor).await?.view())
        })
        .await
    }

    async fn stop_replay(&self, request: Request<v1::StopReplayRequest>) -> Reply<v1::Replay> {
        let v1::StopReplayRequest { name, lease, keep_actors } = request.into_inner();
        self.uncancelled(|daemon| async move {
            Ok(daemon.stop_replay(&world_of(&name, lease), keep_actors).await?.view())
        })
        .await
    }
}

fn world_of(replay: &str, lease: String) -> WorldName {
    WorldName { server: server_of(replay, "replay").into(), lease }
}
