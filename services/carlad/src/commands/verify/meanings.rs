//! What a sensor's pose, a picture's stamp and an instance id stand for.

use anyhow::{Context, Result, bail, ensure};
use carlad_wire::{
    CameraStamps, InstanceIds, Rotation, SensorKind, Transform, Vec3, may_shift_origin,
    stream::{Bgra, Payload},
};

use super::{
    checker::Checker,
    report::Inconclusive::Warn,
    sensors::{MOUNT, attach, check_cameras, first_message, message_of, message_within},
    ticker::SHORT_WAIT,
};

/// Few enough for their pictures to fit in a socket's buffer.
const QUICK_TICKS: usize = 4;
/// CARLA's semantic tags for cars, trucks, buses, trains, motorcycles and bicycles.
const VEHICLE_TAGS: std::ops::RangeInclusive<u8> = 14..=19;

/// The daemon adds the world state's origin to each pose, except on the small towns.
pub async fn pose(checker: &mut Checker) -> Result<String> {
    let (sensor, mut stream) = attach(checker, SensorKind::Gnss.blueprint(), MOUNT).await?;
    first_message(checker, &mut stream).await?;
    let world = checker.tick().await?;
    let local = message_of(checker, &mut stream, world.frame).await?.header.transform.location;
    drop(stream);
    checker.destroy(sensor.id).await?;

    let global = world.state.actor(sensor.id).context("the world state lacks the sensor")?;
    let origin = world.state.header.map_origin;
    let off = local + Vec3::from(origin.map(|metres| metres as f32)) - global.transform.location;
    let off = off.length();
    ensure!(off < 0.05, "with the origin {origin:?} added, it is {off:.2} m from the sensor");
    let map = checker.client.map_info().await?.name;
    ensure!(origin == [0; 3] || may_shift_origin(&map), "{map} has the origin {origin:?}");
    Ok(format!("it is relative to the world state's origin, which is {origin:?}"))
}

/// Ticks on without waiting for pictures, which is when a late header shows.
pub async fn stamps(checker: &mut Checker) -> Result<String> {
    check_cameras(checker)?;
    let (sensor, mut stream) = attach(checker, SensorKind::Depth.blueprint(), MOUNT).await?;
    first_message(checker, &mut stream).await?;
    let mut due = Vec::new();
    for _ in 0..QUICK_TICKS {
        let world = checker.tick().await?;
        due.push((world.frame, world.timestamp));
    }
    let mut stamps = vec![message_of(checker, &mut stream, due[0].0).await?.header];
    while stamps.len() < QUICK_TICKS {
        let is_last = stamps.iter().any(|stamp| stamp.frame == due[QUICK_TICKS - 1].0);
        let limit = if is_last { SHORT_WAIT } else { checker.waiter.timeout };
        let Some(message) = message_within(checker, &mut stream, limit).await? else { break };
        stamps.push(message.header);
    }
    drop(stream);
    checker.destroy(sensor.id).await?;

    let stamps = Vec::from_iter(stamps.iter().map(|stamp| (stamp.frame, stamp.timestamp)));
    let numbers_fit = stamps.iter().map(|it| it.0).eq(due.iter().map(|it| it.0));
    if numbers_fit && stamps.iter().zip(&due).all(|(stamp, due)| (stamp.1 - due.1).abs() < 1e-4) {
        return Ok(format!("{QUICK_TICKS} ticks in a row gave pictures with their own stamps"));
    }
    let is_known = match checker.client.dialect().await?.camera_stamps() {
        CameraStamps::Exact => false,
        CameraStamps::FrameNumberOnly => numbers_fit,
        _ => true,
    };
    ensure!(is_known, "the frames and times {due:?} came stamped {stamps:?}");
    let part = if numbers_fit { "time" } else { "frame number" };
    Ok(format!("ticks in a row gave a picture a later {part}, as carlad expects of this build"))
}

/// Looks down on the car's roof.
pub async fn instance_ids(checker: &mut Checker) -> Result<String> {
    const KIND: SensorKind = SensorKind::InstanceSegmentation;

    check_cameras(checker)?;
    let (car, _) = checker.car()?;
    let above = Transform::new(Vec3::new(0.0, 0.0, 4.0), Rotation::new(-90.0, 0.0, 0.0));
    let (sensor, mut stream) = attach(checker, KIND.blueprint(), above).await?;
    first_message(checker, &mut stream).await?;
    let frame = checker.tick().await?.frame;
    let message = message_of(checker, &mut stream, frame).await?;
    drop(stream);
    checker.destroy(sensor.id).await?;

    let Payload::Image(image) = message.decode_as(KIND)? else { bail!("it sent no picture") };
    let middle = (image.height / 2 * image.width + image.width / 2) as usize;
    let Bgra { r: tag, g, b, .. } = *image.pixels.get(middle).context("it has no pixels")?;
    ensure!(VEHICLE_TAGS.contains(&tag), Warn(format!("the car's roof has the tag {tag}")));
    let (shown, id) = (u16::from_le_bytes([g, b]), car.id);
    let map = checker.client.map_info().await?.name;
    let (is_actor_id, finding) = (shown == id as u16, format!("actor {id} is shown as {shown}"));
    match checker.client.dialect().await?.instance_ids(&map) {
        InstanceIds::Actor => ensure!(is_actor_id, "{finding}, but carlad expects actor ids"),
        InstanceIds::Object => {
            ensure!(!is_actor_id, Warn(format!("{finding}, though carlad expects object ids")))
        }
        _ => {}
    }
    Ok(format!("{finding}, which is {}", if is_actor_id { "its id" } else { "an object id" }))
}
