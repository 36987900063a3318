use carlad_api::v1::{
    self,
    replay_service_server::{ReplayService, ReplayServiceServer},
};
use futures::StreamExt;
use tonic::{Request, Response, service::Routes};

use super::{Api, Replies, Reply, input};
use crate::{Error, names::ReplayName};

pub(super) fn route(routes: Routes, api: Api, message_limit: usize) -> Routes {
    routes.add_service(accepting!(ReplayServiceServer::new(api), message_limit))
}

#[tonic::async_trait]
impl ReplayService for Api {
    type WatchReplayStream = Replies<v1::Replay>;

    async fn play_replay(&self, request: Request<v1::PlayReplayRequest>) -> Reply<v1::Replay> {
        let (world, play) = input::play(request.into_inner())?;
        self.uncancelled(|daemon| async move { Ok(daemon.play(&world, play).await?.view()) }).await
    }

    async fn get_replay(&self, request: Request<v1::GetReplayRequest>) -> Reply<v1::Replay> {
        Ok(Response::new(self.0.replay(&ReplayName::parse(&request.get_ref().name))?.view()))
    }

    async fn watch_replay(
        &self,
        request: Request<v1::WatchReplayRequest>,
    ) -> Reply<Self::WatchReplayStream> {
        self.streaming(
            self.0.replay(&ReplayName::parse(&request.get_ref().name))?.watch().map(Ok::<_, Error>),
        )
    }

    async fn set_replay_speed(
        &self,
        request: Request<v1::SetReplaySpeedRequest>,
    ) -> Reply<v1::Replay> {
        let v1::SetReplaySpeedRequest { name, lease, time_factor } = request.into_inner();
        self.uncancelled(|daemon| async move {
            Ok(daemon.set_replay_speed(&ReplayName::parse(&name), lease, time_factor).await?.view())
        })
        .await
    }

    async fn stop_replay(&self, request: Request<v1::StopReplayRequest>) -> Reply<v1::Replay> {
        let v1::StopReplayRequest { name, lease, keep_actors } = request.into_inner();
        self.uncancelled(|daemon| async move {
            Ok(daemon.stop_replay(&ReplayName::parse(&name), lease, keep_actors).await?.view())
        })
        .await
    }
}
