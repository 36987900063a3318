//! The closed loop of one lease.

#[cfg_attr(not(target_os = "linux"), path = "no_channel.rs")]
mod channel;

use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};

use self::channel::Channel;
use crate::{
    Client,
    v1::{self, StepLoopRequest, StepLoopResponse, step_loop_response::Event},
};

/// Steps a lease: controls in, bundles out. On the daemon's host the frames come through shared
/// memory, and elsewhere through gRPC. It does not keep the lease alive.
#[derive(Debug)]
pub struct StepLoop {
    requests: mpsc::Sender<StepLoopRequest>,
    replies: Streaming<StepLoopResponse>,
    channel: Option<Channel>,
    /// False during a step, and so after one that failed or was dropped.
    is_ready: bool,
}

/// One step of the world. A frame's `data` stays valid for as long as it is held.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stepped {
    pub bundle: v1::Bundle,
    pub frames: Vec<v1::Frame>,
}

impl Client {
    /// Opens a loop on a lease of this daemon.
    pub async fn step_loop(&self, lease: impl Into<String>) -> Result<StepLoop, Status> {
        let lease = lease.into();
        let (opened, offer) = self.open_loop(lease.clone(), true).await?;
        let Some(offer) = offer else { return Ok(opened) };
        match Channel::connect(&offer).await {
            Ok(channel) => Ok(StepLoop { channel: Some(channel), ..opened }),
            // The daemon may have taken the ticket, and then that call is of no more use.
            Err(_) => Ok(self.open_loop(lease, false).await?.0),
        }
    }

    async fn open_loop(
        &self,
        lease: String,
        offer_channel: bool,
    ) -> Result<(StepLoop, Option<v1::Channel>), Status> {
        let (requests, queue) = mpsc::channel(1);
        // The queue is new, so it is open and has room.
        let _ = requests.try_send(StepLoopRequest { lease, offer_channel, ..Default::default() });
        let replies = self.loops().step_loop(ReceiverStream::new(queue)).await?.into_inner();
        let mut opened = StepLoop { requests, replies, channel: None, is_ready: true };
        let Event::Opened(reply) = opened.next_event().await? else { return Err(out_of_order()) };
        Ok((opened, reply.channel))
    }
}

impl StepLoop {
    /// Whether the frames come through shared memory.
    pub fn shares_memory(&self) -> bool {
        self.channel.is_some()
    }

    /// Advances the world by one frame. The request needs no `lease`. After an error, or after this
    /// future was dropped, open a new loop.
    pub async fn step(&mut self, request: v1::StepRequest) -> Result<Stepped, Status> {
        if request.count > 1 {
            return Err(Status::invalid_argument("this steps one frame; leave out the count"));
        }
        if !std::mem::take(&mut self.is_ready) {
            return Err(Status::aborted("the loop's last step did not finish; open a new loop"));
        }
        let step = Some(v1::StepRequest { whole_frames: true, ..request });
        let request = StepLoopRequest { step, ..Default::default() };
        // If a send fails, the reply says why.
        match &mut self.channel {
            Some(channel) => drop(channel.send(request).await),
            None => drop(self.requests.send(request).await),
        }
        let Event::Bundle(bundle) = self.next_event().await? else { return Err(out_of_order()) };
        let mut frames = Vec::new();
        for _ in 0..bundle.frame_count {
            let Event::Frame(frame) = self.next_event().await? else { return Err(out_of_order()) };
            frames.push(frame);
        }
        self.is_ready = true;
        Ok(Stepped { bundle, frames })
    }

    async fn next_event(&mut self) -> Result<Event, Status> {
        if let Some(channel) = &mut self.channel {
            match channel.receive().await {
                Ok(event) => return event.ok_or_else(out_of_order),
                // Closing the channel ends the call, whose status then has the cause.
                Err(_) => self.channel = None,
            }
        }
        let reply = self.replies.message().await?;
        let reply = reply.ok_or_else(|| Status::aborted("the loop has ended, as has its lease"))?;
        reply.event.ok_or_else(out_of_order)
    }
}

fn out_of_order() -> Status {
    Status::internal("the daemon's reply is out of order; please report this fault in carlad")
}
