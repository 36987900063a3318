//! What a play does to whatever holds the scene.

use std::{os::unix::process::ExitStatusExt, process::Stdio};

use carlad_api::v1::{self, ErrorReason::*, lease::EndReason, replay::State};
use carlad_standin::Stage;
use carlad_wire::Settings;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::{fixture::*, recording::*};
use crate::support::*;

in_every_dialect![
    a_play_clears_the_traffic_and_frees_the_clock,
    playing_twice_gives_the_same_actors,
    a_play_removes_the_props_of_all_earlier_ones,
    keeping_the_scene_leaves_holders_clock_and_actors_alone,
    only_holder_scripts_of_this_server_are_interrupted_and_awaited,
    a_holder_that_ignores_sigint_is_named_and_never_killed,
    other_leases_on_sensors_and_the_clock_are_ended_and_told_why,
    anothers_exclusive_lease_refuses_every_change,
    a_play_outlives_its_caller_and_a_retry_finds_it,
    plays_on_one_server_go_one_at_a_time,
];

const CLEARED: [&str; 4] =
    [CAR, "walker.pedestrian.0016", "controller.ai.walker", "sensor.other.imu"];

/// Leaves the world as a killed script would. The connection must stay for `dev` to stay frozen.
async fn freeze(fixture: &Fixture) -> carlad_wire::Client {
    let client = fixture.sim.client().await;
    let frozen =
        Settings { synchronous_mode: true, fixed_delta_seconds: Some(0.1), ..Settings::default() };
    client.set_settings(&frozen).await.unwrap();
    client
}

/// Bash under Python's name, connected to a port. It waits until that closes.
async fn script(fixture: &Fixture, port: u16, prelude: &str, argv: &[&str]) -> Child {
    let text = format!("{prelude}\nexec 3<>/dev/tcp/127.0.0.1/{port}; echo up; read -u 3");
    std::fs::write(fixture.daemon.path(argv[0]), text).unwrap();
    // A shell's background job, as the test run may be, passes on an ignored SIGINT.
    let mut command = Command::new("env");
    command.args(["--default-signal=INT", "bash", "-c", r#"exec -a python3 bash "$@""#, "-"]);
    command.args(argv).current_dir(&fixture.daemon.folder).kill_on_drop(true);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    soon(BufReader::new(child.stdout.take().unwrap()).lines().next_line()).await.unwrap();
    child
}

async fn a_play_clears_the_traffic_and_frees_the_clock(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let fixtures = fixture.sim.live("");
    for blueprint in CLEARED {
        fixture.spawn_outside(blueprint).await;
    }
    let barrier = fixture.spawn_outside("static.prop.streetbarrier").await;
    let mut other = freeze(&fixture).await;
    // On ue4-dev, nobody can free a world from a client that is still there.
    if dialect == "dev" {
        other = fixture.sim.client().await;
    }
    let before = fixture.changes().len();

    fixture.play("drive", paused()).await;
    let mut changes = fixture.changes().split_off(before);
    // There, the settings are sent until frames are seen to run.
    changes.dedup_by(|next, last| dialect == "dev" && next == last && last.ends_with("settings"));
    assert_eq!(
        changes,
        [
            "stop_replayer",
            "set_episode_settings",
            "apply_batch",
            "set_replayer_time_factor",
            "replay_file"
        ]
    );
    assert_eq!(fixture.spawned(), [barrier, HERO, TRUCK, 102, 103]);
    assert_eq!(fixture.sim.live("")[..fixtures.len()], fixtures);
    assert_eq!(other.settings().await.unwrap(), Settings::default());
}

async fn playing_twice_gives_the_same_actors(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.store("town03", &TestRecording::drive().on("Town03")).await;
    fixture.play("town03", paused()).await;
    let (first, watch) = (fixture.sim.live(""), fixture.watch().await);
    fixture.play("town03", paused()).await;
    assert_eq!(fixture.sim.live(""), first);
    assert_eq!(fixture.arguments("load_new_episode").len(), 1);
    // Otherwise the first replay's late car would have been spawned.
    assert!(fixture.arguments("stop_replayer").iter().all(|args| args == &[json!(true)]));
    let replaced = last_of(watch).await;
    assert_eq!(
        (replaced.state(), &*replaced.state_detail),
        (State::Stopped, "another replay took its place")
    );
}

async fn a_play_removes_the_props_of_all_earlier_ones(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture
        .store(
            "barrier",
            &TestRecording::of([test_actor(200, "static.prop.streetbarrier", "", 0.0)]),
        )
        .await;
    fixture.store("car", &TestRecording::of([test_actor(300, CAR, "", 0.0)])).await;
    fixture.play("drive", paused()).await;
    fixture.stop(true).await.unwrap();
    fixture.play("barrier", keeping_the_scene()).await;
    assert_eq!(fixture.spawned(), [HERO, TRUCK, 102, 103, 200]);
    fixture.play("car", paused()).await;
    assert_eq!(fixture.spawned(), [300]);
}

async fn keeping_the_scene_leaves_holders_clock_and_actors_alone(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let mut holder =
        script(&fixture, fixture.sim.port, "", &["vehicles.py", "spawn", "--hold"]).await;
    let lease = fixture.clock_lease().await;
    fixture.attach_imu(&lease, None).await;
    fixture.spawn_outside(CAR).await;
    let before = fixture.spawned();

    let replay = fixture.play("drive", keeping_the_scene()).await;
    assert!(replay.warnings[0].contains("only when it is ticked"), "{replay:?}");
    assert_eq!(fixture.spawned(), [&before[..], &[HERO, TRUCK, 102, 103]].concat());
    assert!(fixture.sim.is_synchronous().await && holder.try_wait().unwrap().is_none());
    assert_eq!(fixture.step(&lease, 1).await.1.len(), 1);
    fixture.stop(false).await.unwrap();
    assert_eq!(fixture.spawned(), before);
}

async fn only_holder_scripts_of_this_server_are_interrupted_and_awaited(dialect: &'static str) {
    let config = "[replay]\nholders = ['traffic.py --loop']\nholder_grace_seconds = 80";
    let (fixture, _outside) = Fixture::attached(Daemon::with_config(config).await, dialect).await;
    let another_server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (ours, theirs) = (fixture.sim.port, another_server.local_addr().unwrap().port());
    let tidy = "trap 'sleep 0.3; touch tidied; exit' INT";
    let _slow = script(&fixture, ours, tidy, &["vehicles.py", "spawn", "-n", "5", "--hold"]).await;
    let mut added = script(&fixture, ours, "", &["traffic.py", "--loop"]).await;
    let spared = [
        script(&fixture, theirs, "", &["walkers.py", "spawn", "--hold"]).await,
        script(&fixture, ours, "", &["sensors.py", "spawn"]).await,
        script(&fixture, ours, "", &["run.sh", "python3 vehicles.py spawn --hold"]).await,
    ];

    assert_eq!(fixture.play("drive", paused()).await.warnings, [""; 0]);
    assert!(fixture.daemon.path("tidied").exists());
    assert_eq!(soon(added.wait()).await.unwrap().signal(), Some(2));
    for mut child in spared {
        assert_eq!(child.try_wait().unwrap(), None);
    }
}

async fn a_holder_that_ignores_sigint_is_named_and_never_killed(dialect: &'static str) {
    let daemon = Daemon::with_config("[replay]\nholder_grace_seconds = 0.1").await;
    let (fixture, _outside) = Fixture::attached(daemon, dialect).await;
    let mut deaf =
        script(&fixture, fixture.sim.port, "trap '' INT", &["walkers.py", "spawn", "--hold"]).await;
    let warnings = fixture.play("drive", paused()).await.warnings;
    assert!(
        warnings[0].contains(&format!("pid {} did not end", deaf.id().unwrap())),
        "{warnings:?}"
    );
    assert_eq!(deaf.try_wait().unwrap(), None);
}

async fn other_leases_on_sensors_and_the_clock_are_ended_and_told_why(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let (sensing, idle) = (fixture.daemon.lease("sim").await, fixture.daemon.lease("sim").await);
    fixture.attach_imu(&sensing, None).await;
    let ticking = fixture.clock_lease().await;
    fixture.play("drive", paused()).await;
    for name in [sensing, ticking] {
        let lease = fixture.daemon.lease_ended(&name).await;
        assert_eq!(lease.end_reason(), EndReason::Preempted);
        assert_eq!(lease.end_detail, "a replay of recordings/drive took the scene");
    }
    assert!(!fixture.sim.is_synchronous().await);
    assert_eq!(fixture.daemon.release(&idle).await.end_reason(), EndReason::Released);
}

async fn anothers_exclusive_lease_refuses_every_change(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let lease = fixture.daemon.try_lease("sim", true).await.unwrap().name;
    assert!(refused(fixture.send(request("drive", paused())).await, ServerLeased).contains(&lease));
    assert!(fixture.changes().is_empty());
    fixture.play_under(&lease, "drive", paused()).await;
    refused(fixture.speed(1.0).await, ServerLeased);
    refused(fixture.stop(false).await, ServerLeased);
    assert_eq!(fixture.get().await.state(), State::Paused);
}

async fn a_play_outlives_its_caller_and_a_retry_finds_it(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.store("town03", &TestRecording::drive().on("Town03")).await;
    let play = v1::PlayReplayRequest { request_id: "once".into(), ..request("town03", paused()) };
    fixture.sim.hold(Stage::MapLoad).unwrap();
    tokio::select! {
        outcome = fixture.send(play.clone()) => panic!("{outcome:?}"),
        () = until("the map loads", async || !fixture.arguments("load_new_episode").is_empty()) => {}
    }
    fixture.sim.release(Stage::MapLoad).unwrap();
    until("it plays", async || !fixture.arguments("replay_file").is_empty()).await;
    let retried = fixture.send(play.clone()).await.unwrap();
    fixture.play("town03", paused()).await;
    assert_eq!(fixture.send(play).await.unwrap().uid, retried.uid);
    assert_eq!(fixture.arguments("replay_file").len(), 2);
}

async fn plays_on_one_server_go_one_at_a_time(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    futures::future::join_all((0..4).map(|_| fixture.play("drive", paused()))).await;
    assert_eq!(fixture.spawned(), [HERO, TRUCK, 102, 103]);
    fixture.stop(false).await.unwrap();
    assert!(fixture.spawned().is_empty());
}
