//! The connection to a simulator that lives on is lost in the middle of a change.

use carlad_api::v1::{self, ErrorReason, replay, server::State, start_recorder_request::Target};
use carlad_standin::Stage;

use super::assert_clean;
use crate::{replay::fixture::*, support::*};

async fn behind_a_relay() -> (Fixture, External, Relay) {
    let daemon = Daemon::with_config("[simulator]\nstop_grace_seconds = 0.5").await;
    let external = External::start(&[]).await;
    let relay = Relay::to(external.port).await;
    let mut server = daemon.attach("sim", relay.port).await.unwrap();
    server.endpoint.as_mut().unwrap().rpc_port = external.port.into();
    let sim = Simulator::of(&server, external.folder.path().join("calls.jsonl"));
    (Fixture::of(daemon, sim, "0.9.16").await, external, relay)
}

async fn until_reconnected(daemon: &Daemon) {
    let request = v1::GetWorldRequest { server: "sim".into() };
    until("it answers", async || daemon.world().get_world(request.clone()).await.is_ok()).await;
}

#[tokio::test]
async fn a_stop_that_loses_its_simulator_says_what_stayed() {
    let (Fixture { daemon, .. }, external, relay) = behind_a_relay().await;
    let car = daemon.spawn_car(&daemon.lease("sim").await, "hero").await.id;
    external.hold(Stage::Game).unwrap();
    let break_tunnel = async {
        daemon.server_in("sim", State::Stopping).await;
        drop(relay);
    };
    let (ran, ()) = tokio::join!(daemon.cli(&["server", "stop", "sim"]), break_tunnel);
    ran.fails(1, &format!("{car} (vehicle.nissan.patrol)"));
}

#[tokio::test]
async fn a_load_that_lost_its_connection_holds_up_no_later_stop() {
    let (fixture, external, relay) = behind_a_relay().await;
    let daemon = &fixture.daemon;
    let load = v1::LoadMapRequest { server: "sim".into(), ..Default::default() };
    let disconnect = relay.delay("load_new_episode", async { relay.disconnect() });
    tokio::join!(disconnect, async { daemon.world().load_map(load).await.unwrap_err() });
    until_reconnected(daemon).await;

    fixture.clock_lease().await;
    external.hold(Stage::Game).unwrap();
    assert!(daemon.cli(&["server", "detach", "sim"]).await.ok().contains("synchronous mode"));
}

#[tokio::test]
async fn a_replay_is_over_after_a_teardown_that_failed_and_gone_after_the_next() {
    let (fixture, external, relay) = behind_a_relay().await;
    let lease = fixture.daemon.lease("sim").await;
    fixture.play_under(&lease, "drive", paused()).await;
    let request = v1::TearDownRequest { lease };
    let tear_down = async || fixture.daemon.sensors().tear_down(request.clone()).await;
    let disconnect = relay.delay("stop_replayer", async { relay.disconnect() });
    let message =
        refused(tokio::join!(disconnect, tear_down()).1, ErrorReason::SimulatorUnreachable);
    assert!(message.contains("the replay of recordings/drive"), "{message}");
    assert_eq!(fixture.get().await.state(), replay::State::Failed);

    until_reconnected(&fixture.daemon).await;
    tear_down().await.unwrap();
    assert_clean(&external).await;
}

#[tokio::test]
async fn a_recorder_whose_start_was_not_answered_is_stopped() {
    let (fixture, external, relay) = behind_a_relay().await;
    let target = Some(Target::RecordingId("take".into()));
    let request = v1::StartRecorderRequest { server: "sim".into(), target, ..Default::default() };
    let hang = relay.delay("start_recorder", async { external.hold(Stage::Game).unwrap() });
    let lose_the_answer = async {
        hang.await;
        until("the call arrives", async || !fixture.arguments("start_recorder").is_empty()).await;
        relay.disconnect();
    };
    let start = async { fixture.daemon.recordings().start_recorder(request).await.unwrap_err() };
    tokio::join!(lose_the_answer, start);
    external.release(Stage::Game).unwrap();
    until("it is stopped", async || external.calls().contains(&"stop_recorder".into())).await;
}
