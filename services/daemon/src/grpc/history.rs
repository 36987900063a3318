use carlad_api::v1::{self, history_service_server::HistoryService};
use futures::stream;
use tonic::{Request, Response};

use super::{Api, Replies, Reply};
use crate::Error;

/// A whole log is at most 1 MiB, which stays under gRPC's default limit even if it triples.
const BATCH_LINES: usize = 1024;

#[tonic::async_trait]
impl HistoryService for Api {
    async fn list_history(
        &self,
        request: Request<v1::ListHistoryRequest>,
    ) -> Reply<v1::ListHistoryResponse> {
        Ok(Response::new(self.0.history.blocking(move |it| it.list(request.get_ref())).await?))
    }

    async fn get_history_entry(
        &self,
        request: Request<v1::GetHistoryEntryRequest>,
    ) -> Reply<v1::HistoryEntry> {
        Ok(Response::new(self.0.history.blocking(move |it| it.get(&request.get_ref().name)).await?))
    }

    type StreamHistoryLogStream = Replies<v1::StreamServerLogsResponse>;

    async fn stream_history_log(
        &self,
        request: Request<v1::StreamHistoryLogRequest>,
    ) -> Reply<Self::StreamHistoryLogStream> {
        let v1::StreamHistoryLogRequest { name, tail_lines } = request.into_inner();
        let lines = self.0.history.blocking(move |it| it.log(&name, tail_lines)).await?;
        let batch = |lines: &[String]| {
            Ok::<_, Error>(v1::StreamServerLogsResponse { skipped_bytes: 0, lines: lines.into() })
        };
        self.streaming(stream::iter(Vec::from_iter(lines.chunks(BATCH_LINES).map(batch))))
    }

    async fn record_run(&self, request: Request<v1::RecordRunRequest>) -> Reply<v1::HistoryEntry> {
        let run = request.into_inner().run.unwrap_or_default();
        Ok(Response::new(self.0.history.blocking(move |it| it.add_run(run, None)).await?))
    }
}
