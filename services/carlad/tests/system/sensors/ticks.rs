//! Stepping under the engine's clamp, and under the ticks of ue4-dev.

use carlad_api::v1::ErrorReason::*;
use carlad_wire::Client;

use super::{stepping::assert_consecutive, *};
use crate::support::{External, Relay, refused, until};

async fn leased_dev() -> (Daemon, Simulator, String) {
    let (daemon, simulator) = Daemon::with_standin("dev", &[]).await;
    let lease = daemon.lease("sim").await;
    (daemon, simulator, lease)
}

fn steps_of(seconds: f64, lease: &str, count: u64) -> v1::StepRequest {
    v1::StepRequest { fixed_delta_seconds: seconds, ..steps(lease, count) }
}

#[track_caller]
fn assert_even(stepped: &[Stepped], seconds: f64) {
    assert_consecutive(stepped);
    for pair in stepped.windows(2) {
        let passed = pair[1].0.time_seconds - pair[0].0.time_seconds;
        assert!((passed / seconds - 1.0).abs() < 1e-6, "{passed} s instead of {seconds}");
    }
}

async fn until_it_runs_by_itself(client: &Client) {
    let mut states = client.world_states().await.unwrap();
    for _ in 0..5 {
        soon(states.next()).await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn a_step_outside_the_clamp_says_what_was_simulated_and_periods_follow_the_stamps() {
    for (seconds, simulated) in [(1.0, 0.4), (0.25, 0.25), (0.0001, 0.0005)] {
        let (daemon, _, lease) = leased(&[]).await;
        let period = (3.0 * seconds).to_string();
        attach(&daemon, &lease, fixed([spec(GNSS, &[("sensor_tick", &period)])])).await.unwrap();
        let stepped = step(&daemon, steps_of(seconds, &lease, 7)).await.unwrap();
        assert_even(&stepped, seconds);
        for (index, (bundle, frames)) in stepped.iter().enumerate() {
            assert!((bundle.delta_seconds - simulated).abs() < 1e-7, "{bundle:?}");
            let warned = bundle.warnings.concat().contains(&format!("simulates {simulated} s"));
            assert_eq!(warned, index == 0 && seconds != simulated, "{bundle:?}");
            assert_eq!(frames.len(), usize::from(index % 3 == 0));
        }
    }
}

#[tokio::test]
async fn the_command_line_warns_of_a_step_outside_the_clamp() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let long = Settings { fixed_delta_seconds: Some(1.0), ..Settings::default() };
    simulator.client().await.set_settings(&long).await.unwrap();
    let stream = ["sensor", "stream", "sim", "--blueprint", IMU, "--sync", "--frames", "3"];
    let said = daemon.cli(&stream).await.err;
    assert_eq!(said.matches("simulates 0.4 s").count(), 1, "{said}");
}

#[tokio::test]
async fn on_dev_each_step_is_one_frame_at_any_rate() {
    let (daemon, simulator, lease) = leased_dev().await;
    for with_sensor in [false, true] {
        if with_sensor {
            attach(&daemon, &lease, fixed([spec(IMU, &[])])).await.unwrap();
        }
        for seconds in [0.04, 0.02, 0.01, 0.05] {
            let mut stepped = step(&daemon, steps_of(seconds, &lease, 100)).await.unwrap();
            stepped.extend(step(&daemon, steps_of(seconds, &lease, 1)).await.unwrap());
            stepped.extend(step(&daemon, steps(&lease, 2)).await.unwrap());
            assert_even(&stepped, seconds);
        }
    }
    daemon.release(&lease).await;
    assert_clean(&simulator).await;
}

#[tokio::test]
async fn on_dev_a_world_that_a_synchronous_client_has_left_is_stepped_and_runs_again_afterwards() {
    let (daemon, simulator, lease) = leased_dev().await;
    simulator.synchronous_client(0.05).await.close();
    let client = simulator.client().await;
    until_it_runs_by_itself(&client).await;
    let found = client.settings().await.unwrap();
    let list = v1::ListActorsRequest { server: "sim".into(), ..Default::default() };
    until("the actors have poses", async || {
        let listed = daemon.world().list_actors(list.clone()).await.unwrap().into_inner();
        listed.actors.iter().all(|actor| actor.pose.is_some())
    })
    .await;

    let mut stepped = step(&daemon, steps(&lease, 20)).await.unwrap();
    // Each of these would let a world that runs by itself run a frame.
    for _ in 0..10 {
        simulator.live("");
    }
    stepped.extend(step(&daemon, steps(&lease, 1)).await.unwrap());
    assert_even(&stepped, 0.05);

    daemon.release(&lease).await;
    until_it_runs_by_itself(&client).await;
    assert_eq!(client.settings().await.unwrap(), found);
}

#[tokio::test]
async fn on_dev_stepping_takes_the_clock_again_after_a_lost_connection() {
    let (daemon, outside) = (Daemon::start().await, External::speaking("dev").await);
    let relay = Relay::to(outside.port).await;
    daemon.attach("sim", relay.port).await.unwrap();
    let lease = daemon.lease("sim").await;
    step(&daemon, steps(&lease, 1)).await.unwrap();
    relay.disconnect();
    until_it_runs_by_itself(&outside.client().await).await;
    let world = || v1::GetWorldRequest { server: "sim".into() };
    until("it is connected", async || daemon.world().get_world(world()).await.is_ok()).await;

    let mut stepped = step(&daemon, steps(&lease, 5)).await.unwrap();
    for _ in 0..10 {
        outside.live("");
    }
    stepped.extend(step(&daemon, steps(&lease, 1)).await.unwrap());
    assert_even(&stepped, 0.05);
}

#[tokio::test]
async fn on_dev_another_synchronous_client_is_named_and_keeps_its_world() {
    let (daemon, simulator, lease) = leased_dev().await;
    let other = simulator.synchronous_client(0.125).await;
    let (found, mut states) =
        (other.settings().await.unwrap(), other.world_states().await.unwrap());
    let load = v1::LoadMapRequest { lease: lease.clone(), ..Default::default() };
    let refusals = [
        refused(step(&daemon, steps(&lease, 1)).await, ClockOwned),
        refused(soon(daemon.world().load_map(load)).await, ClockOwned),
    ];
    assert!(refusals.iter().all(|it| it.contains("another client holds")), "{refusals:?}");

    for released in [false, true] {
        if released {
            daemon.release(&lease).await;
        }
        assert_eq!(other.settings().await.unwrap(), found);
        for _ in 0..3 {
            let cued = other.tick_cue().await.unwrap();
            while soon(states.next()).await.unwrap().unwrap().frame < cued {}
        }
    }
}
