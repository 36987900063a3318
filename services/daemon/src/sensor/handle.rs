//! One sensor: its state, its one subscription, and the readers that share it.

use std::sync::{Arc, Weak, atomic::Ordering};

use carlad_api::v1::{self, ErrorReason, sensor::State};
use carlad_wire::{
    Actor, ActorId, SensorKind, Subscription, Transform,
    stream::{Header, Payload},
};
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};

use super::{
    Counts, Place, Rig,
    origin::Origins,
    plan::{SensorPlan, about},
    queue::{End, FrameQueue, Sample, TOLERANCE},
};
use crate::{Error, lease::Lease, simulator::Simulator};

#[derive(Debug)]
pub(crate) struct Sensor {
    pub id: String,
    pub kind: SensorKind,
    /// Its pose on its parent, or in the world.
    pub mount: Transform,
    pub intrinsics: Option<v1::CameraIntrinsics>,
    pub plan: SensorPlan,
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
            counts,
            status: Status { place: Some(place), ..Status::default() }.into(),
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

    /// The frames from one of its measurements to the next, in a world with this fixed step.
    pub(crate) fn stride(&self, delta_seconds: f64) -> u64 {
        (((self.plan.period.unwrap_or(0.0) - TOLERANCE) / delta_seconds).ceil() as u64).max(1)
    }

    pub(crate) fn has_automatic_exposure(&self) -> bool {
        self.kind == SensorKind::Rgb
            && self.plan.description.attribute("exposure_mode") != Some("manual")
    }

    /// Closes its subscription and leaves it in the world.
    pub(crate) async fn stop(&self) {
        self.cut(End::Asked("it was stopped"));
        self.unsubscribe().await;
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

    /// The queue gets its frames for as long as the reader keeps it.
    pub(super) fn feed(&self, queue: &Arc<FrameQueue>) {
        let mut status = self.status.lock();
        if let Some(end) = &status.end {
            queue.end(end.clone());
        }
        status.queues.retain(|queue| queue.strong_count() > 0);
        status.queues.push(Arc::downgrade(queue));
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

    /// Drains the subscription from now on, since a stalled one freezes a synchronous world.
    pub(super) fn listen(
        self: &Arc<Self>,
        rig: Arc<Rig>,
        simulator: Arc<Simulator>,
        subscription: Subscription,
        origins: Option<Origins>,
    ) {
        let (stop, mut stopped) = watch::channel(());
        {
            let mut status = self.status.lock();
            if status.end.is_some() {
                return;
            }
            status.last_frame_time = Some(LastFrame::Never(Instant::now()));
            status.stop = Some(stop);
            status.queues().for_each(|queue| queue.restart());
        }
        let sensor = self.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = stopped.changed() => {}
                () = sensor.drain(&rig, &simulator, subscription, origins) => {}
            }
        });
    }

    async fn drain(
        &self,
        rig: &Rig,
        simulator: &Simulator,
        mut subscription: Subscription,
        mut origins: Option<Origins>,
    ) {
        // An IMU's acceleration takes three places, and until it has them CARLA uses the origin.
        let mut unusable = if self.kind == SensorKind::Imu { 0..2 } else { 0..0 };
        let garbled = loop {
            match subscription.next().await {
                Ok(Some(_)) if unusable.next().is_some() => {}
                Ok(Some(message)) => match message.decode_as(self.kind) {
                    Ok(payload) => {
                        let (mut header, bytes) = (message.header, message.payload.len());
                        if let Some(origins) = &mut origins {
                            let location = &mut header.transform.location;
                            match origins.at(header.frame).await {
                                Ok(Some(origin)) => *location = *location + origin,
                                ended => break ended.err(),
                            }
                        }
                        self.publish(&Sample { header, payload, bytes, dropped: 0 });
                    }
                    Err(error) => {
                        break Some(Error::new(ErrorReason::SimulatorGarbled, error.to_string()));
                    }
                },
                Ok(None) | Err(carlad_wire::Error::Closed { .. }) => break None,
                Err(error) => break Some(error.into()),
            }
        };
        drop(subscription);
        let (error, gone) = match garbled {
            Some(error) => (error, false),
            None => rig.explain_close(simulator, self.placement()).await,
        };
        if gone {
            self.status.lock().place = None;
        }
        self.end(End::Failed(about(&self.id, &error)));
    }

    fn publish(&self, sample: &Sample) {
        self.counts.received.fetch_add(1, Ordering::Relaxed);
        let mut status = self.status.lock();
        if status.end.is_none() {
            status.last_frame_time = Some(LastFrame::At(Instant::now()));
            let lost = status.queues().map(|queue| queue.push(sample.clone())).sum();
            self.counts.dropped.fetch_add(lost, Ordering::Relaxed);
        }
    }

    /// Returns when the socket is closed. The readers are not told.
    pub(super) async fn unsubscribe(&self) {
        let stop = self.status.lock().stop.clone();
        if let Some(stop) = stop {
            stop.send_replace(());
            stop.closed().await;
        }
        self.status.lock().last_frame_time = None;
    }

    /// Readers get what has arrived, and then the reason. The first reason counts.
    fn end(&self, end: End) {
        let mut status = self.status.lock();
        let end = status.end.get_or_insert(end).clone();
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
