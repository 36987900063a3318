//! Fisheye cameras and the HSS lidar.

use carlad_api::v1::{ErrorReason, frame::Measurement, image::Encoding};

use super::*;
use crate::support::refused;

const HSS: &str = "sensor.lidar.hss_lidar";

fn raised(spec: v1::SensorSpec) -> v1::SensorSpec {
    let location = Some(v1::Vector3 { x: 0.0, y: 0.0, z: 2.0 });
    v1::SensorSpec { pose: Some(v1::Pose { location, rotation: None }), ..spec }
}

#[tokio::test]
async fn they_are_stepped_and_streamed_and_a_fisheye_has_no_pinhole_model() {
    for (dialect, suffix) in
        [("dev", ".wide_angle_lens"), ("ue5-dev", "_fisheye"), ("1.0", "_fisheye")]
    {
        let (daemon, _) = Daemon::with_standin(dialect, &[]).await;
        let lease = daemon.lease("sim").await;
        let lens = [SMALL[0], SMALL[1], ("camera_model", "equidistant"), ("fov", "200")];
        let cameras = ["rgb", "depth", "semantic_segmentation", "instance_segmentation"]
            .map(|name| spec(&format!("sensor.camera.{name}{suffix}"), &lens));
        let lidar = spec(HSS, &[("channels", "4"), ("horizontal_resolution", "2")]);
        let rig = fixed(cameras.into_iter().chain([lidar]).map(raised));
        let sensors = attach(&daemon, &lease, rig).await.unwrap();
        assert!(sensors.iter().all(|sensor| sensor.intrinsics.is_none()), "{dialect}");
        assert!(sensors[0].spec.as_ref().unwrap().id.starts_with("rgb_"));

        let (live, outcome) = Live::open(&daemon, frames_of(&lease, 1)).await.rest().await;
        assert_eq!((live.frames.len(), outcome.is_ok()), (5, true), "{dialect}");

        let (_, frames) = step(&daemon, steps(&lease, 1)).await.unwrap().remove(0);
        let encodings = [Encoding::Bgra8, Encoding::Depth, Encoding::Semantic, Encoding::Instance];
        for (frame, encoding) in frames.iter().zip(encodings) {
            let Some(Measurement::Image(image)) = frame.measurement else { panic!("{frame:?}") };
            assert_eq!((image.encoding(), image.intrinsics, image.fov), (encoding, None, 0.0));
            assert_eq!(frame.data.len(), 32 * 24 * 4);
        }
        let Some(Measurement::PointCloud(cloud)) = &frames[4].measurement else { panic!() };
        assert!(cloud.channel_point_counts.len() == 4 && cloud.channel_point_counts[3] > 0);
    }
}

#[tokio::test]
async fn settings_that_carla_would_ignore_or_choke_on_are_refused() {
    let (daemon, simulator) = Daemon::with_standin("ue5-dev", &[]).await;
    let lease = daemon.lease("sim").await;
    let fisheye = |attributes| spec("sensor.camera.rgb_fisheye", attributes);
    for (sensor, words) in [
        (fisheye(&[("camera_model", "equidistance")]), "equidistant"),
        (fisheye(&[("fov", "200")]), "perspective"),
        (fisheye(&[("camera_model", "equisolid"), ("fov", "400")]), "360"),
        (spec(HSS, &[("horizontal_resolution", "0")]), "horizontal_resolution"),
        (spec(HSS, &[("horizontal_resolution", "0.01"), ("channels", "4000")]), "rays"),
    ] {
        let error = attach(&daemon, &lease, fixed([sensor])).await;
        let message = refused(error, ErrorReason::InvalidRig);
        assert!(message.contains(words), "{message}");
    }
    assert_eq!(simulator.live("sensor."), []);
}
