//! The known limits of a capture's data, as warnings for its manifest.

use carlad_api::v1::{self, launch_spec::Source};
use carlad_dataset::{DatasetSpec, Mount};
use carlad_recording::Info;
use carlad_wire::{Release, SensorKind};

pub(super) fn of_server(server: &v1::Server, build: &v1::Capabilities) -> Vec<String> {
    let source = server.spec.as_ref().and_then(|spec| spec.source.as_ref());
    let warnings = [
        (
            matches!(source, Some(Source::Standin(_))),
            "the simulator is carlad's stand-in, which is not CARLA: it draws boxes on a plane",
        ),
        (build.experimental, "carlad's reading of this build's sensor data is experimental"),
    ];
    warnings.into_iter().filter(|(holds, _)| *holds).map(|(_, warning)| warning.into()).collect()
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

pub(super) fn of_sensors(spec: &DatasetSpec, build: &v1::Capabilities) -> Vec<String> {
    let named = |sensor: &Mount| {
        Some(format!("{}: {}", sensor.id, of_sensor(sensor, spec.span.rate, &build.dialect)?))
    };
    spec.sensors.iter().filter_map(named).collect()
}

fn of_sensor(sensor: &Mount, rate: f64, dialect: &str) -> Option<String> {
    let warning = match sensor.kind {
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
    Some(warning.into())
}
