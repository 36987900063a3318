//! Steps, labels, encodes and sends at the same time, in order and in bounded memory.

use std::{num::NonZero, sync::Arc, thread::available_parallelism};

use carlad_api::v1::{self, capture_response::Event};
use carlad_dataset::{
    Dataset, Format, FrameTruth, Manifest,
    labels::{Job, Labelled},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    task::{JoinHandle, spawn_blocking},
};

use super::{frames::FrameSource, measurements::Measured};
use crate::{Error, Result};

/// The measurements between the simulator and the client, unless many cores need more. A larger
/// frame goes through alone.
const BUDGET_BYTES: u32 = 128 << 20;
const BYTES_FOR_A_CORE: u32 = 16 << 20;

pub(super) type Replies = mpsc::Sender<Result<v1::CaptureResponse>>;

/// A sensor's index, and a frame of the dataset.
type Place = (usize, u64);
type Work<T> = JoinHandle<carlad_dataset::Result<T>>;

/// A frame whose measurements are being labelled and encoded, each on a thread of its own.
struct Pending<F: Format> {
    truth: Arc<FrameTruth>,
    readings: Vec<(Place, Work<F::Encoded>)>,
    labels: Vec<Work<Labelled>>,
    _room: OwnedSemaphorePermit,
}

/// If the simulator's side fails, the frames so far are still ended as a valid dataset.
pub(super) async fn run<F: Format>(
    frames: FrameSource,
    manifest: Manifest,
    to: &Replies,
) -> Result<()> {
    let mut dataset = Dataset::<F>::begin(frames.spec.clone(), manifest)?;
    let (queue, mut pending) = mpsc::channel(available_parallelism().map_or(1, NonZero::get));
    // Only this task has the guard, so a client that stalls holds up no teardown.
    let stepping = tokio::spawn(step::<F>(frames, queue));
    send(to, dataset.checkpoint()).await?;
    while let Some(Pending { truth, readings, labels, _room }) = pending.recv().await {
        let (mut encoded, mut labelled) = (Vec::new(), Vec::new());
        for (measured, encoding) in readings {
            encoded.push((measured, encoding.await??));
        }
        for labelling in labels {
            labelled.push(labelling.await??);
        }
        let add = move || dataset.add(&truth, encoded, labelled).map(|()| dataset);
        dataset = spawn_blocking(add).await??;
        send(to, dataset.checkpoint()).await?;
    }
    let outcome = stepping.await?;
    let failure = outcome.as_ref().err().map(ToString::to_string);
    send(to, spawn_blocking(move || dataset.finish(failure)).await??).await?;
    outcome
}

async fn step<F: Format>(mut frames: FrameSource, queue: mpsc::Sender<Pending<F>>) -> Result<()> {
    let most = BUDGET_BYTES.max(BYTES_FOR_A_CORE.saturating_mul(queue.max_capacity() as u32));
    let budget = Arc::new(Semaphore::new(most as usize));
    while let Some((truth, Measured { due, others })) = frames.next().await? {
        let size: u64 = due.iter().chain(&others).map(|reading| reading.frame.data_size).sum();
        let room = budget.clone().acquire_many_owned(size.min(most.into()) as u32);
        let _room = frames.guard.run(room).await?.expect("nothing closes the semaphore");
        let Ok(place) = frames.guard.run(queue.reserve()).await? else { break };
        let (spec, truth) = (&frames.spec, Arc::new(truth));
        let labels = Vec::from_iter(Job::all(spec, &due, &others).into_iter().map(|job| {
            let (spec, truth) = (spec.clone(), truth.clone());
            spawn_blocking(move || job.run(&spec, &truth))
        }));
        let readings = due.into_iter().map(|reading| {
            let spec = spec.clone();
            ((reading.sensor, reading.index), spawn_blocking(move || F::encode(&spec, reading)))
        });
        place.send(Pending { truth, readings: readings.collect(), labels, _room });
    }
    Ok(())
}

pub(super) async fn send(to: &Replies, events: Vec<Event>) -> Result<()> {
    for event in events {
        let sent = to.send(Ok(v1::CaptureResponse { event: Some(event) })).await;
        sent.map_err(|_| Error::invalid("the caller went away"))?;
    }
    Ok(())
}
