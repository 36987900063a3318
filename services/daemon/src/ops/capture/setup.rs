//! Sets the world up for a capture: the replay held at its start, and the rig on its actors.

use std::sync::Arc;

use carlad_api::v1::{self, ErrorReason, actor_selector::By};
use carlad_dataset::{DatasetSpec, Format, Manifest, Mount, Span, geometry::pose_view, ros};
use carlad_wire::{SensorKind, Settings};
use tokio::task::spawn_blocking;

use super::{Capture, collision::CollisionKeeper, exposure, frames::FrameSource, motion};
use crate::{
    Error, Result,
    daemon::Daemon,
    lease::Guard,
    ops::{
        Play,
        warnings::{self, Reader},
    },
    replay::{PlayOptions, Replay, ReplaySource, Summary, Window},
    selector::Selector,
    sensor::{self, Sensor, StepOptions, Stepper},
    simulator::Simulator,
};

const VARIABLE_STEP: &str = "the recording's step varies, so IMU motion and radar velocities are \
    smoothed over up to 2 s, and may still be noisy";
const NO_TRACKS: &str = "carlad cannot read this recording, so poses are late and uneven, and IMU \
    motion and radar velocities are left out; upload it instead of naming its path";

/// A replay that is held at its start, and what is to be mounted on it.
pub(super) struct PausedReplay {
    replay: Arc<Replay>,
    rig: v1::Rig,
    /// With every live name filled in.
    pub bag: v1::BagOptions,
    rate: f64,
    stepping: StepOptions,
    warnings: Vec<String>,
}

/// After a failure, the lease has nothing that it did not have before.
pub(super) async fn start_paused<F: Format>(
    daemon: &Daemon,
    guard: &Guard,
    capture: Capture,
) -> Result<PausedReplay> {
    let Capture { source, replay: mut options, mut rig, mut bag, rate, stepping, .. } = capture;
    let planned = guard.run(daemon.sensors.check_rig(guard.require_lease()?, &rig)).await??;
    check_steppable(&planned)?;
    F::check(planned.iter().map(|it| (it.spec.id.as_str(), it.kind)))?;
    let measures_motion =
        planned.iter().any(|it| matches!(it.kind, SensorKind::Imu | SensorKind::Radar));
    for (spec, plan) in rig.sensors.iter_mut().zip(planned) {
        (spec.id, spec.parent) = (plan.spec.id, plan.spec.parent);
    }
    ros::names::complete(&mut bag, &rig.sensors)?;

    let mut warnings = Vec::new();
    if let ReplaySource::Stored(name) = &source {
        let summary = guard.run(summary_of(daemon, name)).await??;
        warnings.extend(fit_to_parents(&summary, &rig, rate, &mut options)?);
        let varies = summary.info.and_then(|info| info.step).is_some_and(|step| step.varies());
        warnings.extend((varies && measures_motion).then(|| VARIABLE_STEP.into()));
    }
    let options = PlayOptions { time_factor: 0.0, sample_rate: Some(rate), ..options };
    let replay =
        daemon.play_under(guard, Play { source, options, request_id: String::new() }).await?;
    Ok(PausedReplay { replay, rig, bag, rate, stepping, warnings })
}

pub(super) async fn set_up(
    daemon: &Daemon,
    guard: Guard,
    PausedReplay { replay, rig, rate, stepping, mut warnings, .. }: PausedReplay,
    format: &str,
) -> Result<(FrameSource, Manifest)> {
    let (lease, simulator, view) = (guard.require_lease()?, guard.simulator(), replay.view());
    let span = Span::new(view.start_seconds, view.end_seconds, rate)?;

    let attached = daemon.sensors.attach(&guard, on_live_actors(rig, &replay).await?).await?;
    let mut sensors = Vec::new();
    for sensor in &attached {
        sensors.push(mount(simulator, sensor).await?);
    }
    exposure::settle(daemon, &guard, &attached, stepping).await?;
    let mut stepper = Stepper::start(guard.clone(), stepping, daemon.warm_up_hook(lease)).await?;
    stepper.make_all_due();
    let collision = CollisionKeeper::start(&guard, &replay, &sensors).await?;
    // Outside the engine's limits, a frame still moves the replay on by one step of the capture.
    let step = Settings::clamp_step(rate.recip());
    replay.set_speed(&guard, rate.recip() / step).await?;

    let (spec, tracks) = (DatasetSpec { span, sensors }, replay.take_tracks().await);
    let (view, dialect) = (replay.view(), guard.client()?.dialect().await?);
    warnings.extend(view.server_warnings.iter().chain(&view.warnings).cloned());
    warnings.extend(view.skipped_checks.iter().map(|check| format!("not checked: {check}")));
    warnings.extend(tracks.is_none().then(|| NO_TRACKS.into()));
    warnings.extend(warnings::of_sensors(&guard, &attached, Reader::Capture).await?);
    let mut manifest =
        Manifest::new(&spec, format, &view, &simulator.capabilities(), warnings.clone())
            .with_camera_meanings(dialect.instance_ids(&view.map), dialect.camera_stamps());
    motion::mark(&spec, tracks.is_some(), &mut manifest);
    let frames = FrameSource::new(spec, attached, guard, replay, stepper, tracks, warnings);
    Ok((frames.keeping(collision), manifest))
}

/// No one can tell in which frames the simulator's own timer will fire, so none could be missed.
fn check_steppable(sensors: &[sensor::SensorPlan]) -> Result<()> {
    let timed = sensors.iter().find(|it| it.kind.is_periodic() && it.period.is_none());
    let error = Error::invalid("a capture cannot have both ros and sensor_tick; drop one");
    timed.map_or(Ok(()), |it| Err(sensor::about(&it.spec.id, &error)))
}

async fn summary_of(daemon: &Daemon, recording: &str) -> Result<Summary> {
    let file = daemon.store.check_out(recording).await?;
    spawn_blocking(move || Summary::of_file(file.path())).await?
}

/// Narrows the range to the time in which the rig's parents exist, and says so if frames are lost.
fn fit_to_parents(
    summary: &Summary,
    rig: &v1::Rig,
    rate: f64,
    options: &mut PlayOptions,
) -> Result<Option<String>> {
    let asked = Window::new(options.start_seconds, options.duration_seconds, summary.duration)?;
    let mut parents = rig.sensors.iter().filter_map(|spec| Selector::of(spec.parent.as_ref()));
    let Window { start, end } =
        parents.try_fold(asked, |window, parent| while_alive(summary, &parent, window, rate))?;
    let frames = Span::new(start, end, rate)?.frames;
    if frames == Span::new(asked.start, asked.end, rate)?.frames {
        return Ok(None);
    }
    (options.start_seconds, options.duration_seconds) = (start, end - start);
    Ok(Some(format!(
        "the range is cut to {start:.2} s to {end:.2} s, when the rig's parents exist"
    )))
}

/// The part of the window in which a parent exists. Most recordings begin before their hero does.
fn while_alive(summary: &Summary, parent: &Selector, window: Window, rate: f64) -> Result<Window> {
    let about_parent =
        |error: Error| Error::new(error.reason(), format!("the rig's parent is unknown: {error}"));
    let actor = summary.find(parent, window).map_err(about_parent)?;
    let part = window.within(actor.created, actor.destroyed, rate);
    if part.start < part.end {
        return Ok(part);
    }
    let Window { start, end } = window;
    let message = format!(
        "the rig's parent is not in the recording: no actor has {parent} from {start:.2} s to \
         {end:.2} s, as 'carlad recording actors' shows"
    );
    Err(Error::new(ErrorReason::ActorNotFound, message))
}

async fn on_live_actors(mut rig: v1::Rig, replay: &Replay) -> Result<v1::Rig> {
    for parent in rig.sensors.iter_mut().filter_map(|spec| spec.parent.as_mut()) {
        if let Some(selector) = Selector::of(Some(parent)) {
            parent.by = Some(By::Id(replay.live_id(&selector).await?));
        }
    }
    Ok(rig)
}

async fn mount(simulator: &Simulator, sensor: &Sensor) -> Result<Mount> {
    let view = sensor.view();
    let spec = view.spec.unwrap_or_default();
    let attributes = simulator.describe(&spec.blueprint, &spec.attributes).await?.attributes;
    let mount = Mount {
        id: spec.id,
        kind: sensor.kind,
        attributes: attributes.into_iter().map(|set| (set.id, set.value)).collect(),
        parent: Some(view.parent_id).filter(|id| *id != 0),
        pose: pose_view(sensor.mount),
        intrinsics: sensor.intrinsics,
    };
    Ok(mount.with_blueprint(&spec.blueprint))
}
