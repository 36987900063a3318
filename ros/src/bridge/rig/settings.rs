//! The parameters that a rig starts with, checked, and the objects of its file.

use anyhow::{Context, Result, bail, ensure};
use carlad_api::text::printable;
use carlad_api::v1;
use carlad_dataset::rig::{self, Axes, Objects};

use crate::bridge::parameters::{Parameters, choose};

/// The flags that the rig reader's sentences name. One with its value comes before the same without.
const PARAMETER_OF_FLAG: [(&str, &str); 5] = [
    ("--parent hero", "rig_parent:=hero"),
    ("--parent", "rig_parent"),
    ("--rig-vehicle", "rig_vehicle"),
    ("--rig-axes ros", "rig_axes:=ros"),
    ("--rig-axes carla", "rig_axes:=carla"),
];
/// Outside these the engine moves the world by another time than the stamps say.
const STEP_SECONDS: std::ops::RangeInclusive<f64> = 0.0005..=0.4;

/// Who decides when the next frame runs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Clock {
    #[default]
    Realtime,
    Fast,
    Lockstep,
    External,
}

pub struct Settings {
    pub objects: Objects,
    pub pool: String,
    pub pool_local_only: bool,
    pub clock: Clock,
    /// Simulated seconds a frame.
    pub step: f64,
    /// The indexes of the vehicles that a tick in lockstep waits for.
    pub awaited: Vec<usize>,
    pub spawn: bool,
    pub vehicle_blueprint: String,
    pub map_tf: bool,
}

impl Settings {
    /// `note` gets what the file's reader leaves out or assumes.
    pub fn read(given: &Parameters, note: impl Fn(String)) -> Result<Self> {
        use Clock::*;
        let clocks = [
            ("realtime", Realtime),
            ("fast", Fast),
            ("lockstep", Lockstep),
            ("external", External),
        ];
        let clock = choose("clock", &given.clock, &clocks)?;
        let (step, (least, most)) = (given.fixed_delta_seconds.0.0, STEP_SECONDS.into_inner());
        ensure!(
            STEP_SECONDS.contains(&step),
            "fixed_delta_seconds is {step}; give seconds from {least} to {most}"
        );
        let mut objects = read_objects(given, note)?;
        if let Some(pose) = spawn_point(&given.spawn_point)? {
            let first = objects.vehicles.iter_mut().find(|vehicle| vehicle.is_ego);
            first.context("spawn_point is set, but the rig has no vehicle")?.pose = Some(pose);
        }
        let awaited = awaited(&objects, &given.lockstep_vehicles)?;
        ensure!(
            clock != Lockstep || !awaited.is_empty(),
            "lockstep waits for a vehicle's controls, and the rig has none; set rig_parent, or another clock"
        );
        Ok(Self {
            objects,
            pool: given.pool.0.clone(),
            pool_local_only: *given.pool_local_only,
            clock,
            step,
            awaited,
            spawn: *given.spawn,
            vehicle_blueprint: given.vehicle_blueprint.0.clone(),
            map_tf: *given.map_tf,
        })
    }

    /// The index of the vehicle that stands for the whole rig.
    pub fn first_ego(objects: &Objects) -> Option<usize> {
        objects.vehicles.iter().position(|vehicle| vehicle.is_ego)
    }
}

fn read_objects(given: &Parameters, note: impl Fn(String)) -> Result<Objects> {
    let with_parameters = |text: &str| {
        let replace = |text: String, (flag, name): &(&str, &str)| text.replace(flag, name);
        PARAMETER_OF_FLAG.iter().fold(printable(text), replace)
    };
    let mut options = rig::Options::default();
    options.parent = given.rig_parent.parse().ok();
    options.vehicle = Some(given.rig_vehicle.0.clone()).filter(|id| !id.is_empty());
    let axes = [("carla", Some(Axes::Carla)), ("ros", Some(Axes::Ros))];
    options.axes = choose("rig_axes", &given.rig_axes, &axes)?;

    let mut notes = Vec::new();
    let objects = rig::read_objects(given.rig.as_ref(), &options, &mut notes);
    notes.iter().for_each(|text| note(with_parameters(text)));
    objects.or_else(|error| {
        let cause = with_parameters(&format!("{:#}", anyhow::Error::from(error)));
        bail!("cannot use the rig {}: {}", printable(&given.rig), cause.trim_end())
    })
}

/// ros-bridge's launch files give `None` for no place.
fn spawn_point(text: &str) -> Result<Option<v1::Pose>> {
    if matches!(text.trim(), "" | "None") {
        return Ok(None);
    }
    let number = |part: &str| part.trim().parse().ok().filter(|it: &f64| it.is_finite());
    let numbers: Option<Vec<_>> = text.split(',').map(number).collect();
    let Some(&[x, left, z, roll, pitch, yaw]) = numbers.as_deref() else {
        bail!("spawn_point is {text:?}; give six numbers, as in 10,-2,0.5,0,0,90")
    };
    let rotation = v1::Rotation { pitch: -pitch, yaw: -yaw, roll };
    Ok(Some(v1::Pose { location: Some(v1::Vector3 { x, y: -left, z }), rotation: Some(rotation) }))
}

fn awaited(objects: &Objects, names: &str) -> Result<Vec<usize>> {
    let egos = || objects.vehicles.iter().enumerate().filter(|(_, vehicle)| vehicle.is_ego);
    if names.trim().is_empty() {
        return Ok(egos().map(|(index, _)| index).collect());
    }
    let find = |name: &str| {
        let found = egos().find(|(_, vehicle)| vehicle.name == name.trim());
        found.map(|(index, _)| index).with_context(|| {
            let known = Vec::from_iter(egos().map(|(_, vehicle)| &vehicle.name));
            format!("lockstep_vehicles has {name:?}; give some of {known:?}")
        })
    };
    names.split(',').map(find).collect()
}
