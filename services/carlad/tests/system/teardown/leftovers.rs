//! A teardown that cannot finish says what stayed, and finishes when it can.

use carlad_api::v1::{self, ErrorReason, lease, server::State};
use carlad_standin::Stage;

use super::{assert_clean, lease_view};
use crate::{replay::fixture::*, support::*};

/// An attached server whose game thread hangs, and a lease with its clock and the car of this id.
async fn silent_server() -> (Fixture, External, String, u32) {
    let daemon = Daemon::with_config("[simulator]\nstop_grace_seconds = 0.1").await;
    let (fixture, outside) = Fixture::attached(daemon, "0.9.16").await;
    let lease = fixture.clock_lease().await;
    let car = fixture.daemon.spawn_car(&lease, "hero").await.id;
    outside.hold(Stage::Game).unwrap();
    (fixture, outside, lease, car)
}

async fn is_listed(daemon: &Daemon) -> bool {
    daemon.servers().get_server(v1::GetServerRequest { name: "sim".into() }).await.is_ok()
}

#[tokio::test]
async fn the_stop_of_a_silent_attached_server_fails_and_is_finished_later() {
    for (verb, restart) in [("stop", false), ("delete", false), ("stop", true)] {
        let (mut fixture, outside, _, car) = silent_server().await;
        let ran = fixture.daemon.cli(&["server", verb, "sim"]).await;
        assert!(ran.err.contains("synchronous mode"), "{ran:?}");
        ran.fails(1, &format!("{car} (vehicle.nissan.patrol)"));
        assert_eq!(fixture.daemon.server("sim").await.state(), State::Stopping);
        if restart {
            fixture.daemon.kill_and_restart().await;
        }

        outside.release(Stage::Game).unwrap();
        match verb {
            "stop" => drop(fixture.daemon.server_in("sim", State::Stopped).await),
            _ => until("it is deleted", async || !is_listed(&fixture.daemon).await).await,
        }
        assert_clean(&outside).await;
    }
}

#[tokio::test]
async fn a_detach_lets_go_at_once_and_says_what_stayed() {
    let (fixture, _outside, lease, car) = silent_server().await;
    let stayed = format!("{car} (vehicle.nissan.patrol)");
    let said = fixture.daemon.cli(&["server", "detach", "sim"]).await.ok();
    assert!(said.contains("STOPPED") && said.contains(&stayed), "{said}");
    let ended = fixture.daemon.lease_ended(&lease).await;
    assert!(ended.end_detail.contains(&stayed), "{ended:?}");
}

#[tokio::test]
async fn a_refused_destroy_is_reported_and_retried() {
    let fixture = Fixture::new().await;
    let lease = fixture.clock_lease().await;
    let actor_id = fixture.daemon.spawn_car(&lease, "hero").await.id;
    fixture.sim.hold(Stage::Destroy).unwrap();
    let destroy = v1::DestroyActorRequest { lease: lease.clone(), actor_id };
    let message =
        refused(fixture.daemon.world().destroy_actor(destroy).await, ErrorReason::SimulatorRefused);
    assert!(message.contains("unable to destroy actor"), "{message}");

    let release = v1::ReleaseLeaseRequest { name: lease.clone() };
    let released = soon(fixture.daemon.leases().release_lease(release)).await;
    let stayed = format!("{actor_id} (vehicle.nissan.patrol)");
    assert!(refused(released, ErrorReason::SimulatorRefused).contains(&stayed));
    let view = lease_view(&fixture.daemon, &lease).await;
    assert!(view.state() == lease::State::Ending && view.end_detail.contains(&stayed), "{view:?}");
    assert!(!fixture.sim.is_synchronous().await);

    fixture.sim.release(Stage::Destroy).unwrap();
    fixture.daemon.lease_ended(&lease).await;
    assert_clean(&fixture.sim).await;
}

#[tokio::test]
async fn the_reload_after_an_exclusive_lease_removes_what_cannot_be_destroyed() {
    let fixture = Fixture::new().await;
    let lease = fixture.daemon.try_lease("sim", true).await.unwrap().name;
    fixture.daemon.spawn_car(&lease, "hero").await;
    fixture.sim.hold(Stage::Destroy).unwrap();
    fixture.daemon.release(&lease).await;
    assert_clean(&fixture.sim).await;
}

#[tokio::test]
async fn a_replay_reports_the_actors_that_it_cannot_remove() {
    let fixture = Fixture::new().await;
    fixture.play("drive", paused()).await;
    fixture.sim.hold(Stage::Destroy).unwrap();
    let message = refused(fixture.stop(false).await, ErrorReason::SimulatorRefused);
    assert!(message.contains("100 (vehicle.nissan.patrol)"), "{message}");
    refused(fixture.send(request("drive", paused())).await, ErrorReason::SimulatorRefused);

    fixture.sim.release(Stage::Destroy).unwrap();
    fixture.stop(false).await.unwrap();
    assert_eq!(fixture.spawned(), [0; 0]);
}
