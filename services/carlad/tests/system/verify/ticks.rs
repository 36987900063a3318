//! What `carlad verify` finds of a world's ticks, and what it leaves to other clients.

use super::verify;
use crate::support::*;

#[tokio::test]
async fn it_measures_the_clamp_and_the_rounding_of_a_step() {
    for (dialect, rounding) in [("0.9.16", "runs one frame"), ("dev", "runs two frames")] {
        let simulator = External::speaking(dialect).await;
        let report = verify(simulator.port, &["--yes", "--no-cameras"]).await;
        report.says("frame length", "PASS", "0.0005 to 0.4 s");
        report.says("step rounding", "PASS", rounding);
    }
}

#[tokio::test]
async fn on_dev_it_names_another_synchronous_client() {
    let simulator = External::speaking("dev").await;
    let other = simulator.synchronous_client(0.125).await;
    let found = other.settings().await.unwrap();
    let report = verify(simulator.port, &["--yes", "--timeout=3"]).await;
    report.fails_only(&["synchronous mode"]);
    report.says("synchronous mode", "FAIL", "another client holds");
    assert_eq!(other.settings().await.unwrap(), found);
}

#[tokio::test]
async fn a_client_that_ticks_fast_afterwards_keeps_its_world_states() {
    let simulator = External::start(&[]).await;
    let user = simulator.synchronous_client(0.05).await;
    // Its car keeps the checks from reloading the map, whose slow frames would hide the fault.
    let car = user.definitions().await.unwrap().iter().find(|it| it.id == CAR).unwrap().into();
    let mut far = carlad_wire::Transform::default();
    far.location.y = 500.0;
    user.spawn(&car, far).await.unwrap();

    let mut states = user.world_states().await.unwrap();
    tokio::select! {
        report = verify(simulator.port, &["--yes", "--no-cameras"]) => report.fails_only(&[]),
        () = async { while states.next().await.unwrap().is_some() {} } => panic!("the stream ended"),
    }
    let last = simulator.run_back_to_back(&user).await;
    while soon(states.next()).await.unwrap().unwrap().frame < last {}
}
