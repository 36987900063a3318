//! `carlad recording`.

use std::process::Stdio;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use prost_reflect::{DescriptorPool, DynamicMessage};
use serde_json::Value;
use tempfile::TempDir;

use super::{recorder::frames_written, *};

fn folder_with(name: &str, bytes: &[u8]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    folder
}

/// Runs `carlad recording` with the words of `line`, and no daemon.
async fn local(folder: &TempDir, line: &str) -> Ran {
    ran(carlad().arg("recording").args(line.split(' ')).current_dir(folder)).await
}

fn as_json<M: prost::Name>(messages: &[M]) -> Vec<Value> {
    let pool = DescriptorPool::decode(carlad_api::DESCRIPTORS).unwrap();
    let descriptor = pool.get_message_by_name(&M::full_name()).unwrap();
    let convert = |message: &M| {
        let message = DynamicMessage::decode(descriptor.clone(), &*message.encode_to_vec());
        serde_json::from_str(&serde_json::to_string(&message.unwrap()).unwrap()).unwrap()
    };
    assert!(!messages.is_empty());
    messages.iter().map(convert).collect()
}

#[tokio::test]
async fn queries_print_what_the_service_sends() {
    let (daemon, folder) = (Daemon::start().await, folder_with("a.log", &drive(20)));
    let name = upload(&daemon, "a", &drive(20)).await.unwrap().name;
    let printed = async |line: &str| local(&folder, &format!("{line} a.log --json")).await.json();

    assert_eq!(printed("info").await, as_json(&[info(&daemon, &name).await.unwrap()]));
    let asked = v1::QueryActorsRequest { name: name.clone() };
    assert_eq!(printed("actors").await, as_json(&lives(&daemon, asked).await.unwrap()));
    let second = v1::query_collisions_request::Party::Walker.into();
    let asked = v1::QueryCollisionsRequest { name: name.clone(), first: 0, second };
    let hits = collisions(&daemon, asked).await.unwrap();
    assert_eq!(printed("collisions --second w").await, as_json(&hits));
    let kinds = vec![v1::recorded_actor::Kind::Walker.into()];
    let filter = Some(v1::RecordedActorFilter { kinds, ..Default::default() });
    let asked = v1::QuerySelectedActorsRequest { name: name.clone(), filter: filter.clone() };
    let walkers = selected_lives(&daemon, asked).await.unwrap();
    assert_eq!(Vec::from_iter(walkers.iter().map(|life| id_of(&life.actor))), [WALKER]);
    assert_eq!(printed("actors --kind walker,sensor").await, as_json(&walkers));
    let (min_seconds, min_metres) = (Some(0.5), None);
    let asked = v1::QueryBlockedRequest { name: name.clone(), filter, min_seconds, min_metres };
    let spells = spells(&daemon, asked).await.unwrap();
    assert_eq!(printed("blocked --min-time 0.5 --kind walker").await, as_json(&spells));
    let asked = v1::QueryTrajectoriesRequest { name, start_seconds: 1.0, ..Default::default() };
    let track = samples(&daemon, asked).await.unwrap();
    assert_eq!(printed("trajectory --start 1").await, as_json(&track));
}

#[tokio::test]
async fn queries_print_tables_csv_and_pictures() {
    let folder = folder_with("a.log", &drive(20));
    assert_eq!(
        local(&folder, "collisions a.log").await.ok(),
        "TIME    FRAME  ACTOR                          HIT                       AT\n\
         0.30 s  4      7 vehicle.tesla.model3 (hero)  9 walker.pedestrian.0001  4.0, 0.0, 0.0 m\n\
         0.70 s  8      7 vehicle.tesla.model3 (hero)  scenery                   8.0, 0.0, 0.0 m\n"
    );
    let csv = local(&folder, "trajectory a.log --actor hero --actor 8 --end 0").await.ok();
    assert_eq!(
        csv.lines().skip(1).collect::<Vec<_>>(),
        [
            "1,0.000000,7,vehicle,vehicle.tesla.model3,hero,1.0000,0.0000,0.0000,0.0000,0.0000,0.0000",
            "1,0.000000,8,vehicle,vehicle.audi.tt,'=parked,5.0000,4.0000,0.0000,0.0000,0.0000,0.0000"
        ]
    );
    assert_eq!(local(&folder, "plot a.log").await.ok(), "wrote a.png\n");
    assert!(fs::read(folder.path().join("a.png")).unwrap().starts_with(b"\x89PNG"));
    assert_eq!(local(&folder, "plot a.log --out b.SVG --json").await.json()[0]["path"], "b.SVG");
    assert!(fs::read_to_string(folder.path().join("b.SVG")).unwrap().contains("Town03"));

    write_town(folder.path(), "Town03");
    local(&folder, "plot a.log -o c.svg --roads Town03.xodr --start 1 --color-by actor").await.ok();
    let picture = fs::read_to_string(folder.path().join("c.svg")).unwrap();
    assert!(picture.contains("pavement") && picture.contains("1.0 to 1.9 s of 1.9 s"));
    assert!(!picture.contains("m/s"));
}

#[tokio::test]
async fn a_cut_off_file_warns_and_is_repaired_into_a_copy() {
    let folder = folder_with("a.log", &cut_off(drive(20)));
    for query in ["info", "actors", "collisions", "blocked", "trajectory", "plot"] {
        local(&folder, &format!("{query} a.log"))
            .await
            .fails(0, "warning: a.log: the recording is cut");
    }
    local(&folder, "repair a.log --out a.log").await.fails(2, "a.log exists");
    assert!(local(&folder, "repair a.log").await.ok().contains("19 frames"));
    assert_eq!(local(&folder, "repair a.log -o b.log --json").await.json()[0]["frameCount"], "19");
    assert!(fs::read(folder.path().join("a.repaired.log")).unwrap() == drive(19));
    assert!(fs::read(folder.path().join("a.log")).unwrap() == cut_off(drive(20)));
}

#[tokio::test]
async fn bad_input_is_named_and_writes_nothing() {
    let folder = folder_with("notes.txt", b"not a recording at all");
    fs::write(folder.path().join("a.log"), drive(2)).unwrap();
    for command in ["info", "trajectory", "plot", "repair", "upload"] {
        let run = async |file| local(&folder, &format!("{command} {file}")).await;
        run("notes.txt").await.fails(1, "notes.txt: not a CARLA recording");
        let advised = "missing.log: No such file or directory (os error 2); check the path";
        run("missing.log").await.fails(1, advised);
        run(".").await.fails(1, "is a folder");
    }
    local(&folder, "plot a.log --actor heor").await.fails(1, "role \"heor\"");
    local(&folder, "plot a.log --out a.log").await.fails(2, ".png or .svg");
    local(&folder, "plot a.log --start 9").await.fails(2, "within the recording");
    local(&folder, "plot a.log --roads notes.txt")
        .await
        .fails(1, "roads in notes.txt: not an OpenDRIVE");
    local(&folder, "plot a.log --roads missing.xodr").await.fails(1, "missing.xodr: No such file");
    local(&folder, "actors a.log --kind car").await.fails(2, "use one of");
    local(&folder, "blocked a.log --min-time -1").await.fails(2, "0 s or more");
    local(&folder, "collisions a.log --first car").await.fails(2, "use one of");
    assert_eq!(entries(folder.path().into()).len(), 2);
}

#[tokio::test]
async fn a_file_goes_into_the_store_and_comes_back() {
    let daemon = Daemon::start().await;
    let run = async |words: &[&str]| daemon.cli(&[&["recording"], words].concat()).await;
    let (file, name) = ("my drive (é).log", "recordings/my_drive____.log");
    fs::write(daemon.path(file), drive(7_000)).unwrap();
    for _ in 0..2 {
        assert_eq!(run(&["upload", file]).await.ok().trim(), name);
    }
    assert_eq!(run(&["list", "--json"]).await.json()[0]["sha256"], sha256(&drive(7_000)));

    fs::write(daemon.path("copy"), "precious").unwrap();
    run(&["download", name, "--out", "copy"]).await.fails(1, "--force");
    run(&["download", name, "--out", "copy", "--force"]).await.ok();
    run(&["download", name, "--out", "copy"]).await.ok();
    assert!(fs::read(daemon.path("copy")).unwrap() == drive(7_000));

    fs::write(daemon.path(file), drive(7_001)).unwrap();
    run(&["upload", file]).await.fails(1, "use another name");
    assert_eq!(run(&["delete", name, "--json"]).await.ok(), "{}\n");
    run(&["download", name]).await.fails(1, "no recording");
}

#[tokio::test]
async fn record_starts_stops_and_clips() {
    let (daemon, _) = Daemon::with_standin("0.9.16", &[]).await;
    let record = |words: &[&str]| daemon.command(&[&["recording", "record"], words].concat());
    let run = async |words: &[&str]| ran(&mut record(words)).await.ok();
    assert_eq!(run(&["start", "sim", "a"]).await, "recording to recordings/a\n");
    frames_written(&daemon).await;
    assert!(run(&["stop", "sim"]).await.starts_with("saved recordings/a: "));
    assert!(
        run(&["clip", "sim", "b", "--duration", "0.2"]).await.starts_with("saved recordings/b")
    );

    let clip = record(&["clip", "sim", "c"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let mut clip = clip.unwrap();
    until("it records", async || run(&["status", "sim"]).await.contains("to recordings/c")).await;
    frames_written(&daemon).await;
    kill(Pid::from_raw(clip.id().unwrap() as i32), Signal::SIGINT).unwrap();
    assert!(soon(clip.wait()).await.unwrap().success());
    assert_eq!(listed(&daemon).await, ["recordings/a", "recordings/b", "recordings/c"]);
}

#[tokio::test]
async fn advice_follows_the_kind_of_an_error_and_not_its_words() {
    let name = "No such file or directory (os error 2)";
    let folder = folder_with(name, b"not a recording at all");
    let run = async |args: &[&str]| ran(carlad().args(args).current_dir(&folder)).await;
    let other = run(&["recording", "info", name]).await;
    assert!(!other.err.contains("check the path"), "{other:?}");
    other.fails(1, "not a CARLA recording");
    for args in [
        &["demo", "missing"][..],
        &["detect", "missing"],
        &["serve", "--config", "missing"],
        &["serve", "--token-file", "missing", "--listen", "127.0.0.1:0", "--state-dir", "state"],
        &["sensor", "stream", "sim", "--rig", "missing"],
    ] {
        let missing = run(args).await;
        assert!(missing.err.contains("(os error 2); check the path"), "{missing:?}");
    }
}
