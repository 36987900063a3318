use carlad_standin::{Event, Stage};
use carlad_wire::{Command, Error, Settings};

use crate::rig::*;

const IMU: &str = "sensor.other.imu";
/// Frames far larger than a socket's buffers, at little cost.
const BIG: [(&str, &str); 2] = [("image_size_x", "2048"), ("image_size_y", "1024")];
const CAMERA: &str = "sensor.camera.semantic_segmentation";

#[tokio::test]
async fn a_frame_before_the_subscription_takes_effect_is_lost() {
    let mut rig = Rig::stepped(&[]).await;
    let imu = rig.spawn(IMU, &[], at(0.0, 0.0, 0.0)).await;
    rig.standin.remote().hold(Stage::Subscribe).unwrap();
    let mut stream = rig.client.subscribe(imu.token().unwrap()).await.unwrap();
    rig.tick().await;
    // A frame's sensors run after its world state: a call shows that they are done.
    rig.client.settings().await.unwrap();
    rig.standin.remote().release(Stage::Subscribe).unwrap();
    rig.logged(|event| matches!(event, Event::Subscribe { actor, .. } if *actor == imu.id)).await;

    let frame = rig.tick().await.frame;
    assert_eq!(patiently(stream.next()).await.unwrap().unwrap().header.frame, frame);
}

#[tokio::test]
async fn a_slow_reader_blocks_a_synchronous_world_and_loses_nothing() {
    let mut rig = Rig::stepped(&["--standin-ready-made-frames"]).await;
    let mut stream = rig.listen(&rig.spawn(CAMERA, &BIG, at(0.0, 0.0, 2.0)).await).await;
    // The world states arrive while the images, which come after them, are still unread.
    let first = rig.ticks(2).await.frame - 1;
    rig.client.apply_batch(&[], true).await.unwrap();
    let hasty = rig.client.with_deadline(BRIEFLY);
    let mut last = first + 2;
    while hasty.tick_cue().await.is_ok() {
        last += 1;
        assert!(last < first + 50, "the world runs on");
    }
    for frame in first..=last {
        assert_eq!(patiently(stream.next()).await.unwrap().unwrap().header.frame, frame);
    }
}

#[tokio::test]
async fn a_slow_reader_loses_frames_of_an_asynchronous_world() {
    let mut rig = Rig::stepped(&["--standin-ready-made-frames"]).await;
    let mut stream = rig.listen(&rig.spawn(CAMERA, &BIG, at(0.0, 0.0, 2.0)).await).await;
    let start = rig.client.set_settings(&Settings::default()).await.unwrap();
    while rig.next_state().await.frame < start + 20 {}

    let mut frames = Vec::new();
    while frames.last().is_none_or(|frame| *frame < start + 20) {
        frames.push(patiently(stream.next()).await.unwrap().unwrap().header.frame);
    }
    assert!(frames.len() < 15, "{frames:?}");
}

#[tokio::test]
async fn sensor_tick_skips_frames_and_a_silent_sensor_sends_none() {
    let mut rig = Rig::stepped(&["--standin-silent-sensor=sensor.other.gnss"]).await;
    let mut slow =
        rig.listen(&rig.spawn(IMU, &[("sensor_tick", "0.15")], at(0.0, 0.0, 0.0)).await).await;
    let gnss = rig.spawn("sensor.other.gnss", &[], at(0.0, 0.0, 0.0)).await;
    let mut silent = rig.listen(&gnss).await;
    let last = rig.ticks(6).await.frame;
    for frame in [last - 3, last] {
        assert_eq!(patiently(slow.next()).await.unwrap().unwrap().header.frame, frame);
    }
    rig.client.destroy(gnss.id).await.unwrap();
    assert!(patiently(silent.next()).await.unwrap().is_none());
}

#[tokio::test]
async fn the_log_tells_a_closed_stream_from_one_that_was_cut_off() {
    let rig = Rig::stepped(&[]).await;
    let (closed, open) = (
        rig.spawn(IMU, &[], at(0.0, 0.0, 0.0)).await,
        rig.spawn(IMU, &[], at(0.0, 0.0, 0.0)).await,
    );
    let _kept = rig.listen(&open).await;
    drop(rig.listen(&closed).await);
    rig.client
        .apply_batch(&[Command::Destroy(closed.id), Command::Destroy(open.id)], false)
        .await
        .unwrap();

    let events = rig.events();
    let [
        ..,
        Event::Unsubscribe { actor: left, .. },
        Event::Call { args, .. },
        Event::CutOff { actor: cut, .. },
    ] = &events[..]
    else {
        panic!("{events:?}")
    };
    assert_eq!((*left, *cut), (closed.id, open.id));
    assert_eq!(args[0], serde_json::json!([["destroy", closed.id], ["destroy", open.id]]));
}

#[tokio::test]
async fn a_camera_crashes_a_server_without_a_renderer() {
    let rig = Rig::ready(&["-nullrhi"]).await;
    rig.spawn("sensor.camera.rgb", &[], at(0.0, 0.0, 2.0)).await;
    patiently(rig.client.closed()).await;
    assert!(matches!(rig.client.version().await, Err(Error::Closed { .. })));
}
