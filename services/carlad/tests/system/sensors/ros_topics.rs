//! The names under which each build publishes a sensor.

use carlad_api::v1::ErrorReason;

use super::*;
use crate::support::{External, refused};

const LIDAR: &str = "sensor.lidar.ray_cast";

/// A lease on a server that counts as having ROS 2. With no probe, nothing here speaks DDS.
pub async fn ros_lease(dialect: &str) -> (Daemon, External, String) {
    let daemon = Daemon::with_config("[ros]\nprobe = \"{dir}/no-probe\"").await;
    let outside = External::speaking(dialect).await;
    let request = v1::AttachServerRequest {
        server_id: "sim".into(),
        port: outside.port.into(),
        ros: Some(v1::RosSpec::default()),
        ..Default::default()
    };
    refused(daemon.servers().attach_server(request).await, ErrorReason::RosDegraded);
    let lease = daemon.lease("sim").await;
    (daemon, outside, lease)
}

fn published(id: &str, blueprint: &str, parent: u32) -> v1::Rig {
    let parent = Some(v1::ActorSelector { by: Some(By::Id(parent)) });
    fixed([v1::SensorSpec { id: id.into(), ros: true, parent, ..spec(blueprint, &[]) }])
}

#[tokio::test]
async fn a_parent_that_carla_leaves_nameless_is_refused() {
    for dialect in ["0.9.16", "dev"] {
        let (daemon, outside, lease) = ros_lease(dialect).await;
        let other = daemon.spawn_car(&lease, "ego_vehicle").await.id;
        let attached = attach(&daemon, &lease, published("imu", IMU, other)).await;
        let message = refused(attached, ErrorReason::InvalidRig);
        assert!(message.contains("/carla//imu") && message.contains("hero"), "{message}");
        assert_eq!(outside.live("sensor."), []);

        let hero = daemon.spawn_car(&lease, "hero").await.id;
        let imu = attach(&daemon, &lease, published("imu", IMU, hero)).await.unwrap().remove(0);
        let top = attach(&daemon, &lease, published("top", LIDAR, imu.actor_id)).await.unwrap();
        assert_eq!(top[0].ros_topics, [format!("/carla/actor{hero}/imu/top/point_cloud")]);
    }
}

#[tokio::test]
async fn ue5_names_any_parent_and_0_10_0_has_no_suffix_for_clouds() {
    for (dialect, suffix) in [("0.10.0", ""), ("ue5-dev", "/point_cloud")] {
        let (daemon, _outside, lease) = ros_lease(dialect).await;
        let car = daemon.spawn_car(&lease, "other").await.id;
        for (id, blueprint) in [("top", LIDAR), ("nose", "sensor.other.radar")] {
            let sensors = attach(&daemon, &lease, published(id, blueprint, car)).await.unwrap();
            assert_eq!(sensors[0].ros_topics, [format!("/carla/vehicle{car}/{id}{suffix}")]);
        }
    }
}

#[tokio::test]
async fn a_sensor_that_publishes_by_default_is_named_and_a_fisheye_has_no_topic() {
    let (daemon, outside, lease) = ros_lease("ue5-dev").await;
    let unasked = [spec(GNSS, &[]), spec("sensor.other.obstacle", &[])];
    let sensors = attach(&daemon, &lease, fixed(unasked)).await.unwrap();
    assert_eq!(sensors[0].ros_topics, ["/carla/gnss"]);
    assert!(sensors[1].ros_topics.is_empty());
    let actor = outside.client().await.actors(&[sensors[0].actor_id]).await.unwrap().remove(0);
    assert_eq!(actor.description.attribute("ros_name"), Some("gnss"));

    let fisheye = v1::SensorSpec { ros: true, ..spec("sensor.camera.rgb_fisheye", &SMALL) };
    let message = refused(attach(&daemon, &lease, fixed([fisheye])).await, ErrorReason::InvalidRig);
    assert!(message.contains("no ROS 2 topic"), "{message}");
}
