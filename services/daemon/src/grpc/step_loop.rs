//! The `StepLoop` call. A task serves its requests, from the call or from its channel.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use carlad_api::v1::{
    self, StepLoopRequest, StepLoopResponse,
    lease::EndReason,
    loop_service_server::{LoopService, LoopServiceServer},
    step_loop_response::{Event, Opened},
    step_request::Source,
    step_response,
};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, Status, Streaming, service::Routes};
use tracing::Instrument;

use super::{
    Api, Replies, Reply,
    body::{SharedBodies, without_copies},
    input,
};
use crate::{
    Error, Result,
    channel::{Channel, Offer},
    daemon::Daemon,
    lease::Lease,
    names::id_in,
    sensor::{self, ActorChoice, Rig},
};

type Requests = Streaming<StepLoopRequest>;

struct StepLoop {
    daemon: Arc<Daemon>,
    lease: Arc<Lease>,
    replies: mpsc::Sender<StepLoopResponse>,
    /// From a step's request until its last frame is on its way.
    is_stepping: AtomicBool,
}

pub(super) fn route(routes: Routes, api: Api, message_limit: usize) -> Routes {
    routes.add_service(SharedBodies(accepting!(LoopServiceServer::new(api), message_limit)))
}

#[tonic::async_trait]
impl LoopService for Api {
    type StepLoopStream = Replies<StepLoopResponse>;

    async fn step_loop(&self, request: Request<Requests>) -> Reply<Self::StepLoopStream> {
        let (replies, sent) = mpsc::channel(1);
        let serving = serve(self.0.clone(), request.into_inner(), replies);
        let outcome = AbortOnDropHandle::new(tokio::spawn(serving.in_current_span()));
        let failure = stream::once(outcome).filter_map(|outcome| async {
            outcome.unwrap_or_else(|panic| Err(Error::from(panic).into())).err()
        });
        let replies = ReceiverStream::new(sent).map(Ok).chain(failure.map(Err));
        self.streaming(replies).map(without_copies)
    }

    type WatchFramesStream = Replies<v1::Bundle>;

    async fn watch_frames(
        &self,
        request: Request<v1::WatchFramesRequest>,
    ) -> Reply<Self::WatchFramesStream> {
        let request = request.into_inner();
        let choice = ActorChoice {
            vehicles_and_walkers: request.include_actors,
            traffic_lights: request.include_traffic_lights,
            ..ActorChoice::default()
        };
        self.streaming(sensor::watch(self.0.simulator(&request.server)?, choice).await?)
    }
}

async fn serve(
    daemon: Arc<Daemon>,
    mut requests: Requests,
    replies: mpsc::Sender<StepLoopResponse>,
) -> Result<(), Status> {
    let Some(first) = requests.message().await? else { return Ok(()) };
    if first.lease.is_empty() {
        Err(Error::invalid("name the lease in the loop's first request"))?;
    }
    let lease = daemon.active_lease(&first.lease).await?;
    let offer = first.offer_channel.then(|| Offer::new(&daemon.config, &daemon.tickets)).flatten();
    let this = StepLoop { daemon, lease, replies, is_stepping: false.into() };
    tokio::select! {
        biased;
        served = this.serve(first.step, offer, requests) => served,
        ended = this.lease_ended() => Ok(ended?),
    }
}

impl StepLoop {
    async fn serve(
        &self,
        first: Option<v1::StepRequest>,
        offer: Option<Offer>,
        mut requests: Requests,
    ) -> Result<(), Status> {
        self.reply(Event::Opened(Opened { channel: offer.as_ref().map(Offer::view) })).await;
        self.step_on_call(first).await?;
        if let Some(offer) = offer {
            tokio::select! {
                request = requests.message() => {
                    self.step_on_call(request?.and_then(|request| request.step)).await?;
                }
                channel = offer.accept() => return Ok(self.serve_channel(channel, requests).await?),
            }
        }
        while let Some(request) = requests.message().await? {
            self.step_on_call(request.step).await?;
        }
        Ok(())
    }

    async fn step_on_call(&self, step: Option<v1::StepRequest>) -> Result<()> {
        let Some(step) = step else { return Ok(()) };
        let mut batches = pin!(self.step(step).await?);
        while let Some(events) = batches.try_next().await? {
            for event in events {
                self.reply(loop_event(event)).await;
            }
        }
        self.is_stepping.store(false, Ordering::Relaxed);
        Ok(())
    }

    async fn reply(&self, event: Event) {
        // Without a reader, this task is about to be aborted.
        let _ =
            self.replies.send(StepLoopResponse { event: Some(event), shared_offset: None }).await;
    }

    async fn serve_channel(&self, mut channel: Channel, mut requests: Requests) -> Result<()> {
        tokio::select! {
            biased;
            served = self.step_on_channel(&mut channel) => served,
            request = requests.message() => match request {
                Ok(Some(_)) => Err(Error::invalid("this loop has a channel; send requests there")),
                Ok(None) | Err(_) => Ok(()),
            },
        }
    }

    /// Returns when the client has gone.
    async fn step_on_channel(&self, channel: &mut Channel) -> Result<()> {
        while let Some(request) = channel.receive().await? {
            let Some(step) = request.step else { continue };
            // Another loop of the lease may have stepped meanwhile.
            channel.memory().inspect(|memory| Rig::of(&self.lease).read_into(memory));
            let mut batches =
                pin!(self.step(v1::StepRequest { whole_frames: true, ..step }).await?);
            while let Some(events) = batches.try_next().await? {
                if channel.send(events.into_iter().map(loop_event)).await.is_err() {
                    return Ok(());
                }
            }
            self.is_stepping.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    async fn step(
        &self,
        step: v1::StepRequest,
    ) -> Result<impl Stream<Item = Result<Vec<step_response::Event>>> + use<>> {
        self.is_stepping.store(true, Ordering::Relaxed);
        let is_own = step.source.as_ref().is_none_or(|source| {
            matches!(source, Source::Lease(name) if id_in("leases", name) == self.lease.id)
        });
        if !is_own {
            let lease = self.lease.name();
            return Err(Error::invalid(format!("this loop steps {lease}; name nothing else")));
        }
        let source = Some(Source::Lease(self.lease.name()));
        let (source, steps) = input::step(v1::StepRequest { source, ..step })?;
        self.daemon.step(source, steps).await
    }

    async fn lease_ended(&self) -> Result<()> {
        // A failure here is the teardown's, and the holder hears of it elsewhere.
        let _ = self.lease.finished().await;
        match self.lease.end_reason() {
            Some(EndReason::Released) if !self.is_stepping.load(Ordering::Relaxed) => Ok(()),
            _ => self.daemon.active_lease(&self.lease.id).await.map(drop),
        }
    }
}

fn loop_event(event: step_response::Event) -> Event {
    match event {
        step_response::Event::Bundle(bundle) => Event::Bundle(bundle),
        step_response::Event::Frame(frame) => Event::Frame(frame),
        step_response::Event::DataPiece(piece) => Event::DataPiece(piece),
    }
}
