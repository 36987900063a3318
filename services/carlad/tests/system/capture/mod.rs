mod cameras;
mod collision;
mod datasets;
pub mod files;
mod labelled;
mod lidar;
mod motion;
mod refusals;
mod resume;
mod stops;
mod tracks;
mod truth;

use std::fs::{self, File};

use carlad_recording::{
    ActorKind, Attribute, Frame, Header, PacketOrder, Pose, Position, Spawn, Vector, Width, Writer,
};

use crate::support::{Daemon, External, Simulator, until, vector_width};

const RIG: &str = r#"
parent = "hero"

[[sensors]]
id = "front"
blueprint = "sensor.camera.rgb"
pose = { x = 1.5, z = 2 }
attributes = { image_size_x = 65, image_size_y = 48 }

[[sensors]]
id = "top"
blueprint = "sensor.lidar.ray_cast"
pose = { z = 2.5 }
attributes = { points_per_second = 2000, sensor_tick = 0.2 }
"#;

const HERO_SPEED: f64 = 10.0;
/// Taken by a traffic light, so the live id differs.
const SECOND_CAR: u32 = 3;

/// A daemon whose folder has `rig.toml`, and `drive.log` with 10 frames a second in Town03. The
/// hero drives along x from 0.3 s on, and a second car joins 4 m ahead of its nose at 1 s.
async fn set_up(dialect: &str, switches: &[&str], seconds: u32) -> (Daemon, Simulator) {
    set_up_with(dialect, switches, seconds, |_| {}).await
}

/// A daemon with an attached server, which alone has the recording.
async fn set_up_outside() -> (Daemon, External) {
    let ((played, _), outside) = tokio::join!(set_up("0.9.16", &[], 4), External::start(&[]));
    let daemon = Daemon::start().await;
    daemon.attach("sim", outside.port).await.unwrap();
    // Nothing corrects a server-side file, so it needs this server's indexes.
    let library = outside.client().await.definitions().await.unwrap();
    let indexes = library.into_iter().map(|known| (known.id, known.uid)).collect();
    carlad_recording::rewrite(
        carlad_recording::Reader::open(played.path("drive.log")).unwrap(),
        fs::File::create(outside.folder.path().join("drive.log")).unwrap(),
        &carlad_recording::Changes::new(None, indexes),
    )
    .unwrap();
    (daemon, outside)
}

/// `add` gets each frame of the recording.
async fn set_up_with(
    dialect: &str,
    switches: &[&str],
    seconds: u32,
    add: fn(&mut Frame),
) -> (Daemon, Simulator) {
    let (daemon, simulator) = Daemon::with_standin(dialect, switches).await;
    fs::write(daemon.path("rig.toml"), RIG).unwrap();
    let width = vector_width(dialect);
    let (file, header) =
        (File::create(daemon.path("drive.log")).unwrap(), Header::new("Town03", 0));
    let mut writer = Writer::new(file, &header, width, PacketOrder::default()).unwrap();
    // Both are blue.
    let model = if width == Width::F64 { "vehicle.lincoln.mkz" } else { "vehicle.tesla.model3" };
    for tenth in 0..=seconds * 10 {
        let mut frame = Frame::at(f64::from(tenth) / 10.0);
        for (id, role, from, lead) in [(50, "hero", 3, 0.0), (SECOND_CAR, "other", 10, 8.8)] {
            let location = Vector { x: HERO_SPEED * frame.time + lead, y: 1.75, z: 0.0 };
            let pose = Pose { location, ..Pose::default() };
            frame.spawns.extend((tenth == from).then(|| car(id, model, role, pose)));
            frame.positions.extend((tenth >= from).then_some(Position { id, pose }));
        }
        add(&mut frame);
        writer.write(&frame).unwrap();
    }
    writer.finish().unwrap();
    (daemon, simulator)
}

fn car(id: u32, model: &str, role: &str, pose: Pose) -> Spawn {
    let role = Attribute { key: "role_name".into(), value: role.into(), type_code: 3 };
    let (kind, blueprint) = (ActorKind::Vehicle, model.into());
    Spawn { id, kind, pose, blueprint, attributes: vec![role], ..Spawn::default() }
}

fn capture<'a>(out: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [&["capture", "sim", "drive.log", "--rig", "rig.toml", "--out", out], more].concat()
}

async fn is_clean(simulator: &Simulator) -> bool {
    let left = [simulator.live("sensor."), simulator.live("vehicle.")].concat();
    left.is_empty() && !simulator.is_synchronous().await
}

async fn until_clean(simulator: &Simulator) {
    until("the world is as it was", async || is_clean(simulator).await).await;
}
