use carlad_api::v1::{
    self, ErrorReason,
    recording_service_server::{RecordingService, RecordingServiceServer},
};
use futures::TryStreamExt;
use tonic::{Request, Response, Status, Streaming, service::Routes};

use super::{Api, Replies, Reply, input, middleware::is_too_large};
use crate::{Error, names::server_of, ops::WorldName, store::Batch};

pub(super) fn route(routes: Routes, api: Api, message_limit: usize) -> Routes {
    routes.add_service(accepting!(RecordingServiceServer::new(api), message_limit))
}

#[tonic::async_trait]
impl RecordingService for Api {
    async fn upload_recording(
        &self,
        request: Request<Streaming<v1::UploadRecordingRequest>>,
    ) -> Reply<v1::Recording> {
        let pieces = request.into_inner().map_err(broken_upload);
        Ok(Response::new(self.0.store.upload(pieces, self.0.config.limits.upload_bytes).await?))
    }

    type DownloadRecordingStream = Replies<v1::DownloadRecordingResponse>;

    async fn download_recording(
        &self,
        request: Request<v1::DownloadRecordingRequest>,
    ) -> Reply<Self::DownloadRecordingStream> {
        self.streaming(self.0.store.download(&request.get_ref().name).await?)
    }

    async fn get_recording(
        &self,
        request: Request<v1::GetRecordingRequest>,
    ) -> Reply<v1::Recording> {
        Ok(Response::new(self.0.store.get(&request.get_ref().name).await?))
    }

    async fn list_recordings(
        &self,
        request: Request<v1::ListRecordingsRequest>,
    ) -> Reply<v1::ListRecordingsResponse> {
        Ok(Response::new(self.0.store.list(request.into_inner()).await?))
    }

    async fn delete_recording(&self, request: Request<v1::DeleteRecordingRequest>) -> Reply<()> {
        Ok(Response::new(self.0.store.delete(&request.get_ref().name).await?))
    }

    async fn start_recorder(
        &self,
        request: Request<v1::StartRecorderRequest>,
    ) -> Reply<v1::Recorder> {
        let (world, options) = input::record(request.into_inner())?;
        self.uncancelled(|daemon| async move { daemon.start_recorder(&world, options).await }).await
    }

    async fn get_recorder(&self, request: Request<v1::GetRecorderRequest>) -> Reply<v1::Recorder> {
        Ok(Response::new(
            self.0.recorders.get(server_of(&request.get_ref().name, "recorder"))?.view(),
        ))
    }

    async fn stop_recorder(
        &self,
        request: Request<v1::StopRecorderRequest>,
    ) -> Reply<v1::Recorder> {
        let v1::StopRecorderRequest { name, lease } = request.into_inner();
        let world = WorldName { server: server_of(&name, "recorder").into(), lease };
        self.uncancelled(|daemon| async move { daemon.stop_recorder(&world).await }).await
    }

    async fn get_recording_info(
        &self,
        request: Request<v1::GetRecordingInfoRequest>,
    ) -> Reply<v1::RecordingInfo> {
        Ok(Response::new(self.0.store.info(&request.get_ref().name).await?))
    }

    type QueryActorsStream = Replies<v1::QueryActorsResponse>;

    async fn query_actors(
        &self,
        request: Request<v1::QueryActorsRequest>,
    ) -> Reply<Self::QueryActorsStream> {
        let batches = self.0.store.actors(request.into_inner());
        self.streaming(
            (batches.await?)
                .map_ok(|Batch { rows, warning }| v1::QueryActorsResponse { lives: rows, warning }),
        )
    }

    type QuerySelectedActorsStream = Replies<v1::QueryActorsResponse>;

    async fn query_selected_actors(
        &self,
        request: Request<v1::QuerySelectedActorsRequest>,
    ) -> Reply<Self::QuerySelectedActorsStream> {
        let batches = self.0.store.selected_actors(request.into_inner());
        self.streaming(
            (batches.await?)
                .map_ok(|Batch { rows, warning }| v1::QueryActorsResponse { lives: rows, warning }),
        )
    }

    type QueryCollisionsStream = Replies<v1::QueryCollisionsResponse>;

    async fn query_collisions(
        &self,
        request: Request<v1::QueryCollisionsRequest>,
    ) -> Reply<Self::QueryCollisionsStream> {
        let batches = self.0.store.collisions(request.into_inner());
        self.streaming(batches.await?.map_ok(|Batch { rows, warning }| {
            v1::QueryCollisionsResponse { collisions: rows, warning }
        }))
    }

    type QueryBlockedStream = Replies<v1::QueryBlockedResponse>;

    async fn query_blocked(
        &self,
        request: Request<v1::QueryBlockedRequest>,
    ) -> Reply<Self::QueryBlockedStream> {
        let batches = self.0.store.blocked(request.into_inner());
        self.streaming(
            (batches.await?).map_ok(|Batch { rows, warning }| v1::QueryBlockedResponse {
                spells: rows,
                warning,
            }),
        )
    }

    type QueryTrajectoriesStream = Replies<v1::QueryTrajectoriesResponse>;

    async fn query_trajectories(
        &self,
        request: Request<v1::QueryTrajectoriesRequest>,
    ) -> Reply<Self::QueryTrajectoriesStream> {
        let batches = self.0.store.trajectories(request.into_inner());
        self.streaming(batches.await?.map_ok(|Batch { rows, warning }| {
            v1::QueryTrajectoriesResponse { samples: rows, warning }
        }))
    }
}

fn broken_upload(status: Status) -> Error {
    let (reason, advice) = if is_too_large(&status) {
        (ErrorReason::LimitReached, "send the file in smaller pieces")
    } else {
        (ErrorReason::InvalidRequest, "send it again")
    };
    Error::new(reason, format!("the upload broke off ({}); {advice}", status.message()))
}
