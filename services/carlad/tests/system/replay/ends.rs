//! Ends that nobody asked for.

use carlad_api::v1::{self, replay::State, start_recorder_request::Target};
use nix::sys::signal::Signal;

use super::{fixture::*, matching::twins, recording::*};
use crate::support::*;

in_every_dialect![
    a_crash_fails_the_replay_with_its_cause,
    a_stop_of_the_server_fails_the_replay,
    a_map_change_fails_the_replay_and_spares_the_next_world,
    the_replay_outlasts_garbage_on_its_connections,
    world_states_that_stay_unreadable_fail_the_replay,
    a_map_change_shows_in_an_unticked_world_too,
    a_recorder_and_a_replay_each_end_the_other,
    the_next_daemon_can_stop_a_replay_that_went_on_without_it,
    a_leased_replay_does_not_outlive_its_daemon,
];

#[track_caller]
fn assert_failed(replay: v1::Replay, saying: &str) {
    assert!(replay.state() == State::Failed && replay.state_detail.contains(saying), "{replay:?}");
}

async fn a_crash_fails_the_replay_with_its_cause(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.play("drive", paused()).await;
    let watch = fixture.watch().await;
    fixture.sim.crash("Signal 11 caught.", 139).unwrap();
    let server = fixture.daemon.server_in("sim", v1::server::State::Failed).await;
    assert_failed(last_of(watch).await, &server.diagnosis.unwrap().summary);
    assert_eq!(fixture.stop(false).await.unwrap().state(), State::Failed);
}

async fn a_stop_of_the_server_fails_the_replay(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.play("drive", paused()).await;
    fixture.daemon.stop_server("sim").await;
    assert_failed(last_of(fixture.watch().await).await, "stopped");
    fixture.daemon.start_server("sim", standin(dialect)).await.unwrap();
    assert_eq!(fixture.play("drive", paused()).await.generation, 2);
}

async fn a_map_change_fails_the_replay_and_spares_the_next_world(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let recording = TestRecording::of([test_actor(15, CAR, "hero", 40.0)]);
    fixture.store("car", &recording).await;
    fixture.play("car", paused()).await;
    let other = fixture.sim.client().await;
    other.load_episode("Town02_Opt", true, u16::MAX).await.unwrap();
    assert_failed(last_of(fixture.watch().await).await, "replaced its world with Town02_Opt");

    // The same id and blueprint, but of a later episode.
    let file = fixture.daemon.path("car.log");
    std::fs::write(&file, recording.on("Town02_Opt").bytes(dialect)).unwrap();
    other.replay(file.to_str().unwrap(), &Default::default()).await.unwrap();
    fixture.stop(false).await.unwrap();
    assert_eq!(fixture.spawned(), [15]);
}

async fn the_replay_outlasts_garbage_on_its_connections(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.play("drive", paused()).await;
    // A length that promises far more than will come, and then bytes that are no frame.
    for garbage in [&[0, 0, 0, 1][..], &[2, 0, 0, 0, 7, 7]] {
        fixture.sim.rubbish_on_stream(1, garbage).unwrap();
    }
    fixture.sim.rubbish_on_rpc(&[0xc1]).unwrap();
    until("the speed is set", async || fixture.speed(20.0).await.is_ok()).await;
    fixture.completed().await;
    fixture.stop(false).await.unwrap();
    assert!(fixture.spawned().is_empty());
}

async fn world_states_that_stay_unreadable_fail_the_replay(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.play("drive", paused()).await;
    until("it fails", async || {
        fixture.sim.rubbish_on_stream(1, &[2, 0, 0, 0, 7, 7]).unwrap();
        fixture.get().await.state() == State::Failed
    })
    .await;
    assert_failed(fixture.get().await, "cannot decode");
    fixture.stop(false).await.unwrap();
    assert!(fixture.spawned().is_empty());
}

async fn a_map_change_shows_in_an_unticked_world_too(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let lease = fixture.clock_lease().await;
    fixture.play_under(&lease, "drive", at_speed(1.0)).await;
    let load = v1::LoadMapRequest { lease, map: "Town02".into(), ..Default::default() };
    fixture.daemon.world().load_map(load).await.unwrap();
    assert_failed(last_of(fixture.watch().await).await, "Town02");
}

async fn a_recorder_and_a_replay_each_end_the_other(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.play("drive", paused()).await;
    let target = Some(Target::RecordingId("again".into()));
    let start = v1::StartRecorderRequest { server: "sim".into(), target, ..Default::default() };
    fixture.daemon.recordings().start_recorder(start).await.unwrap();
    assert_eq!(
        (fixture.get().await.state(), fixture.spawned()),
        (State::Stopped, vec![HERO, TRUCK, 102, 103])
    );

    fixture.play("drive", paused()).await;
    let get = v1::GetRecorderRequest { name: "sim".into() };
    let recorder = fixture.daemon.recordings().get_recorder(get).await.unwrap().into_inner();
    assert!(recorder.state_detail.contains("a replay began"), "{recorder:?}");
}

async fn the_next_daemon_can_stop_a_replay_that_went_on_without_it(dialect: &'static str) {
    let (mut fixture, _outside) = Fixture::attached(Daemon::start().await, dialect).await;
    fixture.store("twins", &twins()).await;
    let uid = fixture.play("twins", paused()).await.uid;
    fixture.daemon.end(Signal::SIGKILL).await;
    let bystander = fixture.spawn_outside(CAR).await;
    fixture.sim.client().await.set_replayer_time_factor(20.0).await.unwrap();
    until("the late car comes", async || fixture.spawned().len() == 5).await;

    fixture.daemon.start_again().await;
    fixture.daemon.server_in("sim", v1::server::State::Ready).await;
    assert_eq!(fixture.stop(true).await.unwrap().uid, uid);
    assert_failed(fixture.get().await, "the daemon was restarted");
    assert_eq!(fixture.spawned().len(), 5);
    fixture.stop(false).await.unwrap();
    assert_eq!(fixture.spawned(), [bystander]);
}

async fn a_leased_replay_does_not_outlive_its_daemon(dialect: &'static str) {
    for signal in [Signal::SIGKILL, Signal::SIGTERM] {
        let (mut fixture, _outside) = Fixture::attached(Daemon::start().await, dialect).await;
        let lease = fixture.clock_lease().await;
        fixture.play_under(&lease, "drive", at_speed(1.0)).await;
        fixture.daemon.end(signal).await;
        if signal == Signal::SIGKILL {
            fixture.daemon.start_again().await;
            until("its actors are gone", async || fixture.spawned().is_empty()).await;
        }
        assert!(fixture.spawned().is_empty());
        assert_eq!(fixture.arguments("stop_replayer").len(), 2);
    }
}
