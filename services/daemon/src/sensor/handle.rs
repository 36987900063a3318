//! One sensor: its state, its one subscription, and the readers that share it.

use std::sync::{Arc, Weak, atomic::Ordering};

use carlad_api::v1::{self, ErrorReason, sensor::State};
use carlad_wire::{
    Actor, ActorId, SensorKind, Subscription, Transform,
    stream::{Header, Payload},
};
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, watch},
    time::Instant,
};

use super::{
    Counts,
    lane::{End, Lane, Sample, TOLERANCE},
    plan::{Plan, about},
    ros,
};
use crate::{Error, lease::Lease};

#[derive(Debug)]
pub(crate) struct Sensor {
    pub id: String,
    pub kind: SensorKind,
    /// Its pose on its parent, or in the world.
    pub mount: Transform,
    pub intrinsics: Option<v1::CameraIntrinsics>,
    pub(super) plan: Plan,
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

/// Where a sensor is in the world. All zeros while it is parked.
#[derive(Clone, Debug, Default)]
pub(super) struct Placement {
    pub episode: u64,
    pub actor: ActorId,
    pub parent: ActorId,
    ros_topics: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Heard {
    /// Nothing has come since the subscription was asked for, then.
    Never(Instant),
    At(Instant),
}

#[derive(Debug, Default)]
struct Status {
    placement: Placement,
    /// `None` without a subscription.
    heard: Option<Heard>,
    /// Stops the subscription, and closes when that is done.
    stop: Option<watch::Sender<()>>,
    lanes: Vec<Weak<Lane>>,
    end: Option<End>,
    /// Its share of the server's limit, until it is gone.
    place: Option<OwnedSemaphorePermit>,
}

impl Sensor {
    pub(super) fn new(
        lease: &Lease,
        plan: Plan,
        place: OwnedSemaphorePermit,
        counts: Arc<Counts>,
    ) -> Self {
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

    /// Closes its subscription and leaves it in the world.
    pub(crate) async fn stop(&self) {
        self.cut(End::Asked("it was stopped"));
        self.unsubscribe().await;
    }

    pub(crate) fn state(&self) -> State {
        self.status.lock().state()
    }

    /// Whether its owner asked for no more frames.
    pub(super) fn is_silenced(&self) -> bool {
        matches!(self.status.lock().end, Some(End::Asked(_)))
    }

    pub(super) fn failure(&self) -> Option<Error> {
        match &self.status.lock().end {
            Some(End::Failed(error)) => Some(error.clone()),
            _ => None,
        }
    }

    pub(super) fn placement(&self) -> Placement {
        self.status.lock().placement.clone()
    }

    pub(super) fn heard(&self) -> Option<Heard> {
        let status = self.status.lock();
        status.heard.filter(|_| status.end.is_none())
    }

    /// The lane gets its frames for as long as the reader keeps it.
    pub(super) fn feed(&self, lane: &Arc<Lane>) {
        let mut status = self.status.lock();
        if let Some(end) = &status.end {
            lane.end(end.clone());
        }
        status.lanes.retain(|lane| lane.strong_count() > 0);
        status.lanes.push(Arc::downgrade(lane));
    }

    /// Drains the subscription from now on, since a stalled one freezes a synchronous world.
    pub(super) fn listen(
        self: &Arc<Self>,
        lease: &Arc<Lease>,
        (episode, actor, parent): (u64, &Actor, Option<&Actor>),
        subscription: Subscription,
    ) {
        let (stop, mut stopped) = watch::channel(());
        let ros_topics =
            if self.plan.spec.ros { ros::topics(self.kind, actor, parent) } else { Vec::new() };
        {
            let mut status = self.status.lock();
            let parent = parent.map_or(0, |parent| parent.id);
            status.placement = Placement { episode, actor: actor.id, parent, ros_topics };
            if status.end.is_some() {
                return;
            }
            status.heard = Some(Heard::Never(Instant::now()));
            status.stop = Some(stop);
            status.lanes().for_each(|lane| lane.restart());
        }
        let (sensor, owner) = (self.clone(), lease.clone());
        lease.spawn_stream(async move {
            tokio::select! {
                biased;
                _ = stopped.changed() => {}
                () = sensor.drain(&owner, subscription) => {}
            }
        });
    }

    async fn drain(&self, lease: &Lease, mut subscription: Subscription) {
        let garbled = loop {
            match subscription.next().await {
                Ok(Some(message)) => match message.decode() {
                    Ok(payload) => {
                        let (header, bytes) = (message.header, message.payload.len());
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
            None => lease.rig.explain_silence(&lease.simulator, &self.placement()).await,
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
            status.heard = Some(Heard::At(Instant::now()));
            let lost = status.lanes().map(|lane| lane.push(sample.clone())).sum();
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
        self.status.lock().heard = None;
    }

    /// Readers get what has arrived, and then the reason. The first reason counts.
    fn end(&self, end: End) {
        let mut status = self.status.lock();
        let end = status.end.get_or_insert(end).clone();
        status.lanes().for_each(|lane| lane.end(end.clone()));
    }

    /// Readers get nothing more but the reason.
    pub(super) fn cut(&self, end: End) {
        self.end(end);
        self.status.lock().lanes().for_each(|lane| lane.cut());
    }

    /// Notes that its actor has left the world for now.
    pub(super) fn lift(&self) {
        self.status.lock().placement = Placement::default();
    }

    /// Notes that its actor has left the world for good, or is about to.
    pub(super) fn retire(&self, end: End) {
        self.cut(end.clone());
        let mut status = self.status.lock();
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

    fn lanes(&self) -> impl Iterator<Item = Arc<Lane>> {
        self.lanes.iter().filter_map(Weak::upgrade)
    }
}

impl Reading {
    pub(super) fn new(sensor: &Arc<Sensor>, sample: Sample) -> Self {
        let Sample { header, payload, dropped, .. } = sample;
        Self { sensor: sensor.clone(), header, payload, dropped }
    }
}
