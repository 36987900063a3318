//! The bundles of frames that the caller ticks.

use carlad_api::v1::ErrorReason::*;
use carlad_standin::Stage;
use carlad_wire::{Client, Command, VehicleControl};

use super::*;
use crate::support::refused;

fn of_frame(lease: &str, ticked_frame: u64) -> v1::StepRequest {
    v1::StepRequest { ticked_frame, include_actors: true, ..steps(lease, 0) }
}

async fn bundle(daemon: &Daemon, lease: &str, frame: u64) -> Result<Stepped, Status> {
    Ok(step(daemon, of_frame(lease, frame)).await?.remove(0))
}

async fn tick(daemon: &Daemon, lease: &str, user: &Client) -> Stepped {
    let frame = user.tick_cue().await.unwrap();
    let stepped = bundle(daemon, lease, frame).await.unwrap();
    assert_eq!(stepped.0.number, frame);
    stepped
}

fn named(id: &str, spec: v1::SensorSpec) -> v1::SensorSpec {
    v1::SensorSpec { id: id.into(), ..spec }
}

fn ids((_, frames): &Stepped) -> Vec<&str> {
    frames.iter().map(|frame| &*frame.sensor_id).collect()
}

#[tokio::test]
async fn each_frame_from_the_first_is_aligned_and_the_clock_stays_the_callers() {
    for dialect in ["0.9.15", "0.9.16", "dev", "1.0"] {
        let (daemon, simulator) = Daemon::with_standin(dialect, &[]).await;
        let lease = daemon.lease("sim").await;
        let car = daemon.spawn_car(&lease, "hero").await.id;
        let user = simulator.synchronous_client(0.0625).await;
        let slow = spec(GNSS, &[("sensor_tick", "0.1875")]);
        let rig =
            [named("rgb", spec(RGB, &SMALL)), named("gnss", slow), named("imu", spec(IMU, &[]))];
        let sensors = attach(&daemon, &lease, on_hero(rig)).await.unwrap();
        for actor in sensors.iter().map(|sensor| sensor.actor_id).chain([0]) {
            simulator.until_subscribers(actor, 1).await;
        }
        let calls_before = simulator.calls().len();
        for index in 0..8 {
            let stepped = tick(&daemon, &lease, &user).await;
            let due = [("rgb", true), ("gnss", index % 3 == 0), ("imu", index >= 2)];
            let due: Vec<_> = due.into_iter().filter_map(|(id, due)| due.then_some(id)).collect();
            assert_eq!(ids(&stepped), due, "{dialect}, frame {index}");
            let (bundle, frames) = stepped;
            assert!(frames.iter().all(|frame| frame.number == bundle.number));
            assert_eq!(bundle.warnings.concat().contains("lacks the sensor \"imu\""), index < 2);
            assert_eq!((bundle.actors[0].id, bundle.delta_seconds), (car, 0.0625));
        }
        let calls = simulator.calls().split_off(calls_before);
        assert_eq!(calls.iter().filter(|method| *method == "tick_cue").count(), 8);
        assert!(!calls.contains(&"set_episode_settings".into()));
        let view = daemon.leases().get_lease(v1::GetLeaseRequest { name: lease }).await.unwrap();
        assert!(!view.get_ref().owns_clock);
    }
}

#[tokio::test]
async fn a_collision_comes_as_an_event() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let car = daemon.spawn_car(&lease, "hero").await.id;
    daemon.spawn_car(&lease, "ahead").await;
    let user = simulator.synchronous_client(0.1).await;
    let sensors = attach(&daemon, &lease, on_hero([spec(COLLISION, &[])])).await.unwrap();
    simulator.until_subscribers(sensors[0].actor_id, 1).await;
    let control = VehicleControl { throttle: 1.0, ..Default::default() };
    user.apply_batch(&[Command::VehicleControl(car, control)], false).await.unwrap();
    for _ in 0..500 {
        let (bundle, frames) = tick(&daemon, &lease, &user).await;
        if let Some(event) = frames.first() {
            return assert!(event.number <= bundle.number);
        }
    }
    panic!("no collision came");
}

#[tokio::test]
async fn a_sensor_that_missed_its_first_frame_is_named_and_one_that_stays_silent_fails() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let user = simulator.synchronous_client(0.05).await;
    daemon.spawn_car(&lease, "hero").await;
    attach(&daemon, &lease, on_hero([spec("sensor.other.collision", &[])])).await.unwrap();
    simulator.until_subscribers(0, 1).await;
    simulator.hold(Stage::Subscribe).unwrap();
    let sensors = attach(&daemon, &lease, fixed([named("late", spec(GNSS, &[]))])).await.unwrap();
    let brief = async || {
        let request = of_frame(&lease, user.tick_cue().await.unwrap());
        step(&daemon, v1::StepRequest { sensor_timeout_seconds: 2.0, ..request }).await
    };
    let (bundle, frames) = brief().await.unwrap().remove(0);
    assert!(frames.is_empty() && bundle.warnings[0].contains("\"late\", as it was not yet"));
    refused(brief().await, SensorSilent);

    simulator.release(Stage::Subscribe).unwrap();
    let subscribed = |event: &_| matches!(event, carlad_standin::Event::Subscribe { actor, .. } if *actor == sensors[0].actor_id);
    crate::support::until("it is subscribed", async || simulator.events().iter().any(subscribed))
        .await;
    assert_eq!(ids(&tick(&daemon, &lease, &user).await), ["late"]);
}

#[tokio::test]
async fn a_frame_that_cannot_be_had_is_refused_and_the_next_one_works() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let user = simulator.synchronous_client(0.05).await;
    let mut states = user.world_states().await.unwrap();
    simulator.until_subscribers(0, 1).await;
    let unseen = user.tick_cue().await.unwrap();
    while soon(states.next()).await.unwrap().unwrap().frame < unseen {}
    assert!(
        refused(bundle(&daemon, &lease, unseen).await, SimulatorTimeout).contains("has missed")
    );
    simulator.until_subscribers(0, 2).await;

    let skipped = user.tick_cue().await.unwrap();
    while soon(states.next()).await.unwrap().unwrap().frame < skipped {}
    let last = tick(&daemon, &lease, &user).await.0.number;
    assert!(refused(bundle(&daemon, &lease, skipped).await, InvalidRequest).contains("is past"));
    assert!(refused(bundle(&daemon, &lease, last).await, InvalidRequest).contains("for already"));
    let never = v1::StepRequest { sensor_timeout_seconds: 0.1, ..of_frame(&lease, last + 9) };
    let said = refused(step(&daemon, never).await, SimulatorTimeout);
    assert!(said.contains(&format!("the last was {last}")), "{said}");
    let several = v1::StepRequest { count: 2, ..of_frame(&lease, last + 1) };
    assert!(refused(step(&daemon, several).await, InvalidRequest).contains("leave out count"));
    assert_eq!(tick(&daemon, &lease, &user).await.0.missed_frames, 0);
    let unasked = user.tick_cue().await.unwrap();
    while soon(states.next()).await.unwrap().unwrap().frame < unasked {}
    assert_eq!(tick(&daemon, &lease, &user).await.0.missed_frames, 1);
}

#[tokio::test]
async fn steps_and_the_callers_ticks_can_alternate() {
    let (daemon, simulator, lease) = leased(&[]).await;
    attach(&daemon, &lease, fixed([spec(GNSS, &[])])).await.unwrap();
    let (user, mut stepped) = (simulator.client().await, Vec::new());
    for _ in 0..3 {
        stepped.extend(step(&daemon, steps(&lease, 1)).await.unwrap());
        stepped.push(tick(&daemon, &lease, &user).await);
    }
    super::stepping::assert_consecutive(&stepped);
    assert!(stepped.iter().all(|(bundle, frames)| frames.len() == 1 && bundle.warnings.is_empty()));
}
