//! Whether lidars see replayed actors, on the builds that replay them without collision.

use std::{collections::BTreeSet, fs, path::Path};

use carlad_wire::Vec3;

use super::{SECOND_CAR, capture, files::*, set_up};
use crate::support::until;

const RIG: &str = r#"
parent = "hero"

[[sensors]]
id = "top"
blueprint = "sensor.lidar.ray_cast_semantic"
pose = { x = 2, z = 1 }
attributes = { channels = 2, upper_fov = 0, lower_fov = -1, horizontal_fov = 4, points_per_second = 400, range = 20 }
"#;
const NOT_SEEN: &str = "do not see the replayed vehicles";
const STAYS_OFF: &str = "--standin-collision-stays-off";

fn objects_hit(cloud: &Path) -> BTreeSet<u64> {
    const END: &[u8] = b"end_header\n";
    let bytes = fs::read(cloud).unwrap();
    let start = bytes.windows(END.len()).position(|window| window == END).unwrap() + END.len();
    let id = |point: &[u8]| u32::from_le_bytes(point[16..20].try_into().unwrap()).into();
    bytes[start..].chunks(24).map(id).collect()
}

#[tokio::test]
async fn a_car_that_joins_is_in_every_cloud_but_those_that_the_manifest_names() {
    for dialect in ["0.9.15", "0.9.16", "0.10.0", "dev", "ue5-dev"] {
        let (daemon, _) = set_up(dialect, &[], 2).await;
        fs::write(daemon.path("rig.toml"), RIG).unwrap();
        daemon
            .cli(&capture("out", &["--start", "0.5", "--duration", "1", "--rate", "10"]))
            .await
            .ok();
        let warnings = checked_folder(&daemon.path("out"))["doubts"].to_string();

        let (mut present, mut missed) = (Vec::new(), Vec::new());
        for (index, line) in json_lines(daemon.path("out/actors.jsonl")).iter().enumerate() {
            let actors = line["actors"].as_array().unwrap();
            let Some(car) = actors.iter().find(|it| it["recorded_id"] == SECOND_CAR) else {
                continue;
            };
            let hit = objects_hit(&daemon.path(&format!("out/top/{index:06}.ply")));
            present.push(index);
            missed.extend((!hit.contains(&car["id"].as_u64().unwrap())).then_some(index));
        }
        assert!(present.len() >= 4 && !warnings.contains(NOT_SEEN), "{dialect}: {warnings}");
        if ["0.9.16", "dev"].contains(&dialect) {
            assert!(missed.is_empty() && !warnings.contains("collision"), "{dialect}: {warnings}");
        } else {
            assert_eq!(missed, present[..1], "{dialect}");
            assert!(warnings.contains(&format!("collision: frames {}\"", missed[0])), "{warnings}");
        }
    }
}

#[tokio::test]
async fn where_restoring_does_not_help_the_capture_says_so_before_its_first_frame() {
    let (daemon, _) = set_up("0.9.15", &[STAYS_OFF], 2).await;
    fs::write(daemon.path("rig.toml"), RIG).unwrap();
    let ran = daemon.cli(&capture("out", &["--start", "1.2"])).await;
    assert_eq!(ran.err.matches(NOT_SEEN).count(), 1, "{ran:?}");
    assert!(checked_folder(&daemon.path("out"))["doubts"].to_string().contains(NOT_SEEN));

    // No file may have a byte, so not even the first frame is written.
    let mut command = crate::support::carlad_after("ulimit -f 0");
    let usual = daemon.command(&capture("none", &["--start", "1.2"]));
    command.args(usual.as_std().get_args()).current_dir(daemon.path(""));
    command.envs(usual.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
    crate::support::ran(&mut command).await.fails(1, NOT_SEEN);
}

#[tokio::test]
async fn a_play_restores_actors_as_they_appear_or_warns() {
    let (daemon, simulator) = set_up("0.10.0", &[], 600).await;
    let played = daemon.cli(&["replay", "play", "sim", "drive.log"]).await;
    assert!(!played.err.contains("collision"), "{played:?}");
    let client = simulator.client().await;
    until("rays hit the hero and the car that joins", async || {
        // Both cars keep to one line, and together are over 10 m long.
        let (ahead, back) = (Vec3::new(7000.0, 1.75, 0.5), Vec3::new(-1.0, 0.0, 0.0));
        let (from_ahead, from_behind) = tokio::join!(
            client.project_point(ahead, back, 8000.0),
            client.project_point(Vec3::new(-100.0, 1.75, 0.5), -back, 8000.0),
        );
        let span =
            from_ahead.unwrap().zip(from_behind.unwrap()).map(|(nose, tail)| nose.x - tail.x);
        span.is_some_and(|metres| metres > 10.0)
    })
    .await;

    let (daemon, _) = set_up("0.10.0", &[STAYS_OFF], 600).await;
    let played = daemon.cli(&["replay", "play", "sim", "drive.log", "--start", "2"]).await;
    assert!(played.err.contains(NOT_SEEN), "{played:?}");
}
