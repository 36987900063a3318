//! Sets the world up for a capture: puts the rig on the actors of a replay that is held at its start.

use std::sync::Arc;

use carlad_api::v1::{self, actor_selector::By};
use carlad_dataset::{DatasetSpec, Manifest, Span};
use carlad_wire::Settings;

use super::{
    collision::CollisionKeeper, exposure, frames::FrameSource, ground_truth::GroundTruth,
    measurements::Measurements, motion, plan::Plan,
};
use crate::{
    Result,
    daemon::Daemon,
    lease::Guard,
    ops::warnings::{self, Reader},
    replay::Replay,
    selector::Selector,
    sensor::{Sensor, Stepper},
};

const NO_TRACKS: &str = "carlad cannot read this recording, so poses are late and uneven, and IMU \
    motion and radar velocities are left out; upload it instead of naming its path";

pub(super) async fn set_up(
    daemon: &Daemon,
    guard: Guard,
    plan: Plan,
    replay: Arc<Replay>,
) -> Result<(FrameSource, Manifest)> {
    let span = match (&plan.earlier, replay.view()) {
        (Some(earlier), _) => earlier.span(),
        (None, view) => Span::new(view.start_seconds, view.end_seconds, plan.rate)?,
    };
    let attached = attach(daemon, &guard, &plan, &replay).await?;
    let Plan { mut mounts, channels, bag, pictures, views, earlier, mut warnings, .. } = plan;
    for (mount, sensor) in mounts.iter_mut().zip(&attached) {
        mount.parent = Some(sensor.view().parent_id).filter(|id| *id != 0);
    }
    let strides = channels.iter().map(|channel| channel.stride).collect();
    let spec = Arc::new(DatasetSpec { span, sensors: mounts, strides, bag, pictures, views });

    let hook = daemon.warm_up_hook(guard.require_lease()?);
    let mut stepper = Stepper::start(guard.clone(), plan.stepping, hook).await?;
    let collision = CollisionKeeper::start(&guard, &replay, &spec.sensors).await?;
    let mut measurements = Measurements::new(
        spec.clone(),
        attached.clone(),
        channels,
        plan.first_stepped,
        earlier.as_ref(),
    );
    warnings.extend(measurements.turn_lidars(&mut stepper).await?);
    // Outside the engine's limits, a frame still moves the replay on by one step of the capture.
    let step = Settings::clamp_step(span.rate.recip());
    replay.set_speed(&guard, span.rate.recip() / step).await?;

    let (tracks, view) = (replay.take_tracks().await, replay.view());
    warnings.extend(view.server_warnings.iter().chain(&view.warnings).cloned());
    warnings.extend(view.skipped_checks.iter().map(|check| format!("not checked: {check}")));
    warnings.extend(tracks.is_none().then(|| NO_TRACKS.into()));
    let (own, reader) =
        (&attached[..spec.sensors.len()], Reader::Capture { whole_turns: plan.whole_turns });
    warnings.extend(warnings::of_sensors(&guard, own, reader).await?);

    let build = (&guard.simulator().capabilities(), guard.client()?.dialect().await?);
    let mut manifest = Manifest::new(&spec, &plan.recipe, &view, build, warnings.clone());
    motion::mark(&spec, tracks.is_some(), &mut manifest);
    if let Some(earlier) = &earlier {
        manifest = manifest.after(earlier)?;
    }
    let truth = GroundTruth::new(&guard, spec.clone(), replay.clone(), collision, warnings).await?;
    Ok((
        FrameSource {
            index: plan.first_stepped,
            spec,
            guard,
            replay,
            stepper,
            tracks,
            truth,
            measurements,
        },
        manifest,
    ))
}

/// The sensors, in the plan's order. The lidars that rotate come last, into a world that stands
/// still and has the capture's step, so that the steps alone tell their angles.
async fn attach(
    daemon: &Daemon,
    guard: &Guard,
    plan: &Plan,
    replay: &Replay,
) -> Result<Vec<Arc<Sensor>>> {
    let (mut lidars, mut others) = (v1::Rig::default(), v1::Rig::default());
    for (index, spec) in plan.specs.iter().enumerate() {
        let rotates = plan.channels.get(index).is_some_and(|channel| channel.head.is_some());
        let rig = if rotates { &mut lidars } else { &mut others };
        rig.sensors.push(on_live_actor(spec.clone(), replay).await?);
    }
    let mut attached = Vec::new();
    if !others.sensors.is_empty() {
        attached = daemon.sensors.attach(guard, others).await?;
        exposure::settle(daemon, guard, &attached, plan.stepping).await?;
    }
    if !lidars.sensors.is_empty() {
        let hook = daemon.warm_up_hook(guard.require_lease()?);
        drop(Stepper::start(guard.clone(), plan.stepping, hook).await?);
        attached.extend(daemon.sensors.attach(guard, lidars).await?);
    }
    attached.sort_by_key(|sensor| plan.specs.iter().position(|spec| spec.id == sensor.id));
    Ok(attached)
}

async fn on_live_actor(mut spec: v1::SensorSpec, replay: &Replay) -> Result<v1::SensorSpec> {
    if let Some(selector) = Selector::of(spec.parent.as_ref()) {
        let by = Some(By::Id(replay.live_id(&selector).await?));
        spec.parent = Some(v1::ActorSelector { by });
    }
    Ok(spec)
}
