//! What is known to make captured data less than it seems.

use carlad_api::v1::{self, launch_spec::Source};
use carlad_recording::Info;
use carlad_wire::{Release, SensorKind};

use super::dataset::{Mount, Plan};

pub(super) fn of_server(server: &v1::Server, build: &v1::Capabilities) -> Vec<String> {
    let source = server.spec.as_ref().and_then(|spec| spec.source.as_ref());
    let doubts = [
        (
            matches!(source, Some(Source::Standin(_))),
            "the simulator is carlad's stand-in, which is not CARLA: it draws boxes on a plane",
        ),
        (build.experimental, "carlad's reading of this build's sensor data is experimental"),
    ];
    doubts.into_iter().filter(|(holds, _)| *holds).map(|(_, doubt)| doubt.into()).collect()
}

pub(super) fn of_replay(replay: &v1::Replay, info: Option<&Info>, rate: f64) -> Vec<String> {
    let unchecked = replay.skipped_checks.iter().map(|check| format!("not checked: {check}"));
    let recorded_rate = info.map(|info| info.frames.saturating_sub(1) as f64 / info.duration);
    let coarse = recorded_rate.filter(|recorded| rate < recorded * 0.99).map(|recorded| {
        format!(
            "the recording has {recorded:.0} frames a second, and at {rate} CARLA's replayer shows \
             poses up to a step late; sensors and boxes agree with each other, but for even motion \
             capture at the recording's rate and thin the sensors out with sensor_tick"
        )
    });
    replay.warnings.iter().cloned().chain(unchecked).chain(coarse).collect()
}

pub(super) fn of_sensors(plan: &Plan, build: &v1::Capabilities) -> Vec<String> {
    let named = |sensor: &Mount| {
        Some(format!("{}: {}", sensor.id, of_sensor(sensor, plan.span.rate, &build.dialect)?))
    };
    plan.sensors.iter().filter_map(named).collect()
}

fn of_sensor(sensor: &Mount, rate: f64, dialect: &str) -> Option<String> {
    let doubt = match sensor.kind {
        SensorKind::Imu => {
            "a replay places actors without physics, so the accelerometer shows the jumps between \
             poses and the gyroscope may read zero"
        }
        SensorKind::Radar => "replayed actors have no velocity, so radial velocities may be wrong",
        SensorKind::Collision => {
            "a replay has no physics, so collisions may be missed; 'carlad recording collisions' \
             lists the recorded ones"
        }
        SensorKind::Lidar | SensorKind::SemanticLidar => {
            let turns: f64 = sensor.attributes.get("rotation_frequency")?.trim().parse().ok()?;
            let share = 100.0 * turns / rate;
            return (share < 99.9).then(|| {
                format!("a cloud covers {share:.0}% of a turn; set rotation_frequency to {rate}")
            });
        }
        kind if kind.is_camera() && dialect == Release::V0_9_15.to_string() => {
            "on 0.9.15 a picture can carry the frame number, time and pose of another"
        }
        _ => return None,
    };
    Some(doubt.into())
}
