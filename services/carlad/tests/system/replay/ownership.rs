//! The caller's lease keeps its sensors and its clock, and owns the replay.

use carlad_api::v1::{self, ErrorReason::*, replay::State};
use carlad_standin::Stage;

use super::{fixture::*, matching::twins, recording::*};
use crate::support::*;

in_every_dialect![
    sensors_attached_first_see_the_replay_across_a_map_load,
    a_sensor_on_a_replayed_actor_moves_to_its_successor,
    a_replay_ends_with_its_lease,
    a_lease_takes_only_its_own_replay_with_it,
    a_lease_does_not_take_the_replay_of_its_own_car_with_it,
    no_exclusive_lease_begins_during_a_play,
];

fn imu_parent(fixture: &Fixture) -> u32 {
    let [imu] = fixture.sim.live("sensor.").try_into().unwrap();
    imu.parent
}

async fn sensors_attached_first_see_the_replay_across_a_map_load(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.store("town03", &TestRecording::drive().on("Town03_Opt")).await;
    let lease = fixture.clock_lease().await;
    fixture.daemon.spawn_car(&lease, "hero").await;
    fixture.attach_imu(&lease, by_role("hero")).await;

    let replay = fixture.play_under(&lease, "town03", at_speed(1.0)).await;
    assert!(matches!(&replay.warnings[..], [only] if only.starts_with("imu: a replay")));
    assert_eq!(replay.lease, lease);
    assert_eq!(imu_parent(&fixture), HERO);
    assert!(fixture.sim.is_synchronous().await);

    // The warm-up's ticks cost the replay nothing.
    let (_, frames) = fixture.step(&lease, 20).await;
    let xs: Vec<_> = frames.iter().map(|frame| frame.pose.unwrap().location.unwrap().x).collect();
    let expected = (0..20).map(|number| f64::from(number) * 0.05 * SPEED);
    assert!(
        xs.len() == 20 && xs.iter().zip(expected).all(|(x, at)| (x - at).abs() < 0.51),
        "{xs:?}"
    );
    assert!((fixture.get().await.position_seconds - 1.0).abs() < 1e-6);
}

async fn a_sensor_on_a_replayed_actor_moves_to_its_successor(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.store("twins", &twins()).await;
    let lease = fixture.daemon.lease("sim").await;
    let first = fixture.play_under(&lease, "twins", paused()).await.actors[1].live_id;
    fixture.attach_imu(&lease, by_id(first)).await;
    let second = fixture.play_under(&lease, "twins", paused()).await.actors[1].live_id;
    assert!(first != second && imu_parent(&fixture) == second);

    let warnings = fixture.play_under(&lease, "drive", paused()).await.warnings;
    assert!(warnings[0].contains("imu") && fixture.sim.live("sensor.").is_empty(), "{warnings:?}");
}

async fn a_replay_ends_with_its_lease(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let lease = fixture.clock_lease().await;
    fixture.play_under(&lease, "drive", at_speed(1.0)).await;
    let bystander = fixture.spawn_outside(CAR).await;
    fixture.daemon.release(&lease).await;
    assert_eq!(fixture.spawned(), [bystander]);
    let replay = fixture.get().await;
    assert!(replay.state() == State::Stopped && replay.state_detail.contains(&lease), "{replay:?}");
    assert!(!fixture.sim.is_synchronous().await);
}

async fn a_lease_takes_only_its_own_replay_with_it(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.store("car", &TestRecording::of([test_actor(300, CAR, "", 0.0)])).await;
    let lease = fixture.daemon.lease("sim").await;
    fixture.play_under(&lease, "drive", paused()).await;
    fixture.play("car", v1::ReplayOptions { keep_scene: true, ..paused() }).await;
    fixture.daemon.release(&lease).await;
    assert_eq!((fixture.spawned(), fixture.get().await.state()), (vec![300], State::Paused));
}

async fn a_lease_does_not_take_the_replay_of_its_own_car_with_it(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let lease = fixture.daemon.lease("sim").await;
    let car = fixture.daemon.spawn_car(&lease, "hero").await.id;
    fixture
        .daemon
        .cli(&["recording", "record", "clip", "sim", "own", "--duration", "0.2"])
        .await
        .ok();
    fixture.play("own", paused()).await;
    fixture.daemon.release(&lease).await;
    assert_eq!(fixture.spawned(), [car]);
}

async fn no_exclusive_lease_begins_during_a_play(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.store("town03", &TestRecording::drive().on("Town03")).await;
    let loading = async {
        until("the map loads", async || fixture.changes().contains(&"load_new_episode".into()))
            .await;
        let lease = fixture.daemon.try_lease("sim", true).await;
        fixture.sim.release(Stage::MapLoad).unwrap();
        lease
    };
    fixture.sim.hold(Stage::MapLoad).unwrap();
    let (_, lease) = tokio::join!(fixture.play("town03", paused()), loading);
    let reason = carlad_api::error_reason(&lease.unwrap_err());
    // A slow machine may already count the load as silence.
    assert!(matches!(reason, Some(ServerLeased | ServerNotReady)), "{reason:?}");
}
