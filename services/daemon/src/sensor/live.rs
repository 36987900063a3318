//! A stream of frames as they come. Frames are taken only when the client has room for them.

use std::{sync::Arc, time::Duration};

use carlad_api::v1::{
    self, StreamSensorsResponse,
    stream_sensors_request::Source as Named,
    stream_sensors_response::{Ended, Event, Started},
};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use super::{
    Reading, Sensor,
    handle::Heard,
    lane::{End, Lane, Next},
    scope::Scope,
    source::Source,
    tracks::{patience, silent},
    view,
};
use crate::{Error, Result, daemon::Daemon};

/// What one sensor may send before the next has its turn, so that none starves another.
const TURN_BYTES: usize = 1 << 20;

struct Tap {
    sensor: Arc<Sensor>,
    lane: Arc<Lane>,
    /// The frames still to send, if they are counted.
    left: Option<u64>,
    /// Whether the last check found it silent in a world that waits for no tick.
    suspect: bool,
}

struct Live {
    source: Source,
    /// The one whose turn it is comes first.
    taps: Vec<Tap>,
    turn_bytes: usize,
    limited: bool,
    whole_frames: bool,
    wake: Arc<Notify>,
    patience: Duration,
    next_check: Instant,
    failure: Option<Error>,
}

pub(crate) async fn stream(
    daemon: &Arc<Daemon>,
    request: v1::StreamSensorsRequest,
) -> Result<impl Stream<Item = Result<StreamSensorsResponse>> + use<>> {
    let patience = patience(request.sensor_timeout_seconds)?;
    let source = match request.source.ok_or_else(Source::missing)? {
        Named::Lease(name) => Source::lease(daemon, &name, request.rig)?,
        Named::Server(name) => {
            let rig = Some(request.rig.unwrap_or_default());
            Source::server(daemon, &name, rig, "StreamSensors").await?
        }
    };
    let sensors = match choose(&source, &request.sensor_ids) {
        Ok(sensors) => sensors,
        Err(error) => return Err(source.fail(error).await),
    };

    let (wake, limited) = (Arc::<Notify>::default(), request.frame_limit > 0);
    let events_alone = sensors.iter().all(|sensor| !sensor.kind.is_periodic());
    let tap = |sensor: &Arc<Sensor>| {
        let lane = Lane::of_all(&wake, sensor.plan.period);
        sensor.feed(&lane);
        let counted = limited && (events_alone || sensor.kind.is_periodic());
        Tap {
            sensor: sensor.clone(),
            lane,
            left: counted.then_some(request.frame_limit),
            suspect: false,
        }
    };
    let started = Event::Started(Started {
        lease: Some(source.lease.view()),
        sensors: sensors.iter().map(|sensor| sensor.view()).collect(),
    });
    let live = Live {
        source,
        taps: sensors.iter().map(tap).collect(),
        turn_bytes: 0,
        limited,
        whole_frames: request.whole_frames,
        wake,
        patience,
        next_check: Instant::now() + patience / 2,
        failure: None,
    };
    let rest = stream::try_unfold(live, |mut live| async move {
        let events = live.next().await?;
        Ok::<_, Error>(events.map(|events| (stream::iter(events).map(Ok), live)))
    });
    let events = stream::iter([Ok(started)]).chain(rest.try_flatten());
    Ok(events.map_ok(|event| StreamSensorsResponse { event: Some(event) }))
}

fn choose(source: &Source, ids: &[String]) -> Result<Vec<Arc<Sensor>>> {
    let rig = &source.lease.rig;
    ids.iter().try_for_each(|id| rig.find(id).map(drop))?;
    let mut sensors = if ids.is_empty() { rig.running() } else { rig.all() };
    sensors.retain(|sensor| ids.is_empty() || ids.contains(&sensor.id));
    if sensors.is_empty() {
        let lease = source.lease.name();
        return Err(Error::invalid(format!("{lease} has no running sensor; attach a rig first")));
    }
    Ok(sensors)
}

impl Live {
    /// The messages of one frame or one end.
    async fn next(&mut self) -> Result<Option<Vec<Event>>> {
        while !self.taps.is_empty() {
            if Instant::now() >= self.next_check {
                self.check_silence().await;
            }
            if let Some(events) = self.take() {
                if self.taps.is_empty() {
                    self.failure = self.failure.take().or(self.source.finish().await.err());
                }
                return Ok(Some(events));
            }
            let _ = timeout_at(self.next_check, self.wake.notified()).await;
        }
        self.failure.take().map_or(Ok(None), Err)
    }

    fn take(&mut self) -> Option<Vec<Event>> {
        let limit_reached = self.limited && self.taps.iter().all(|tap| tap.left.is_none());
        for _ in 0..self.taps.len() {
            let tap = &mut self.taps[0];
            let over = Next::End(End::Asked("the frame limit was reached"), 0);
            let next = match tap.left {
                Some(0) => Some(over),
                _ => tap.lane.pop().or(limit_reached.then_some(over)),
            };
            match next {
                Some(Next::Sample(sample)) => {
                    tap.left = tap.left.map(|left| left - 1);
                    self.turn_bytes += sample.bytes;
                    let reading = Reading::new(&tap.sensor, sample);
                    if self.turn_bytes >= TURN_BYTES {
                        self.pass_turn();
                    }
                    let (frame, pieces) = view::frame(reading, self.whole_frames);
                    let pieces = pieces.into_iter().map(Event::DataPiece);
                    return Some([Event::Frame(frame)].into_iter().chain(pieces).collect());
                }
                Some(Next::End(end, dropped)) => return Some(vec![self.end_first(end, dropped)]),
                None => self.pass_turn(),
            }
        }
        None
    }

    fn pass_turn(&mut self) {
        self.taps.rotate_left(1);
        self.turn_bytes = 0;
    }

    fn end_first(&mut self, end: End, dropped: u64) -> Event {
        let sensor_id = self.taps.remove(0).sensor.id.clone();
        let reason = end.to_string();
        if let End::Failed(error) = end {
            self.failure.get_or_insert(error);
        }
        Event::Ended(Ended { sensor_id, reason, dropped })
    }

    /// Ends a periodic sensor that two checks in a row find silent, unless the world waits for ticks.
    async fn check_silence(&mut self) {
        let interval = self.patience / 2;
        let is_silent = |tap: &Tap| {
            let long_ago = |(Heard::Never(time) | Heard::At(time))| time.elapsed() >= interval;
            tap.sensor.plan.period.is_some() && tap.sensor.heard().is_some_and(long_ago)
        };
        let unexcused = self.taps.iter().any(is_silent) && self.awaits_ticks().await != Ok(true);
        for tap in &mut self.taps {
            let suspect = unexcused && is_silent(tap);
            if suspect && tap.suspect {
                tap.lane.end(End::Failed(silent(&tap.sensor, self.patience)));
            }
            tap.suspect = suspect;
        }
        self.next_check = Instant::now() + interval;
    }

    async fn awaits_ticks(&self) -> Result<bool> {
        let lease = &self.source.lease;
        let settings = Scope::of(lease)?.run(lease.simulator.client()?.settings()).await??;
        Ok(settings.synchronous_mode)
    }
}
