//! What is refused before the world is touched, and the options.

use std::path::Path;

use carlad_api::v1::{self, ErrorReason::*, replay_actor::Match};
use carlad_standin::Stage;
use serde_json::json;

use super::{fixture::*, recording::*};
use crate::support::*;

in_every_dialect![
    a_refused_play_leaves_the_world_and_its_replay_alone,
    the_window_and_the_followed_actor_reach_the_simulator,
    any_build_plays_on_another_map,
    blueprints_spawn_as_themselves_or_not_at_all,
    the_replayers_lasting_settings_are_set_for_every_play,
    failure_text_becomes_an_error,
    an_actor_that_is_left_out_does_not_drag_a_live_one_with_its_id,
];

async fn a_refused_play_leaves_the_world_and_its_replay_alone(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let mut cut = TestRecording::drive().bytes(dialect);
    cut.truncate(cut.len() - 20);
    fixture.store_bytes("cut", cut).await;
    let other_width =
        if vector_width(dialect) == vector_width("0.10.0") { "0.9.16" } else { "0.10.0" };
    fixture.store_bytes("foreign", TestRecording::drive().bytes(other_width)).await;
    fixture.store("atlantis", &TestRecording::drive().on("Atlantis")).await;
    fixture.store("town03", &TestRecording::drive().on("Town03")).await;
    let running = fixture.play("drive", paused()).await;
    let changes = fixture.changes();

    type Change = fn(&mut v1::ReplayOptions);
    let cases: [(&str, Change, _, &str); 14] = [
        ("absent", |_| {}, RecordingNotFound, "absent"),
        ("cut", |_| {}, RecordingCutOff, "repair"),
        ("foreign", |_| {}, UnsupportedBySimulator, "the server reads"),
        ("atlantis", |_| {}, MapNotFound, "no map \"Atlantis\""),
        ("town03", |it| it.keep_scene = true, ReplayFailed, "cannot be kept"),
        ("drive", |it| it.map_override = "Twon03".into(), MapNotFound, "did you mean \"Town03\""),
        ("drive", |it| it.start_seconds = 4.0, InvalidRequest, "lasts 4.000 s"),
        ("drive", |it| it.start_seconds = -4.5, InvalidRequest, "outside the recording"),
        ("drive", |it| it.duration_seconds = -1.0, InvalidRequest, "the duration"),
        ("drive", |it| it.time_factor = Some(f64::NAN), InvalidRequest, "time factor"),
        ("drive", |it| it.follow = by_id(7), ActorNotFound, "no actor with the id 7"),
        ("drive", |it| it.follow = by_role("Hero"), ActorNotFound, "did you mean \"hero\""),
        ("drive", |it| (it.follow, it.ignore_hero) = (by_id(HERO), true), InvalidRequest, "both"),
        ("drive", |it| it.replay_weather = true, UnsupportedBySimulator, "weather"),
    ];
    for (recording, change, reason, saying) in cases {
        let mut options = paused();
        change(&mut options);
        if options.replay_weather && is_unreleased(dialect) {
            continue;
        }
        let message = refused(fixture.send(request(recording, options)).await, reason);
        assert!(message.contains(saying), "{message}");
    }
    refused(
        fixture.send(v1::PlayReplayRequest { source: None, ..request("", paused()) }).await,
        InvalidRequest,
    );
    assert_eq!((fixture.changes(), fixture.get().await), (changes, running));
}

#[tokio::test]
async fn an_unknown_build_is_refused_by_name() {
    let (fixture, _outside) = Fixture::attached(Daemon::start().await, "unknown").await;
    refused(fixture.send(request("drive", paused())).await, UnsupportedBySimulator);
    assert!(fixture.changes().is_empty());
    refused(fixture.stop(false).await, ReplayNotFound);
}

async fn the_window_and_the_followed_actor_reach_the_simulator(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let options = v1::ReplayOptions {
        start_seconds: -3.0,
        duration_seconds: 0.5,
        follow: by_role("hero"),
        replay_weather: is_unreleased(dialect),
        ..paused()
    };
    let replay = fixture.play("drive", options).await;
    assert_eq!((replay.total_seconds, replay.start_seconds, replay.end_seconds), (4.0, 1.0, 1.5));
    assert_eq!((replay.follow_id, replay.map.as_str()), (HERO, HOME));
    assert!(replay.summary.contains("Replaying from 1 s - 1.5 s (4 s) at 0.0x"), "{replay:?}");
    assert!(replay.warnings.is_empty() && replay.skipped_checks.is_empty(), "{replay:?}");
    let sent = fixture.arguments("replay_file").remove(0);
    assert_eq!(sent[1..4], [json!(1.0), json!(0.5), json!(HERO)]);
    assert_eq!(sent.get(5) == Some(&json!(true)), is_unreleased(dialect));

    let long = v1::ReplayOptions { start_seconds: 3.5, duration_seconds: 99.0, ..paused() };
    let replay = fixture.play("drive", long).await;
    assert!(replay.end_seconds == 4.0 && replay.summary.contains("3.5 s - 4 s"), "{replay:?}");
}

async fn any_build_plays_on_another_map(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.store("atlantis", &TestRecording::drive().on("Atlantis")).await;
    let options = v1::ReplayOptions { map_override: "town02".into(), ..paused() };
    assert_eq!(fixture.play("atlantis", options).await.map, town(dialect, "Town02"));
    let loaded = fixture.sim.client().await.map_info().await.unwrap().name;
    assert!(loaded.ends_with(&town(dialect, "/Town02")), "{loaded}");
    assert_eq!(fixture.spawned(), [HERO, TRUCK, 102, 103]);
}

async fn blueprints_spawn_as_themselves_or_not_at_all(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let mut recording = TestRecording::drive();
    recording.actors.push(test_actor(110, "static.prop.from_mars", "alien", 100.0));
    fixture.store("alien", &recording).await;
    let replay = fixture.play("alien", paused()).await;
    assert_eq!(
        replay.warnings,
        ["the server has no blueprint static.prop.from_mars; those actors are left out"]
    );
    assert_eq!(matches(&replay).last(), Some(&(110, 0, Match::Missing)));
    assert_eq!(fixture.spawned(), [HERO, TRUCK, 102, 103]);
    // A name is only a label. The size shows what was really spawned.
    let truck = fixture.sim.client().await.actors(&[TRUCK]).await.unwrap().remove(0);
    assert!((4.2..4.3).contains(&truck.bounding_box.extent.x), "{truck:?}");

    let copy = fixture.arguments("replay_file").remove(0).remove(0);
    let copy = Path::new(copy.as_str().unwrap());
    assert!(copy.exists());
    fixture.stop(true).await.unwrap();
    assert!(!copy.exists());
}

async fn the_replayers_lasting_settings_are_set_for_every_play(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let options = v1::ReplayOptions {
        ignore_hero: true,
        replay_sensors: true,
        replay_spectator: true,
        ..paused()
    };
    let replay = fixture.play("drive", options).await;
    assert!(replay.summary.contains("Ignoring Hero") && !replay.summary.contains("Spectator"));
    assert_eq!(fixture.spawned(), [TRUCK, 102, 103, 104]);
    assert_eq!(Vec::from_iter(replay.actors.iter().map(|actor| actor.live_id)), fixture.spawned());
    fixture.stop(false).await.unwrap();
    assert_eq!(fixture.arguments("set_replayer_time_factor").last().unwrap(), &[json!(1.0)]);

    let other = fixture.sim.client().await;
    other.set_replayer_time_factor(7.0).await.unwrap();
    other.set_replayer_ignore_hero(true).await.unwrap();
    other.set_replayer_ignore_spectator(false).await.unwrap();
    let summary = fixture.play("drive", v1::ReplayOptions::default()).await.summary;
    assert!(summary.ends_with("at 1.0x\nIgnoring Spectator camera\n"), "{summary}");
}

async fn failure_text_becomes_an_error(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.store("town03", &TestRecording::drive().on("Town03")).await;
    fixture.sim.hold(Stage::MapLoad).unwrap();
    let lose_the_file = async {
        until("the map loads", async || fixture.changes().contains(&"load_new_episode".into()))
            .await;
        std::fs::remove_dir_all(fixture.daemon.path("state/recordings/work")).unwrap();
        fixture.sim.release(Stage::MapLoad).unwrap();
    };
    let (outcome, ()) = tokio::join!(fixture.send(request("town03", paused())), lose_the_file);
    assert!(refused(outcome, ReplayFailed).contains("not found on server"));
}

async fn an_actor_that_is_left_out_does_not_drag_a_live_one_with_its_id(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let cone = fixture.spawn_outside("static.prop.trafficcone01").await;
    fixture
        .store(
            "alien",
            &TestRecording::of([test_actor(cone, "static.prop.from_mars", "alien", 100.0)]),
        )
        .await;
    let lease = fixture.clock_lease().await;
    fixture.play_under(&lease, "alien", at_speed(1.0)).await;
    fixture.step(&lease, 5).await;
    let list = v1::ListActorsRequest { server: "sim".into(), ..Default::default() };
    let actor =
        fixture.daemon.world().list_actors(list).await.unwrap().into_inner().actors.pop().unwrap();
    assert!(actor.id == cone && actor.pose.unwrap().location.unwrap().y < 0.0, "{actor:?}");
}
