//! A `[capture]` in place of a command. The suite `interop` renders real recordings.

use super::Project;
use crate::support::ran;

const RIG: &str = "[[sensors]]\nid = 'gnss'\nblueprint = 'sensor.other.gnss'\n";

async fn project() -> Project {
    let project = Project::with_file("");
    let record = ["run", "--standin", "--", "sh", "-c"];
    let script = r#""$0" recording record clip "$CARLAD_SERVER" drive.log --duration 0.5 &&
        "$0" recording download drive.log"#;
    let mut command = project.host.command(&record);
    ran(command.args([script, crate::support::CARLAD]).current_dir(&project.folder)).await.ok();
    project.write("rig.toml", RIG);
    project
}

fn file(keys: &str) -> String {
    format!(
        "[capture]\nrecording = 'drive.log'\nrig = 'rig.toml'\n{keys}\n[matrix]\nsky = ['ClearNoon', 'HardRainNight']"
    )
}

#[tokio::test]
async fn each_item_is_a_dataset_and_a_changed_rig_is_noticed() {
    let project = project().await;
    project.write(
        "batch.toml",
        &file("weather = '{sky}'\nrate = 10\nlabels = false\nsensor_timeout = 60"),
    );
    project.run("").await.ok();
    let manifest = project.read(&format!("{}/out/manifest.json", project.item("HardRainNight")));
    let manifest: serde_json::Value = serde_json::from_str(&manifest).unwrap();
    assert!(manifest["complete"] == true && manifest["rate_hz"] == 10.0, "{manifest}");
    assert_eq!(manifest["weather"]["precipitation"], 100.0);
    project.write("rig.toml", &RIG.replace("'gnss'", "'gps'"));
    project.run("").await.fails(2, "its rig file has changed");
}

#[tokio::test]
async fn a_mistake_names_its_key_before_anything_starts() {
    let project = project().await;
    project.write("torn.toml", "[[sensors]]\nid = 7");
    for (text, saying) in [
        (
            file("wether = '{sky}'"),
            "capture.wether: there is no such key; did you mean capture.weather?",
        ),
        (file("weather = '{sky}y'"), "capture.weather: "),
        (file("rate = '{sky}'"), "capture.rate: invalid value 'ClearNoon'"),
        (file("labels = 'yes'"), "capture.labels: "),
        (file("zstd = true"), "need --format mcap"),
        (file("out = 'x'"), "capture.out: a batch cannot have"),
        (file("").replace("drive.log", "{sky}.log"), "capture.recording: cannot use ClearNoon.log"),
        (file("").replace("drive.log", "rig.toml"), "capture.recording: cannot use rig.toml"),
        (file("").replace("rig.toml", "none.toml"), "capture.rig: cannot read none.toml"),
        (file("").replace("rig.toml", "torn.toml"), "cannot use the rig"),
    ] {
        project.write("batch.toml", &text);
        project.run("").await.fails(2, saying);
    }
    assert!(!project.path("out").exists());
}
