//! One sensor: its state, its one subscription, and the readers that share it.

mod listen;

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use carlad_api::v1::{self, sensor::State};
use carlad_wire::{
    Actor, ActorId, SensorKind, Transform,
    stream::{Header, Payload},
};
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};

use super::{
    Counts, Place,
    collector::Since,
    plan::SensorPlan,
    preview::Previews,
    queue::{End, FrameQueue, Sample},
    subscription::Source,
};
use crate::{Error, lease::Lease};

#[derive(Debug)]
pub(crate) struct Sensor {
    pub id: String,
    pub kind: SensorKind,
    /// Its pose on its parent, or in the world.
    pub mount: Transform,
    pub intrinsics: Option<v1::CameraIntrinsics>,
    pub plan: SensorPlan,
    pub(super) previews: Previews,
    name: String,
    counts: Arc<Counts>,
    status: Mutex<Status>,
}

/// One measurement. Its pixels or points are still where the socket put them.
#[derive(Debug)]
pub(crate) struct Reading {
    pub sensor: Arc<Sensor>,
    pub header: Header,
    pub payload: Payload,
    /// Frames of this sensor that the reader lost just before this one.
    pub dropped: u64,
}

/// Where a sensor is in the world. All zeros while it is taken out.
#[derive(Clone, Debug, Default)]
pub(super) struct Placement {
    pub episode: u64,
    pub actor: ActorId,
    pub parent: ActorId,
    ros_topics: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum LastFrame {
    /// Nothing has come since the subscription was asked for, then.
    Never(Instant),
    At(Instant),
}

#[derive(Debug, Default)]
struct Status {
    placement: Placement,
    /// `None` without a subscription.
    last_frame_time: Option<LastFrame>,
    /// The number of the last frame that came on the subscription.
    last_frame_number: Option<u64>,
    /// The number of the last frame that came and was not fit to be passed on.
    withheld: Option<u64>,
    /// The measurements of its last frame, until a collector follows it.
    uncollected: Option<Vec<Sample>>,
    /// Its last measurement, for a viewer who comes while the world stands still.
    newest: Option<Sample>,
    source: Option<Source>,
    /// Whether a second connection was opened since that frame.
    has_spare: bool,
    /// Stops the subscription, and closes when that is done.
    stop: Option<watch::Sender<()>>,
    queues: Vec<Weak<FrameQueue>>,
    end: Option<End>,
    /// Whether a step or a teardown has come since it was attached.
    stepped: bool,
    /// Its share of the server's limit, until it is gone.
    place: Option<Place>,
}

impl Sensor {
    pub(super) fn new(lease: &Lease, plan: SensorPlan, place: Place, counts: Arc<Counts>) -> Self {
        Self {
            id: plan.spec.id.clone(),
            name: format!("{}/sensors/{}", lease.name(), plan.spec.id),
            kind: plan.kind,
            mount: plan.mount,
            intrinsics: plan.intrinsics,
            plan,
            previews: Previews::default(),
            counts,
            status: Status {
                place: Some(place),
                uncollected: Some(Vec::new()),
                ..Status::default()
            }
            .into(),
        }
    }

    pub(crate) fn view(&self) -> v1::Sensor {
        let status = self.status.lock();
        v1::Sensor {
            name: self.name.clone(),
            state: status.state().into(),
            state_detail: status.end.as_ref().map(End::to_string).unwrap_or_default(),
            spec: Some(self.plan.spec.clone()),
            actor_id: status.placement.actor,
            parent_id: status.placement.parent,
            intrinsics: self.intrinsics,
            ros_topics: status.placement.ros_topics.clone(),
        }
    }

    pub(crate) fn has_automatic_exposure(&self) -> bool {
        self.kind == SensorKind::Rgb
            && self.plan.description.attribute("exposure_mode") != Some("manual")
    }

    /// Ends its frames and leaves it in the world. In a synchronous world, closing the subscription
    /// could mute another client's, unless it is a camera, which keeps the world slow.
    pub(crate) async fn stop(&self) {
        self.cut(End::Asked("it was stopped"));
        let Some(source) = self.status.lock().source.clone() else { return };
        if self.kind.is_camera() || source.is_asynchronous().await {
            self.unsubscribe().await;
        }
    }

    pub(crate) fn state(&self) -> State {
        self.status.lock().state()
    }

    /// Whether its owner stopped it.
    pub(super) fn is_stopped_by_owner(&self) -> bool {
        matches!(self.status.lock().end, Some(End::Asked(_)))
    }

    pub(super) fn failure(&self) -> Option<Error> {
        match &self.status.lock().end {
            Some(End::Failed(error)) => Some(error.clone()),
            _ => None,
        }
    }

    /// Notes that a step has come, and returns whether it is the first.
    pub(super) fn mark_stepped(&self) -> bool {
        !std::mem::replace(&mut self.status.lock().stepped, true)
    }

    pub(super) fn placement(&self) -> Placement {
        self.status.lock().placement.clone()
    }

    pub(super) fn last_frame_time(&self) -> Option<LastFrame> {
        let status = self.status.lock();
        status.last_frame_time.filter(|_| status.end.is_none())
    }

    /// The time since its last frame, or since it was subscribed to.
    pub(super) fn silent_for(&self) -> Option<Duration> {
        self.last_frame_time().map(|(LastFrame::Never(time) | LastFrame::At(time))| time.elapsed())
    }

    pub(super) fn last_frame_number(&self) -> Option<u64> {
        self.status.lock().last_frame_number
    }

    /// For a subscription that may be muted. It does nothing more until a frame has come.
    pub(super) async fn resubscribe(&self) {
        let source = {
            let mut status = self.status.lock();
            let had_spare = std::mem::replace(&mut status.has_spare, true);
            status.source.clone().filter(|_| !had_spare)
        };
        if let Some(source) = source
            && !source.open_spare().await
        {
            self.status.lock().has_spare = false;
        }
    }

    /// The queue gets its frames for as long as the reader keeps it.
    pub(super) fn feed(&self, queue: &Arc<FrameQueue>) {
        self.status.lock().add_queue(queue);
    }

    /// As [`Self::feed`], beginning with its last measurement.
    pub(super) fn feed_from_newest(&self, queue: &Arc<FrameQueue>) {
        let mut status = self.status.lock();
        status.newest.iter().for_each(|sample| _ = queue.push(sample.clone()));
        status.add_queue(queue);
    }

    /// As [`Self::feed`], for the lease's collector.
    pub(super) fn feed_collector(&self, queue: &Arc<FrameQueue>, since: Since) {
        let mut status = self.status.lock();
        let last = status.uncollected.take().filter(|_| since == Since::LastFrame);
        last.into_iter().flatten().for_each(|sample| _ = queue.push(sample));
        status.add_queue(queue);
    }

    pub(super) fn has_withheld(&self, frame: u64) -> bool {
        self.status.lock().withheld == Some(frame)
    }

    /// Notes where its actor is.
    pub(super) fn place(
        &self,
        episode: u64,
        actor: &Actor,
        parent: Option<&Actor>,
        ros_topics: Vec<String>,
    ) {
        let parent = parent.map_or(0, |parent| parent.id);
        self.status.lock().placement = Placement { episode, actor: actor.id, parent, ros_topics };
    }

    /// Readers get what has arrived, and then the reason. The first reason counts.
    fn end(&self, end: End) {
        let mut status = self.status.lock();
        let end = status.end.get_or_insert(end).clone();
        (status.uncollected, status.newest) = (None, None);
        status.queues().for_each(|queue| queue.end(end.clone()));
    }

    /// Readers get nothing more but the reason.
    pub(super) fn cut(&self, end: End) {
        self.end(end);
        self.status.lock().queues().for_each(|queue| queue.cut());
    }

    /// Notes that its actor has left the world for now.
    pub(super) fn clear_placement(&self) {
        self.status.lock().placement = Placement::default();
    }

    /// Notes that its actor has left the world for good, or is about to.
    pub(super) fn retire(&self, end: End) {
        self.cut(end.clone());
        let mut status = self.status.lock();
        status.stop.iter().for_each(|stop| stop.send_replace(()));
        if status.place.take().is_some() {
            status.end = Some(end);
        }
    }
}

impl Status {
    fn state(&self) -> State {
        match (&self.place, &self.end) {
            (None, _) => State::Gone,
            (_, Some(_)) => State::Stopped,
            (_, None) => State::Running,
        }
    }

    fn add_queue(&mut self, queue: &Arc<FrameQueue>) {
        if let Some(end) = &self.end {
            queue.end(end.clone());
        }
        self.queues.retain(|queue| queue.strong_count() > 0);
        self.queues.push(Arc::downgrade(queue));
    }

    fn queues(&self) -> impl Iterator<Item = Arc<FrameQueue>> {
        self.queues.iter().filter_map(Weak::upgrade)
    }
}

impl Reading {
    pub(super) fn new(sensor: &Arc<Sensor>, sample: Sample) -> Self {
        let Sample { header, payload, dropped, .. } = sample;
        Self { sensor: sensor.clone(), header, payload, dropped }
    }
}
