//! `carlad dataset` on sound and on damaged folders. The interop suite reads the exports.

use std::{
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::Path,
    process::Command,
};

use super::{RIG, capture, files::*, set_up, set_up_outside};
use crate::support::{Daemon, Ran, carlad_after, ran};

const FORMATS: [&str; 4] = ["nuscenes", "kitti", "coco", "yolo"];

/// A daemon whose folder has the dataset `a`, in which the second car is ahead of the camera.
async fn captured() -> Daemon {
    let (daemon, _) = set_up("0.9.16", &[], 4).await;
    daemon.cli(&capture("a", &["--labels", "--start=1", "--duration=1"])).await.ok();
    daemon
}

async fn dataset(daemon: &Daemon, line: &str) -> Ran {
    daemon.cli(&Vec::from_iter(["dataset"].into_iter().chain(line.split(' ')))).await
}

fn copy(daemon: &Daemon, to: &str) {
    assert!(
        Command::new("cp")
            .arg("-r")
            .args([daemon.path("a"), daemon.path(to)])
            .status()
            .unwrap()
            .success()
    );
}

fn replace(path: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(old), "{path:?} lacks {old}");
    fs::write(path, text.replacen(old, new, 1)).unwrap();
}

fn halve(path: &Path) {
    let data = fs::read(path).unwrap();
    fs::write(path, &data[..data.len() / 2]).unwrap();
}

#[tokio::test]
async fn check_counts_the_classes_and_names_each_kind_of_damage() {
    let daemon = captured().await;
    let report = dataset(&daemon, "check a --json").await.json().remove(0);
    assert_eq!([&report["frameCount"], &report["fileCount"]], ["20", "45"]);
    let cars = &report["classes"][0];
    assert_eq!(
        [&cars["name"], &cars["trackCount"], &cars["pictureLabelCount"]],
        ["car", "1", "20"]
    );

    const ONE_POINT: &str = r#""top":[{"track_id":3,"class":"car","points":1}"#;
    type Damage = fn(&Path);
    let cases: [(&str, Damage, &str); 10] = [
        ("front/000003.png", |path| fs::remove_file(path).unwrap(), "000003.png: No such file"),
        ("front/000003.png", halve, "000003.png is damaged"),
        ("front.masks/000003.png", halve, "masks/000003.png is damaged"),
        ("top/000004.ply", halve, "no whole PLY file"),
        ("actors.jsonl", halve, "actors.jsonl is damaged: "),
        (
            "labels.jsonl",
            |path| replace(path, r#""pixels":"#, r#""pixels":1"#),
            "frame 0 do not fit the mask",
        ),
        ("labels.jsonl", |path| replace(path, r#""top":["#, ONE_POINT), "do not fit the points"),
        (
            "labels.jsonl",
            |path| replace(path, r#""class":"car""#, r#""class":"bus""#),
            "the frame's objects",
        ),
        (
            "frames.jsonl",
            |path| replace(path, "front/000002", "../a/front/000002"),
            "outside itself",
        ),
        (
            "manifest.json",
            |path| replace(path, r#""count": 20"#, r#""count": 21"#),
            "counts 21 measurements",
        ),
    ];
    for (number, (file, damage, saying)) in cases.into_iter().enumerate() {
        copy(&daemon, &number.to_string());
        damage(&daemon.path(&format!("{number}/{file}")));
        let ran = dataset(&daemon, &format!("check {number} a")).await;
        assert!(
            ran.code == Some(1) && ran.out.contains(saying) && ran.out.contains("no faults"),
            "{ran:?}"
        );
    }
}

#[tokio::test]
async fn an_export_refuses_what_it_cannot_use_and_leaves_nothing() {
    let daemon = captured().await;
    daemon.cli(&capture("plain", &["--duration=0.5"])).await.ok();
    daemon.cli(&capture("bag.mcap", &["--duration=0.5"])).await.ok();
    copy(&daemon, "partial");
    replace(&daemon.path("partial/manifest.json"), r#""complete": true"#, r#""complete": false"#);
    copy(&daemon, "damaged");
    fs::remove_file(daemon.path("damaged/front/000012.png")).unwrap();
    for (folder, target) in [("linked", daemon.path("rig.toml")), ("endless", "/dev/zero".into())] {
        copy(&daemon, folder);
        let path = daemon.path(folder).join("front/000000.png");
        fs::remove_file(&path).and_then(|()| symlink(target, path)).unwrap();
    }
    for format in FORMATS {
        for (folders, saying) in [
            ("a plain", "plain has no labels; capture it again with --labels"),
            ("a partial", "run its capture again with --resume"),
            ("bag.mcap", "is a bag"),
            ("state", "has no manifest.json"),
            ("nowhere", "check the path"),
            ("a damaged", "000012.png"),
            ("linked", "000000.png is damaged"),
            ("endless", "no plain file"),
            ("a --camera=rear", r#"named "rear"; it has front"#),
        ] {
            dataset(&daemon, &format!("export {folders} --format={format} --out=out"))
                .await
                .fails(1, saying);
            assert!(!daemon.path("out").exists());
        }
        let mut limited = carlad_after("trap '' XFSZ; ulimit -f 0");
        limited.args(["dataset", "export", "a", "--out=out", "--format", format]);
        ran(limited.current_dir(&daemon.folder)).await.fails(1, "File too large");
        assert!(!daemon.path("out").exists());
    }
    dataset(&daemon, "export a --format=yolo --out=plain").await.fails(1, "not empty");
    fs::create_dir_all(daemon.path("killed/.carlad-partial/images")).unwrap();
    dataset(&daemon, "export a --format=yolo --out=killed").await.ok();
    assert_eq!(fs::read_dir(daemon.path("killed")).unwrap().count(), 3);
}

#[tokio::test]
async fn scenes_that_share_a_moment_share_a_split_and_pictures_are_linked() {
    let daemon = captured().await;
    daemon
        .cli(&capture("rain/a", &["--labels", "--start=1.5", "--duration=1", "--weather=WetNoon"]))
        .await
        .ok();
    daemon.cli(&capture("lå;ter", &["--labels", "--start=3", "--duration=1"])).await.ok();
    let splits = async |line: &str| {
        let result =
            dataset(&daemon, &format!("export {line} --format=yolo --json")).await.json().remove(0);
        let mut splits =
            ["trainScenes", "valScenes"].map(|key| result[key].to_string().replace('"', ""));
        splits.sort();
        (splits, result["valScenes"].to_string().replace('"', ""))
    };
    assert_eq!(splits("a rain/a lå;ter a --out=one").await.0, ["[a,a_2]", "[l__ter]"]);
    assert_eq!(splits("a lå;ter --val=rain/a --out=two").await.1, "[a_2]");
    assert!(
        dataset(&daemon, "export a rain/a --format=coco --out=three")
            .await
            .err
            .contains("nothing is left for validation")
    );
    let notes = dataset(&daemon, "export a --val=rain/a --format=kitti --out=four").await.err;
    assert!(notes.contains("a_2 is for validation, but shows moments that a has"), "{notes}");
    assert_eq!(notes.matches("capture with --whole-turns").count(), 1, "{notes}");
    let inode = |path| fs::metadata(daemon.path(path)).unwrap().ino();
    assert_eq!(inode("two/images/val/a_2.front.000007.png"), inode("rain/a/front/000007.png"));
}

#[tokio::test]
async fn motion_that_was_not_captured_is_not_made_up() {
    let (daemon, _outside) = set_up_outside().await;
    let radar =
        "[[sensors]]\nid = 'radar'\nblueprint = 'sensor.other.radar'\npose = { x = 3, z = 0.5 }";
    fs::write(daemon.path("rig.toml"), format!("{RIG}\n{radar}")).unwrap();
    daemon
        .cli(&capture("a", &["--server-path", "--labels", "--start=1", "--duration=1"]))
        .await
        .ok();
    let ran = dataset(&daemon, "export a --format=nuscenes --out=out").await;
    assert!(ran.code == Some(0) && ran.err.contains("a has no velocities"), "{ran:?}");
    let boxes = json(daemon.path("out/v1.0-carlad/sample_annotation.json"));
    assert_eq!(boxes[0]["attribute_tokens"], serde_json::json!([]));
    let file = fs::read_dir(daemon.path("out/samples/RADAR_FRONT")).unwrap().next().unwrap();
    let cloud = fs::read(file.unwrap().path()).unwrap();
    // The last point's four velocities, before its eight states and the end of the line.
    assert!(
        cloud[cloud.len() - 25..][..16]
            .as_chunks()
            .0
            .iter()
            .all(|it| f32::from_le_bytes(*it) == 0.0)
    );
}

#[tokio::test]
async fn a_folder_of_the_first_release_is_checked_and_previewed() {
    let daemon = captured().await;
    let only = |value: &mut serde_json::Value, keys: &str| {
        value.as_object_mut().unwrap().retain(|key, _| keys.split(' ').any(|kept| kept == key));
    };
    let mut manifest = json(daemon.path("a/manifest.json"));
    only(
        &mut manifest,
        "format format_version complete frame_count planned_frame_count sensors rate_hz first_frame_seconds recording map",
    );
    manifest["sensors"]
        .as_object_mut()
        .unwrap()
        .values_mut()
        .for_each(|it| only(it, "blueprint count"));
    fs::write(daemon.path("a/manifest.json"), manifest.to_string()).unwrap();
    let lines = json_lines(daemon.path("a/actors.jsonl")).into_iter().map(|mut line| {
        only(&mut line, "frame time actors");
        line["actors"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|it| only(it, "id recorded_id blueprint role pose box"));
        format!("{line}\n")
    });
    fs::write(daemon.path("a/actors.jsonl"), String::from_iter(lines)).unwrap();
    ["labels", "map_objects"]
        .into_iter()
        .for_each(|name| fs::remove_file(daemon.path(&format!("a/{name}.jsonl"))).unwrap());

    let report = dataset(&daemon, "check a --json").await.json().remove(0);
    assert_eq!(report["classes"], serde_json::json!([{ "name": "car", "trackCount": "1" }]));
    assert_eq!(report["warnings"], serde_json::json!(["it was captured without --labels"]));
    dataset(&daemon, "preview a --out=sheet.png").await.ok();
    let (width, pixels) = picture(daemon.path("sheet.png"));
    let is_box =
        |(index, pixel): &(usize, &[u8; 3])| **pixel == [255, 176, 32] && index / width < 700;
    let columns =
        Vec::from_iter(pixels.iter().enumerate().filter(is_box).map(|(index, _)| index % width));
    assert!(
        columns.iter().any(|x| *x < 960) && columns.iter().any(|x| *x > 960),
        "the car is in both views"
    );
    dataset(&daemon, "preview a --out=sheet.png --frame=20")
        .await
        .fails(1, "has no frame 20; it has 20");
    daemon.cli(&capture("a", &["--resume"])).await.fails(2, "another version of carlad made it");
}

#[tokio::test]
async fn jpeg_is_only_for_colour_and_both_kinds_of_png_hold_the_same() {
    let (daemon, _) = set_up("0.9.16", &[], 2).await;
    let depth = "[[sensors]]\nid = 'depth'\nblueprint = 'sensor.camera.depth'\nattributes = { image_size_x = 64, image_size_y = 48 }";
    fs::write(daemon.path("rig.toml"), format!("{RIG}\n{depth}")).unwrap();
    for (out, option) in [("jpeg", "--jpeg"), ("fast", "--png=fast"), ("small", "--png=small")] {
        daemon.cli(&capture(out, &[option, "--labels", "--duration=0.5"])).await.ok();
    }
    let [fast, small] = ["fast", "small"].map(|out| daemon.path(out).join("front/000001.png"));
    assert_eq!(picture(&fast), picture(&small));
    assert!(small.metadata().unwrap().len() < fast.metadata().unwrap().len());
    assert_eq!(
        picture(daemon.path("jpeg/depth/000001.png")),
        picture(daemon.path("fast/depth/000001.png"))
    );

    dataset(&daemon, "check jpeg").await.ok();
    dataset(&daemon, "export jpeg --format=kitti --out=kitti").await.ok();
    assert_eq!(picture(daemon.path("kitti/training/image_2/000000.png")).0, 65);
    halve(&daemon.path("jpeg/front/000001.jpg"));
    assert!(dataset(&daemon, "check jpeg").await.out.contains("000001.jpg is damaged"));
    daemon.cli(&capture("out.mcap", &["--jpeg"])).await.fails(2, "not for MCAP");
}
