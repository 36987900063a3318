//! Streams that the simulator stops serving in silence, carlad's and its users'.

use carlad_api::v1::ErrorReason::*;
use carlad_standin::Event as Logged;

use super::{stepping::assert_consecutive, *};
use crate::support::{refused, until};

/// Stands for the world state where a sensor's actor is asked for.
const WORLD: u32 = 0;

async fn next_frame(live: &mut Live) -> v1::Frame {
    let Some(Event::Frame(frame)) = live.event().await.unwrap() else { panic!("it ended") };
    frame
}

/// Attaches a GNSS, and returns once the subscription has taken effect.
async fn attach_gnss(daemon: &Daemon, simulator: &Simulator, lease: &str) -> v1::Sensor {
    let gnss = attach(daemon, lease, fixed([spec(GNSS, &[])])).await.unwrap().remove(0);
    simulator.until_subscribers(gnss.actor_id, 1).await;
    gnss
}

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
async fn a_client_that_listens_to_a_sensor_keeps_its_frames_when_carlad_stops_it() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let gnss = attach_gnss(&daemon, &simulator, &lease).await;
    let user = simulator.synchronous_client(0.05).await;
    let token = user.actors(&[gnss.actor_id]).await.unwrap()[0].token().unwrap();
    let mut frames = user.subscribe(token).await.unwrap();
    simulator.until_subscribers(gnss.actor_id, 2).await;
    stop(&daemon, &gnss).await;
    let last = simulator.run_back_to_back(&user).await;
    while soon(frames.next()).await.unwrap().unwrap().header.frame < last {}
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

#[tokio::test]
async fn a_sensor_on_a_large_map_does_not_wait_for_a_muted_world_state() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let load =
        v1::LoadMapRequest { lease: lease.clone(), map: "Town12".into(), ..Default::default() };
    daemon.world().load_map(load).await.unwrap();
    attach_gnss(&daemon, &simulator, &lease).await;
    let mut stepped = step(&daemon, steps(&lease, 1)).await.unwrap();
    simulator.mute(WORLD).unwrap();
    stepped.extend(step(&daemon, steps(&lease, 3)).await.unwrap());
    assert_consecutive(&stepped);
    assert!(stepped.iter().all(|(_, frames)| frames[0].pose == stepped[0].1[0].pose));
}

#[tokio::test]
async fn a_step_that_loses_data_says_so_and_the_next_one_works() {
    for reason in [SimulatorTimeout, SensorSilent] {
        let (daemon, simulator, lease) = leased(&[]).await;
        let gnss = attach_gnss(&daemon, &simulator, &lease).await;
        daemon.spawn_car(&lease, "hero").await;
        let request = |sensor_timeout_seconds| v1::StepRequest {
            include_actors: true,
            sensor_timeout_seconds,
            ..steps(&lease, 3)
        };
        step(&daemon, request(0.0)).await.unwrap();
        simulator.mute(if reason == SensorSilent { gnss.actor_id } else { WORLD }).unwrap();
        assert!(refused(step(&daemon, request(0.5)).await, reason).contains("step again"));
        let stepped = step(&daemon, request(0.0)).await.unwrap();
        assert!(
            stepped.iter().all(|(bundle, frames)| frames.len() == 1 && bundle.actors.len() == 1)
        );
    }
}

#[tokio::test]
async fn a_live_stream_goes_on_after_it_is_muted_or_cut_off_and_counts_the_loss() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let gnss = attach_gnss(&daemon, &simulator, &lease).await.actor_id;
    let mut live = Live::open(&daemon, frames_of(&lease, 0)).await;
    let mut last = next_frame(&mut live).await.number;
    for closes in [false, true, false] {
        if closes { simulator.cut_off(gnss) } else { simulator.mute(gnss) }.unwrap();
        let mut states = simulator.client().await.world_states().await.unwrap();
        let after = soon(states.next()).await.unwrap().unwrap().frame;
        while last <= after {
            let frame = next_frame(&mut live).await;
            assert_eq!(frame.number, last + 1 + frame.dropped);
            last = frame.number;
        }
        simulator.until_subscribers(gnss, 1).await;
    }
}

#[tokio::test]
async fn a_live_stream_goes_on_in_a_world_that_another_client_ticks() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let user = simulator.synchronous_client(0.05).await;
    let gnss = attach_gnss(&daemon, &simulator, &lease).await.actor_id;
    let mut live = Live::open(&daemon, frames_of(&lease, 0)).await;
    user.tick_cue().await.unwrap();
    let last = next_frame(&mut live).await.number;
    simulator.mute(gnss).unwrap();
    let ticking = until("a frame comes", async || user.tick_cue().await.is_err());
    tokio::select! {
        () = ticking => panic!("a tick failed"),
        () = async { while next_frame(&mut live).await.number <= last + 1 {} } => {}
    }
}

#[tokio::test]
async fn a_silent_stream_states_the_time_that_it_waited() {
    let (daemon, _, lease) = leased(&["--standin-silent-sensor=sensor.other.imu"]).await;
    let began = tokio::time::Instant::now();
    attach(&daemon, &lease, fixed([spec(IMU, &[])])).await.unwrap();
    let request =
        || v1::StreamSensorsRequest { sensor_timeout_seconds: 1.0, ..frames_of(&lease, 0) };
    let mut stated = Vec::new();
    for _ in 0..2 {
        let message = refused(Live::open(&daemon, request()).await.rest().await.1, SensorSilent);
        let (_, rest) = message.split_once("nothing for ").unwrap();
        stated.push(rest.split_once(" s").unwrap().0.parse::<f64>().unwrap());
    }
    // The second stream finds a sensor that has been silent since before the first.
    assert!(stated[0] >= 1.0 && stated[1] >= stated[0] + 0.9, "{stated:?}");
    assert!(stated[1] <= began.elapsed().as_secs_f64() + 0.1, "{stated:?}");
}
