//! The checks of what sensors show.

use super::*;

#[tokio::test]
async fn the_habits_of_0_9_15_on_a_large_map_are_named() {
    let switches = ["--standin-dialect=0.9.15", "--standin-collision-stays-off", "Town12", "-game"];
    let simulator = External::start(&switches).await;
    let client = simulator.client().await;
    let far = Transform { location: Vec3::new(4100.0, 0.0, 0.0), ..Default::default() };
    client.set_transform(client.spectator().await.unwrap().id, far).await.unwrap();

    let report = verify(simulator.port, &["--yes"]).await;
    report.fails_only(&[]);
    report.says("sensor pose", "PASS", "[4000, 0, 0]");
    report.says("instance ids", "PASS", "an object id");
    report.says("replayed collision", "WARN", "even with its collision turned on");
}

#[tokio::test]
async fn a_ue5_build_has_late_stamps_fisheyes_and_collision_to_restore() {
    let switches = ["--standin-dialect=ue5-dev", "--standin-render-time=0.1"];
    let simulator = External::start(&switches).await;
    let report = verify(simulator.port, &["--yes"]).await;
    report.fails_only(&[]);
    report.says("camera stamps", "PASS", "a later time");
    report.says("sensor.camera.depth_fisheye", "PASS", "128x64");
    report.says("sensor.lidar.hss_lidar", "PASS", "8 channels");
    report.says("replayed collision", "PASS", "until its collision is turned on");
}
