//! The `Step` call. A task runs the next frame while the one before is sent, and no further ahead.

use std::{sync::Arc, time::Duration};

use carlad_api::v1::{
    self, ErrorReason, StepResponse, step_request::Source as Named, step_response::Event,
};
use carlad_wire::Command;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::{sync::mpsc, time::Instant};
use tracing::Instrument;

use super::{Bundle, Cast, StepOptions, Stepper, scope::Scope, source::Source, view};
use crate::{Error, Result, convert, daemon::Daemon, lease::Lease};

/// Frames without sensors are cued in batches, which grow while they take less than this. So a
/// slow simulator gets one cue at a time, and a teardown never finds many outstanding.
const BATCH_TIME: Duration = Duration::from_millis(5);
const LARGEST_BATCH: u64 = 32;

struct Order {
    count: u64,
    options: StepOptions,
    controls: Vec<Command>,
    include_actors: bool,
}

struct Batch {
    bundles: Vec<(Bundle, Vec<v1::Actor>)>,
    last: bool,
}

struct Receiving {
    source: Source,
    scope: Scope,
    batches: mpsc::Receiver<Result<Batch>>,
    whole_frames: bool,
}

pub(crate) async fn step(
    daemon: &Arc<Daemon>,
    request: v1::StepRequest,
) -> Result<impl Stream<Item = Result<StepResponse>> + use<>> {
    let command =
        |(id, control)| Ok(Command::VehicleControl(id, convert::vehicle_control(control)?));
    let order = Order {
        count: request.count.max(1),
        options: StepOptions::new(request.fixed_delta_seconds, request.sensor_timeout_seconds)?,
        controls: request.controls.into_iter().map(command).collect::<Result<_>>()?,
        include_actors: request.include_actors,
    };
    let source = match request.source.ok_or_else(Source::missing)? {
        Named::Lease(name) => Source::lease(daemon, &name, request.rig)?,
        Named::Server(name) => Source::server(daemon, &name, request.rig, "Step").await?,
    };

    let (daemon, lease, scope) = (daemon.clone(), source.lease.clone(), Scope::of(&source.lease)?);
    let (sender, batches) = mpsc::channel(1);
    // It sees each frame to its end even if the caller goes away, so that no cue is left over.
    let producing = async move {
        if let Err(error) = order.carry_out(&daemon, &lease, &sender).await {
            let _ = sender.send(Err(error)).await;
        }
    };
    tokio::spawn(producing.in_current_span());

    let receiving = Receiving { source, scope, batches, whole_frames: request.whole_frames };
    let events = stream::try_unfold(receiving, |mut receiving| async move {
        match receiving.next().await {
            Ok(events) => Ok(events.map(|events| (stream::iter(events).map(Ok), receiving))),
            Err(error) => Err(receiving.source.fail(error).await),
        }
    });
    Ok(events.try_flatten().map_ok(|event| StepResponse { event: Some(event) }))
}

impl Order {
    async fn carry_out(
        mut self,
        daemon: &Arc<Daemon>,
        lease: &Arc<Lease>,
        batches: &mpsc::Sender<Result<Batch>>,
    ) -> Result<()> {
        let scope = Scope::of(lease)?;
        let mut stepper = Stepper::start(daemon, lease, self.options).await?;
        let (mut cast, mut size) = (Cast::default(), 1);
        while self.count > 0 {
            let Ok(room) = scope.run(batches.reserve()).await? else { break };
            if !self.controls.is_empty() {
                scope.run(apply(lease, std::mem::take(&mut self.controls))).await??;
            }
            let began = Instant::now();
            let mut bundles = Vec::new();
            for bundle in stepper.advance(self.count.min(size)).await? {
                let mut actors = Vec::new();
                if self.include_actors {
                    actors = cast.actors(&lease.simulator, &bundle.world).await?;
                }
                bundles.push((bundle, actors));
            }
            // An actor that is new in one frame may be gone by the end of a batch.
            let grow = began.elapsed() < BATCH_TIME && !self.include_actors;
            size = if grow { size * 2 } else { size / 2 }.clamp(1, LARGEST_BATCH);
            self.count -= bundles.len() as u64;
            room.send(Ok(Batch { bundles, last: self.count == 0 }));
        }
        Ok(())
    }
}

async fn apply(lease: &Lease, controls: Vec<Command>) -> Result<()> {
    let outcomes = lease.simulator.client()?.apply_batch(&controls, false).await?;
    match outcomes.into_iter().find_map(Result::err) {
        Some(refusal) => {
            let message = format!("the simulator refused one of the controls: {refusal}");
            Err(Error::new(ErrorReason::SimulatorRefused, message))
        }
        None => Ok(()),
    }
}

impl Receiving {
    async fn next(&mut self) -> Result<Option<Vec<Event>>> {
        let Some(Batch { bundles, last }) = self.batches.recv().await.transpose()? else {
            return Ok(None);
        };
        self.scope.check()?;
        let mut events = Vec::new();
        for (Bundle { world, mut readings }, actors) in bundles {
            readings.retain(|reading| !reading.sensor.is_silenced());
            events.push(Event::Bundle(v1::Bundle {
                number: world.frame,
                time_seconds: world.timestamp,
                frame_count: readings.len() as u32,
                actors,
            }));
            for reading in readings {
                let (frame, pieces) = view::frame(reading, self.whole_frames);
                events.push(Event::Frame(frame));
                events.extend(pieces.into_iter().map(Event::DataPiece));
            }
        }
        if last {
            self.source.finish().await?;
        }
        Ok(Some(events))
    }
}
