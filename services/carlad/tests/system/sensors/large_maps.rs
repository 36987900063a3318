//! Poses on the maps whose origin follows the hero.

use carlad_wire::{Transform, Vec3};

use super::*;
use crate::support::standin;

const AHEAD: f64 = 1.5;

fn hero_x(frame: &v1::Frame) -> f64 {
    frame.pose.unwrap().location.unwrap().x - AHEAD
}

#[tokio::test]
async fn live_and_stepped_poses_stay_global_as_the_origin_moves() {
    for dialect in ["0.9.15", "0.9.16", "dev"] {
        let daemon = Daemon::start().await;
        let launch = v1::LaunchSpec { map: "Town12".into(), ..standin(dialect) };
        let server = daemon.start_server("sim", launch).await.unwrap();
        let client = Simulator::of(&server, Default::default()).client().await;
        let lease = daemon.lease("sim").await;
        let hero = daemon.spawn_car(&lease, "hero").await.id;
        let put = async |x: f64| {
            let location = Vec3::new(x as f32, -3000.0, 0.0);
            client.set_transform(hero, Transform { location, ..Default::default() }).await.unwrap();
        };
        put(4500.0).await;
        let location = Some(v1::Vector3 { x: AHEAD, y: 0.0, z: 2.0 });
        let pose = Some(v1::Pose { location, rotation: None });
        let sensors = [spec(RGB, &SMALL), spec(GNSS, &[])].map(|it| v1::SensorSpec { pose, ..it });
        attach(&daemon, &lease, on_hero(sensors)).await.unwrap();

        // Only on 0.9.15 can a live picture have the pose of a frame with another origin.
        let sensor_ids = if dialect == "0.9.15" { vec!["gnss".into()] } else { Vec::new() };
        let request = v1::StreamSensorsRequest { sensor_ids, ..frames_of(&lease, 0) };
        let mut live = Live::open(&daemon, request).await;
        loop {
            let Some(Event::Frame(frame)) = live.event().await.unwrap() else { panic!() };
            if hero_x(&frame) == 9100.0 {
                break;
            }
            assert_eq!(hero_x(&frame), 4500.0, "{dialect}");
            put(9100.0).await;
        }
        drop(live);

        for x in [-7000.0, -6999.0, 300.0] {
            put(x).await;
            let (_, frames) = step(&daemon, steps(&lease, 1)).await.unwrap().remove(0);
            assert_eq!(Vec::from_iter(frames.iter().map(hero_x)), [x, x], "{dialect}");
            assert_eq!(frames[0].pose.unwrap().location.unwrap().y, -3000.0);
        }
    }
}
