//! The known limits of a server's data, as warnings for a play, a rig and a capture.

use std::{collections::BTreeMap, sync::Arc};

use carlad_api::v1::{self, launch_spec::Source};
use carlad_wire::{CameraStamps, Dialect, InstanceIds, SensorKind, Settings, stream::HSS_LIDAR};

use crate::{
    Result,
    daemon::Daemon,
    lease::Guard,
    names::listing,
    replay::Replay,
    sensor::{Rig, Sensor, StepOptions, expect_ticks},
    server::Server,
};

/// What the sensors look at, and who reads them.
#[derive(Clone, Copy, Debug)]
pub(super) enum Reader {
    /// Of a world in which no replay runs.
    Live,
    Replay,
    /// Which takes motion from the recording, or leaves it out.
    Capture {
        whole_turns: bool,
    },
}

impl Daemon {
    /// Attaches a rig, and says what may be wrong with its data.
    pub(crate) async fn attach_rig(
        &self,
        guard: &Guard,
        rig: v1::Rig,
    ) -> Result<(Vec<Arc<Sensor>>, Vec<String>)> {
        let server = &guard.require_lease()?.server;
        let dialect = guard.client()?.dialect().await?;
        let sensors = self.sensors.attach(guard, rig).await?;
        let replay = self.replays.history(server).latest_on(guard.simulator());
        let replay = replay.filter(|replay| !replay.is_over());
        let reader = if replay.is_some() { Reader::Replay } else { Reader::Live };
        let mut warnings = of_server(server, dialect);
        warnings.extend(replay.into_iter().flat_map(|replay| replay.view().warnings));
        // The rig is attached, whatever becomes of these reads.
        warnings.extend(of_sensors(guard, &sensors, reader).await.unwrap_or_default());
        let _ = expect_ticks(guard).await;
        Ok((sensors, warnings))
    }
}

/// For a play: adds the warnings about its server, and about the sensors of its lease.
pub(super) async fn add_to(replay: &Replay, guard: &Guard, server: &Server, dialect: Dialect) {
    let sensors = guard.lease().map(|lease| Rig::of(lease).all()).unwrap_or_default();
    replay.set_server_warnings(of_server(server, dialect));
    replay.add_warnings(of_sensors(guard, &sensors, Reader::Replay).await.unwrap_or_default());
}

fn of_server(server: &Server, dialect: Dialect) -> Vec<String> {
    let source = server.status().view.spec.clone().and_then(|spec| spec.source);
    let warnings = [
        (
            matches!(source, Some(Source::Standin(_))),
            "the simulator is carlad's stand-in, which is not CARLA: it draws boxes on roads",
        ),
        (dialect.is_experimental(), "carlad's reading of this build's sensor data is experimental"),
    ];
    warnings.into_iter().filter(|(holds, _)| *holds).map(|(_, warning)| warning.into()).collect()
}

/// Each warning once, after the IDs of the sensors that it is about. A world without a fixed step
/// is judged by the one that stepping would give it.
pub(super) async fn of_sensors(
    guard: &Guard,
    sensors: &[Arc<Sensor>],
    reader: Reader,
) -> Result<Vec<String>> {
    if sensors.is_empty() {
        return Ok(Vec::new());
    }
    let (client, map) = (guard.client()?, guard.simulator().episode().borrow().map.clone());
    let (dialect, settings) = (client.dialect().await?, client.settings().await?);
    let step = Settings::clamp_step(StepOptions::default_delta(&settings));
    let mut ids = BTreeMap::<_, Vec<_>>::new();
    for sensor in sensors {
        for warning in of_sensor(sensor, dialect, reader, step)
            .into_iter()
            .chain(of_ids(sensor, dialect, &map))
        {
            ids.entry(warning).or_default().push(&sensor.id);
        }
    }
    Ok(ids.into_iter().map(|(warning, ids)| format!("{}: {warning}", listing(ids))).collect())
}

fn of_sensor(sensor: &Sensor, dialect: Dialect, reader: Reader, step: f64) -> Vec<String> {
    let of_replay = match (sensor.kind, reader) {
        (SensorKind::Imu, Reader::Replay) => Some(
            "a replay places actors without physics, so the accelerometer shows the jumps between \
             poses and the gyroscope reads zero; a capture derives both from the recording"
                .into(),
        ),
        (SensorKind::Radar, Reader::Replay) => Some(
            "replayed actors have no velocity, so radial velocities are wrong; a capture derives \
             them from the recording"
                .into(),
        ),
        (SensorKind::Collision, Reader::Replay | Reader::Capture { .. }) => Some(
            "a replay has no physics, so collisions may be missed; 'carlad recording collisions' \
             lists the recorded ones"
                .into(),
        ),
        (_, Reader::Capture { whole_turns: true }) => None,
        (SensorKind::Lidar | SensorKind::SemanticLidar, Reader::Capture { .. }) => {
            part_of_a_turn(sensor, step).map(|warning| warning + ", or capture with --whole-turns")
        }
        (SensorKind::Lidar | SensorKind::SemanticLidar, _) => part_of_a_turn(sensor, step),
        _ => None,
    };
    let stamps = match dialect.camera_stamps() {
        _ if !sensor.kind.is_camera() => None,
        CameraStamps::Exact => None,
        CameraStamps::FrameNumberOnly => Some("time and pose"),
        _ => Some("frame number, time and pose"),
    };
    let build = dialect.name();
    let stamps =
        stamps.map(|parts| format!("on {build} a picture can carry the {parts} of another"));
    of_replay.into_iter().chain(stamps).collect()
}

fn of_ids(sensor: &Sensor, dialect: Dialect, map: &str) -> Option<String> {
    let warning = match dialect.instance_ids(map) {
        _ if sensor.kind != SensorKind::InstanceSegmentation => return None,
        InstanceIds::Actor => return None,
        InstanceIds::Object => "this build's pictures hold Unreal's object ids, not actor ids",
        InstanceIds::Mixed => {
            "on a large map, an actor that was once out of the hero's range has a wrong id"
        }
        _ => "carlad does not know whether this build's pictures hold actor ids",
    };
    Some(warning.into())
}

fn part_of_a_turn(sensor: &Sensor, step: f64) -> Option<String> {
    if sensor.plan.spec.blueprint == HSS_LIDAR {
        return None;
    }
    let turns = sensor.plan.description.attribute("rotation_frequency")?;
    let share = 100.0 * turns.trim().parse::<f64>().ok()? * step;
    let enough = (step.recip() * 100.0).round() / 100.0;
    (share < 99.9).then(|| {
        format!("a cloud covers {share:.0}% of a turn at {enough} Hz; set rotation_frequency to {enough}")
    })
}
