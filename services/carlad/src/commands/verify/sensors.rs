//! Each sensor's payload and timing.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use carlad_wire::{
    Actor, ActorId, Rotation, SensorKind, Subscription, Transform, Vec3, VehicleControl,
    stream::{Message, Payload},
};
use tokio::time::Instant;

use super::{
    checker::Checker,
    report::Inconclusive::{Skip, Warn},
    ticker::SHORT_WAIT,
};

const IMAGE: (u32, u32) = (128, 64);
const CHANNELS: usize = 8;
const FRAMES: usize = 3;
/// Enough for a real car to find its gear and cross the gap.
const DRIVE_TICKS: usize = 200;
const GAP_METRES: f32 = 10.0;
/// At the car's nose.
pub const MOUNT: Transform = Transform::new(Vec3::new(2.6, 0.0, 1.0), Rotation::new(0.0, 0.0, 0.0));

pub fn check_cameras(checker: &Checker) -> Result<()> {
    ensure!(checker.cameras, Skip("--no-cameras leaves it out".into()));
    let no_rendering =
        checker.original_settings.as_ref().is_some_and(|found| found.no_rendering_mode);
    ensure!(!no_rendering, Skip("the world is in no-rendering mode".into()));
    Ok(())
}

pub async fn payload(checker: &mut Checker, blueprint: &str, kind: SensorKind) -> Result<String> {
    if kind.is_camera() {
        check_cameras(checker)?;
    }
    let (sensor, mut stream) = attach(checker, blueprint, MOUNT).await?;
    let seen = if kind.is_periodic() {
        every_frame(checker, kind, &mut stream).await
    } else {
        event_from_crash(checker, kind, &mut stream).await
    };
    drop(stream);
    if seen.as_ref().is_err_and(|error| error.is::<carlad_wire::Error>()) {
        return seen;
    }
    checker.destroy(sensor.id).await?;
    seen
}

/// The daemon learns from this that someone else has destroyed a sensor.
pub async fn stream_end(checker: &mut Checker) -> Result<String> {
    let (sensor, mut stream) = attach(checker, SensorKind::Gnss.blueprint(), MOUNT).await?;
    first_message(checker, &mut stream).await?;
    checker.destroy(sensor.id).await?;
    checker.tick().await?;
    let end = async { while let Ok(Some(_)) = stream.next().await {} };
    checker.waiter.wait_for("the end of a destroyed sensor's stream", end).await?;
    Ok("destroying a sensor closes its stream".into())
}

pub async fn attach(
    checker: &mut Checker,
    blueprint: &str,
    mount: Transform,
) -> Result<(Actor, Subscription)> {
    let (car, _) = checker.car()?;
    let definitions = checker.client.definitions().await?;
    let definition = definitions.iter().find(|definition| definition.id == blueprint);
    let definition = definition.ok_or_else(|| Skip("this build lacks it".into()))?;
    let wanted = [
        ("image_size_x", IMAGE.0.to_string()),
        ("image_size_y", IMAGE.1.to_string()),
        ("channels", CHANNELS.to_string()),
    ];
    let fitting = wanted.into_iter().filter(|(name, _)| definition.attribute(name).is_some());
    let sensor = checker.spawn(definition.describe(fitting)?, mount, Some(car.id)).await?;
    let stream = sensor.token().context("the sensor has no stream token")?.stream_id;
    let token = checker.client.sensor_token(stream).await?;
    Ok((sensor, checker.client.subscribe(token).await?))
}

pub async fn message_within(
    checker: &Checker,
    stream: &mut Subscription,
    limit: Duration,
) -> Result<Option<Message>> {
    let next = checker.waiter.within(limit, stream.next()).await?;
    next.map(|next| next?.context("the simulator closed the stream")).transpose()
}

/// The first message that is stamped with this frame or a later one.
pub async fn message_of(
    checker: &Checker,
    stream: &mut Subscription,
    frame: u64,
) -> Result<Message> {
    loop {
        let message = message_within(checker, stream, checker.waiter.timeout).await?;
        let message = message.with_context(|| format!("it sent nothing for frame {frame}"))?;
        if message.header.frame >= frame {
            return Ok(message);
        }
    }
}

/// A subscription is not acknowledged, so the first ticks may be missed.
pub async fn first_message(checker: &mut Checker, stream: &mut Subscription) -> Result<Message> {
    let limit = checker.waiter.timeout;
    let deadline = Instant::now() + limit;
    loop {
        checker.tick().await?;
        if let Some(message) = message_within(checker, stream, SHORT_WAIT).await? {
            return Ok(message);
        }
        ensure!(Instant::now() < deadline, "it sent nothing in {limit:?} of ticks");
    }
}

async fn every_frame(
    checker: &mut Checker,
    kind: SensorKind,
    stream: &mut Subscription,
) -> Result<String> {
    let (car, _) = checker.car()?;
    let mut seen = describe(&first_message(checker, stream).await?, kind, car.id)?;
    for _ in 0..FRAMES {
        let world = checker.tick().await?;
        let message = message_of(checker, stream, world.frame).await?;
        seen = describe(&message, kind, car.id)?;
        let (stamp, due) =
            ((message.header.frame, message.header.timestamp), (world.frame, world.timestamp));
        if stamp.0 != due.0 || (stamp.1 - due.1).abs() > 1e-4 {
            let fault = format!("the frame and time {due:?} came stamped {stamp:?}");
            let known =
                kind.is_camera() && !checker.client.dialect().await?.stamps_cameras_reliably();
            ensure!(!known, Warn(format!("{fault}, as is known of this release")));
            bail!(fault);
        }
    }
    Ok(format!("{seen}, stamped with the frame of each tick"))
}

/// Drives into a second car, which gives every sensor of events something to report.
async fn event_from_crash(
    checker: &mut Checker,
    kind: SensorKind,
    stream: &mut Subscription,
) -> Result<String> {
    let (car, start) = checker.car()?;
    let ahead = Transform { location: start.location + start.forward() * GAP_METRES, ..start };
    let target = match checker.spawn(car.description.clone(), ahead, None).await {
        Err(error) if matches!(error.downcast_ref(), Some(carlad_wire::Error::Refused { .. })) => {
            bail!(Skip("there is no room for a second car to drive at".into()))
        }
        target => target?,
    };
    let go = VehicleControl { throttle: 1.0, ..Default::default() };
    checker.client.control_vehicle(car.id, go).await?;
    let mut message = None;
    for _ in 0..DRIVE_TICKS {
        checker.tick().await?;
        message = message_within(checker, stream, SHORT_WAIT / 10).await?;
        if message.is_some() {
            break;
        }
    }
    let stop = VehicleControl { brake: 1.0, hand_brake: true, ..Default::default() };
    checker.client.control_vehicle(car.id, stop).await?;
    checker.client.set_transform(car.id, start).await?;
    checker.destroy(target.id).await?;
    let silent = || Warn("it sent nothing while its car drove at another".into());
    describe(&message.ok_or_else(silent)?, kind, car.id)
}

fn describe(message: &Message, kind: SensorKind, car: ActorId) -> Result<String> {
    let picture = |size: (u32, u32), of: &str| {
        ensure!(size == IMAGE, "a picture of {IMAGE:?} came as {size:?}");
        Ok(format!("{}x{} {of}", size.0, size.1))
    };
    let scan = |channels: usize, points: usize| {
        ensure!(channels == CHANNELS, "{CHANNELS} channels came as {channels}");
        Ok(format!("{points} points in {channels} channels"))
    };
    match message.decode_as(kind)? {
        Payload::Image(image) => picture((image.width, image.height), "pixels"),
        Payload::OpticalFlow(image) => picture((image.width, image.height), "vectors"),
        Payload::Dvs(dvs) => picture((dvs.width, dvs.height), "pixels with events"),
        Payload::Lidar(lidar) => scan(lidar.channel_counts.len(), lidar.points.len()),
        Payload::SemanticLidar(lidar) => scan(lidar.channel_counts.len(), lidar.points.len()),
        Payload::Radar(detections) => Ok(format!("{} detections", detections.len())),
        Payload::Imu(imu) => Ok(format!("a compass of {:.2} rad", imu.compass)),
        Payload::Gnss(fix) => {
            Ok(format!("latitude {:.5}, longitude {:.5}", fix.latitude, fix.longitude))
        }
        Payload::Collision(hit) => {
            ensure!(hit.actor.id == car, "it names actor {} instead of its parent", hit.actor.id);
            Ok(format!("its car hit {}", hit.other.type_id()))
        }
        Payload::Obstacle(near) => {
            Ok(format!("{} at {:.1} m", near.other.type_id(), near.distance))
        }
        Payload::WorldState(_) => bail!("it sent a world state"),
    }
}
