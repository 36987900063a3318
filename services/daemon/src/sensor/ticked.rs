//! The bundle of a frame that another client has ticked. Nothing here ticks or changes a setting.
//!
//! The caller asks only after the frame has run. So a rig follows the world state from its
//! attachment on, and each sensor keeps its last frame until a collector takes over.

use std::{ops::Range, time::Duration};

use carlad_api::v1::ErrorReason;
use carlad_wire::WorldFrame;
use futures::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use super::{
    Bundle, Rig, Sensor, StepOptions,
    collector::{SUBSCRIBE_TIME, Since},
    handle::LastFrame,
};
use crate::{Error, Result, lease::Guard};

/// The wait for a new subscription's first message, which may have missed the frame.
const FIRST_MESSAGE_WAIT: Duration = Duration::from_secs(5);
/// A frame's `delta_seconds` is its step, unless the engine has clamped it to one of these ends.
const UNCLAMPED: Range<f64> = 0.000_51..0.399;

/// Prepares a lease whose sensors have just been attached for a caller who ticks.
pub(crate) async fn expect_ticks(guard: &Guard) -> Result<()> {
    let rig = Rig::under(guard)?;
    let feed = guard.run(guard.simulator().feed()).await??;
    *rig.feed.lock() = Some(feed);
    // A step has a warm-up, but a caller's next tick may come at once.
    let is_stepped = rig.step_state().try_lock().map_or(true, |state| state.resting_at.is_some());
    if !is_stepped && guard.run(guard.simulator().client()?.settings()).await??.synchronous_mode {
        guard.run(sleep(SUBSCRIBE_TIME)).await?;
    }
    Ok(())
}

pub(super) async fn bundle(guard: &Guard, frame: u64, options: StepOptions) -> Result<Bundle> {
    let (rig, max_wait) = (Rig::under(guard)?, options.sensor_timeout);
    let mut state = rig.lock_step_state(guard, max_wait).await?;
    let _turn = guard.run(rig.turn.clone().lock_owned()).await?;
    let world = guard.run(world_at(guard, &rig, frame, max_wait)).await??;
    let place = Some((world.state.episode_id(), frame));
    if [state.resting_at, state.ticked].contains(&place) {
        return Err(Error::invalid(format!("frame {frame} was asked for already; tick again")));
    }
    rig.retire_stale(world.state.episode_id());
    let lost_before = rig.take_unstepped_failure();
    state.collector.follow_since(rig.running(), Since::LastFrame)?;
    lost_before.map_or(Ok(()), Err)?;
    let before = [state.resting_at, state.ticked].into_iter().flatten();
    let last = before.filter(|(episode, _)| *episode == world.state.episode_id()).max();
    let missed_frames = last.map_or(0, |(_, last)| frame.saturating_sub(last + 1));
    // A step that follows goes on from here.
    (state.ticked, state.resting_at) = (place, state.resting_at.and(place));

    let earlier = state.ticked_time.replace(Instant::now());
    let is_new = |sensor: &Sensor| matches!(sensor.last_frame_time(), Some(LastFrame::Never(asked)) if Some(asked) > earlier);
    let may_come = |sensor: &Sensor| is_new(sensor) && !sensor.has_withheld(frame);
    let first_messages = state.collector.wait_while(may_come);
    let _ = guard.run(timeout(max_wait.min(FIRST_MESSAGE_WAIT), first_messages)).await?;
    let is_excused = |sensor: &Sensor| is_new(sensor) || sensor.has_withheld(frame);
    let samples = state.collector.periodic_except(guard.simulator(), frame, max_wait, is_excused);
    let samples = match guard.run(samples).await? {
        Ok(samples) => samples,
        Err(error) => {
            guard.run(resubscribe(&rig, frame)).await?;
            return Err(error);
        }
    };
    if let Some(later) = samples.iter().map(|(_, it)| it.header.frame).find(|it| *it != frame) {
        return Err(past(frame, later));
    }

    let warnings = state.collector.absent(&samples).map(|sensor| absent(sensor, frame)).collect();
    let mut readings = state.collector.due(samples, guard.run(step_of(guard, &world)).await??);
    readings.extend(state.collector.events()?);
    guard.check()?;
    Ok(Bundle { warnings, missed_frames, ..Bundle::new(world, readings) })
}

async fn world_at(guard: &Guard, rig: &Rig, frame: u64, max_wait: Duration) -> Result<WorldFrame> {
    let feed = guard.simulator().feed().await?;
    let is_new = rig.feed.lock().replace(feed.clone()).is_none() && feed.latest()?.is_none();
    let max_wait = if is_new { SUBSCRIBE_TIME } else { max_wait };
    let arrival = async {
        let world = feed.wait(|world| world.frame >= frame).await?;
        if world.frame == frame {
            return Ok(world);
        }
        // A map load may have lowered the numbers.
        let episode = guard.simulator().current_episode().await?.id;
        feed.wait(|world| world.state.episode_id() == episode && world.frame >= frame).await
    };
    let message = match timeout(max_wait, arrival).await {
        Ok(Ok(world)) if world.frame > frame => return Err(past(frame, world.frame)),
        Ok(outcome) => return outcome,
        Err(_) if is_new => format!(
            "carlad has missed frame {frame}, as the lease has no sensors and so did not follow the \
             world; it does now, so tick again"
        ),
        Err(_) => {
            feed.invalidate();
            let last = feed.latest()?.map_or("none".into(), |world| world.frame.to_string());
            format!(
                "frame {frame} did not come within {:.1} s, and the last was {last}; give the \
                 number that the last tick returned",
                max_wait.as_secs_f64()
            )
        }
    };
    Err(Error::new(ErrorReason::SimulatorTimeout, message))
}

/// The seconds by which the frame advanced the time stamp, which `sensor_tick` counts by.
async fn step_of(guard: &Guard, world: &WorldFrame) -> Result<f64> {
    let moved = f64::from(world.state.header.delta_seconds);
    if UNCLAMPED.contains(&moved) {
        return Ok(moved);
    }
    let fixed = guard.simulator().client()?.settings().await?.fixed_delta_seconds;
    Ok(fixed.filter(|seconds| *seconds > 0.0).unwrap_or(moved))
}

/// For the sensors that lack this frame, and so may be muted.
async fn resubscribe(rig: &Rig, frame: u64) {
    let mut sensors = rig.running();
    sensors.retain(|it| it.plan.period.is_some() && it.last_frame_number() < Some(frame));
    join_all(sensors.iter().map(|sensor| sensor.resubscribe())).await;
}

fn past(frame: u64, now: u64) -> Error {
    Error::invalid(format!(
        "frame {frame} is past, as the world has reached {now}; make the world synchronous, and ask \
         for each frame before the next tick"
    ))
}

fn absent(sensor: &Sensor, frame: u64) -> String {
    let cause = match sensor.has_withheld(frame) {
        true => "an IMU's first two readings are wrong",
        false => "it was not yet subscribed to when the frame ran",
    };
    format!("frame {frame} lacks the sensor {:?}, as {cause}", sensor.id)
}
