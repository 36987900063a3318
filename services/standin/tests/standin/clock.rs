use carlad_wire::{Client, Settings};

use crate::fixture::*;

const DEV: &str = "--standin-dialect=dev";

fn stepping(seconds: f64) -> Settings {
    Settings { fixed_delta_seconds: Some(seconds), ..synchronous() }
}

/// The current frame of a synchronous world, once the frames that were due have run.
async fn resting_frame(client: &Client) -> u64 {
    tokio::time::sleep(SHORT_TIMEOUT).await;
    let settings = client.settings().await.unwrap();
    client.set_settings(&settings).await.unwrap()
}

#[tokio::test]
async fn the_stamp_advances_by_the_step_and_the_world_by_the_clamped_step() {
    let mut fixture = Fixture::stepped(&[]).await;
    let falling = fixture.spawn(CAR, &[], at(0.0, 50.0, 500.0)).await.id;
    for (step, delta) in [(0.0001, 0.0005), (0.25, 0.25), (1.0, 0.4)] {
        fixture.client.set_settings(&stepping(step)).await.unwrap();
        let (before, after) = (fixture.tick().await, fixture.tick().await);
        assert!((after.timestamp - before.timestamp - step).abs() < 1e-9);
        assert_eq!({ after.state.header.delta_seconds }, delta);
        let [from, to] = [before, after].map(|it| it.state.actor(falling).unwrap().velocity.z);
        assert!(((from - to) / delta - 9.81).abs() < 0.02, "{from} to {to} m/s in {step} s");
    }
}

#[tokio::test]
async fn on_dev_a_step_that_rounds_down_runs_two_frames() {
    let mut fixture = Fixture::stepped(&[DEV]).await;
    fixture.client.set_settings(&stepping(0.04)).await.unwrap();
    let first = fixture.tick().await.frame;
    assert_eq!(fixture.next_state().await.frame, first + 1);
    fixture.client.set_settings(&stepping(0.04f32.into())).await.unwrap();
    assert_eq!(fixture.tick().await.frame, resting_frame(&fixture.client).await);
}

#[tokio::test]
async fn on_dev_a_frame_needs_a_cue_of_each_synchronous_connection_and_cues_do_not_add_up() {
    let mut fixture = Fixture::stepped(&[DEV]).await;
    let (other, before) = (connect(&fixture.standin).await, fixture.tick().await.frame);
    for _ in 0..3 {
        other.tick_cue().await.unwrap();
    }
    assert_eq!(resting_frame(&other).await, before);
    assert_eq!(fixture.tick().await.frame, before + 1);
    fixture.client.tick_cue().await.unwrap();
    assert_eq!(resting_frame(&other).await, before + 1);

    other.set_settings(&Settings::default()).await.unwrap();
    assert_eq!(fixture.next_state().await.frame, before + 2);
    assert_eq!(other.settings().await.unwrap(), synchronous());
}

#[tokio::test]
async fn on_dev_the_world_runs_once_its_synchronous_client_has_left() {
    let mut fixture = Fixture::stepped(&[DEV]).await;
    fixture.client.close();
    for _ in 0..3 {
        fixture.next_state().await;
    }
    assert_eq!(connect(&fixture.standin).await.settings().await.unwrap(), synchronous());
}

#[tokio::test]
async fn only_the_releases_save_the_cues_of_an_asynchronous_world() {
    for (dialect, saved) in [("0.9.16", 3), ("0.10.0", 3), ("dev", 0), ("ue5-dev", 0)] {
        let fixture = Fixture::ready(&[&format!("--standin-dialect={dialect}")]).await;
        for _ in 0..3 {
            fixture.client.tick_cue().await.unwrap();
        }
        let before = fixture.client.set_settings(&synchronous()).await.unwrap();
        with_timeout(async { while resting_frame(&fixture.client).await < before + saved {} })
            .await;
        assert_eq!(resting_frame(&fixture.client).await, before + saved, "{dialect}");
    }
}
