//! Steps, encodes and sends at the same time, in order and in bounded memory.

use std::{num::NonZero, sync::Arc, thread::available_parallelism};

use carlad_api::v1::{self, capture_response::Event};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    task::{JoinHandle, spawn_blocking},
};

use super::{
    dataset::{Dataset, Layout, Scene},
    fault,
    manifest::Manifest,
    take::Take,
};
use crate::{Error, Result};

/// The measurements between the simulator and the client. A larger frame goes through alone.
const BUDGET_BYTES: u32 = 128 << 20;

pub(super) type Replies = mpsc::Sender<Result<v1::CaptureResponse>>;

/// A frame whose measurements are being encoded, each on a thread of its own.
struct Pending<L: Layout> {
    scene: Scene,
    readings: Vec<(usize, JoinHandle<Result<L::Encoded>>)>,
    _room: OwnedSemaphorePermit,
}

/// If the simulator's side fails, the frames so far are still ended as a valid dataset.
pub(super) async fn run<L: Layout>(take: Take, manifest: Manifest, to: &Replies) -> Result<()> {
    let mut dataset = Dataset::<L>::begin(take.plan.clone(), manifest)?;
    send(to, dataset.checkpoint()).await?;

    let (queue, mut frames) = mpsc::channel(available_parallelism().map_or(1, NonZero::get));
    let stepping = tokio::spawn(step::<L>(take, queue));
    while let Some(Pending { scene, readings, _room }) = frames.recv().await {
        let mut encoded = Vec::new();
        for (sensor, encoding) in readings {
            encoded.push((sensor, encoding.await??));
        }
        dataset = spawn_blocking(move || dataset.add(&scene, encoded).map(|()| dataset)).await??;
        send(to, dataset.checkpoint()).await?;
    }
    let outcome = stepping.await?;
    let failure = outcome.as_ref().err().cloned();
    send(to, spawn_blocking(move || dataset.finish(failure.as_ref())).await??).await?;
    outcome
}

async fn step<L: Layout>(mut take: Take, queue: mpsc::Sender<Pending<L>>) -> Result<()> {
    let budget = Arc::new(Semaphore::new(BUDGET_BYTES as usize));
    while let Some((scene, readings)) = take.next().await? {
        let size: u64 = readings.iter().map(|reading| reading.frame.data_size).sum();
        let room = budget.clone().acquire_many_owned(size.min(BUDGET_BYTES.into()) as u32);
        let _room = room.await.map_err(fault)?;
        let Ok(place) = queue.reserve().await else { break };
        let readings = readings.into_iter().map(|reading| {
            let plan = take.plan.clone();
            (reading.sensor, spawn_blocking(move || L::encode(&plan, reading)))
        });
        place.send(Pending { scene, readings: readings.collect(), _room });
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
