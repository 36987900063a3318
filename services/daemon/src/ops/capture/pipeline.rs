//! Steps, encodes and sends at the same time, in order and in bounded memory.

use std::{num::NonZero, sync::Arc, thread::available_parallelism};

use carlad_api::v1::{self, capture_response::Event};
use carlad_dataset::{Dataset, Format, FrameTruth, Manifest};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    task::{JoinHandle, spawn_blocking},
};

use super::frames::FrameSource;
use crate::{Error, Result};

/// The measurements between the simulator and the client. A larger frame goes through alone.
const BUDGET_BYTES: u32 = 128 << 20;

pub(super) type Replies = mpsc::Sender<Result<v1::CaptureResponse>>;

/// A frame whose measurements are being encoded, each on a thread of its own.
struct Pending<F: Format> {
    truth: FrameTruth,
    readings: Vec<(usize, JoinHandle<carlad_dataset::Result<F::Encoded>>)>,
    _room: OwnedSemaphorePermit,
}

/// If the simulator's side fails, the frames so far are still ended as a valid dataset.
pub(super) async fn run<F: Format>(
    frames: FrameSource,
    manifest: Manifest,
    bag: Arc<v1::BagOptions>,
    to: &Replies,
) -> Result<()> {
    let mut dataset = Dataset::<F>::begin_with(frames.spec.clone(), manifest, &bag)?;
    let (queue, mut pending) = mpsc::channel(available_parallelism().map_or(1, NonZero::get));
    // Only this task has the guard, so a client that stalls holds up no teardown.
    let stepping = tokio::spawn(step::<F>(frames, bag, queue));
    send(to, dataset.checkpoint()).await?;
    while let Some(Pending { truth, readings, _room }) = pending.recv().await {
        let mut encoded = Vec::new();
        for (sensor, encoding) in readings {
            encoded.push((sensor, encoding.await??));
        }
        dataset = spawn_blocking(move || dataset.add(&truth, encoded).map(|()| dataset)).await??;
        send(to, dataset.checkpoint()).await?;
    }
    let outcome = stepping.await?;
    let failure = outcome.as_ref().err().map(ToString::to_string);
    send(to, spawn_blocking(move || dataset.finish(failure)).await??).await?;
    outcome
}

async fn step<F: Format>(
    mut frames: FrameSource,
    bag: Arc<v1::BagOptions>,
    queue: mpsc::Sender<Pending<F>>,
) -> Result<()> {
    let budget = Arc::new(Semaphore::new(BUDGET_BYTES as usize));
    while let Some((truth, readings)) = frames.next().await? {
        let size: u64 = readings.iter().map(|reading| reading.frame.data_size).sum();
        let room = budget.clone().acquire_many_owned(size.min(BUDGET_BYTES.into()) as u32);
        let _room = frames.guard.run(room).await?.expect("nothing closes the semaphore");
        let Ok(place) = frames.guard.run(queue.reserve()).await? else { break };
        let readings = readings.into_iter().map(|reading| {
            let (spec, bag) = (frames.spec.clone(), bag.clone());
            (reading.sensor, spawn_blocking(move || F::encode_with(&spec, &bag, reading)))
        });
        place.send(Pending { truth, readings: readings.collect(), _room });
    }
    Ok(())
}

async fn send(to: &Replies, events: Vec<Event>) -> Result<()> {
    for event in events {
        let sent = to.send(Ok(v1::CaptureResponse { event: Some(event) })).await;
        sent.map_err(|_| Error::invalid("the caller went away"))?;
    }
    Ok(())
}
