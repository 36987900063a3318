//! Cameras whose headers are filled in as the picture is sent.

use carlad_wire::{Transform, Vec3};

use super::*;

#[tokio::test]
async fn a_slow_renderer_gives_no_step_the_picture_of_the_one_before() {
    for dialect in ["0.9.15", "0.10.0"] {
        let (daemon, simulator) =
            Daemon::with_standin(dialect, &["--standin-render-time=0.3"]).await;
        let lease = daemon.lease("sim").await;
        let down = Some(v1::Rotation { pitch: -90.0, yaw: 0.0, roll: 0.0 });
        let pose = Some(v1::Pose { location: None, rotation: down });
        let depth = v1::SensorSpec { pose, ..spec("sensor.camera.depth", &SMALL) };
        let camera = attach(&daemon, &lease, fixed([depth])).await.unwrap()[0].actor_id;
        let client = simulator.client().await;

        let mut call = steps(&lease, 1);
        call.fixed_delta_seconds = 0.05;
        step(&daemon, call.clone()).await.unwrap();
        for height in [10.0, 20.0, 30.0] {
            let rotation = carlad_wire::Rotation::new(-90.0, 0.0, 0.0);
            let raised = Transform::new(Vec3::new(0.0, -50.0, height), rotation);
            client.set_transform(camera, raised).await.unwrap();
            let (bundle, frames) = step(&daemon, call.clone()).await.unwrap().remove(0);
            let [b, g, r] = [0, 1, 2].map(|channel| f32::from(frames[0].data[channel]));
            let metres = 1000.0 * (r + 256.0 * g + 65536.0 * b) / 16_777_215.0;
            assert!((metres - height).abs() < 0.01, "{dialect}: {metres} m from {height} m");
            assert_eq!(
                (frames[0].number, frames[0].time_seconds),
                (bundle.number, bundle.time_seconds)
            );
        }
    }
}
