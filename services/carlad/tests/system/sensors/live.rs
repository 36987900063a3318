use carlad_api::v1::ErrorReason::*;
use carlad_wire::ALL_MAP_LAYERS;

use super::*;
use crate::support::refused;

#[tokio::test]
async fn a_stalled_client_stalls_nobody_and_learns_exactly_what_it_lost() {
    let (daemon, simulator, lease) = leased(&[READY_MADE]).await;
    let camera = attach(&daemon, &lease, fixed([spec(RGB, &FULL_HD)])).await.unwrap().remove(0);
    let first = step(&daemon, steps(&lease, 1)).await.unwrap()[0].0.number + 1;
    let mut stalled = Live::open(&daemon, frames_of(&lease, 0)).await;
    for _ in 0..20 {
        step(&daemon, steps(&lease, 1)).await.unwrap();
    }
    let subscribed = |event: &&_| matches!(event, carlad_standin::Event::Subscribe { actor, .. } if *actor == camera.actor_id);
    assert_eq!(simulator.events().iter().filter(subscribed).count(), 1);

    // This end lets the backlog through.
    simulator.client().await.destroy(camera.actor_id).await.unwrap();
    let (received, outcome) = stalled.rest().await;
    let mut next = first;
    for frame in &received.frames {
        assert_eq!(frame.number, next + frame.dropped);
        next = frame.number + 1;
    }
    assert_eq!((next - first, received.ends[0].dropped), (20, 0));
    assert!(received.frames.len() <= 6, "{}", received.frames.len());
    assert!(received.ends[0].reason.contains("another client destroyed it"));
    assert!(refused(outcome, SensorDestroyed).contains("\"rgb\""));
}

#[tokio::test]
async fn a_stop_drops_the_backlog_and_cuts_no_frame() {
    let (daemon, _, lease) = leased(&[READY_MADE]).await;
    let camera = attach(&daemon, &lease, fixed([spec(RGB, &FULL_HD)])).await.unwrap().remove(0);
    step(&daemon, steps(&lease, 1)).await.unwrap();
    let mut stalled = Live::open(&daemon, frames_of(&lease, 0)).await;
    let last = step(&daemon, steps(&lease, 8)).await.unwrap()[7].0.number;
    stop(&daemon, &camera).await;

    let (received, outcome) = stalled.rest().await;
    outcome.unwrap();
    assert!(received.frames.iter().all(|frame| frame.number < last));
    let accounted: u64 = received.frames.iter().map(|frame| 1 + frame.dropped).sum();
    assert_eq!(
        (accounted + received.ends[0].dropped, &*received.ends[0].reason),
        (8, "it was stopped")
    );
}

#[tokio::test]
async fn a_carried_stream_ends_at_its_limit_with_a_clean_world() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let slow = spec(GNSS, &[("sensor_tick", "0.1")]);
    let request = v1::StreamSensorsRequest {
        source: Some(stream_sensors_request::Source::Server("sim".into())),
        rig: Some(fixed([spec(COLLISION, &[]), spec(RGB, &SMALL), slow])),
        ..frames_of("", 4)
    };
    let mut live = Live::open(&daemon, request).await;
    let (mut frames, mut ends) = (Vec::new(), 0);
    while ends < 3 {
        match live.event().await.unwrap().unwrap() {
            Event::Frame(frame) => frames.push(frame),
            _ => ends += 1,
        }
    }
    assert_clean(&simulator).await;
    assert!(live.event().await.unwrap().is_none());

    let fixes = frames.iter().filter(|frame| frame.sensor_id == "gnss");
    let periods: Vec<_> = fixes.map(|fix| ((fix.time_seconds + 1e-6) / 0.1) as u64).collect();
    assert_eq!((frames.len(), periods.len()), (8, 4));
    assert!(periods.is_sorted_by(|a, b| a < b), "{periods:?}");
}

#[tokio::test]
async fn only_the_chosen_sensors_are_streamed() {
    let (daemon, _, lease) = leased(&[]).await;
    refused(daemon.sensors().stream_sensors(frames_of(&lease, 1)).await, InvalidRequest);
    attach(&daemon, &lease, fixed([spec(IMU, &[]), spec(GNSS, &[])])).await.unwrap();
    let only =
        |id: &str| v1::StreamSensorsRequest { sensor_ids: vec![id.into()], ..frames_of(&lease, 1) };
    let misspelt = refused(daemon.sensors().stream_sensors(only("gnns")).await, SensorNotFound);
    assert!(misspelt.contains("mean \"gnss\""));
    let (received, _) = Live::open(&daemon, only("gnss")).await.rest().await;
    assert_eq!(Vec::from_iter(received.frames.iter().map(|frame| &frame.sensor_id)), ["gnss"]);
}

#[tokio::test]
async fn a_stream_says_why_it_ends() {
    for reason in [EpisodeChanged, LeaseEnded, SensorSilent] {
        let (daemon, simulator, lease) =
            leased(&["--standin-silent-sensor=sensor.other.imu"]).await;
        attach(&daemon, &lease, fixed([spec(IMU, &[])])).await.unwrap();
        let subscribed = |event: &_| matches!(event, carlad_standin::Event::Subscribe { .. });
        crate::support::until("it listens", async || simulator.events().iter().any(subscribed))
            .await;
        let sensor_timeout_seconds = if reason == SensorSilent { 0.2 } else { 600.0 };
        let request = v1::StreamSensorsRequest { sensor_timeout_seconds, ..frames_of(&lease, 0) };
        let mut live = Live::open(&daemon, request).await;
        if reason == EpisodeChanged {
            simulator.client().await.load_episode("Town01", true, ALL_MAP_LAYERS).await.unwrap();
        } else if reason == LeaseEnded {
            daemon.release(&lease).await;
        }
        let (received, outcome) = live.rest().await;
        assert_eq!(refused(outcome, reason), received.ends[0].reason);
    }
}

#[tokio::test]
async fn a_new_imu_begins_with_no_spike() {
    let (daemon, simulator, lease) = leased(&[]).await;
    daemon.spawn_car(&lease, "hero").await;
    step(&daemon, steps(&lease, 1)).await.unwrap();
    let imu = attach(&daemon, &lease, on_hero([spec(IMU, &[])])).await.unwrap().remove(0);
    let mut live = Live::open(&daemon, frames_of(&lease, 3)).await;
    let is_ours = |event: &_| matches!(event, carlad_standin::Event::Subscribe { actor, .. } if *actor == imu.actor_id);
    crate::support::until("it listens", async || simulator.events().iter().any(is_ours)).await;
    let client = simulator.client().await;
    for _ in 0..5 {
        client.tick_cue().await.unwrap();
    }
    let frames = live.rest().await.0.frames;
    assert_eq!(frames.len(), 3);
    for frame in frames {
        let Some(v1::frame::Measurement::Imu(imu)) = frame.measurement else { panic!() };
        let v1::Vector3 { x, y, z } = imu.acceleration.unwrap();
        assert!(x.hypot(y) < 1.0 && z.abs() < 20.0, "{imu:?}");
    }
}
