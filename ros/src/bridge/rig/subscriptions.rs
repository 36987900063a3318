//! The topics that a stack writes to. Each message is checked, and put into the inbox or refused.
//!
//! They are read by field name, so that the bridge builds without their packages.

use std::{f64::consts::FRAC_PI_2, future::ready};

use anyhow::{Context, Result, bail, ensure};
use carlad_api::v1;
use carlad_dataset::{
    rig::{Objects, PseudoKind},
    ros::{Topic, axes, names},
};
use futures::StreamExt;
use r2r::Node;
use serde_json::Value;

use super::{
    inbox::{Command, Inbox, Pending},
    output::qos,
    settings::Settings,
    speed::{Goal, Steering},
    status::Reporter,
};

/// RViz gives every pose a height of 0, so the vehicle is let down from above, as by ros-bridge.
const INITIAL_LIFT_METRES: f64 = 2.0;
const MAX_SPEED: f64 = 150.0;
/// Radians a second.
const MAX_TURN_RATE: f64 = 100.0;
/// Metres from the origin. CARLA's largest maps are a hundredth of it.
const MAX_DISTANCE: f64 = 1e6;

/// Checks a message for the vehicle with this index, and changes nothing if it is refused.
type Read = fn(&Value, &mut Pending, usize) -> Result<()>;

pub fn start(node: &mut Node, objects: &Objects, inbox: &Inbox, reporter: &Reporter) -> Result<()> {
    for (topic, read, vehicle) in topics(objects) {
        let made = node.subscribe_untyped(&topic.name, &topic.full_kind(), qos(&topic));
        let Some(messages) = reporter.unless_lacking(&topic, made)? else { continue };
        let (inbox, reporter) = (inbox.clone(), reporter.clone());
        tokio::spawn(messages.for_each(move |message| {
            let mut outcome = Ok(());
            inbox.put(|pending| {
                outcome = message.map_err(Into::into).and_then(|it| read(&it, pending, vehicle));
            });
            if let Err(error) = outcome {
                let text = format!("refused a message on {}: {error}", topic.name);
                reporter.incident(|status| &mut status.refusals, text);
            }
            ready(())
        }));
    }
    Ok(())
}

fn topics(objects: &Objects) -> Vec<(Topic, Read, usize)> {
    const PEDALS: &str = "carla_msgs/CarlaEgoVehicleControl";
    const TWIST: &str = "geometry_msgs/Twist";
    let mut all = Vec::new();
    let mut add = |topic, vehicle, read: Read| all.push((topic, read, vehicle));
    let under = |name: &str, end: &str, kind| {
        Topic::new(format!("{}/{end}", names::live_topic(name)), kind)
    };

    add(Topic::new("/carla/control", "carla_msgs/CarlaControl"), 0, run_state);
    add(Topic::new("/carla/weather_control", "carla_msgs/CarlaWeatherParameters"), 0, weather);
    if let Some(first) = Settings::first_ego(objects) {
        let kind = "geometry_msgs/PoseWithCovarianceStamped";
        add(Topic::new("/initialpose", kind), first, initial_pose);
    }
    for (index, vehicle) in objects.vehicles.iter().enumerate() {
        let own = |end, kind| under(&vehicle.name, end, kind);
        if vehicle.blueprint.starts_with("walker.") {
            add(own("walker_control_cmd", "carla_msgs/CarlaWalkerControl"), index, walk);
        } else if vehicle.is_ego {
            add(own("vehicle_control_cmd", PEDALS), index, |it, to, at| pedals(it, to, at, false));
            add(own("vehicle_control_cmd_manual", PEDALS), index, |it, to, at| {
                pedals(it, to, at, true)
            });
            add(
                own("vehicle_control_manual_override", "std_msgs/Bool").latched(),
                index,
                manual_override,
            );
            add(own("ackermann_cmd", "ackermann_msgs/AckermannDrive"), index, |it, to, at| {
                ackermann(it, 0, to, at)
            });
            add(
                own("ackermann_control_cmd", "ackermann_msgs/AckermannDriveStamped"),
                index,
                |it, to, at| ackermann(&it["drive"], stamp(it), to, at),
            );
            add(own("twist", TWIST), index, twist);
        }
    }
    for control in objects.pseudo_sensors.iter().filter(|it| it.kind == PseudoKind::Control) {
        let Some(index) = control.vehicle else { continue };
        add(under(&control.name, "set_transform", "geometry_msgs/Pose"), index, set_transform);
        add(under(&control.name, "set_target_velocity", TWIST), index, set_velocity);
    }
    all
}

/// The field at a path such as `linear.x`.
fn within(message: &Value, path: &str, least: f64, most: f64) -> Result<f64> {
    // NaN and the infinities arrive as null.
    let field = path.split('.').fold(message, |value, name| &value[name]);
    let number = field.as_f64().with_context(|| format!("{path} is not a finite number"))?;
    ensure!(
        (least..=most).contains(&number),
        "{path} is {number}; give a number from {least} to {most}"
    );
    Ok(number)
}

/// As [`within`], from `-most` to `most`.
fn number(message: &Value, path: &str, most: f64) -> Result<f64> {
    within(message, path, -most, most)
}

fn vector(message: &Value, path: &str, most: f64) -> Result<[f64; 3]> {
    let part = |axis| number(message, &format!("{path}.{axis}"), most);
    Ok([part("x")?, part("y")?, part("z")?])
}

fn flag(message: &Value, name: &str) -> bool {
    message[name] == true
}

/// In nanoseconds. 0 for none.
fn stamp(message: &Value) -> u64 {
    let part = |name| message["header"]["stamp"][name].as_u64().unwrap_or(0);
    part("sec") * 1_000_000_000 + part("nanosec")
}

fn pose(message: &Value, lift: f64) -> Result<v1::Pose> {
    let [ahead, left, up] = vector(message, "position", MAX_DISTANCE)?;
    let ([x, y, z], w) =
        (vector(message, "orientation", 2.0)?, number(message, "orientation.w", 2.0)?);
    ensure!(
        x * x + y * y + z * z + w * w > 1e-6,
        "the orientation is all zeros; give w a 1 for none"
    );
    Ok(axes::carla_pose([ahead, left, up + lift, x, y, z, w]))
}

fn pedals(message: &Value, to: &mut Pending, vehicle: usize, is_manual: bool) -> Result<()> {
    let manual_gear_shift = flag(message, "manual_gear_shift");
    let control = v1::VehicleControl {
        throttle: within(message, "throttle", 0.0, 1.0)? as f32,
        steer: number(message, "steer", 1.0)? as f32,
        brake: within(message, "brake", 0.0, 1.0)? as f32,
        hand_brake: flag(message, "hand_brake"),
        reverse: flag(message, "reverse"),
        manual_gear_shift,
        gear: if manual_gear_shift { number(message, "gear", 32.0)? as i32 } else { 0 },
    };
    to.inputs[vehicle].command(Command::Pedals(control), stamp(message), is_manual);
    Ok(())
}

fn manual_override(message: &Value, to: &mut Pending, vehicle: usize) -> Result<()> {
    to.inputs[vehicle].is_manual = flag(message, "data");
    Ok(())
}

fn ackermann(drive: &Value, stamp: u64, to: &mut Pending, vehicle: usize) -> Result<()> {
    let limit =
        |name| number(drive, name, f32::MAX.into()).map(|it| Some(it.abs()).filter(|it| *it > 0.0));
    limit("jerk")?;
    let goal = Goal {
        speed: number(drive, "speed", MAX_SPEED)?,
        steering: Steering::Angle(number(drive, "steering_angle", (FRAC_PI_2 as f32).into())?),
        max_acceleration: limit("acceleration")?,
        max_steering_rate: limit("steering_angle_velocity")?,
    };
    to.inputs[vehicle].command(Command::Goal(goal), stamp, false);
    Ok(())
}

fn twist(message: &Value, to: &mut Pending, vehicle: usize) -> Result<()> {
    let [speed, ..] = vector(message, "linear", MAX_SPEED)?;
    let [.., rate] = vector(message, "angular", MAX_TURN_RATE)?;
    let steering = Steering::TurnRate(rate);
    let goal = Goal { speed, steering, max_acceleration: None, max_steering_rate: None };
    to.inputs[vehicle].command(Command::Goal(goal), 0, false);
    Ok(())
}

fn walk(message: &Value, to: &mut Pending, walker: usize) -> Result<()> {
    let control = v1::WalkerControl {
        direction: Some(axes::carla_vector(vector(message, "direction", MAX_SPEED)?)),
        speed: number(message, "speed", MAX_SPEED)? as f32,
        jump: flag(message, "jump"),
    };
    to.inputs[walker].command(Command::Walk(control), 0, false);
    Ok(())
}

fn set_transform(message: &Value, to: &mut Pending, vehicle: usize) -> Result<()> {
    to.inputs[vehicle].pose = Some(pose(message, 0.0)?);
    Ok(())
}

fn set_velocity(message: &Value, to: &mut Pending, vehicle: usize) -> Result<()> {
    let velocity = axes::carla_vector(vector(message, "linear", MAX_SPEED)?);
    let turn = axes::carla_turn_rate(vector(message, "angular", MAX_TURN_RATE)?);
    to.inputs[vehicle].velocities = Some((velocity, turn));
    Ok(())
}

fn initial_pose(message: &Value, to: &mut Pending, vehicle: usize) -> Result<()> {
    let (frame, world) = (&message["header"]["frame_id"], names::WORLD);
    ensure!(frame == world || frame == "", "it is in the frame {frame}; give it in {world}");
    let inputs = &mut to.inputs[vehicle];
    inputs.pose = Some(pose(&message["pose"]["pose"], INITIAL_LIFT_METRES)?);
    inputs.velocities = Some(Default::default());
    Ok(())
}

fn weather(message: &Value, to: &mut Pending, _: usize) -> Result<()> {
    let field = |name| number(message, name, f32::MAX.into()).map(|it| it as f32);
    to.weather = Some(v1::Weather {
        cloudiness: field("cloudiness")?,
        precipitation: field("precipitation")?,
        precipitation_deposits: field("precipitation_deposits")?,
        wind_intensity: field("wind_intensity")?,
        fog_density: field("fog_density")?,
        fog_distance: field("fog_distance")?,
        wetness: field("wetness")?,
        sun_azimuth_angle: field("sun_azimuth_angle")?,
        sun_altitude_angle: field("sun_altitude_angle")?,
        ..Default::default()
    });
    Ok(())
}

fn run_state(message: &Value, to: &mut Pending, _: usize) -> Result<()> {
    const PLAY: i64 = 0;
    const PAUSE: i64 = 1;
    const STEP_ONCE: i64 = 2;
    (to.is_paused, to.steps) = match message["command"].as_i64() {
        Some(PLAY) => (false, 0),
        Some(PAUSE) => (true, to.steps),
        Some(STEP_ONCE) => (true, to.steps.saturating_add(1)),
        _ => bail!("command is {}; give 0 to play, 1 to pause or 2 to step", message["command"]),
    };
    Ok(())
}
