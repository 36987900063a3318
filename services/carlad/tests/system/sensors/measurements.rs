use carlad_api::v1::{
    frame::Measurement, image::Encoding, sensor_service_client::SensorServiceClient,
};

use super::*;
use crate::support::DIALECTS;

const CAMERAS: [(&str, Encoding, usize); 6] = [
    ("rgb", Encoding::Bgra8, 4),
    ("depth", Encoding::Depth, 4),
    ("semantic_segmentation", Encoding::Semantic, 4),
    ("instance_segmentation", Encoding::Instance, 4),
    ("normals", Encoding::Normals, 4),
    ("optical_flow", Encoding::OpticalFlow, 8),
];
const OTHERS: [&str; 5] =
    ["sensor.lidar.ray_cast", "sensor.lidar.ray_cast_semantic", "sensor.other.radar", IMU, GNSS];

fn pose(x: f64, z: f64, pitch: f64) -> Option<v1::Pose> {
    let rotation = Some(v1::Rotation { pitch, yaw: 0.0, roll: 0.0 });
    Some(v1::Pose { location: Some(v1::Vector3 { x, y: 0.0, z }), rotation })
}

#[tokio::test]
async fn each_periodic_sensor_gives_typed_frames_on_each_dialect() {
    for dialect in DIALECTS {
        let (daemon, _) = Daemon::with_standin(dialect, &[]).await;
        let cameras = CAMERAS.map(|(name, ..)| spec(&format!("sensor.camera.{name}"), &SMALL));
        let sensors = cameras.into_iter().chain(OTHERS.map(|blueprint| spec(blueprint, &[])));
        let mut rig = fixed(sensors.map(|it| v1::SensorSpec { pose: pose(0.0, 2.0, 0.0), ..it }));
        rig.sensors[1].pose = pose(0.0, 2.0, -90.0);
        let (bundle, frames) = step(&daemon, carried_steps(rig, 1)).await.unwrap().remove(0);

        for frame in &frames {
            assert_eq!((frame.number, frame.time_seconds), (bundle.number, bundle.time_seconds));
            assert_eq!(frame.pose.unwrap().location.unwrap().z, 2.0, "{dialect}");
        }
        for (frame, (name, encoding, depth)) in frames.iter().zip(CAMERAS) {
            let Some(Measurement::Image(image)) = frame.measurement else { panic!("{name}") };
            assert_eq!((frame.sensor_id.as_str(), image.encoding()), (name, encoding));
            assert_eq!((image.width, image.height, frame.data.len()), (32, 24, 32 * 24 * depth));
            assert_eq!(image.intrinsics.unwrap().cy, 12.0);
        }
        let [b, g, r] = [0, 1, 2].map(|channel| f64::from(frames[1].data[channel]));
        let metres = 1000.0 * (r + 256.0 * g + 65536.0 * b) / 16_777_215.0;
        assert!((metres - 2.0).abs() < 0.01, "the ground is {metres} m below");

        let rest = frames[6..].iter().map(|it| (it.measurement.clone().unwrap(), it.data.len()));
        let rest: Vec<_> = rest.collect();
        use Measurement::*;
        let [
            (PointCloud(plain), a),
            (PointCloud(tagged), b),
            (Radar(radar), c),
            (Imu(imu), 0),
            (Gnss(fix), 0),
        ] = &rest[..]
        else {
            panic!("{rest:?}");
        };
        let points = |cloud: &v1::PointCloud| cloud.channel_point_counts.iter().sum::<u32>();
        let sizes = [16 * points(plain), 24 * points(tagged), 16 * radar.detection_count];
        assert!(sizes.map(|size| size as usize) == [*a, *b, *c] && !sizes.contains(&0));
        assert_eq!((imu.compass.round(), imu.acceleration.unwrap().z.round()), (90.0, 10.0));
        assert_eq!((fix.longitude, fix.altitude), (0.0, 2.0));
    }
}

#[tokio::test]
async fn a_driven_car_reports_what_it_sees_and_hits() {
    let (daemon, _, lease) = leased(&[]).await;
    let mut cars = Vec::new();
    for (role, x) in [("hero", 0.0), ("parked", 9.0)] {
        let request = v1::SpawnActorRequest {
            lease: lease.clone(),
            blueprint: "vehicle.tesla.model3".into(),
            attributes: [("role_name".into(), role.into())].into(),
            pose: pose(x, 0.0, 0.0),
        };
        cars.push(daemon.world().spawn_actor(request).await.unwrap().into_inner().id);
    }
    let sensors = [
        spec(COLLISION, &[]),
        spec("sensor.other.obstacle", &[]),
        spec("sensor.camera.dvs", &SMALL),
    ];
    let rig = on_hero(sensors.map(|it| v1::SensorSpec { pose: pose(2.0, 0.8, 0.0), ..it }));
    attach(&daemon, &lease, rig).await.unwrap();

    let throttle = v1::VehicleControl { throttle: 1.0, ..Default::default() };
    let controls = [(cars[0], throttle)].into();
    let request = v1::StepRequest { controls, include_actors: true, ..steps(&lease, u64::MAX) };
    let mut call = Steps::open(&daemon, request).await.unwrap();
    let (mut hit, mut seen, mut brightness_changed) = (None, None, false);
    while hit.is_none() || seen.is_none() || !brightness_changed {
        let (bundle, events) = call.next().await.unwrap().unwrap();
        assert!(bundle.time_seconds < 600.0, "{hit:?} {seen:?}");
        assert_eq!(Vec::from_iter(bundle.actors.iter().map(|actor| actor.id)), cars);
        for event in events {
            assert!(event.number <= bundle.number);
            match event.measurement.unwrap() {
                Measurement::Collision(it) => hit = it.other.map(|other| other.id),
                Measurement::Obstacle(it) => seen = it.other.map(|other| other.id),
                Measurement::Image(image) => {
                    assert_eq!((image.encoding(), event.data.len() % 13), (Encoding::DvsEvents, 0));
                    brightness_changed = true;
                }
                other => panic!("{other:?}"),
            }
        }
    }
    assert_eq!([hit, seen], [Some(cars[1]); 2]);
}

#[tokio::test]
async fn a_large_frame_comes_in_pieces_unless_it_is_wanted_whole() {
    let (daemon, _, lease) = leased(&[READY_MADE]).await;
    attach(&daemon, &lease, fixed([spec(RGB, &FULL_HD)])).await.unwrap();
    // With gRPC's default limit of 4 MiB.
    let stock = SensorServiceClient::new(daemon.transport()).step(steps(&lease, 1)).await;
    let joined = Steps(stock.unwrap().into_inner()).rest().await.unwrap().remove(0).1.remove(0);

    let request = v1::StepRequest { whole_frames: true, ..steps(&lease, 1) };
    let mut call = Steps::open(&daemon, request).await.unwrap();
    call.event().await.unwrap();
    let Ok(Some(step_response::Event::Frame(whole))) = call.event().await else { panic!() };
    assert!(whole.data.len() == 1920 * 1080 * 4 && whole.data == joined.data);
}
