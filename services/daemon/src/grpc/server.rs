use carlad_api::v1::{self, server_service_server::ServerService};
use futures::{StreamExt, stream};
use tokio_stream::wrappers::WatchStream;
use tonic::{Request, Response};

use super::{Api, Replies, Reply};
use crate::{
    Error,
    names::page,
    server::{PendingRequest, ServerSource, Status},
};

#[tonic::async_trait]
impl ServerService for Api {
    async fn detect_install(
        &self,
        request: Request<v1::DetectInstallRequest>,
    ) -> Reply<v1::LaunchPlan> {
        let spec = request.into_inner().spec.unwrap_or_default();
        Ok(Response::new(self.0.servers.launcher().describe(&spec)?))
    }

    async fn run_preflight(
        &self,
        request: Request<v1::RunPreflightRequest>,
    ) -> Reply<v1::RunPreflightResponse> {
        let spec = request.into_inner().spec.unwrap_or_default();
        let checks = self.0.servers.launcher().preflight(&spec).await?;
        Ok(Response::new(v1::RunPreflightResponse { checks }))
    }

    async fn start_server(&self, request: Request<v1::StartServerRequest>) -> Reply<v1::Server> {
        let v1::StartServerRequest { server_id, spec, no_wait } = request.into_inner();
        let source = ServerSource::Launch { spec: spec.unwrap_or_default(), pool: String::new() };
        started(self.0.start_server(&server_id, source).await?, no_wait).await
    }

    async fn attach_server(&self, request: Request<v1::AttachServerRequest>) -> Reply<v1::Server> {
        let mut request = request.into_inner();
        let server_id = std::mem::take(&mut request.server_id);
        started(self.0.start_server(&server_id, ServerSource::Attach(request)).await?, false).await
    }

    async fn get_server(&self, request: Request<v1::GetServerRequest>) -> Reply<v1::Server> {
        Ok(Response::new(self.0.servers.get(&request.get_ref().name)?.status().report().await))
    }

    async fn list_servers(
        &self,
        request: Request<v1::ListServersRequest>,
    ) -> Reply<v1::ListServersResponse> {
        let v1::ListServersRequest { page_size, page_token } = request.into_inner();
        let (servers, next_page_token) =
            page(self.0.servers.list(), |server| server.id.clone(), page_size, &page_token);
        let statuses: Vec<_> = servers.iter().map(|server| server.status()).collect();
        let servers = stream::iter(&statuses).then(Status::report).collect().await;
        Ok(Response::new(v1::ListServersResponse { servers, next_page_token }))
    }

    type WatchServerStream = Replies<v1::Server>;

    async fn watch_server(
        &self,
        request: Request<v1::WatchServerRequest>,
    ) -> Reply<Self::WatchServerStream> {
        let statuses = WatchStream::new(self.0.servers.get(&request.get_ref().name)?.watch());
        let mut sent = None;
        self.streaming(statuses.filter_map(move |status| {
            let news = sent.replace(status.view.clone()).as_ref() != Some(&status.view);
            async move { if news { Some(Ok::<_, Error>(status.report().await)) } else { None } }
        }))
    }

    type StreamServerLogsStream = Replies<v1::StreamServerLogsResponse>;

    async fn stream_server_logs(
        &self,
        request: Request<v1::StreamServerLogsRequest>,
    ) -> Reply<Self::StreamServerLogsStream> {
        self.streaming(self.0.servers.logs(request.get_ref()).await?)
    }

    async fn restart_server(
        &self,
        request: Request<v1::RestartServerRequest>,
    ) -> Reply<v1::Server> {
        let v1::RestartServerRequest { name, generation, no_wait } = request.into_inner();
        self.0.leases.check_unmanaged(&name)?;
        started(self.0.servers.restart(&name, generation)?, no_wait).await
    }

    async fn stop_server(&self, request: Request<v1::StopServerRequest>) -> Reply<v1::Server> {
        let v1::StopServerRequest { name, generation } = request.into_inner();
        Ok(Response::new(self.0.stop_server(&name, generation).await?))
    }

    async fn detach_server(&self, request: Request<v1::DetachServerRequest>) -> Reply<v1::Server> {
        let name = request.into_inner().name;
        self.uncancelled(|daemon| async move { daemon.detach_server(&name).await }).await
    }

    async fn delete_server(&self, request: Request<v1::DeleteServerRequest>) -> Reply<()> {
        Ok(Response::new(self.0.delete_server(&request.get_ref().name).await?))
    }
}

async fn started(pending: PendingRequest, no_wait: bool) -> Reply<v1::Server> {
    Ok(Response::new(if no_wait { pending.served().await? } else { pending.ready().await? }))
}
