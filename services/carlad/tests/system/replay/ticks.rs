//! Replays under the ticks of ue4-dev, and with muted world states.

use carlad_api::v1::ErrorReason::ClockOwned;

use super::{fixture::*, recording::TestRecording};
use crate::support::*;

#[tokio::test]
async fn on_dev_a_play_frees_a_world_that_a_synchronous_client_has_left() {
    let fixture = Fixture::speaking("dev").await;
    fixture.store("elsewhere", &TestRecording::drive().on("Town02")).await;
    // The map load keeps the settings, which must not make carlad the world's synchronous client.
    for (recording, keep_scene) in [("elsewhere", true), ("drive", false)] {
        fixture.sim.synchronous_client(0.05).await.close();
        let options = carlad_api::v1::ReplayOptions { keep_scene, ..at_speed(20.0) };
        fixture.play(recording, options).await;
        fixture.completed().await;
        assert_eq!(fixture.sim.is_synchronous().await, keep_scene);
    }
}

#[tokio::test]
async fn on_dev_a_play_names_the_synchronous_client_that_it_cannot_override() {
    let fixture = Fixture::speaking("dev").await;
    let car = fixture.spawn_outside(CAR).await;
    let other = fixture.sim.synchronous_client(0.125).await;
    let found = other.settings().await.unwrap();
    let refusal = refused(fixture.send(request("drive", at_speed(1.0))).await, ClockOwned);
    assert!(refusal.contains("another client holds"), "{refusal}");
    assert_eq!((fixture.spawned(), other.settings().await.unwrap()), (vec![car], found.clone()));

    let play = async {
        // The ticks of a busy machine may pause for as long as those of a client that has stopped.
        let played = async || fixture.send(request("drive", at_speed(4.0))).await.ok();
        let warnings = eventually("it plays", played).await.warnings.concat();
        assert!(warnings.contains("advances only when it is ticked"), "{warnings}");
        fixture.completed().await;
    };
    tokio::select! {
        () = until("the replay ends", async || other.tick_cue().await.is_err()) => panic!("no tick"),
        () = play => assert_eq!(other.settings().await.unwrap(), found),
    }
}

#[tokio::test]
async fn on_dev_a_capture_has_one_frame_a_step_at_any_rate() {
    let fixture = Fixture::speaking("dev").await;
    let rig = "parent = 'hero'\n[[sensors]]\nblueprint = 'sensor.other.gnss'";
    std::fs::write(fixture.daemon.path("rig.toml"), rig).unwrap();
    for rate in ["25", "50", "100"] {
        let capture = ["capture", "sim", "drive", "--rig", "rig.toml", "--duration", "1", "--json"];
        let said = fixture
            .daemon
            .cli(&[&capture[..], &["--rate", rate, "--out", rate]].concat())
            .await
            .json();
        assert_eq!((&said[0]["frameCount"], &said[0]["complete"]), (&rate.into(), &true.into()));
    }
}

#[tokio::test]
async fn a_replay_is_followed_to_its_end_when_the_world_state_is_muted() {
    for ticked in [false, true] {
        let fixture = Fixture::new().await;
        let user = fixture.sim.client().await;
        if ticked {
            fixture.sim.synchronous_client(0.05).await;
        }
        fixture.play("drive", keeping_the_scene()).await;
        fixture.sim.until_subscribers(0, 1).await;
        fixture.sim.mute(0).unwrap();
        fixture.speed(20.0).await.unwrap();
        tokio::select! {
            () = until("it ends", async || user.tick_cue().await.is_err()), if ticked => panic!("no tick"),
            _ = fixture.completed() => {}
        }
    }
}
