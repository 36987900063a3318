//! Thin gRPC handlers: each unpacks a request, calls the daemon and packs the reply.

/// Lets a generated service take gzip, and requests of up to `limit` bytes once decompressed.
macro_rules! accepting {
    ($service:expr, $limit:expr) => {
        $service
            .accept_compressed(tonic::codec::CompressionEncoding::Gzip)
            .max_decoding_message_size($limit)
    };
}

mod body;
mod history;
mod input;
mod lease;
mod middleware;
mod recording;
mod replay;
mod rig;
mod sensor;
mod server;
mod step_loop;
mod view;
mod world;

use std::sync::Arc;

use carlad_api::v1::{
    ErrorReason, history_service_server::HistoryServiceServer,
    lease_service_server::LeaseServiceServer, server_service_server::ServerServiceServer,
    view_service_server::ViewServiceServer, world_service_server::WorldServiceServer,
};
use futures::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
use tonic::{Response, Status, service::Routes};

pub(crate) use self::middleware::Middleware;
use crate::{Error, Result, daemon::Daemon, ops};

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

/// Implements every service.
#[derive(Clone, Debug)]
struct Api(Arc<Daemon>);

/// Adds every service to the one for `health`.
pub(crate) fn routes(daemon: &Arc<Daemon>, health: Routes) -> Result<Routes> {
    let api = Api(daemon.clone());
    let limit = daemon.config.limits.message_bytes;
    // Tools are split between the two versions of reflection.
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(carlad_api::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let fault = |error| Error::new(ErrorReason::InternalFault, format!("no reflection: {error}"));
    let routes = health
        .add_service(accepting!(reflection().build_v1().map_err(fault)?, limit))
        .add_service(accepting!(reflection().build_v1alpha().map_err(fault)?, limit))
        .add_service(accepting!(ServerServiceServer::new(api.clone()), limit))
        .add_service(accepting!(LeaseServiceServer::new(api.clone()), limit))
        .add_service(accepting!(HistoryServiceServer::new(api.clone()), limit))
        .add_service(accepting!(ViewServiceServer::new(api.clone()), limit))
        .add_service(accepting!(WorldServiceServer::new(api.clone()), limit));
    Ok([recording::route, replay::route, rig::route, sensor::route, step_loop::route]
        .iter()
        .fold(routes, |routes, route| route(routes, api.clone(), limit)))
}

impl Api {
    /// Replies with work that runs to its end even if the caller goes away.
    async fn uncancelled<T, F>(&self, work: impl FnOnce(Arc<Daemon>) -> F) -> Reply<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        Ok(Response::new(ops::uncancelled(work(self.0.clone())).await?))
    }

    /// Replies with a stream, which fails plainly if the daemon shuts down before its end.
    fn streaming<T: Send + 'static, E: Into<Status> + 'static>(
        &self,
        items: impl Stream<Item = Result<T, E>> + Send + 'static,
    ) -> Reply<Replies<T>> {
        let open = Some((items.boxed(), self.0.closed.clone()));
        let replies = stream::unfold(open, |open| async move {
            let (mut items, closed) = open?;
            tokio::select! {
                biased;
                item = items.next() => Some((item?.map_err(Into::into), Some((items, closed)))),
                () = closed.cancelled() => Some((Err(Error::shutting_down().into()), None)),
            }
        });
        Ok(Response::new(replies.boxed()))
    }
}
