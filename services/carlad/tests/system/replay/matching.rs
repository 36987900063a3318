//! Which live actor is which recorded one, and so which ones a stop removes.

use carlad_api::v1::{self, replay::State, replay_actor::Match::*};

use super::{script::*, set::*};
use crate::support::*;

in_every_dialect![
    renumbered_actors_are_matched_by_attributes_and_pose,
    a_stop_removes_unsure_matches_and_never_a_bystander,
    an_actor_that_the_replayer_takes_over_is_announced_and_stays,
    a_replay_inherits_what_it_takes_over_from_an_earlier_one,
    a_stop_removes_the_actors_before_and_after_the_end,
];

/// Their ids are those of the map's lights, so the simulator gives them others.
pub fn twins() -> Script {
    Script::of([
        role(2, "vehicle.audi.tt", "npc", 40.0),
        role(3, "vehicle.audi.tt", "npc", 50.0),
        role(4, "vehicle.audi.tt", "hero", 60.0),
        Role { life: 60..u32::MAX, ..role(5, "vehicle.audi.tt", "npc", 70.0) },
    ])
}

async fn renumbered_actors_are_matched_by_attributes_and_pose(dialect: &'static str) {
    let set = Set::speaking(dialect).await;
    set.store("twins", &twins()).await;
    let lease = set.clock_lease().await;
    let unticked = set.play_under(&lease, "twins", at_speed(1.0)).await;
    assert_eq!(matches(&unticked), [(2, 8, Unsure), (3, 9, Unsure), (4, 10, Sure)]);
    set.step(&lease, 65).await;
    let all = [(2, 8, Sure), (3, 9, Sure), (4, 10, Sure), (5, 11, Sure)];
    set.once(|replay| matches(replay) == all).await;

    set.sim.client().await.destroy(9).await.unwrap();
    set.step(&lease, 1).await;
    set.once(|replay| matches(replay)[1] == (3, 0, Missing)).await;
}

async fn a_stop_removes_unsure_matches_and_never_a_bystander(dialect: &'static str) {
    let set = Set::speaking(dialect).await;
    set.store("twins", &twins()).await;
    let lease = set.clock_lease().await;
    // Left by another client's replay, and so alike in every attribute.
    let file = set.daemon.path("twins.log");
    std::fs::write(&file, twins().bytes(dialect)).unwrap();
    let other = set.sim.client().await;
    other.replay(file.to_str().unwrap(), &Default::default()).await.unwrap();
    let mut bystanders = set.spawned();

    let replay = set.play_under(&lease, "twins", keeping_the_scene()).await;
    assert_eq!(matches(&replay), [(2, 11, Unsure), (3, 12, Unsure), (4, 13, Sure)]);
    let alike = other.actors(&[11]).await.unwrap().remove(0).description;
    bystanders.push(other.spawn(&alike, Default::default()).await.unwrap().id);
    set.stop(false).await.unwrap();
    assert_eq!(set.spawned(), bystanders);
}

async fn an_actor_that_the_replayer_takes_over_is_announced_and_stays(dialect: &'static str) {
    let set = Set::speaking(dialect).await;
    let car = set.spawn_outside("vehicle.audi.tt").await;
    set.store("same", &Script::of([role(car, "vehicle.audi.tt", "hero", 40.0)])).await;
    let replay = set.play("same", keeping_the_scene()).await;
    assert_eq!(matches(&replay), [(car, car, Sure)]);
    assert!(replay.warnings[0].contains(&format!("move the live actors {car},")), "{replay:?}");
    set.stop(false).await.unwrap();
    assert_eq!(set.spawned(), [car]);
}

async fn a_replay_inherits_what_it_takes_over_from_an_earlier_one(dialect: &'static str) {
    let set = Set::speaking(dialect).await;
    set.store("hero", &Script::of([role(HERO, "vehicle.audi.tt", "hero", 40.0)])).await;
    set.play("drive", paused()).await;
    assert_eq!(set.play("hero", keeping_the_scene()).await.warnings, [""; 0]);
    set.stop(false).await.unwrap();
    assert_eq!(set.spawned(), [TRUCK, 102, 103]);
}

async fn a_stop_removes_the_actors_before_and_after_the_end(dialect: &'static str) {
    let set = Set::speaking(dialect).await;
    set.play("drive", paused()).await;
    assert_eq!(set.stop(true).await.unwrap().state(), State::Stopped);
    assert_eq!(set.spawned(), [HERO, TRUCK, 102, 103]);
    for _ in 0..2 {
        assert!(set.stop(false).await.unwrap().actors.is_empty() && set.spawned().is_empty());
    }

    set.store("twins", &twins()).await;
    set.play("twins", v1::ReplayOptions { duration_seconds: 3.5, ..at_speed(1000.0) }).await;
    set.completed().await;
    assert_eq!(set.spawned().len(), 4);
    let bystander = set.spawn_outside("vehicle.audi.tt").await;
    assert_eq!(set.stop(false).await.unwrap().state(), State::Completed);
    assert_eq!(set.spawned(), [bystander]);
}
