//! The `Step` call. A task runs the next frame while the one before is sent, and no further ahead.

use std::time::Duration;

use carlad_api::v1::{self, StepResponse, step_response::Event};
use carlad_wire::{Command, WorldFrame};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::{sync::mpsc, time::Instant};
use tracing::Instrument;

use super::{
    ActorCache, ActorChoice, Bundle, StepOptions, Stepper, WarmUpHook, actor_cache::ActorViews,
    ticked, ticker::Needs, view,
};
use crate::{
    Result,
    lease::{CallLease, Cancellation, Guard},
};

/// Frames without sensors are cued in batches, which grow while they take less than this. So a
/// slow simulator gets one cue at a time, and a teardown never finds many outstanding.
const BATCH_TIME: Duration = Duration::from_millis(5);
const LARGEST_BATCH: u64 = 32;
/// The part of a step that its conversion to an f32 may add or take away.
const ROUNDING: f64 = 1e-6;

/// What a caller wants of one call.
#[derive(Debug)]
pub(crate) struct Steps {
    /// At least 1.
    pub count: u64,
    /// The one frame to send, which the caller ticks.
    pub ticked_frame: Option<u64>,
    pub options: StepOptions,
    /// Applied before the first frame.
    pub controls: Vec<Command>,
    pub actors: ActorChoice,
    pub whole_frames: bool,
}

struct Batch {
    bundles: Vec<(Bundle, ActorViews)>,
    last: bool,
}

struct Receiving {
    source: CallLease,
    cancellation: Cancellation,
    batches: mpsc::Receiver<Result<Batch>>,
    whole_frames: bool,
    /// Whether the last batch has been sent.
    finished: bool,
}

pub(crate) async fn step(
    source: CallLease,
    steps: Steps,
    hook: Box<dyn WarmUpHook>,
) -> Result<impl Stream<Item = Result<StepResponse>> + use<>> {
    let guard = source.lease.guard().await?;
    let (sender, batches) = mpsc::channel(1);
    let (cancellation, whole_frames) = (source.lease.cancellation(), steps.whole_frames);
    // It sees each frame to its end even if the caller goes away, so that no cue is left over.
    let producing = async move {
        if let Err(error) = steps.run(guard, hook, &sender).await {
            let _ = sender.send(Err(error)).await;
        }
    };
    tokio::spawn(producing.in_current_span());

    let receiving = Receiving { source, cancellation, batches, whole_frames, finished: false };
    let events = stream::try_unfold(receiving, |mut receiving| async move {
        match receiving.next().await {
            Ok(events) => Ok(events.map(|events| (stream::iter(events).map(Ok), receiving))),
            Err(error) => Err(receiving.source.fail(error).await),
        }
    });
    Ok(events.try_flatten().map_ok(|event| StepResponse { event: Some(event) }))
}

impl Steps {
    async fn run(
        mut self,
        guard: Guard,
        hook: Box<dyn WarmUpHook>,
        batches: &mpsc::Sender<Result<Batch>>,
    ) -> Result<()> {
        if let Some(frame) = self.ticked_frame {
            let bundle = ticked::bundle(&guard, frame, self.options).await?;
            let actors = self.views(&guard, &mut ActorCache::default(), &bundle).await?;
            let _ = batches.send(Ok(Batch { bundles: vec![(bundle, actors)], last: true })).await;
            return Ok(());
        }
        let mut stepper = Stepper::start(guard.clone(), self.options, hook).await?;
        let (mut actor_cache, mut size) = (ActorCache::default(), 1);
        let needs = if self.actors.is_empty() { Needs::Time } else { Needs::Actors };
        let mut is_first = true;
        while self.count > 0 {
            let Ok(room) = guard.run(batches.reserve()).await? else { break };
            if !self.controls.is_empty() {
                guard.apply("one of the controls", &std::mem::take(&mut self.controls)).await?;
            }
            let began = Instant::now();
            let mut bundles = Vec::new();
            for mut bundle in stepper.advance(self.count.min(size), needs).await? {
                if std::mem::take(&mut is_first) {
                    bundle.warnings.extend(clamp_warning(stepper.delta(), &bundle.world));
                }
                let actors = self.views(&guard, &mut actor_cache, &bundle).await?;
                bundles.push((bundle, actors));
            }
            // An actor that is new in one frame may be gone by the end of a batch.
            let grow = began.elapsed() < BATCH_TIME && self.actors.is_empty();
            size = if grow { size * 2 } else { size / 2 }.clamp(1, LARGEST_BATCH);
            self.count -= bundles.len() as u64;
            room.send(Ok(Batch { bundles, last: self.count == 0 }));
        }
        Ok(())
    }

    async fn views(
        &self,
        guard: &Guard,
        cache: &mut ActorCache,
        of: &Bundle,
    ) -> Result<ActorViews> {
        if self.actors.is_empty() {
            return Ok(ActorViews::default());
        }
        guard.run(cache.views(guard.simulator(), &of.world, &self.actors)).await?
    }
}

/// The warning for a frame that moved the world by less or more than its time stamp says.
fn clamp_warning(step: f64, world: &WorldFrame) -> Option<String> {
    let simulated = world.state.header.delta_seconds;
    ((f64::from(simulated) / step - 1.0).abs() > ROUNDING).then(|| {
        format!(
            "a step of {step} s simulates {simulated} s, which is the engine's limit, while the time \
             stamps advance by the whole step; choose a step within the limit"
        )
    })
}

impl Receiving {
    async fn next(&mut self) -> Result<Option<Vec<Event>>> {
        if self.finished {
            return Ok(None);
        }
        let batch = self.cancellation.run(self.batches.recv()).await?;
        let Some(Batch { bundles, last }) = batch.transpose()? else {
            return Ok(None);
        };
        let mut events = Vec::new();
        for (Bundle { world, mut readings, warnings }, ActorViews { actors, traffic_lights }) in
            bundles
        {
            readings.retain(|reading| !reading.sensor.is_stopped_by_owner());
            events.push(Event::Bundle(v1::Bundle {
                number: world.frame,
                time_seconds: world.timestamp,
                frame_count: readings.len() as u32,
                actors,
                traffic_lights,
                delta_seconds: world.state.header.delta_seconds.into(),
                warnings,
            }));
            for reading in readings {
                let (frame, pieces) = view::frame(reading, self.whole_frames);
                events.push(Event::Frame(frame));
                events.extend(pieces.into_iter().map(Event::DataPiece));
            }
        }
        self.finished = last;
        if last {
            self.source.finish().await?;
        }
        Ok(Some(events))
    }
}
