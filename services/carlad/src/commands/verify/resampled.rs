//! Whether the replayer shows a resampled copy exactly, as a capture needs it to.

use std::{fs::Permissions, os::unix::fs::PermissionsExt};

use anyhow::{Context, Result, bail, ensure};
use carlad_recording::{Changes, Reader, Sampling, Tracks, resample};
use carlad_wire::{AttributeType, Error, RecordingFailure, ReplayOptions, Vec3};

use super::{
    actors::distance, checker::Checker, clock::STEP, replay::replay_anew,
    report::Inconclusive::Skip,
};

/// The frames of the copy fall between the recorded ones.
const TIME_FACTOR: f64 = 0.7;
const START_SECONDS: f64 = 0.33;
const TICKS: u16 = 20;
const TOLERANCE_METRES: f32 = 0.01;

pub async fn play(checker: &mut Checker) -> Result<String> {
    let (drive, client) = (checker.drive()?, checker.client.clone());
    ensure!(checker.needs_reload, Skip("it needs a replay".into()));
    let open = || anyhow::Ok(Reader::new(drive.open(&client)?)?);
    let (mut tracks, copy) = (Tracks::new(open()?), tempfile::NamedTempFile::new()?);
    // The simulator may run as another user.
    copy.as_file().set_permissions(Permissions::from_mode(0o644))?;
    let (step, dialect) = (STEP * TIME_FACTOR, client.dialect().await?);
    let end = START_SECONDS + f64::from(TICKS + 2) * step;
    let mut changes = Changes::default();
    changes.first_type_code = dialect.attribute_code(AttributeType::Bool);
    let sampling = Sampling { start: START_SECONDS, end, rate: step.recip() };
    resample(open()?, Tracks::new(open()?), copy.as_file(), &changes, sampling)?;

    client.set_replayer_time_factor(0.0).await?;
    let options = ReplayOptions { start: START_SECONDS, ..ReplayOptions::default() };
    let car = match replay_anew(checker, &copy.path().to_string_lossy(), &options).await {
        Err(error) if is_not_found(&error) => {
            bail!(Skip("the simulator cannot read our files".into()))
        }
        car => car?,
    };
    let role = car.description.attributes.iter().find(|it| it.id == "role_name");
    let (code, wanted) =
        (role.map(|it| it.type_code), dialect.attribute_code(AttributeType::String));
    ensure!(code == wanted, "a replayed string has the type code {code:?}, and not {wanted:?}");

    client.set_replayer_time_factor(TIME_FACTOR).await?;
    for tick in 1..=TICKS {
        tracks.advance_to(START_SECONDS + f64::from(tick) * step)?;
        let recorded = tracks.traffic().find(|it| it.id == drive.car.id);
        let at = recorded.context("the recording lacks the car")?.pose.location;
        let place = Vec3::from([at.x, at.y, at.z].map(|metres| metres as f32));
        let off = distance(&checker.tick().await?, car.id, place)?;
        ensure!(off < TOLERANCE_METRES, "in tick {tick} the car is {off:.2} m off its track");
    }
    client.stop_replayer(true).await?;
    client.set_replayer_time_factor(1.0).await?;
    Ok(format!("for {TICKS} ticks the car is within 1 cm of its track, and keeps its attributes"))
}

fn is_not_found(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Recording(RecordingFailure::NotFound { .. })))
}
