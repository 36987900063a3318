//! Streams that the simulator stops serving in silence, carlad's and its users'.

use carlad_standin::Event as Logged;

use super::{stepping::assert_consecutive, *};

/// Stands for the world state where a sensor's actor is asked for.
const WORLD: u32 = 0;

#[tokio::test]
async fn a_client_that_ticks_fast_keeps_its_world_states_beside_carlad() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let user = simulator.synchronous_client(0.05).await;
    let mut states = user.world_states().await.unwrap();
    simulator.until_subscribers(WORLD, 1).await;
    let list = v1::ListActorsRequest { server: "sim".into(), ..Default::default() };
    for after in ["a read", "a lease", "a step"] {
        match after {
            "a read" => drop(daemon.world().list_actors(list.clone()).await.unwrap()),
            "a lease" => {
                step(&daemon, steps(&lease, 2)).await.unwrap();
                daemon.release(&lease).await;
            }
            _ => drop(step(&daemon, carried_steps(fixed([spec(IMU, &[])]), 2)).await.unwrap()),
        }
        let last = simulator.run_back_to_back(&user).await;
        while soon(states.next()).await.unwrap().unwrap().frame < last {}
    }

    user.set_settings(&Settings::default()).await.unwrap();
    simulator.until_subscribers(WORLD, 1).await;
    assert!(!simulator.events().iter().any(|event| matches!(event, Logged::Muted { .. })));
}

#[tokio::test]
async fn steps_go_on_when_the_world_state_is_lost_and_nobody_asked_for_actors() {
    for (dialect, closes) in [("0.9.16", false), ("dev", false), ("0.10.0", true)] {
        let (daemon, simulator) = Daemon::with_standin(dialect, &[]).await;
        let lease = daemon.lease("sim").await;
        let mut stepped = step(&daemon, steps(&lease, 2)).await.unwrap();
        if closes { simulator.cut_off(WORLD) } else { simulator.mute(WORLD) }.unwrap();
        stepped.extend(step(&daemon, steps(&lease, 100)).await.unwrap());
        let with_actors = v1::StepRequest { include_actors: true, ..steps(&lease, 1) };
        stepped.extend(step(&daemon, with_actors).await.unwrap());

        assert_consecutive(&stepped);
        for pair in stepped.windows(2) {
            assert!((pair[1].0.time_seconds - pair[0].0.time_seconds - 0.05).abs() < 1e-8);
        }
        daemon.release(&lease).await;
        simulator.until_subscribers(WORLD, 0).await;
    }
}
