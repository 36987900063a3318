//! Which live actor is which recorded one, and so which ones a stop removes.

use carlad_api::v1::{self, replay::State, replay_actor::Match::*};

use super::{fixture::*, recording::*};
use crate::support::*;

in_every_dialect![
    renumbered_actors_are_matched_by_attributes_and_pose,
    a_stop_removes_unsure_matches_and_never_a_bystander,
    an_actor_that_the_replayer_takes_over_is_announced_and_stays,
    a_replay_inherits_what_it_takes_over_from_an_earlier_one,
    a_stop_removes_the_actors_before_and_after_the_end,
];

/// Their ids are those of the map's lights, so the simulator gives them others.
pub fn twins() -> TestRecording {
    TestRecording::of([
        test_actor(2, CAR, "npc", 40.0),
        test_actor(3, CAR, "npc", 50.0),
        test_actor(4, CAR, "hero", 60.0),
        TestActor { life: 60..u32::MAX, ..test_actor(5, CAR, "npc", 70.0) },
    ])
}

/// The development builds spawn another actor instead.
fn takes_over(dialect: &str) -> bool {
    dialect.starts_with("0.")
}

async fn renumbered_actors_are_matched_by_attributes_and_pose(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.store("twins", &twins()).await;
    let lease = fixture.clock_lease().await;
    let unticked = fixture.play_under(&lease, "twins", at_speed(1.0)).await;
    assert_eq!(matches(&unticked), [(2, 8, Unsure), (3, 9, Unsure), (4, 10, Sure)]);
    fixture.step(&lease, 65).await;
    let all = [(2, 8, Sure), (3, 9, Sure), (4, 10, Sure), (5, 11, Sure)];
    fixture.once(|replay| matches(replay) == all).await;

    fixture.sim.client().await.destroy(9).await.unwrap();
    fixture.step(&lease, 1).await;
    fixture.once(|replay| matches(replay)[1] == (3, 0, Missing)).await;
}

async fn a_stop_removes_unsure_matches_and_never_a_bystander(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.store("twins", &twins()).await;
    let lease = fixture.clock_lease().await;
    // Left by another client's replay, and so alike in every attribute.
    let file = fixture.daemon.path("twins.log");
    std::fs::write(&file, twins().bytes(dialect)).unwrap();
    let other = fixture.sim.client().await;
    other.replay(file.to_str().unwrap(), &Default::default()).await.unwrap();
    let mut bystanders = fixture.spawned();

    let replay = fixture.play_under(&lease, "twins", keeping_the_scene()).await;
    assert_eq!(matches(&replay), [(2, 11, Unsure), (3, 12, Unsure), (4, 13, Sure)]);
    let alike = other.actors(&[11]).await.unwrap().remove(0).description;
    bystanders.push(other.spawn(&alike, Default::default()).await.unwrap().id);
    fixture.stop(false).await.unwrap();
    assert_eq!(fixture.spawned(), bystanders);
}

async fn an_actor_that_the_replayer_takes_over_is_announced_and_stays(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let car = fixture.spawn_outside(CAR).await;
    fixture.store("same", &TestRecording::of([test_actor(car, CAR, "hero", 40.0)])).await;
    let replay = fixture.play("same", keeping_the_scene()).await;
    let is_taken = takes_over(dialect);
    assert_eq!(matches(&replay), [(car, if is_taken { car } else { car + 1 }, Sure)]);
    let is_announced = replay.warnings.concat().contains(&format!("move the live actors {car},"));
    assert_eq!(is_announced, is_taken, "{replay:?}");
    fixture.stop(false).await.unwrap();
    assert_eq!(fixture.spawned(), [car]);
}

async fn a_replay_inherits_what_it_takes_over_from_an_earlier_one(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.store("hero", &TestRecording::of([test_actor(HERO, CAR, "hero", 40.0)])).await;
    fixture.play("drive", paused()).await;
    assert_eq!(fixture.play("hero", keeping_the_scene()).await.warnings, [""; 0]);
    fixture.stop(false).await.unwrap();
    assert_eq!(fixture.spawned(), [HERO, TRUCK, 102, 103][takes_over(dialect).into()..]);
}

async fn a_stop_removes_the_actors_before_and_after_the_end(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.play("drive", paused()).await;
    assert_eq!(fixture.stop(true).await.unwrap().state(), State::Stopped);
    assert_eq!(fixture.spawned(), [HERO, TRUCK, 102, 103]);
    for _ in 0..2 {
        assert!(
            fixture.stop(false).await.unwrap().actors.is_empty() && fixture.spawned().is_empty()
        );
    }

    fixture.store("twins", &twins()).await;
    fixture.play("twins", v1::ReplayOptions { duration_seconds: 3.5, ..at_speed(1000.0) }).await;
    fixture.completed().await;
    assert_eq!(fixture.spawned().len(), 4);
    let bystander = fixture.spawn_outside(CAR).await;
    assert_eq!(fixture.stop(false).await.unwrap().state(), State::Completed);
    assert_eq!(fixture.spawned(), [bystander]);
}
