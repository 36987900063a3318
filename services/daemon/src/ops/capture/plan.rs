//! All that is decided about a capture, or refused, before the world is touched.

use carlad_api::v1;
use carlad_dataset::{
    Earlier, Format, Mount, Recipe,
    geometry::pose_view,
    labels::{View, Views},
    noise,
    picture::PictureOptions,
    ros,
};
use carlad_wire::{SensorKind, Settings};
use tokio::task::spawn_blocking;

use super::{Capture, measurements::Channel, range};
use crate::{
    Error, Result,
    daemon::Daemon,
    lease::Guard,
    names::listing,
    ops::Play,
    replay::{PlayOptions, ReplaySource, Summary},
    sensor::{self, SensorPlan, StepOptions},
    simulator::Simulator,
};

const VARIABLE_STEP: &str = "the recording's step varies, so IMU motion and radar velocities are \
    smoothed over up to 2 s, and may still be noisy";

#[derive(Debug)]
pub(super) struct Plan {
    source: ReplaySource,
    replay: PlayOptions,
    pub stepping: StepOptions,
    pub pictures: PictureOptions,
    /// With every live name filled in.
    pub bag: v1::BagOptions,
    pub rate: f64,
    pub whole_turns: bool,
    /// What is spawned: the rig's sensors, and then the extra cameras for labels.
    pub specs: Vec<v1::SensorSpec>,
    /// The rig's sensors, still without their parents.
    pub mounts: Vec<Mount>,
    pub channels: Vec<Channel>,
    pub views: Option<Vec<View>>,
    pub recipe: Recipe,
    pub earlier: Option<Earlier>,
    /// The first frame that is stepped. A resumed capture steps a few that it has, for the lidars
    /// and the events that reach back to them.
    pub first_stepped: u64,
    pub warnings: Vec<String>,
}

impl Plan {
    pub(super) async fn new<F: Format>(
        daemon: &Daemon,
        guard: &Guard,
        capture: Capture,
    ) -> Result<Self> {
        let Capture { source, replay, rig, stepping, pictures, options } = capture;
        let (lease, rate) = (guard.require_lease()?, options.rate_hz);
        let planned = daemon.sensors.check_rig(lease, &rig).await?;
        check_steppable(&planned)?;
        F::check(planned.iter().map(|it| (it.spec.id.as_str(), it.kind)))?;
        let given = Vec::from_iter(planned.iter().map(|it| it.spec.clone()));
        let mut bag = options.bag.clone().unwrap_or_default();
        ros::names::complete(&mut bag, &given)?;

        let recipe = |recording| Recipe::new(F::NAME, recording, &given, &options, pictures);
        let stored;
        let recipe = match &source {
            ReplaySource::Stored(name) => {
                stored = daemon.store.get(name).await?;
                recipe(Ok(&stored.sha256))
            }
            ReplaySource::ServerPath(path) => recipe(Err(path)),
        };
        let earlier = match options.resume_manifest.as_str() {
            "" => None,
            manifest => Earlier::read(manifest, &recipe)?,
        };

        let (mut specs, mut mounts, mut channels) = (Vec::new(), Vec::new(), Vec::new());
        let step = Settings::clamp_step(rate.recip());
        for sensor in &planned {
            let mount = mount(guard.simulator(), sensor).await?;
            // What the simulator publishes itself keeps its noise.
            let adds_noise = !sensor.spec.ros;
            let stride = sensor.stride(rate.recip());
            let channel = Channel::new(&mount, stride, step, options.whole_turns, adds_noise)?;
            specs.push(to_spawn(sensor, &mount, &channel));
            channels.push(channel);
            mounts.push(mount);
        }
        let mut plan = Self {
            source,
            replay,
            stepping,
            pictures,
            bag,
            rate,
            whole_turns: options.whole_turns,
            specs,
            mounts,
            channels,
            views: None,
            recipe,
            earlier,
            first_stepped: 0,
            warnings: Vec::new(),
        };
        if options.labels {
            plan.add_views(daemon, guard).await?;
        }
        plan.fit_to_recording(daemon).await?;
        plan.skip_earlier_frames();
        Ok(plan)
    }

    /// The replay, held at its start.
    pub(super) fn play(&self) -> Play {
        let options =
            PlayOptions { time_factor: 0.0, sample_rate: Some(self.rate), ..self.replay.clone() };
        Play { source: self.source.clone(), options, request_id: String::new() }
    }

    async fn add_views(&mut self, daemon: &Daemon, guard: &Guard) -> Result<()> {
        let Views { views, extra, unlabelled } = Views::of(&self.specs, &self.mounts);
        let count = extra.len();
        self.specs.extend(extra);
        let all = v1::Rig { sensors: self.specs.clone(), parent: None };
        daemon.sensors.check_rig(guard.require_lease()?, &all).await.map_err(|error| {
            Error::new(error.reason(), format!("labels take {count} more cameras, but {error}"))
        })?;
        self.warnings.extend((!unlabelled.is_empty()).then(|| {
            format!("{}: a fisheye or distorting camera gets no labels", listing(&unlabelled))
        }));
        self.views = Some(views);
        Ok(())
    }

    async fn fit_to_recording(&mut self, daemon: &Daemon) -> Result<()> {
        let ReplaySource::Stored(name) = &self.source else { return Ok(()) };
        let file = daemon.store.check_out(name).await?;
        let summary = spawn_blocking(move || Summary::of_file(file.path())).await??;
        let cut = range::fit_to_parents(&summary, &self.specs, self.rate, &mut self.replay)?;
        self.warnings.extend(cut);
        if self.earlier.is_some() {
            range::pin_actors(&summary, &mut self.specs, &mut self.replay)?;
        }
        let varies = summary.info.and_then(|info| info.step).is_some_and(|step| step.varies());
        let measures_motion = |it: &Mount| matches!(it.kind, SensorKind::Imu | SensorKind::Radar);
        if varies && self.mounts.iter().any(measures_motion) {
            self.warnings.push(VARIABLE_STEP.into());
        }
        Ok(())
    }

    fn skip_earlier_frames(&mut self) {
        let Some(earlier) = &self.earlier else { return };
        let parts = self.channels.iter().map(|channel| channel.parts as u64).max().unwrap_or(1);
        self.first_stepped = earlier.frame_count().saturating_sub(parts + 1);
        let start = earlier.span().start + self.first_stepped as f64 / self.rate;
        (self.replay.start_seconds, self.replay.duration_seconds) =
            (start, earlier.end_seconds() - start);
    }
}

/// No one can tell in which frames the simulator's own timer will fire, so none could be missed.
fn check_steppable(sensors: &[SensorPlan]) -> Result<()> {
    let timed = sensors.iter().find(|it| it.kind.is_periodic() && it.period.is_none());
    let error = Error::invalid("a capture cannot have both ros and sensor_tick; drop one");
    timed.map_or(Ok(()), |it| Err(sensor::about(&it.spec.id, &error)))
}

async fn mount(simulator: &Simulator, sensor: &SensorPlan) -> Result<Mount> {
    let v1::SensorSpec { id, blueprint, attributes, .. } = &sensor.spec;
    let attributes = simulator.describe(blueprint, attributes).await?.attributes;
    let mount = Mount {
        id: id.clone(),
        kind: sensor.kind,
        attributes: attributes.into_iter().map(|set| (set.id, set.value)).collect(),
        parent: None,
        pose: pose_view(sensor.mount),
        intrinsics: sensor.intrinsics,
    };
    Ok(mount.with_blueprint(blueprint))
}

/// A sensor that measures in every frame and without noise, as the capture sees to both.
fn to_spawn(sensor: &SensorPlan, mount: &Mount, channel: &Channel) -> v1::SensorSpec {
    let mut spec = sensor.spec.clone();
    if sensor.kind.is_periodic() {
        spec.attributes.remove("sensor_tick");
    }
    let noise = noise::own_attributes(sensor.kind).iter();
    let noise = noise.filter(|name| channel.adds_noise && mount.attributes.contains_key(**name));
    spec.attributes.extend(noise.map(|name| (name.to_string(), "0".into())));
    let others = channel.attributes.iter();
    spec.attributes.extend(others.map(|(name, value)| (name.to_string(), value.to_string())));
    spec
}
