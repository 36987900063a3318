use carlad_api::v1::ErrorReason::*;
use carlad_standin::Stage;
use carlad_wire::ALL_MAP_LAYERS;

use super::*;
use crate::support::{refused, until};

#[track_caller]
pub(super) fn assert_consecutive(stepped: &[Stepped]) {
    let numbers: Vec<_> = stepped.iter().map(|(bundle, _)| bundle.number).collect();
    assert_eq!(numbers, Vec::from_iter((numbers[0]..).take(numbers.len())));
}

fn cues(simulator: &Simulator) -> usize {
    simulator.calls().iter().filter(|method| *method == "tick_cue").count()
}

#[tokio::test]
async fn late_subscriptions_lose_nothing_and_sensor_tick_holds_across_calls() {
    let (daemon, simulator, lease) = leased(&["--standin-hold=subscribe"]).await;
    let slow = spec(GNSS, &[("sensor_tick", "0.15")]);
    attach(&daemon, &lease, fixed([spec(RGB, &SMALL), slow, spec(COLLISION, &[])])).await.unwrap();
    let let_in = async {
        until("the warm-up ticks", async || cues(&simulator) >= 2).await;
        simulator.release(Stage::Subscribe).unwrap();
    };
    let mut stepped = tokio::join!(step(&daemon, steps(&lease, 4)), let_in).0.unwrap();
    let warmed_up = cues(&simulator);
    for count in [0, 5] {
        stepped.extend(step(&daemon, steps(&lease, count)).await.unwrap());
    }

    assert_consecutive(&stepped);
    assert_eq!((stepped.len(), cues(&simulator) - warmed_up), (10, 6));
    for (index, (bundle, frames)) in stepped.iter().enumerate() {
        let found: Vec<_> = frames.iter().map(|it| (it.sensor_id.as_str(), it.number)).collect();
        let due = if index % 3 == 0 { 2 } else { 1 };
        assert_eq!(found, [("rgb", bundle.number), ("gnss", bundle.number)][..due]);
    }
}

#[tokio::test]
async fn steps_without_sensors_run_exactly_as_many_frames_as_asked() {
    let (daemon, simulator, lease) = leased(&[]).await;
    // An asynchronous world saves these up.
    let client = simulator.client().await;
    futures::future::try_join_all((0..5).map(|_| client.tick_cue())).await.unwrap();
    let request = v1::StepRequest { fixed_delta_seconds: 0.02, ..steps(&lease, 300) };
    let mut stepped = step(&daemon, request).await.unwrap();
    stepped.extend(step(&daemon, steps(&lease, 1)).await.unwrap());
    assert_consecutive(&stepped);
    let seconds = stepped[300].0.time_seconds - stepped[0].0.time_seconds;
    assert!((seconds - 6.0).abs() < 1e-6, "{seconds}");
    let subscribed = |event: &&_| matches!(event, carlad_standin::Event::Subscribe { .. });
    assert_eq!(simulator.events().iter().filter(subscribed).count(), 1);
}

#[tokio::test]
async fn the_next_tick_waits_for_the_reader() {
    let (daemon, simulator, lease) = leased(&[READY_MADE]).await;
    attach(&daemon, &lease, fixed([spec(RGB, &FULL_HD)])).await.unwrap();
    step(&daemon, steps(&lease, 1)).await.unwrap();
    let before = cues(&simulator);
    let mut call = Steps::open(&daemon, steps(&lease, 16)).await.unwrap();
    let mut stepped = Vec::new();
    while let Some((bundle, frames)) = call.next().await.unwrap() {
        assert_eq!(frames[0].number, bundle.number);
        stepped.push((bundle, Vec::new()));
        // Two frames fit the client's window, one is being sent, and one waits.
        let ahead = |least| cues(&simulator) - before >= 16.min(stepped.len() + least);
        until("the daemon runs ahead", async || ahead(2)).await;
        assert!(cues(&simulator) - before <= stepped.len() + 5);
    }
    assert_consecutive(&stepped);
}

#[tokio::test]
async fn a_silent_sensor_times_out_by_name() {
    let (daemon, simulator) =
        Daemon::with_standin("", &["--standin-silent-sensor=sensor.other.gnss"]).await;
    let rig = fixed([v1::SensorSpec { id: "roof".into(), ..spec(GNSS, &[]) }, spec(IMU, &[])]);
    let request = v1::StepRequest { sensor_timeout_seconds: 0.3, ..carried_steps(rig, 1) };
    let outcome = step(&daemon, request).await;
    let named = carlad_api::error_metadata(outcome.as_ref().unwrap_err(), "sensor");
    assert!(refused(outcome, SensorSilent).contains("roof") && named.unwrap() == "roof");
    assert_clean(&simulator).await;
}

#[tokio::test]
async fn a_stopped_sensor_drops_out_and_a_destroyed_one_is_reported_once() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let rig = fixed([spec(IMU, &[]), spec(GNSS, &[]), spec(RGB, &SMALL)]);
    let sensors = attach(&daemon, &lease, rig).await.unwrap();
    let ids = async || {
        let frames = step(&daemon, steps(&lease, 1)).await?.remove(0).1;
        Ok(Vec::from_iter(frames.into_iter().map(|frame| frame.sensor_id)))
    };
    assert_eq!(ids().await.unwrap(), ["imu", "gnss", "rgb"]);
    stop(&daemon, &sensors[0]).await;
    assert_eq!(ids().await.unwrap(), ["gnss", "rgb"]);
    simulator.client().await.destroy(sensors[1].actor_id).await.unwrap();
    assert!(refused(ids().await, SensorDestroyed).contains("gnss"));
    assert_eq!(ids().await.unwrap(), ["rgb"]);
}

#[tokio::test]
async fn a_rig_is_attached_again_straight_after_a_map_load() {
    let (daemon, _, lease) = leased(&[]).await;
    let named = |index| v1::SensorSpec { id: format!("imu{index}"), ..spec(IMU, &[]) };
    for _repeat in 0..2 {
        attach(&daemon, &lease, fixed((0..12).map(named))).await.unwrap();
        assert_eq!(step(&daemon, steps(&lease, 1)).await.unwrap()[0].1.len(), 12);
        let load = v1::LoadMapRequest { lease: lease.clone(), ..Default::default() };
        daemon.world().load_map(load).await.unwrap();
    }
    refused(step(&daemon, steps(&lease, 1)).await, EpisodeChanged);
    assert_eq!(step(&daemon, steps(&lease, 1)).await.unwrap()[0].1, []);
}

#[tokio::test]
async fn a_call_after_a_cancelled_one_steps_on() {
    let (daemon, _, lease) = leased(&[]).await;
    attach(&daemon, &lease, fixed([spec(RGB, &SMALL)])).await.unwrap();
    for _repeat in 0..3 {
        Steps::open(&daemon, steps(&lease, u64::MAX)).await.unwrap().next().await.unwrap();
        assert_consecutive(&step(&daemon, steps(&lease, 3)).await.unwrap());
    }
}

#[tokio::test]
async fn whatever_breaks_a_step_is_a_plain_error() {
    for reason in [ClockOwned, EpisodeChanged, SimulatorUnreachable] {
        let (daemon, simulator, lease) = leased(&[]).await;
        attach(&daemon, &lease, fixed([spec(IMU, &[])])).await.unwrap();
        let mut call = Steps::open(&daemon, steps(&lease, u64::MAX)).await.unwrap();
        call.next().await.unwrap();
        let client = simulator.client().await;
        match reason {
            ClockOwned => drop(client.tick_cue().await.unwrap()),
            EpisodeChanged => client.load_episode("Town01", false, ALL_MAP_LAYERS).await.unwrap(),
            _ => simulator.crash("Signal 11 caught.", 139).unwrap(),
        }
        let status = soon(call.rest()).await.unwrap_err();
        let found = carlad_api::error_reason(&status).unwrap();
        // A crash also ends the lease, and either may be seen first.
        let crashed = reason == SimulatorUnreachable && [LeaseEnded, ServerFailed].contains(&found);
        assert!(found == reason || crashed, "{reason:?}: {status:?}");
    }
}

#[tokio::test]
async fn a_bad_request_leaves_the_clock_alone() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let too_hard = v1::VehicleControl { throttle: 2.0, ..Default::default() };
    for request in [
        v1::StepRequest::default(),
        v1::StepRequest { fixed_delta_seconds: f64::NAN, ..steps(&lease, 1) },
        v1::StepRequest { sensor_timeout_seconds: -1.0, ..steps(&lease, 1) },
        v1::StepRequest { controls: [(1, too_hard)].into(), ..steps(&lease, 1) },
        v1::StepRequest { rig: Some(fixed([])), ..steps(&lease, 1) },
    ] {
        refused(step(&daemon, request).await, InvalidRequest);
    }
    assert_clean(&simulator).await;
    step(&daemon, steps(&lease, 1)).await.unwrap();
    let rival = step(&daemon, steps(&daemon.lease("sim").await, 1)).await;
    assert!(refused(rival, ClockOwned).contains(&lease));
}
