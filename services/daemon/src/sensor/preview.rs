//! Previews: a sensor's newest measurement as a small picture, which all of its viewers share.
//!
//! They come from the sensor's one subscription, so the simulator gets no second subscriber. One
//! is drawn only while a viewer waits for it.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use carlad_api::v1::{self, ErrorReason};
use carlad_dataset::thumbnail;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    task::spawn_blocking,
    time::{Instant, sleep_until, timeout},
};

use super::{
    Reading, Sensor, Sensors,
    plan::number,
    queue::{End, FrameQueue, Next, Sample, TOLERANCE},
    view,
};
use crate::{Error, Result};

/// The least time between two previews of one sensor.
const PERIOD: Duration = Duration::from_millis(100);
/// How long a call waits for a preview.
const WAIT: Duration = Duration::from_secs(2);
/// How long a lidar's frames are still taken after the last call.
const LINGER: Duration = Duration::from_secs(1);
/// The most frames that make one turn of a lidar's picture.
const TURN_FRAMES: usize = 16;
/// The most that a picture shows, in metres. Farther out, the points are too few to see.
const LIDAR_RANGE: f64 = 40.0;
const RADAR_RANGE: f64 = 100.0;

#[derive(Debug, Default)]
pub(super) struct Previews {
    /// Its receivers are the calls that wait.
    latest: watch::Sender<Latest>,
    asked: Notify,
    is_drawing: Mutex<bool>,
}

#[derive(Clone, Debug, Default)]
struct Latest {
    preview: v1::Preview,
    drawn_at: Option<Instant>,
    failure: Option<Error>,
}

impl Latest {
    fn frame(&self) -> Option<u64> {
        self.preview.frame.as_ref().map(|frame| frame.number)
    }
}

impl Sensors {
    /// The newest preview, unless it is of `known_frame`. An empty one if none comes.
    pub(crate) async fn preview(
        &self,
        sensor: Arc<Sensor>,
        known_frame: u64,
    ) -> Result<v1::Preview> {
        let mut latest = sensor.previews.latest.subscribe();
        if !std::mem::replace(&mut *sensor.previews.is_drawing.lock(), true) {
            tokio::spawn(draw_while_asked(sensor.clone(), self.drawing.clone()));
        }
        sensor.previews.asked.notify_one();

        let is_news = |it: &Latest| it.frame().is_some_and(|frame| frame != known_frame);
        let (asked_at, newest) = (Instant::now(), sensor.last_frame_number());
        let is_fresh = |it: &Latest| {
            it.frame() == newest || it.drawn_at.is_some_and(|time| time + PERIOD > asked_at)
        };
        let wanted = latest.wait_for(|it| it.failure.is_some() || is_news(it) && is_fresh(it));
        drop(timeout(WAIT, wanted).await);
        let latest = latest.borrow().clone();
        match latest.failure {
            Some(failure) => Err(failure),
            None if is_news(&latest) => Ok(latest.preview),
            None => Ok(v1::Preview::default()),
        }
    }
}

async fn draw_while_asked(sensor: Arc<Sensor>, drawing: Arc<tokio::sync::Mutex<()>>) {
    let (previews, arrived, turn) = (&sensor.previews, Arc::default(), turn_seconds(&sensor));
    let (mut queue, mut samples) = (None, VecDeque::new());
    loop {
        if previews.latest.is_closed() {
            if timeout(LINGER, previews.asked.notified()).await.is_err() && previews.try_stop() {
                return;
            }
            continue;
        }
        let frames = queue.take().unwrap_or_else(|| {
            let frames = FrameQueue::of_newest(&arrived, if turn > 0.0 { TURN_FRAMES } else { 1 });
            sensor.feed_from_newest(&frames);
            frames
        });
        let shown = previews.latest.borrow().frame();
        let taken = loop {
            let taken = take(&frames, &mut samples, turn);
            if taken.is_err() || samples.back().is_some_and(|it| Some(it.header.frame) != shown) {
                break Some(taken);
            }
            tokio::select! {
                () = arrived.notified() => {}
                () = previews.latest.closed() => break None,
            }
        };
        // Only a lidar needs the frames in between. A camera's would keep its buffer from being used
        // again, which slows a loop.
        queue = Some(frames).filter(|_| turn > 0.0);
        let to_draw = if turn > 0.0 { samples.clone() } else { std::mem::take(&mut samples) };
        let Some(taken) = taken else { continue };
        let outcome = match taken {
            Ok(()) => {
                let (_one, sensor) = (drawing.lock().await, sensor.clone());
                spawn_blocking(move || draw(&sensor, to_draw))
                    .await
                    .unwrap_or_else(|it| Err(it.into()))
            }
            Err(End::Failed(error)) => Err(error),
            Err(End::Asked(why)) => {
                let message = format!("sensor {:?} sends no more, as {why}", sensor.id);
                Err(Error::new(ErrorReason::SensorDestroyed, message))
            }
        };
        let now = Instant::now();
        match outcome {
            Ok(preview) => {
                previews.latest.send_replace(Latest {
                    preview,
                    drawn_at: Some(now),
                    failure: None,
                });
            }
            Err(error) => previews.latest.send_modify(|latest| latest.failure = Some(error)),
        }
        sleep_until(now + PERIOD).await;
    }
}

impl Previews {
    /// Fails if a call has come meanwhile, which counts on the task.
    fn try_stop(&self) -> bool {
        let mut is_drawing = self.is_drawing.lock();
        *is_drawing = !self.latest.is_closed();
        !*is_drawing
    }
}

/// 0 for a sensor that does not rotate.
fn turn_seconds(sensor: &Sensor) -> f64 {
    let frequency = number(&sensor.plan.description, "rotation_frequency");
    frequency.filter(|hertz| *hertz > 0.0).map_or(0.0, f64::recip)
}

/// Adds what has arrived, and keeps the last `turn` seconds.
fn take(queue: &FrameQueue, samples: &mut VecDeque<Sample>, turn: f64) -> Result<(), End> {
    // Bounded, as a fast sensor may refill the queue all the time.
    for next in std::iter::from_fn(|| queue.pop()).take(TURN_FRAMES) {
        match next {
            Next::Sample(sample) => samples.push_back(sample),
            Next::End(end, _) => return Err(end),
        }
    }
    let newest = samples.back().map_or(0.0, |sample| sample.header.timestamp);
    let is_old =
        |sample: &Sample| !(0.0..turn - TOLERANCE).contains(&(newest - sample.header.timestamp));
    while samples.len() > TURN_FRAMES || samples.len() > 1 && is_old(&samples[0]) {
        samples.pop_front();
    }
    Ok(())
}

/// Blocks.
fn draw(sensor: &Arc<Sensor>, samples: VecDeque<Sample>) -> Result<v1::Preview> {
    let frames =
        Vec::from_iter(samples.into_iter().map(|it| view::frame(Reading::new(sensor, it))));
    let Some(newest) = frames.last() else { return Ok(v1::Preview::default()) };
    let widest = match newest.measurement {
        Some(v1::frame::Measurement::PointCloud(_)) => Some(LIDAR_RANGE),
        Some(v1::frame::Measurement::Radar(_)) => Some(RADAR_RANGE),
        _ => None,
    };
    let (jpeg, range_metres) = if let Some(widest) = widest {
        let range = number(&sensor.plan.description, "range").map_or(widest, |it| it.min(widest));
        (thumbnail::of_scans(&frames, range as f32)?, range)
    } else {
        (thumbnail::of_camera(newest)?.unwrap_or_default(), 0.0)
    };
    let frame = Some(v1::Frame { data: Default::default(), dropped: 0, ..newest.clone() });
    Ok(v1::Preview { frame, jpeg: jpeg.into(), range_metres })
}
