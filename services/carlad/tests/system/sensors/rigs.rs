use carlad_api::v1::{ErrorReason::*, sensor::State};
use carlad_standin::Event;

use super::*;
use crate::support::{External, refused, standin};

#[tokio::test]
async fn a_rig_gets_names_parents_and_intrinsics() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let hero = daemon.spawn_car(&lease, "hero").await.id;
    let named = v1::SensorSpec { id: "rgb_2".into(), ..spec(IMU, &[]) };
    let rig = on_hero([spec(RGB, &SMALL), spec(RGB, &SMALL), named]);
    let sensors = attach(&daemon, &lease, rig).await.unwrap();

    let names: Vec<_> = sensors.iter().map(|sensor| sensor.name.clone()).collect();
    assert_eq!(names, ["rgb", "rgb_3", "rgb_2"].map(|id| format!("{lease}/sensors/{id}")));
    let live: Vec<_> = simulator.live("sensor.").iter().map(|it| (it.id, it.parent)).collect();
    assert_eq!(live, Vec::from_iter(sensors.iter().map(|sensor| (sensor.actor_id, hero))));
    let v1::CameraIntrinsics { fx, cx, cy, .. } = sensors[0].intrinsics.unwrap();
    assert_eq!((fx.round(), cx, cy, sensors[2].intrinsics), (16.0, 16.0, 12.0, None));
    let listed = daemon.sensors().list_sensors(v1::ListSensorsRequest { lease }).await;
    assert_eq!(listed.unwrap().into_inner().sensors, sensors);
}

#[tokio::test]
async fn a_bad_rig_is_refused_before_anything_is_spawned() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let with_id = |id: &str| v1::SensorSpec { id: id.into(), ..spec(IMU, &[]) };
    let orphan = v1::SensorSpec { parent: on_hero([]).parent, ..spec(IMU, &[]) };
    let huge = [("image_size_x", "8192"), ("image_size_y", "8192")];
    for (bad, reason, saying) in [
        (spec("sensor.camera.rbg", &[]), BlueprintNotFound, "mean \"sensor.camera.rgb\""),
        (spec(RGB, &[("image_sizex", "8")]), InvalidRig, "mean \"image_size_x\""),
        (spec(RGB, &[("fov", "wide")]), InvalidRig, "give a number"),
        (spec(RGB, &[("image_size_x", "100000")]), InvalidRig, "from 1 to 8192"),
        (spec(RGB, &[("image_size_y", "0")]), InvalidRig, "from 1 to 8192"),
        (spec(RGB, &huge), InvalidRig, "more pixels"),
        (spec(IMU, &[("sensor_tick", "-1")]), InvalidRig, "sensor_tick is -1"),
        (spec("sensor.other.lane_invasion", &[]), InvalidRig, "computed in CARLA's client"),
        (spec("vehicle.tesla.model3", &[]), InvalidRig, "no sensor"),
        (with_id("good"), InvalidRig, "two sensors"),
        (with_id("../up"), InvalidRig, "letters, digits"),
        (orphan, ActorNotFound, "\"hero\""),
        (v1::SensorSpec { ros: true, ..spec(IMU, &[]) }, UnsupportedBySimulator, "--ros2"),
    ] {
        let message = refused(attach(&daemon, &lease, fixed([with_id("good"), bad])).await, reason);
        assert!(message.contains(saying), "{message}");
    }
    refused(attach(&daemon, &lease, fixed([])).await, InvalidRig);
    assert!(!simulator.calls().contains(&"spawn_actor".into()));
}

#[tokio::test]
async fn a_parent_that_vanishes_during_the_attach_leaks_nothing() {
    let (daemon, simulator, lease) = leased(&["--standin-fps=30"]).await;
    let hero = daemon.spawn_car(&daemon.lease("sim").await, "hero").await.id;
    let client = simulator.client().await;
    // Each call takes a frame, so the rig's last sensor comes seconds after its first.
    let mut rig = fixed(vec![spec(IMU, &[]); 40]);
    rig.sensors.push(v1::SensorSpec { parent: on_hero([]).parent, ..spec(GNSS, &[]) });
    let vanish = async {
        crate::support::until("a sensor is there", async || !simulator.live("sensor.").is_empty())
            .await;
        client.destroy(hero).await.unwrap();
    };
    let (attached, ()) = tokio::join!(attach(&daemon, &lease, rig), vanish);
    assert!(refused(attached, SimulatorRefused).contains("\"gnss\""));
    assert_clean(&simulator).await;
    assert!(!simulator.events().iter().any(|event| matches!(event, Event::CutOff { .. })));
}

#[tokio::test]
async fn a_camera_is_refused_where_nothing_renders() {
    let (daemon, _, lease) = leased(&[]).await;
    let settings = Some(v1::WorldSettings { no_rendering: Some(true), ..Default::default() });
    let request = v1::UpdateWorldSettingsRequest { lease: lease.clone(), settings };
    daemon.world().update_world_settings(request).await.unwrap();
    daemon.start_server("blind", v1::LaunchSpec { nullrhi: true, ..standin("") }).await.unwrap();

    for (lease, cause) in [(lease, "no_rendering"), (daemon.lease("blind").await, "-nullrhi")] {
        let attached = attach(&daemon, &lease, fixed([spec(RGB, &SMALL)])).await;
        assert!(refused(attached, UnsupportedBySimulator).contains(cause));
        attach(&daemon, &lease, fixed([spec(IMU, &[])])).await.unwrap();
        assert_eq!(step(&daemon, steps(&lease, 1)).await.unwrap()[0].1.len(), 1);
    }
}

#[tokio::test]
async fn a_camera_that_the_simulator_itself_refuses_is_not_left_behind() {
    let outside = External::start(&["--standin-dialect=1.0", "-nullrhi"]).await;
    let daemon = Daemon::start().await;
    daemon.attach("sim", outside.port).await.unwrap();
    let lease = daemon.lease("sim").await;
    let attached = attach(&daemon, &lease, fixed([spec(RGB, &SMALL)])).await;
    assert!(refused(attached, SimulatorRefused).contains("-nullrhi"));
    assert_eq!(outside.live("sensor."), []);
}

#[tokio::test]
async fn the_limit_counts_every_lease_on_the_server() {
    let daemon = Daemon::with_config("[limits]\nsensors = 2").await;
    daemon.start_server("sim", standin("")).await.unwrap();
    let (first, second) = (daemon.lease("sim").await, daemon.lease("sim").await);
    let imus = |count| fixed(vec![spec(IMU, &[]); count]);
    attach(&daemon, &first, imus(1)).await.unwrap();
    refused(attach(&daemon, &second, imus(2)).await, LimitReached);
    daemon.release(&first).await;
    attach(&daemon, &second, imus(2)).await.unwrap();
}

#[tokio::test]
async fn stop_and_destroy_can_be_repeated() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let sensor = attach(&daemon, &lease, fixed([spec(IMU, &[])])).await.unwrap().remove(0);
    let destroy = async |name: &str| {
        let request = v1::DestroySensorRequest { name: name.into() };
        daemon.sensors().destroy_sensor(request).await.map(|reply| reply.into_inner().destroyed)
    };
    for _repeat in 0..2 {
        assert_eq!(stop(&daemon, &sensor).await.state(), State::Stopped);
    }
    assert_eq!(simulator.live("sensor.").len(), 1);
    assert!(destroy(&sensor.name).await.unwrap());
    assert!(!destroy(&sensor.name).await.unwrap());
    assert_eq!(stop(&daemon, &sensor).await.state(), State::Gone);
    assert_clean(&simulator).await;
    refused(destroy(&format!("{lease}/sensors/other")).await, SensorNotFound);

    let again = attach(&daemon, &lease, fixed([spec(IMU, &[])])).await.unwrap();
    assert_eq!(again[0].name, sensor.name);
    daemon.release(&lease).await;
    assert!(!destroy(&sensor.name).await.unwrap());
}
