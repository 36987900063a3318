//! Checks a sensor's description before the world is touched, since CARLA checks next to nothing.

use std::{collections::HashSet, ops::RangeInclusive};

use carlad_api::v1::{self, ErrorReason};
use carlad_dataset::{FISHEYE_MODELS, rig::free_id};
use carlad_wire::{Description, SensorKind, Transform, stream::is_fisheye};

use super::{queue::TOLERANCE, ros};
use crate::{Error, Result, convert, names::check_id, simulator::Simulator};

/// 8K. A larger optical flow image would pass the largest stream message.
const MAX_PIXELS: f64 = 7680.0 * 4320.0;
/// In one frame of an HSS lidar.
const MAX_RAYS: f64 = 1e7;
const TICK: &str = "sensor_tick";

/// Values outside these crash the simulator, exhaust its memory or measure nothing.
const RANGES: [(&str, RangeInclusive<f64>); 8] = [
    ("image_size_x", 1.0..=8192.0),
    ("image_size_y", 1.0..=8192.0),
    ("channels", 1.0..=4096.0),
    ("points_per_second", 1.0..=5e7),
    ("horizontal_resolution", 0.01..=360.0),
    ("range", 0.001..=1e6),
    ("rotation_frequency", 0.0..=1e4),
    (TICK, 0.0..=1e6),
];

/// A sensor that the simulator will take.
#[derive(Debug)]
pub(crate) struct SensorPlan {
    /// With its `id` and `parent` filled in.
    pub spec: v1::SensorSpec,
    pub kind: SensorKind,
    pub description: Description,
    pub mount: Transform,
    pub intrinsics: Option<v1::CameraIntrinsics>,
    /// Seconds between the frames that readers get, if the simulator sends every frame.
    pub period: Option<f64>,
}

impl SensorPlan {
    /// The frames from one of its measurements to the next, in a world with this fixed step.
    pub(crate) fn stride(&self, delta_seconds: f64) -> u64 {
        // The step may have been rounded down to an f32.
        let period = self.period.unwrap_or(0.0) * (1.0 - f64::from(f32::EPSILON));
        (((period - TOLERANCE) / delta_seconds).ceil() as u64).max(1)
    }
}

/// `taken` are the IDs that the lease already uses.
pub(super) async fn plan_rig(
    simulator: &Simulator,
    rig: v1::Rig,
    mut taken: HashSet<String>,
) -> Result<Vec<SensorPlan>> {
    if rig.sensors.is_empty() {
        return Err(invalid("the rig has no sensors; give at least one"));
    }
    for spec in rig.sensors.iter().filter(|spec| !spec.id.is_empty()) {
        check_id("sensor", &spec.id).map_err(invalid)?;
        if !taken.insert(spec.id.clone()) {
            return Err(invalid(format!("two sensors have the id {:?}; rename one", spec.id)));
        }
    }
    let no_cameras = why_no_cameras(simulator).await?;
    let mut plans = Vec::new();
    for mut spec in rig.sensors {
        if spec.id.is_empty() {
            spec.id = free_id(&spec.blueprint, &mut taken);
        }
        spec.parent = spec.parent.filter(|own| own.by.is_some()).or_else(|| rig.parent.clone());
        let id = spec.id.clone();
        plans.push(plan(simulator, spec, no_cameras).await.map_err(|error| about(&id, &error))?);
    }
    Ok(plans)
}

/// Why cameras cannot work in this world, if so.
async fn why_no_cameras(simulator: &Simulator) -> Result<Option<&'static str>> {
    if !simulator.origin().renders() {
        return Ok(Some(
            "a camera would crash a server that runs with -nullrhi; start one without",
        ));
    }
    let off = simulator.client()?.settings().await?.no_rendering_mode;
    Ok(off.then_some("a camera sends nothing in a world with no_rendering set; clear that setting"))
}

async fn plan(
    simulator: &Simulator,
    spec: v1::SensorSpec,
    no_cameras: Option<&str>,
) -> Result<SensorPlan> {
    let blueprint = &spec.blueprint;
    let kind = SensorKind::from_blueprint(blueprint);
    if kind.is_some_and(SensorKind::is_client_side) {
        return Err(invalid(format!(
            "{blueprint} is computed in CARLA's client, and the simulator sends nothing for it; \
             attach it with a carla.Client"
        )));
    }
    let mut description = simulator.describe(blueprint, &spec.attributes).await?;
    let kind =
        kind.ok_or_else(|| invalid(format!("{blueprint} is no sensor that carlad reads")))?;
    if let Some(why) = no_cameras.filter(|_| kind.is_camera()) {
        return Err(Error::new(ErrorReason::UnsupportedBySimulator, why));
    }
    check_ranges(&description)?;
    if spec.ros {
        ros::name(&mut description, &spec, kind)?;
    }

    // CARLA's own timer drifts against the frames, so no one could tell which frame to wait for.
    // It stays where it also sets the rate of a ROS topic.
    let tick = number(&description, TICK).unwrap_or(0.0);
    let period = (kind.is_periodic() && !(spec.ros && tick > 0.0)).then_some(tick);
    if period.is_some() {
        set(&mut description, TICK, "0.0");
    }
    let mount = convert::transform(spec.pose.unwrap_or_default())?;
    Ok(SensorPlan { intrinsics: intrinsics(&description), spec, kind, description, mount, period })
}

fn check_ranges(description: &Description) -> Result<()> {
    for (name, range) in RANGES.into_iter().chain([("fov", fov_range(description)?)]) {
        if let Some(value) = number(description, name).filter(|value| !range.contains(value)) {
            let (least, most) = range.into_inner();
            let lens = description.attribute("camera_model").filter(|_| name == "fov");
            let lens = lens.map(|it| format!(" for the camera_model {it}")).unwrap_or_default();
            return Err(invalid(format!(
                "{name} is {value}; give a number from {least} to {most}{lens}"
            )));
        }
    }
    if let Some(rays) = hss_rays(description).filter(|rays| !(1.0..=MAX_RAYS).contains(rays)) {
        return Err(invalid(format!(
            "channels x horizontal_fov / horizontal_resolution gives {rays:.0} rays a frame; it \
             must be from 1 to {MAX_RAYS}"
        )));
    }
    match image_size(description) {
        Some((width, height)) if width * height > MAX_PIXELS => {
            Err(invalid(format!("{width} x {height} is more pixels than 7680 x 4320, the limit")))
        }
        _ => Ok(()),
    }
}

/// Also refuses a fisheye's unknown model, for which CARLA takes its default in silence.
fn fov_range(description: &Description) -> Result<RangeInclusive<f64>> {
    match description.attribute("camera_model").filter(|_| is_fisheye(&description.id)) {
        None => Ok(0.001..=179.999),
        // A fisheye takes 0 for its default.
        Some("perspective" | "orthographic") => Ok(0.0..=179.999),
        Some(model) if FISHEYE_MODELS.contains(&model) => Ok(0.0..=360.0),
        Some(model) => Err(invalid(format!(
            "{model:?} is no camera_model; give one of {}",
            FISHEYE_MODELS.join(", ")
        ))),
    }
}

fn hss_rays(description: &Description) -> Option<f64> {
    let [channels, field, resolution] =
        ["channels", "horizontal_fov", "horizontal_resolution"].map(|it| number(description, it));
    Some(channels? * (field? / resolution?).floor())
}

fn image_size(description: &Description) -> Option<(f64, f64)> {
    number(description, "image_size_x").zip(number(description, "image_size_y"))
}

fn intrinsics(description: &Description) -> Option<v1::CameraIntrinsics> {
    let (width, height) = image_size(description).filter(|_| !is_fisheye(&description.id))?;
    let focal = width / 2.0 / (number(description, "fov")?.to_radians() / 2.0).tan();
    Some(v1::CameraIntrinsics { fx: focal, fy: focal, cx: width / 2.0, cy: height / 2.0 })
}

pub(super) fn number(description: &Description, name: &str) -> Option<f64> {
    description.attribute(name)?.trim().parse().ok()
}

pub(super) fn set(description: &mut Description, name: &str, value: &str) {
    for attribute in description.attributes.iter_mut().filter(|attribute| attribute.id == name) {
        attribute.value = value.into();
    }
}

pub(super) fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorReason::InvalidRig, message.to_string())
}

/// Says which sensor of a rig the error is about.
pub(crate) fn about(id: &str, error: &Error) -> Error {
    let reason = match error.reason() {
        ErrorReason::InvalidRequest => ErrorReason::InvalidRig,
        reason => reason,
    };
    let id: String = id.chars().take(64).collect();
    Error::new(reason, format!("sensor {id:?}: {error}")).with("sensor", id)
}
