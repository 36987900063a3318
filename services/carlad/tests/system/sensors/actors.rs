//! Moving, steering, reading and destroying actors between steps.

use carlad_api::v1::{ErrorReason, actor::Detail, traffic_light};

use super::*;
use crate::support::{CAR, in_every_dialect, refused, standin};

const WALKER: &str = "walker.pedestrian.0015";

fn vector(x: f64, y: f64, z: f64) -> Option<v1::Vector3> {
    Some(v1::Vector3 { x, y, z })
}

fn at(x: f64, y: f64, yaw: f64) -> Option<v1::Pose> {
    let rotation = Some(v1::Rotation { yaw, ..Default::default() });
    Some(v1::Pose { location: vector(x, y, 0.0), rotation })
}

fn moving(lease: &str, actor_id: u32) -> v1::MoveActorRequest {
    v1::MoveActorRequest { lease: lease.into(), actor_id, ..Default::default() }
}

async fn spawn(
    daemon: &Daemon,
    lease: &str,
    blueprint: &str,
    pose: Option<v1::Pose>,
) -> Result<u32, Status> {
    let (lease, blueprint) = (lease.into(), blueprint.into());
    let request = v1::SpawnActorRequest { lease, blueprint, pose, ..Default::default() };
    Ok(daemon.world().spawn_actor(request).await?.into_inner().id)
}

async fn destroy(daemon: &Daemon, lease: &str, actor_id: u32) -> bool {
    let request = v1::DestroyActorRequest { lease: lease.into(), actor_id };
    daemon.world().destroy_actor(request).await.unwrap().into_inner().destroyed
}

/// One actor after the steps.
async fn after(daemon: &Daemon, request: v1::StepRequest, id: u32) -> v1::Actor {
    let stepped = step(daemon, v1::StepRequest { actor_ids: vec![id], ..request }).await;
    let [actor] = stepped.unwrap().pop().unwrap().0.actors.try_into().unwrap();
    actor
}

in_every_dialect!(a_car_is_put_back_at_rest, a_walker_follows_its_control);

async fn a_car_is_put_back_at_rest(dialect: &str) {
    let (daemon, _) = Daemon::with_standin(dialect, &[]).await;
    let lease = daemon.lease("sim").await;
    let car = daemon.spawn_car(&lease, "hero").await.id;
    let driving = |control: v1::VehicleControl, count| v1::StepRequest {
        controls: [(car, control)].into(),
        ..steps(&lease, count)
    };
    let turning = v1::VehicleControl { throttle: 1.0, steer: 0.25, ..Default::default() };
    let seen = after(&daemon, driving(turning, 20), car).await;
    assert_eq!(seen.detail, Some(Detail::VehicleControl(turning)));
    assert!(seen.angular_velocity.unwrap().z > 5.0 && seen.acceleration.unwrap().x > 2.0);

    // A new pose alone keeps the motion and the control, and does not count as motion.
    let pose = at(-100.0, 40.0, 0.0);
    daemon.world().move_actor(v1::MoveActorRequest { pose, ..moving(&lease, car) }).await.unwrap();
    let seen = after(&daemon, steps(&lease, 1), car).await;
    assert_eq!(seen.detail, Some(Detail::VehicleControl(turning)));
    assert!(seen.velocity.unwrap().x > 3.0 && seen.acceleration.unwrap().x.abs() < 20.0);
    assert!((5.0..60.0).contains(&seen.angular_velocity.unwrap().z), "{seen:?}");

    let zero = vector(0.0, 0.0, 0.0);
    let pose = at(-200.0, 30.0, 90.0);
    let stop = v1::MoveActorRequest {
        pose,
        velocity: zero,
        angular_velocity: zero,
        ..moving(&lease, car)
    };
    daemon.world().move_actor(stop).await.unwrap();
    let seen = after(&daemon, driving(Default::default(), 2), car).await;
    let v1::Pose { location, rotation } = seen.pose.unwrap();
    assert_eq!(location.map(|it| (it.x, it.y)), Some((-200.0, 30.0)));
    assert_eq!(rotation.unwrap().yaw, 90.0);
    assert_eq!([seen.velocity, seen.angular_velocity, seen.acceleration], [zero; 3]);

    let (velocity, angular_velocity) = (vector(0.0, 10.0, 0.0), vector(0.0, 0.0, -20.0));
    let push = v1::MoveActorRequest { velocity, angular_velocity, ..moving(&lease, car) };
    daemon.world().move_actor(push).await.unwrap();
    let seen = after(&daemon, steps(&lease, 1), car).await;
    assert!((9.5..10.0).contains(&seen.velocity.unwrap().y), "{seen:?}");
    assert!((-20.0..-15.0).contains(&seen.angular_velocity.unwrap().z), "{seen:?}");
}

async fn a_walker_follows_its_control(dialect: &str) {
    let (daemon, _) = Daemon::with_standin(dialect, &[]).await;
    let lease = daemon.lease("sim").await;
    let walker = spawn(&daemon, &lease, WALKER, at(-50.0, 20.0, 0.0)).await.unwrap();
    let left = v1::WalkerControl { direction: vector(0.0, -1.0, 0.0), speed: 2.0, jump: false };
    let request = v1::StepRequest { walker_controls: [(walker, left)].into(), ..steps(&lease, 10) };
    let seen = after(&daemon, request, walker).await;
    assert_eq!(seen.detail, Some(Detail::WalkerControl(left)));
    assert!((seen.pose.unwrap().location.unwrap().y - 19.0).abs() < 1e-3, "{seen:?}");

    let control = Some(v1::WalkerControl { speed: 1.5, ..Default::default() });
    let alone = v1::ControlWalkerRequest { lease: lease.clone(), actor_id: walker, control };
    daemon.world().control_walker(alone).await.unwrap();
    assert_eq!(after(&daemon, steps(&lease, 1), walker).await.velocity, vector(1.5, 0.0, 0.0));
}

#[tokio::test]
async fn a_pose_on_a_large_map_is_in_the_world() {
    let daemon = Daemon::start().await;
    let launch = v1::LaunchSpec { map: "Town12".into(), ..standin("") };
    daemon.start_server("sim", launch).await.unwrap();
    let lease = daemon.lease("sim").await;
    let car = daemon.spawn_car(&lease, "hero").await.id;
    attach(&daemon, &lease, on_hero([spec(GNSS, &[])])).await.unwrap();
    for x in [4500.0, -7000.0] {
        let request = v1::MoveActorRequest { pose: at(x, 0.0, 0.0), ..moving(&lease, car) };
        daemon.world().move_actor(request).await.unwrap();
        let request = v1::StepRequest { include_actors: true, ..steps(&lease, 1) };
        let (bundle, frames) = step(&daemon, request).await.unwrap().remove(0);
        let poses = [bundle.actors[0].pose, frames[0].pose];
        assert_eq!(poses.map(|pose| pose.unwrap().location.unwrap().x), [x, x]);
    }
}

#[tokio::test]
async fn a_bundle_has_the_actors_that_were_asked_for() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let waiting = spawn(&daemon, &lease, CAR, at(48.0, 5.0, 0.0)).await.unwrap();
    let far = spawn(&daemon, &lease, CAR, at(-80.0, 5.0, 0.0)).await.unwrap();
    let bundle = async |request| step(&daemon, request).await.unwrap().pop().unwrap().0;
    let ids = |actors: &[v1::Actor]| Vec::from_iter(actors.iter().map(|actor| actor.id));
    let lights = Vec::from_iter(simulator.live("traffic.traffic_light").iter().map(|it| it.id));

    let all = bundle(v1::StepRequest { include_actors: true, ..steps(&lease, 1) }).await;
    assert_eq!((ids(&all.actors), all.traffic_lights.len()), (vec![waiting, far], 0));
    assert_eq!([all.actors[0].traffic_light_id, all.actors[1].traffic_light_id], [lights[0], 0]);

    let actor_ids = vec![far, lights[1], 99_999];
    let request = v1::StepRequest { actor_ids, include_actors: true, ..steps(&lease, 1) };
    assert_eq!(ids(&bundle(request).await.actors), [far, lights[1]]);

    // Each light goes through its three states within 26 s.
    let request = v1::StepRequest {
        include_traffic_lights: true,
        fixed_delta_seconds: 0.25,
        ..steps(&lease, 110)
    };
    let mut states = Vec::new();
    for (bundle, _) in step(&daemon, request).await.unwrap() {
        assert_eq!((ids(&bundle.traffic_lights), bundle.actors.len()), (lights.clone(), 0));
        let Some(Detail::TrafficLight(light)) = &bundle.traffic_lights[0].detail else { panic!() };
        states.push(light.state());
    }
    states.dedup();
    use traffic_light::State::{Green, Red, Yellow};
    assert!(states.repeat(2).windows(3).any(|three| three == [Green, Yellow, Red]), "{states:?}");
}

#[tokio::test]
async fn an_actor_is_described_once_while_every_frame_is_seen() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let car = daemon.spawn_car(&lease, "hero").await.id;
    let lookups = || simulator.calls().iter().filter(|call| *call == "get_actors_by_id").count();
    after(&daemon, steps(&lease, 1), car).await;
    let before = lookups();
    after(&daemon, steps(&lease, 1), car).await;
    assert_eq!(lookups(), before);

    step(&daemon, steps(&lease, 1)).await.unwrap();
    after(&daemon, steps(&lease, 1), car).await;
    assert_eq!(lookups(), before + 1);
}

#[tokio::test]
async fn a_destroyed_car_takes_its_sensors_along() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let stranger = daemon.lease("sim").await;
    attach(&daemon, &lease, fixed([spec(GNSS, &[])])).await.unwrap();
    let sensors_in_a_step = async || {
        let (_, frames) = step(&daemon, steps(&lease, 1)).await.unwrap().remove(0);
        Vec::from_iter(frames.into_iter().map(|frame| frame.sensor_id))
    };
    for _ in 0..2 {
        let car = daemon.spawn_car(&lease, "hero").await.id;
        let rig = on_hero([spec(RGB, &SMALL), spec(COLLISION, &[])]);
        let camera = attach(&daemon, &lease, rig).await.unwrap()[0].actor_id;
        let parent = Some(v1::ActorSelector { by: Some(By::Id(camera)) });
        attach(&daemon, &lease, v1::Rig { parent, ..fixed([spec(IMU, &[])]) }).await.unwrap();

        assert!(!destroy(&daemon, &stranger, car).await);
        assert_eq!(sensors_in_a_step().await, ["gnss", "rgb", "imu"]);
        assert!(destroy(&daemon, &lease, car).await);
        assert_eq!(simulator.live("sensor.").len(), 1);
        assert_eq!(sensors_in_a_step().await, ["gnss"]);
    }
    assert!(destroy(&daemon, &lease, simulator.live("sensor.")[0].id).await);
    assert!(sensors_in_a_step().await.is_empty());
}

#[tokio::test]
async fn a_taken_spawn_point_has_its_own_reason() {
    let (daemon, _, lease) = leased(&[]).await;
    let world = daemon.world().get_world(v1::GetWorldRequest { server: "sim".into() }).await;
    let points = world.unwrap().into_inner().spawn_points;
    for _ in &points {
        spawn(&daemon, &lease, CAR, None).await.unwrap();
    }
    for (pose, hint) in [(Some(points[1]), "at x 20, y 1.75"), (None, "all 40 spawn points")] {
        let message =
            refused(spawn(&daemon, &lease, CAR, pose).await, ErrorReason::SpawnPointTaken);
        assert!(message.contains(hint), "{message}");
    }
}

#[tokio::test]
async fn a_bad_move_or_control_names_its_fault() {
    use ErrorReason::{ActorNotFound, InvalidRequest, SimulatorRefused};
    let (daemon, _, lease) = leased(&[]).await;
    let car = daemon.spawn_car(&lease, "hero").await.id;
    let sensor = attach(&daemon, &lease, on_hero([spec(GNSS, &[])])).await.unwrap()[0].actor_id;
    let (pose, velocity) = (at(1.0, 2.0, 0.0), vector(1e300, 0.0, 0.0));
    for (request, reason, hint) in [
        (moving(&lease, car), InvalidRequest, "give a pose"),
        (v1::MoveActorRequest { velocity, ..moving(&lease, car) }, InvalidRequest, "finite"),
        (v1::MoveActorRequest { pose, ..moving(&lease, sensor) }, InvalidRequest, "attached"),
        (v1::MoveActorRequest { pose, ..moving(&lease, 99_999) }, ActorNotFound, "99999"),
    ] {
        let message = refused(daemon.world().move_actor(request).await, reason);
        assert!(message.contains(hint), "{message}");
    }
    for (speed, reason, hint) in
        [(f32::NAN, InvalidRequest, "speed"), (1.0, SimulatorRefused, "expected type")]
    {
        let control = Some(v1::WalkerControl { speed, ..Default::default() });
        let request = v1::ControlWalkerRequest { lease: lease.clone(), actor_id: car, control };
        let message = refused(daemon.world().control_walker(request).await, reason);
        assert!(message.contains(hint), "{message}");
    }
}
