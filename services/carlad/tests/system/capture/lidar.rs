//! Whole turns of a lidar, and the noise that a capture adds.

use std::fs;

use super::{HERO_SPEED, capture, files::*, set_up};

fn rig(attributes: &str) -> String {
    format!(
        "parent = 'hero'\n[[sensors]]\nid = 'top'\nblueprint = 'sensor.lidar.ray_cast'\npose = {{ z = 2.5 }}\n\
         attributes = {{ channels = 2, upper_fov = -10, lower_fov = -12, range = 50, {attributes} }}"
    )
}

const NO_NOISE: &str = "dropoff_general_rate = 0, dropoff_zero_intensity = 0";

#[tokio::test]
async fn a_whole_turn_has_each_direction_once_and_each_parts_pose() {
    let (daemon, _) = set_up("0.9.16", &[], 2).await;
    // 360 rays for each channel in a turn, which takes 2, 2.5, 4, 1.25 and 0.67 steps.
    for (turns, parts) in [(10, 2), (8, 3), (5, 4), (16, 2), (30, 1)] {
        let attributes = format!(
            "{NO_NOISE}, rotation_frequency = {turns}, points_per_second = {}",
            720 * turns
        );
        fs::write(daemon.path("rig.toml"), rig(&attributes)).unwrap();
        let out = format!("at-{turns}");
        let ran = daemon.cli(&capture(&out, &["--whole-turns", "--duration=0.9"])).await;
        assert!(ran.code == Some(0) && !ran.err.contains("of a turn"), "{ran:?}");

        let frames = json_lines(daemon.path(&out).join("frames.jsonl"));
        for (index, frame) in frames.iter().enumerate() {
            let top = &frame["sensors"]["top"];
            assert_eq!(
                top["channel_point_counts"],
                serde_json::json!([360, 360]),
                "{turns} {index}"
            );
            let cloud = points(daemon.path(&out).join(top["file"].as_str().unwrap()));
            let (x, mut directions) = (number(&top["pose"]["location"]["x"]), Vec::new());
            let mut only = top.clone();
            only["time"] = frame["time"].clone();
            let (mut rest, all) =
                (cloud.iter(), top["parts"].as_array().cloned().unwrap_or(vec![only]));
            assert_eq!(all.len(), parts);
            for part in all {
                let own_x = number(&part["pose"]["location"]["x"]);
                assert!((own_x - HERO_SPEED * number(&part["time"])).abs() < 1e-3, "{part}");
                // From where the lidar was then, each point is on the ground at the channel's angle.
                for [ahead, right, ..] in
                    rest.by_ref().take(number(&part["channel_point_counts"][0]) as usize)
                {
                    let ahead = ahead + (x - own_x) as f32;
                    assert!((ahead.hypot(*right) - 2.5 / 10f32.to_radians().tan()).abs() < 0.01);
                    directions
                        .push(right.atan2(ahead).to_degrees().round().rem_euclid(360.0) as u32);
                }
            }
            directions.sort_unstable();
            assert_eq!(directions, Vec::from_iter(0..360), "{turns} {index}");
        }
    }
}

#[tokio::test]
async fn a_plain_lidar_has_the_angle_that_carla_tells_only_of_a_semantic_one() {
    let (daemon, _) = set_up("0.9.16", &[], 2).await;
    for turns in [7, 30] {
        let plain = rig(&format!("rotation_frequency = {turns}"));
        let twin = plain.replace("parent = 'hero'", "").replace("'top'", "'twin'");
        let both = plain + &twin.replace("ray_cast", "ray_cast_semantic");
        fs::write(daemon.path("rig.toml"), both).unwrap();
        daemon.cli(&capture(&turns.to_string(), &["--duration=0.5"])).await.ok();
        let frames = json_lines(daemon.path(&format!("{turns}/frames.jsonl")));
        let angle = |id: &str, at: usize| number(&frames[at]["sensors"][id]["horizontal_angle"]);
        for at in 0..frames.len() {
            let [top, twin] = ["top", "twin"].map(|id| angle(id, at).to_radians());
            assert!((top - twin).cos() > 0.9999, "{turns} {at}: {top} {twin}");
        }
    }
}

#[tokio::test]
async fn points_are_dropped_and_moved_as_the_attributes_say() {
    let (daemon, _) = set_up("0.9.16", &[], 2).await;
    let attributes = "rotation_frequency = 20, points_per_second = 200000, dropoff_general_rate = 0.3, noise_stddev = 0.05";
    fs::write(daemon.path("rig.toml"), rig(attributes)).unwrap();
    daemon.cli(&capture("out", &["--duration=0.5"])).await.ok();
    let clouds =
        ["000000", "000001"].map(|frame| points(daemon.path(&format!("out/top/{frame}.ply"))));
    assert_ne!(clouds[0], clouds[1]);
    assert!((6800..7200).contains(&clouds[0].len()), "{}", clouds[0].len());
    let errors = clouds[0].iter().map(|[x, y, z, _]| x.hypot(*y).hypot(*z) * (1.0 + 2.5 / z));
    let deviation =
        (errors.map(|error| error * error).sum::<f32>() / clouds[0].len() as f32).sqrt();
    assert!((deviation - 0.05).abs() < 0.003, "{deviation}");
}

#[tokio::test]
async fn a_lidar_that_never_completes_a_turn_is_refused() {
    let (daemon, simulator) = set_up("0.9.16", &[], 2).await;
    fs::write(daemon.path("rig.toml"), rig("rotation_frequency = 0")).unwrap();
    let plays = || simulator.calls().iter().filter(|call| *call == "replay_file").count();
    let before = plays();
    daemon.cli(&capture("out", &["--whole-turns"])).await.fails(1, "raise its rotation_frequency");
    assert_eq!(plays(), before);
}
