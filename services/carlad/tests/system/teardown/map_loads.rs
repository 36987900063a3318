//! A lease that owns the clock ends while a map loads.

use carlad_api::v1::{self, ErrorReason, capture_request::Source, server::State};
use carlad_standin::{Event, Stage};

use super::{assert_clean, until_ending};
use crate::{
    replay::{fixture::*, recording::TestRecording},
    support::*,
};

in_every_dialect![its_own_load, a_load_by_another_client, the_load_of_its_play];

/// Runs `load`, and releases the lease while the map loads.
async fn release_during<T>(fixture: &Fixture, lease: &str, load: impl Future<Output = T>) -> T {
    fixture.sim.hold(Stage::MapLoad).unwrap();
    let release = async {
        let is_loading = |event: &Event| matches!(event, Event::Loading { .. });
        until("the map loads", async || fixture.sim.events().iter().any(is_loading)).await;
        let finish_load = async {
            until_ending(&fixture.daemon, lease).await;
            fixture.sim.release(Stage::MapLoad).unwrap();
        };
        tokio::join!(fixture.daemon.release(lease), finish_load);
    };
    let (outcome, ()) = tokio::join!(soon(load), release);
    assert_clean(&fixture.sim).await;
    outcome
}

async fn load_town01(fixture: &Fixture, lease: &str) -> Result<(), tonic::Status> {
    let request =
        v1::LoadMapRequest { server: "sim".into(), lease: lease.into(), map: "Town01".into() };
    fixture.daemon.world().load_map(request).await.map(drop)
}

async fn its_own_load(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let lease = fixture.daemon.lease("sim").await;
    fixture.step(&lease, 1).await;
    release_during(&fixture, &lease, load_town01(&fixture, &lease)).await.unwrap();
}

async fn a_load_by_another_client(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let lease = fixture.daemon.lease("sim").await;
    fixture.step(&lease, 1).await;
    release_during(&fixture, &lease, load_town01(&fixture, "")).await.unwrap();
}

async fn the_load_of_its_play(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.store("town03", &TestRecording::drive().on("Town03")).await;
    let lease = fixture.clock_lease().await;
    let play = v1::PlayReplayRequest { lease: lease.clone(), ..request("town03", paused()) };
    refused(release_during(&fixture, &lease, fixture.send(play)).await, ErrorReason::LeaseEnded);
    assert!(fixture.arguments("replay_file").is_empty());
}

#[tokio::test]
async fn the_load_of_its_capture() {
    let fixture = Fixture::new().await;
    fixture.store("town03", &TestRecording::drive().on("Town03")).await;
    let lease = fixture.clock_lease().await;
    let imu = v1::SensorSpec { blueprint: "sensor.other.imu".into(), ..Default::default() };
    let request = v1::CaptureRequest {
        lease: lease.clone(),
        source: Some(Source::Recording("town03".into())),
        rig: Some(v1::Rig { sensors: vec![imu], parent: by_role("hero") }),
        ..Default::default()
    };
    let capture =
        async { fixture.daemon.sensors().capture(request).await?.into_inner().message().await };
    refused(release_during(&fixture, &lease, capture).await, ErrorReason::LeaseEnded);
}

#[tokio::test]
async fn settings_that_the_holder_changed_directly_are_restored_after_a_load() {
    let fixture = Fixture::new().await;
    let lease = fixture.clock_lease().await;
    let client = fixture.sim.client().await;
    let mut settings = client.settings().await.unwrap();
    settings.fixed_delta_seconds = Some(0.02);
    client.set_settings(&settings).await.unwrap();
    load_town01(&fixture, &lease).await.unwrap();
    fixture.daemon.release(&lease).await;
    assert_clean(&fixture.sim).await;
}

#[tokio::test]
async fn a_retry_during_the_load_of_its_play_waits_for_that_play() {
    let config = "[simulator]\nprobe_interval_seconds = 0.05\nunresponsive_after_seconds = 3";
    let (fixture, external) = Fixture::attached(Daemon::with_config(config).await, "0.9.16").await;
    fixture.store("town03", &TestRecording::drive().on("Town03")).await;
    fixture.daemon.server_in("sim", State::Ready).await;
    let play = v1::PlayReplayRequest { request_id: "once".into(), ..request("town03", paused()) };
    external.hold(Stage::MapLoad).unwrap();
    let retry = async {
        until("the map loads", async || !fixture.arguments("load_new_episode").is_empty()).await;
        fixture.daemon.server_in("sim", State::Unresponsive).await;
        let finish_load = async {
            // It follows the retry on the same connection.
            fixture.daemon.server("sim").await;
            external.release(Stage::MapLoad).unwrap();
        };
        tokio::join!(fixture.send(play.clone()), finish_load).0
    };
    let (first, retried) = tokio::join!(fixture.send(play.clone()), retry);
    assert_eq!(first.unwrap().uid, retried.unwrap().uid);
}
