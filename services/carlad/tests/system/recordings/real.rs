//! Recordings that real servers wrote, through gRPC, against what an independent parser found.

use serde_json::{Value, json};

use super::*;

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: &Value) {
    assert!((found - expected.as_f64().unwrap()).abs() < 1e-5, "{found} is not {expected}");
}

#[tokio::test]
#[cfg_attr(not(real_recordings), ignore = "needs CARLAD_REAL_RECORDINGS")]
async fn every_query_agrees_with_the_expected_values() {
    let daemon = Daemon::start().await;
    let read = |name| fs::read(real_recording(name)).unwrap();
    let expected: Value = serde_json::from_slice(&read("expected.json")).unwrap();
    let files = expected["files"].as_object().unwrap();
    assert!(files.len() >= 4);
    for (name, expected) in files {
        let stored = upload(&daemon, name, &read(name)).await.unwrap();
        assert_eq!(expected["sha256"], stored.sha256);
        check_summary(&daemon, name, expected).await;
        check_collisions(&daemon, name, list(&expected["collisions"])).await;
        check_blocked(&daemon, name, &expected["blocked"]["corrected"]).await;
        for track in list(&expected["tracks"]) {
            check_track(&daemon, name, track).await;
        }
    }
}

#[test]
#[cfg_attr(not(real_recordings), ignore = "needs CARLAD_REAL_RECORDINGS")]
fn every_recorded_vehicle_and_walker_is_a_known_model() {
    let paths = fs::read_dir(real_recording("")).unwrap().map(|entry| entry.unwrap().path());
    let mut ids = Vec::new();
    for path in paths.filter(|path| path.extension().is_some_and(|end| end == "log")) {
        let actors = carlad_recording::actors(carlad_recording::Reader::open(&path).unwrap());
        let spawns = actors.unwrap().rows.into_iter().map(|actor| actor.spawn);
        let models = spawns.filter(|it| matches!(it.kind, ActorKind::Vehicle | ActorKind::Walker));
        ids.extend(models.map(|spawn| spawn.blueprint.clone()));
    }
    assert!(!ids.is_empty());
    ids.retain(|id| carlad_wire::models::model(id).is_none());
    assert_eq!(ids, [""; 0]);
}

async fn check_summary(daemon: &Daemon, name: &str, expected: &Value) {
    let info = info(daemon, name).await.unwrap();
    assert_eq!(
        json!([
            info.map,
            info.record_time.unwrap().to_string(),
            info.frame_count,
            info.actor_counts
        ]),
        Value::from_iter(
            ["map", "date_utc", "frames", "actors_created_by_type"]
                .map(|key| expected[key].clone())
        )
    );
    assert_near(info.duration_seconds, &expected["duration"]);

    let lives = lives(daemon, v1::QueryActorsRequest { name: name.into() }).await.unwrap();
    let actors = lives.iter().flat_map(|life| &life.actor);
    let heroes = actors.filter(|actor| actor.role == "hero").map(|actor| actor.id);
    assert_eq!(expected["hero_ids"], heroes.collect::<Value>());
    assert_eq!(expected["actors_created"], lives.len());
    assert_eq!(
        expected["actors_destroyed"],
        lives.iter().flat_map(|at| at.destroyed_seconds).count()
    );
}

async fn check_collisions(daemon: &Daemon, name: &str, expected: &[Value]) {
    let asked = v1::QueryCollisionsRequest { name: name.into(), ..Default::default() };
    let hits = collisions(daemon, asked).await.unwrap();
    assert_eq!(hits.len(), expected.len());
    for (hit, row) in hits.iter().zip(expected) {
        let actor = hit.actor.as_ref().unwrap();
        assert_eq!(
            json!([hit.frame, actor.id, actor.blueprint, id_of(&hit.other)]),
            json!([row["frame"], row["id1"], row["blueprint1"], row["id2"]])
        );
        assert_near(hit.time_seconds, &row["time"]);
    }
}

async fn check_blocked(daemon: &Daemon, name: &str, expected: &Value) {
    let (min_seconds, min_metres) = (Some(3.0), Some(0.1));
    let mut asked =
        v1::QueryBlockedRequest { name: name.into(), filter: None, min_seconds, min_metres };
    let (found, rows) =
        (spells(daemon, asked.clone()).await.unwrap(), &expected["vehicles_and_walkers"]);
    assert_eq!(found.len(), list(rows).len());
    for (spell, row) in found.iter().zip(list(rows)) {
        assert_eq!(row["id"], id_of(&spell.actor));
        assert_near(spell.start_seconds, &row["start"]);
        assert_near(spell.duration_seconds, &row["duration"]);
    }
    asked.filter = Some(v1::RecordedActorFilter { kinds: (1..=6).collect(), ..Default::default() });
    assert_eq!(expected["rows"], spells(daemon, asked).await.unwrap().len());
}

async fn check_track(daemon: &Daemon, name: &str, expected: &Value) {
    let ids = vec![expected["id"].as_u64().unwrap() as u32];
    let filter = Some(v1::RecordedActorFilter { ids, ..Default::default() });
    let asked = v1::QueryTrajectoriesRequest { name: name.into(), filter, ..Default::default() };
    let track = samples(daemon, asked).await.unwrap();
    assert_eq!(expected["positions"], track.len());
    for row in list(&expected["samples"]) {
        let pose = track.iter().find(|at| row["frame"] == at.frame).unwrap().pose.unwrap();
        let (v1::Vector3 { x, y, z }, turn) = (pose.location.unwrap(), pose.rotation.unwrap());
        for (axis, (metres, degrees)) in
            [(x, turn.roll), (y, turn.pitch), (z, turn.yaw)].into_iter().enumerate()
        {
            assert_near(metres * 100.0, &row["location_cm"][axis]);
            assert_near(degrees, &row["roll_pitch_yaw_deg"][axis]);
        }
    }
}

#[tokio::test]
#[cfg_attr(not(real_recordings), ignore = "needs CARLAD_REAL_RECORDINGS")]
async fn info_shows_the_step_and_whether_it_varies() {
    for (name, step) in [
        ("v0.9.15-town03-collision.log", "0.0333 s (30.0 Hz), fixed"),
        ("v0.9.10-town01-lane-center.log", "0.0345 s (29.0 Hz), varies from 0.0083 to 0.4000 s"),
    ] {
        let said = ran(carlad().args(["recording", "info"]).arg(real_recording(name))).await.ok();
        assert!(said.contains(step), "{said}");
    }
}

#[tokio::test]
#[cfg_attr(
    not(all(real_recordings, real_maps)),
    ignore = "needs CARLAD_REAL_RECORDINGS and CARLAD_REAL_MAPS"
)]
async fn a_real_drive_is_plotted_on_its_town_in_a_small_file() {
    let folder = tempfile::tempdir().unwrap();
    let town = PathBuf::from(std::env::var_os("CARLAD_REAL_MAPS").unwrap()).join("Town01.xodr");
    let mut plot = carlad();
    plot.args(["recording", "plot", "--out", "a.svg", "--roads"]).arg(town).current_dir(&folder);
    ran(plot.arg(real_recording("v0.9.10-town01-lane-center.log"))).await.ok();
    let picture = fs::read_to_string(folder.path().join("a.svg")).unwrap();
    assert!(picture.contains(">pavement<") && !picture.contains("not shown"));
    assert!(picture.len() < 200_000, "{}", picture.len());
}
