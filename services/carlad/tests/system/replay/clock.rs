//! The position under the engine's clamp, which the time stamps do not show.

use carlad_api::v1::{self, replay::State};
use carlad_standin::Stage;

use super::{fixture::*, recording::*};
use crate::support::*;

/// Where the replayer has put the hero, in recorded seconds. That is a frame behind its clock.
async fn shown_seconds(fixture: &Fixture) -> f64 {
    let request = v1::ListActorsRequest { server: "sim".into(), ..Default::default() };
    let actors = fixture.daemon.world().list_actors(request).await.unwrap().into_inner().actors;
    let hero = actors.iter().find(|actor| actor.id == HERO).unwrap();
    hero.pose.unwrap().location.unwrap().x / SPEED
}

#[tokio::test]
async fn a_step_outside_the_clamp_counts_as_the_replayer_counts_it() {
    for (fixed_delta_seconds, count, position) in [(1.0, 5, 2.0), (0.00025, 600, 0.3)] {
        let fixture = Fixture::new().await;
        let lease = fixture.clock_lease().await;
        fixture.play_under(&lease, "drive", at_speed(1.0)).await;
        let source = Some(v1::step_request::Source::Lease(lease));
        let request = v1::StepRequest { source, count, fixed_delta_seconds, ..Default::default() };
        let mut replies = fixture.daemon.sensors().step(request).await.unwrap().into_inner();
        while soon(replies.message()).await.unwrap().is_some() {}

        let replay = fixture.get().await;
        assert!((replay.position_seconds - position).abs() < 1e-5, "{replay:?}");
        let lag = position - shown_seconds(&fixture).await;
        assert!((0.0..0.451).contains(&lag), "{lag} s");
    }
}

#[tokio::test]
async fn a_stall_does_not_cut_a_replay_short() {
    let fixture = Fixture::new().await;
    fixture.play("drive", v1::ReplayOptions { duration_seconds: 2.0, ..at_speed(1.0) }).await;
    fixture.sim.hold(Stage::Game).unwrap();
    // The stall itself: longer than all that is left to play.
    tokio::time::sleep(std::time::Duration::from_millis(2100)).await;
    fixture.sim.release(Stage::Game).unwrap();
    fixture.completed().await;
    // The last frame may be another stall's.
    let shown = shown_seconds(&fixture).await;
    assert!(shown > 1.5, "the replayer was stopped at {shown} s");
}

#[tokio::test]
async fn a_world_at_4_khz_completes_when_its_replayer_does() {
    let (daemon, sim) = Daemon::with_standin("0.9.16", &[]).await;
    let fixture = Fixture::of(daemon, sim, "0.9.16").await;
    let (lease, client) = (fixture.clock_lease().await, fixture.sim.client().await);
    let settings = v1::WorldSettings { fixed_delta_seconds: Some(0.00025), ..Default::default() };
    let request = v1::UpdateWorldSettingsRequest { lease: lease.clone(), settings: Some(settings) };
    fixture.daemon.world().update_world_settings(request).await.unwrap();
    let options = v1::ReplayOptions { duration_seconds: 1.0, ..at_speed(1.0) };
    fixture.play_under(&lease, "drive", options).await;
    // All at once, so that they come faster than the daemon counts them.
    futures::future::try_join_all((0..1999).map(|_| client.tick_cue())).await.unwrap();
    let almost = fixture.once(|replay| replay.position_seconds > 0.9994).await;
    assert_eq!(almost.state(), State::Playing);
    client.tick_cue().await.unwrap();
    fixture.completed().await;
}
