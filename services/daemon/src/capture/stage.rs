//! Sets the world up for a take: the replay held at its start, and the rig on its actors.

use std::sync::Arc;

use carlad_api::v1::{self, actor_selector::By, capture_request, play_replay_request};
use carlad_recording::Reader;
use tokio::task::spawn_blocking;

use super::{
    dataset::{Layout, Mount, Plan},
    doubts,
    manifest::Manifest,
    span::{self, Span, Window},
    take::Take,
};
use crate::{
    Error, Result, convert,
    daemon::Daemon,
    lease::Lease,
    replay::{self, Replay},
    sensor::{self, Sensor, StepOptions, Stepper},
    simulator::Simulator,
};

/// A replay that is held at its start, and what is to be mounted on it.
pub(super) struct Cue {
    replay: Arc<Replay>,
    rig: v1::Rig,
    rate: f64,
    stepping: StepOptions,
    doubts: Vec<String>,
}

/// After a failure, the lease has nothing that it did not have before.
pub(super) async fn cue<L: Layout>(
    daemon: &Arc<Daemon>,
    lease: &Lease,
    request: v1::CaptureRequest,
) -> Result<Cue> {
    let (mut rig, mut options) =
        (request.rig.unwrap_or_default(), request.options.unwrap_or_default());
    let rate = span::rate(&options)?;
    let stepping = StepOptions::new(rate.recip(), options.sensor_timeout_seconds)?;
    let planned = sensor::check_rig(daemon, lease, &rig).await?;
    check_steppable(&planned)?;
    L::check(&planned)?;
    for spec in &mut rig.sensors {
        spec.parent = spec.parent.take().filter(|own| own.by.is_some()).or(rig.parent.clone());
    }

    let mut doubts = Vec::new();
    let source = match request.source {
        Some(capture_request::Source::Recording(name)) => {
            doubts.extend(fit_to_parents(daemon, &name, &rig, &mut options).await?);
            Some(play_replay_request::Source::Recording(name))
        }
        Some(capture_request::Source::ServerPath(path)) => {
            Some(play_replay_request::Source::ServerPath(path))
        }
        None => None,
    };
    let (lease_name, options) = (lease.name(), Some(held_at_start(options)));
    let play = v1::PlayReplayRequest { lease: lease_name, source, options, ..Default::default() };
    let replay = replay::play(daemon, play).await?;
    Ok(Cue { replay, rig, rate, stepping, doubts })
}

pub(super) async fn set_up(
    daemon: &Arc<Daemon>,
    lease: &Arc<Lease>,
    Cue { replay, rig, rate, stepping, mut doubts }: Cue,
    format: &str,
) -> Result<(Take, Manifest)> {
    let (simulator, view) = (&lease.simulator, replay.view());
    let span = Span::new(view.start_seconds, view.end_seconds, rate)?;

    let attached = sensor::attach(daemon, lease, on_live_actors(rig, &replay).await?).await?;
    let mut sensors = Vec::new();
    for sensor in &attached {
        sensors.push(mount(simulator, sensor).await?);
    }
    let stepper = Stepper::start(daemon, lease, stepping).await?;
    replay.set_speed(1.0).await?;

    let (plan, build) = (Plan { span, sensors }, simulator.capabilities());
    doubts.extend(doubts::of_server(&lease.server.status().view, &build));
    doubts.extend(doubts::of_replay(&view, replay.info(), rate));
    doubts.extend(doubts::of_sensors(&plan, &build));
    let manifest = Manifest::new(&plan, format, &view, &build, doubts.clone());
    Ok((Take::new(plan, attached, simulator.clone(), replay, stepper, doubts), manifest))
}

/// No one can tell in which frames the simulator's own timer will fire, so none could be missed.
fn check_steppable(sensors: &[sensor::Plan]) -> Result<()> {
    let timed = sensors.iter().find(|it| it.kind.is_periodic() && it.period.is_none());
    let error = Error::invalid("a capture cannot have both ros and sensor_tick; drop one");
    timed.map_or(Ok(()), |it| Err(sensor::about(&it.spec.id, &error)))
}

/// Narrows the range to the time in which the rig's parents exist, and says so if frames are lost.
async fn fit_to_parents(
    daemon: &Daemon,
    recording: &str,
    rig: &v1::Rig,
    options: &mut v1::CaptureOptions,
) -> Result<Option<String>> {
    let total = daemon.store.get(recording).await?.duration_seconds;
    let Some(asked) = Window::asked(options, total) else { return Ok(None) };
    let file = daemon.store.check_out(recording).await?;
    let actors = spawn_blocking(move || carlad_recording::actors(Reader::open(file.path())?));
    let (actors, rate) = (actors.await??.rows, span::rate(options)?);

    let mut parents = rig.sensors.iter().filter_map(|spec| spec.parent.as_ref()?.by.as_ref());
    let Window { start, end } =
        parents.try_fold(asked, |window, by| window.while_alive(by, &actors, rate))?;
    let frames = Span::new(start, end, rate)?.frames;
    if frames == Span::new(asked.start, asked.end, rate)?.frames {
        return Ok(None);
    }
    (options.start_seconds, options.duration_seconds) = (start, end - start);
    Ok(Some(format!(
        "the range is cut to {start:.2} s to {end:.2} s, when the rig's parents exist"
    )))
}

fn held_at_start(options: v1::CaptureOptions) -> v1::ReplayOptions {
    v1::ReplayOptions {
        start_seconds: options.start_seconds,
        duration_seconds: options.duration_seconds,
        follow: options.follow,
        time_factor: Some(0.0),
        replay_weather: options.replay_weather,
        map_override: options.map_override,
        ..Default::default()
    }
}

async fn on_live_actors(mut rig: v1::Rig, replay: &Replay) -> Result<v1::Rig> {
    let parents = rig.sensors.iter_mut().filter_map(|spec| spec.parent.as_mut());
    for parent in parents.filter(|parent| parent.by.is_some()) {
        parent.by = Some(By::Id(replay.live_id(parent).await?));
    }
    Ok(rig)
}

async fn mount(simulator: &Simulator, sensor: &Sensor) -> Result<Mount> {
    let view = sensor.view();
    let spec = view.spec.unwrap_or_default();
    let attributes = simulator.describe(&spec.blueprint, &spec.attributes).await?.attributes;
    Ok(Mount {
        id: spec.id,
        kind: sensor.kind,
        attributes: attributes.into_iter().map(|set| (set.id, set.value)).collect(),
        parent: Some(view.parent_id).filter(|id| *id != 0),
        pose: convert::pose_view(sensor.mount),
        intrinsics: sensor.intrinsics,
    })
}
