//! A stream of frames as they come. Frames are taken only when the client has room for them.

use std::{sync::Arc, time::Duration};

use carlad_api::v1::{
    StreamSensorsResponse,
    stream_sensors_response::{Ended, Event, Started},
};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use super::{
    Packing, Reading, Rig, Sensor,
    queue::{End, FrameQueue, Next},
    view,
    watchdog::{Silence, Watchdog},
};
use crate::{
    Error, Result,
    lease::{CallLease, Lease},
};

/// What one sensor may send before the next has its turn, so that none starves another.
const TURN_BYTES: usize = 1 << 20;

struct Subscriber {
    sensor: Arc<Sensor>,
    queue: Arc<FrameQueue>,
    /// The frames still to send, if they are counted.
    left: Option<u64>,
    silence: Silence,
}

struct Live {
    source: CallLease,
    /// The one whose turn it is comes first.
    subscribers: Vec<Subscriber>,
    turn_bytes: usize,
    limited: bool,
    packing: Packing,
    wake: Arc<Notify>,
    watchdog: Watchdog,
    failure: Option<Error>,
}

/// What a caller wants of a live stream.
#[derive(Debug)]
pub(crate) struct StreamOptions {
    /// Empty is every running sensor.
    pub sensor_ids: Vec<String>,
    /// For each sensor; 0 is no limit.
    pub frame_limit: u64,
    pub packing: Packing,
    pub sensor_timeout: Duration,
}

pub(crate) async fn stream(
    source: CallLease,
    options: StreamOptions,
) -> Result<impl Stream<Item = Result<StreamSensorsResponse>> + use<>> {
    let StreamOptions { sensor_ids, frame_limit, packing, sensor_timeout } = options;
    let sensors = match choose(&source.lease, &sensor_ids) {
        Ok(sensors) => sensors,
        Err(error) => return Err(source.fail(error).await),
    };

    let (wake, limited) = (Arc::<Notify>::default(), frame_limit > 0);
    let events_alone = sensors.iter().all(|sensor| !sensor.kind.is_periodic());
    let subscriber = |sensor: &Arc<Sensor>| {
        let queue = FrameQueue::of_all(&wake, sensor.plan.period);
        sensor.feed(&queue);
        let counted = limited && (events_alone || sensor.kind.is_periodic());
        Subscriber {
            sensor: sensor.clone(),
            queue,
            left: counted.then_some(frame_limit),
            silence: Silence::new(),
        }
    };
    let started = Event::Started(Started {
        lease: Some(source.lease.view()),
        sensors: sensors.iter().map(|sensor| sensor.view()).collect(),
    });
    let live = Live {
        source,
        subscribers: sensors.iter().map(subscriber).collect(),
        turn_bytes: 0,
        limited,
        packing,
        wake,
        watchdog: Watchdog::new(sensor_timeout),
        failure: None,
    };
    let rest = stream::try_unfold(live, |mut live| async move {
        let events = live.next().await?;
        Ok::<_, Error>(events.map(|events| (stream::iter(events).map(Ok), live)))
    });
    let events = stream::iter([Ok(started)]).chain(rest.try_flatten());
    Ok(events.map_ok(|event| StreamSensorsResponse { event: Some(event) }))
}

fn choose(lease: &Lease, ids: &[String]) -> Result<Vec<Arc<Sensor>>> {
    let rig = Rig::of(lease);
    ids.iter().try_for_each(|id| rig.find(id).map(drop))?;
    let mut sensors = if ids.is_empty() { rig.running() } else { rig.all() };
    sensors.retain(|sensor| ids.is_empty() || ids.contains(&sensor.id));
    if sensors.is_empty() {
        let lease = lease.name();
        return Err(Error::invalid(format!("{lease} has no running sensor; attach a rig first")));
    }
    Ok(sensors)
}

impl Live {
    /// The messages of one frame or one end.
    async fn next(&mut self) -> Result<Option<Vec<Event>>> {
        while !self.subscribers.is_empty() {
            if Instant::now() >= self.watchdog.next_check {
                self.check_silence().await;
            }
            if let Some(event) = self.take() {
                if self.subscribers.is_empty() {
                    self.failure = self.failure.take().or(self.source.finish().await.err());
                }
                let Event::Frame(frame) = event else { return Ok(Some(vec![event])) };
                let (frame, pieces) = self.packing.pack(frame).await?;
                let pieces = pieces.into_iter().map(Event::DataPiece);
                return Ok(Some([Event::Frame(frame)].into_iter().chain(pieces).collect()));
            }
            let _ = timeout_at(self.watchdog.next_check, self.wake.notified()).await;
        }
        self.failure.take().map_or(Ok(None), Err)
    }

    fn take(&mut self) -> Option<Event> {
        let limit_reached =
            self.limited && self.subscribers.iter().all(|subscriber| subscriber.left.is_none());
        for _ in 0..self.subscribers.len() {
            let subscriber = &mut self.subscribers[0];
            let over = Next::End(End::Asked("the frame limit was reached"), 0);
            let next = match subscriber.left {
                Some(0) => Some(over),
                _ => subscriber.queue.pop().or(limit_reached.then_some(over)),
            };
            match next {
                Some(Next::Sample(sample)) => {
                    subscriber.left = subscriber.left.map(|left| left - 1);
                    self.turn_bytes += sample.bytes;
                    let reading = Reading::new(&subscriber.sensor, sample);
                    if self.turn_bytes >= TURN_BYTES {
                        self.pass_turn();
                    }
                    return Some(Event::Frame(view::frame(reading)));
                }
                Some(Next::End(end, dropped)) => return Some(self.end_first(end, dropped)),
                None => self.pass_turn(),
            }
        }
        None
    }

    fn pass_turn(&mut self) {
        self.subscribers.rotate_left(1);
        self.turn_bytes = 0;
    }

    fn end_first(&mut self, end: End, dropped: u64) -> Event {
        let sensor_id = self.subscribers.remove(0).sensor.id.clone();
        let reason = end.to_string();
        if let End::Failed(error) = end {
            self.failure.get_or_insert(error);
        }
        Event::Ended(Ended { sensor_id, reason, dropped })
    }

    async fn check_silence(&mut self) {
        let sensors = self.subscribers.iter_mut().map(|it| (&it.sensor, &mut it.silence)).collect();
        let lease = &self.source.lease;
        // The end of a lease ends the queues.
        let failures = lease.cancellation().run(self.watchdog.check(lease, sensors)).await;
        for (index, error) in failures.unwrap_or_default() {
            self.subscribers[index].queue.end(End::Failed(error));
        }
        self.watchdog.schedule();
    }
}
