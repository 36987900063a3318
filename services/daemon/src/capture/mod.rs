//! Captures: a recording and a rig go in, and a dataset comes out as a stream of file writes.
//!
//! ```text
//! stage → take ─ frames ─ pipeline ─┬─ folder ─┬─ files → writes and checkpoints
//!                                   └─ ros ────┘
//! ```

mod cloud;
mod dataset;
mod doubts;
mod files;
mod folder;
mod geometry;
mod manifest;
mod pipeline;
mod pixels;
mod ros;
mod span;
mod stage;
mod take;

use std::{fmt::Display, pin::pin, sync::Arc};

use carlad_api::v1::{self, DatasetFormat, ErrorReason, lease::EndReason};
use futures::Stream;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tracing::Instrument;

use self::{dataset::Layout, folder::Folder, pipeline::Replies, ros::Mcap};
use crate::{
    Error, Result,
    daemon::Daemon,
    lease::{Hold, Lease, Wish},
};

/// Messages that wait for the client.
const BACKLOG: usize = 8;

/// The stream ends when the world is cleaned up, which also happens if it is dropped.
pub(crate) fn start(
    daemon: Arc<Daemon>,
    request: v1::CaptureRequest,
) -> Result<impl Stream<Item = Result<v1::CaptureResponse>> + use<>> {
    let format = request.options.as_ref().map_or(0, |options| options.format);
    let format = DatasetFormat::try_from(format)
        .map_err(|_| Error::invalid(format!("this daemon knows no format {format}; upgrade it")))?;
    let (lease, own) = lease_for(&daemon, &request)?;
    let (replies, stream) = mpsc::channel(BACKLOG);
    let job = async move {
        let _in_use = lease.in_use();
        let mut outcome = match format {
            DatasetFormat::Mcap => capture::<Mcap>(&daemon, &lease, request, &replies).await,
            _ => capture::<Folder>(&daemon, &lease, request, &replies).await,
        };
        if let Some(hold) = own {
            outcome = outcome.map_err(|error| without_lease(error, &lease));
            drop(hold);
            outcome = outcome.and(lease.finished().await);
        }
        if let Err(error) = outcome {
            let _ = replies.send(Err(error)).await;
        }
    };
    tokio::spawn(job.in_current_span());
    Ok(ReceiverStream::new(stream))
}

/// The caller's lease, or else one that ends with the hold.
fn lease_for(daemon: &Daemon, request: &v1::CaptureRequest) -> Result<(Arc<Lease>, Option<Hold>)> {
    if let Some(lease) = daemon.access(&request.server, &request.lease)?.lease {
        if !lease.rig.is_empty() {
            let name = lease.name();
            return Err(Error::invalid(format!(
                "{name} has sensors; tear it down before a capture"
            )));
        }
        return Ok((lease, None));
    }
    let wish = Wish { holder: "a capture".into(), ..Wish::default() };
    let hold = daemon.leases.grant(&daemon.servers.get(&request.server)?, wish)?.hold();
    Ok((hold.lease().clone(), Some(hold)))
}

async fn capture<L: Layout>(
    daemon: &Arc<Daemon>,
    lease: &Arc<Lease>,
    request: v1::CaptureRequest,
    replies: &Replies,
) -> Result<()> {
    let cue = stage::cue::<L>(daemon, lease, request).await?;
    let mut work = pin!(async {
        let (take, manifest) = stage::set_up(daemon, lease, cue, L::NAME).await?;
        pipeline::run::<L>(take, manifest, replies).await
    });
    // The set-up must not be dropped half done, but a teardown cuts it short.
    let outcome = tokio::select! {
        outcome = &mut work => outcome,
        () = replies.closed() => tokio::join!(work, lease.tear_down()).0,
    };
    outcome.and(lease.tear_down().await.map(drop))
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

/// For encoders that write to memory, and so fail only by a mistake of ours.
fn fault(error: impl Display) -> Error {
    let message = format!("cannot encode the dataset: {error}; please report this fault in carlad");
    Error::new(ErrorReason::InternalFault, message)
}
