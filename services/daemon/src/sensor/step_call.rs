//! The `Step` call. A task runs the next frame while the one before is sent, and no further ahead.

use std::time::Duration;

use carlad_api::v1::{self, step_response::Event};
use carlad_wire::{Command, WorldFrame};
use futures::{Stream, future::try_join_all, stream};
use tokio::{sync::mpsc, time::Instant};
use tracing::Instrument;

use super::{
    ActorCache, ActorChoice, Bundle, Packing, StepOptions, Stepper, WarmUpHook,
    actor_cache::ActorViews, ticked, ticker::Needs, view,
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
    pub packing: Packing,
}

struct Batch {
    bundles: Vec<(Bundle, ActorViews)>,
    last: bool,
}

struct Receiving {
    source: CallLease,
    cancellation: Cancellation,
    batches: mpsc::Receiver<Result<Batch>>,
    packing: Packing,
    /// Whether the last batch has been sent.
    finished: bool,
}

/// Each item has the messages of one or more whole bundles.
pub(crate) async fn step(
    source: CallLease,
    steps: Steps,
    hook: Box<dyn WarmUpHook>,
) -> Result<impl Stream<Item = Result<Vec<Event>>> + use<>> {
    let guard = source.lease.guard().await?;
    let (sender, batches) = mpsc::channel(1);
    let (cancellation, packing) = (source.lease.cancellation(), steps.packing);
    // It sees each frame to its end even if the caller goes away, so that no cue is left over.
    let producing = async move {
        if let Err(error) = steps.run(guard, hook, &sender).await {
            let _ = sender.send(Err(error)).await;
        }
    };
    tokio::spawn(producing.in_current_span());

    let receiving = Receiving { source, cancellation, batches, packing, finished: false };
    Ok(stream::try_unfold(receiving, |mut receiving| async move {
        match receiving.next().await {
            Ok(events) => Ok(events.map(|events| (events, receiving))),
            Err(error) => Err(receiving.source.fail(error).await),
        }
    }))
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
            let actors = self.views(&guard, &bundle).await?;
            let _ = batches.send(Ok(Batch { bundles: vec![(bundle, actors)], last: true })).await;
            return Ok(());
        }
        let mut stepper =
            Stepper::start_with(guard.clone(), self.options, hook, &self.controls).await?;
        let needs = if self.actors.is_empty() { Needs::Time } else { Needs::Actors };
        let (mut is_first, mut size) = (true, 1);
        while self.count > 0 {
            let Ok(room) = guard.run(batches.reserve()).await? else { break };
            let began = Instant::now();
            let mut bundles = Vec::new();
            for mut bundle in stepper.advance(self.count.min(size), needs).await? {
                if std::mem::take(&mut is_first) {
                    bundle.missed_frames = stepper.take_missed_frames();
                    bundle.warnings.extend(missed_warning(bundle.missed_frames));
                    bundle.warnings.extend(clamp_warning(stepper.delta(), &bundle.world));
                }
                let actors = self.views(&guard, &bundle).await?;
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

    async fn views(&self, guard: &Guard, of: &Bundle) -> Result<ActorViews> {
        if self.actors.is_empty() {
            return Ok(ActorViews::default());
        }
        let cache = ActorCache::of(guard.require_lease()?);
        let views =
            async { cache.lock().await.views(guard.simulator(), &of.world, &self.actors).await };
        guard.run(views).await?
    }
}

fn missed_warning(count: u64) -> Option<String> {
    let frames = if count == 1 { "frame" } else { "frames" };
    (count > 0).then(|| {
        format!(
            "the world ran {count} {frames} between this step and the last, with no bundle; stop \
             the other client that ticks it, or ask for the bundle of each frame that you tick"
        )
    })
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
        for (bundle, ActorViews { actors, traffic_lights }) in bundles {
            let Bundle { world, mut readings, warnings, missed_frames } = bundle;
            readings.retain(|reading| !reading.sensor.is_stopped_by_owner());
            events.push(Event::Bundle(v1::Bundle {
                number: world.frame,
                time_seconds: world.timestamp,
                frame_count: readings.len() as u32,
                actors,
                traffic_lights,
                delta_seconds: world.state.header.delta_seconds.into(),
                warnings,
                missed_frames,
            }));
            let packed = readings.into_iter().map(|it| self.packing.pack(view::frame(it)));
            for (frame, pieces) in try_join_all(packed).await? {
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
