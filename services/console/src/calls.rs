//! The calls that the page can make. `page/calls.d.ts` has their types.

use std::sync::Arc;

use carlad_api::Client;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use tonic::Status;

use crate::{
    batches::Batches,
    forward, poses,
    reply::{Replies, many, one},
    roads,
};

#[derive(Clone, Debug)]
pub(crate) struct Backend {
    pub client: Client,
    pub daemon_address: String,
    pub batches: Arc<Batches>,
}

impl Backend {
    pub(crate) async fn call(&self, method: &str, request: Value) -> Result<Replies, Status> {
        let (client, batches) = (&self.client, self.batches.clone());
        Ok(match method {
            "GetConsole" => one(json!({ "daemonAddress": self.daemon_address })),
            "ReadOutlines" => many(roads::outlines(client, parse(request)?).await?),
            "GetPoses" => one(poses::of_period(client, parse(request)?).await?),
            "ListBatches" => one(blocking(move || Ok(batches.list())).await?),
            "GetBatch" => one(blocking(move || batches.status(&parse(request)?)).await?),
            "GetBatchLog" => one(blocking(move || batches.log(&parse(request)?)).await?),
            _ => forward::call(client, method, request).await?,
        })
    }
}

fn parse<T: DeserializeOwned>(request: Value) -> Result<T, Status> {
    serde_json::from_value(request).map_err(|error| Status::invalid_argument(error.to_string()))
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Status> + Send + 'static,
) -> Result<T, Status> {
    spawn_blocking(work).await.map_err(|error| Status::internal(error.to_string()))?
}
