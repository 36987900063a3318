//! Captures: a recording and a rig go in, and a dataset comes out as a stream of file writes.
//!
//! ```text
//! plan → setup → frames → pipeline → carlad-dataset → writes and checkpoints
//! ```

mod collision;
mod exposure;
mod frames;
mod ground_truth;
mod level;
mod measurements;
mod motion;
mod pipeline;
mod plan;
mod range;
mod setup;
mod track_check;

use std::{pin::pin, sync::Arc};

use carlad_api::v1::{self, DatasetFormat, ErrorReason, lease::EndReason};
use carlad_dataset::{Folder, Format, Mcap, picture::PictureOptions};
use futures::{FutureExt, Stream};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tracing::Instrument;

use self::{pipeline::Replies, plan::Plan};
use crate::{
    Error, Result,
    daemon::Daemon,
    lease::{CallLease, Lease},
    ops::WorldName,
    replay::{PlayOptions, ReplaySource},
    sensor::{Rig, StepOptions},
};

/// Messages that wait for the client.
const BACKLOG: usize = 8;

/// What a caller wants captured.
#[derive(Debug)]
pub(crate) struct Capture {
    pub source: ReplaySource,
    pub replay: PlayOptions,
    pub rig: v1::Rig,
    pub stepping: StepOptions,
    pub pictures: PictureOptions,
    /// As they were given, but with the rate filled in.
    pub options: v1::CaptureOptions,
}

impl Daemon {
    /// The stream ends when the world is cleaned up, which also happens if it is dropped.
    pub(crate) async fn capture(
        self: Arc<Self>,
        world: &WorldName,
        capture: Capture,
    ) -> Result<impl Stream<Item = Result<v1::CaptureResponse>> + use<>> {
        let call = match self.resolve(world)? {
            (server, None) => CallLease::carried(&self.leases, &server, "a capture".into()).await?,
            (_, Some(lease)) if Rig::of(&lease).is_empty() => CallLease::callers(lease),
            (_, Some(lease)) => {
                let message =
                    format!("{} has sensors; tear it down before a capture", lease.name());
                return Err(Error::invalid(message));
            }
        };
        let (replies, stream) = mpsc::channel(BACKLOG);
        let job = async move {
            let _in_use = call.lease.in_use();
            let mut outcome = match capture.options.format() {
                DatasetFormat::Mcap => run::<Mcap>(&self, &call, capture, &replies).await,
                _ => run::<Folder>(&self, &call, capture, &replies).await,
            };
            if call.is_carried() {
                outcome = outcome.map_err(|error| without_lease(error, &call.lease));
            }
            if let Err(error) = outcome.and(call.finish().await) {
                let _ = replies.send(Err(error)).await;
            }
        };
        tokio::spawn(job.in_current_span());
        Ok(ReceiverStream::new(stream))
    }
}

async fn run<F: Format>(
    daemon: &Daemon,
    call: &CallLease,
    capture: Capture,
    replies: &Replies,
) -> Result<()> {
    let (guard, kept) = (call.lease.guard().await?, call.lease.changes_so_far());
    let planning = guard.run(Plan::new::<F>(daemon, &guard, capture));
    let plan = tokio::select! {
        plan = planning => plan??,
        () = replies.closed() => return Ok(()),
    };
    if let Some(completion) = plan.earlier.as_ref().and_then(|it| it.completion()) {
        drop(guard);
        return pipeline::send(replies, completion).await;
    }
    let play = plan.play();
    let mut starting = pin!(async move { Ok((daemon.play_under(&guard, play).await?, guard)) });
    // Work under a guard must not be dropped half done, but a teardown cuts it short. The caller's
    // own lease is torn down only once the capture has changed something.
    let started: Result<_> = tokio::select! {
        started = &mut starting => started,
        () = replies.closed(), if call.is_carried() => {
            return tokio::join!(starting.map(drop), call.finish()).1;
        }
    };
    let (replay, guard) = started?;
    let mut work = pin!(async {
        let (frames, manifest) = setup::set_up(daemon, guard, plan, replay).await?;
        pipeline::run::<F>(frames, manifest, replies).await
    });
    let outcome = tokio::select! {
        outcome = &mut work => outcome,
        () = replies.closed() => tokio::join!(work, call.lease.tear_down_to(&kept)).0,
    };
    outcome.and(call.lease.tear_down_to(&kept).await.map(drop))
}

/// For a caller who named no lease, and so has none to acquire anew.
fn without_lease(error: Error, lease: &Lease) -> Error {
    let view = lease.view();
    if error.reason() != ErrorReason::LeaseEnded || view.end_reason() != EndReason::Preempted {
        return error;
    }
    let message = format!(
        "the capture was cut off, as {}; give each capture a server of its own",
        view.end_detail
    );
    Error::new(ErrorReason::LeaseEnded, message).with("end_reason", view.end_reason().as_str_name())
}
