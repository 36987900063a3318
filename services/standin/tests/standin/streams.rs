use carlad_standin::{Event, Stage};
use carlad_wire::{Command, Error, Settings};

use crate::fixture::*;

const IMU: &str = "sensor.other.imu";
/// Frames far larger than a socket's buffers, at little cost.
const BIG: [(&str, &str); 2] = [("image_size_x", "2048"), ("image_size_y", "1024")];
const CAMERA: &str = "sensor.camera.semantic_segmentation";

#[tokio::test]
async fn a_frame_before_the_subscription_takes_effect_is_lost() {
    let mut fixture = Fixture::stepped(&[]).await;
    let imu = fixture.spawn(IMU, &[], at(0.0, 0.0, 0.0)).await;
    fixture.standin.remote().hold(Stage::Subscribe).unwrap();
    let mut stream = fixture.client.subscribe(imu.token().unwrap()).await.unwrap();
    fixture.tick().await;
    // A frame's sensors run after its world state: a call shows that they are done.
    fixture.client.settings().await.unwrap();
    fixture.standin.remote().release(Stage::Subscribe).unwrap();
    fixture
        .logged(|event| matches!(event, Event::Subscribe { actor, .. } if *actor == imu.id))
        .await;

    let frame = fixture.tick().await.frame;
    assert_eq!(with_timeout(stream.next()).await.unwrap().unwrap().header.frame, frame);
}

#[tokio::test]
async fn a_slow_reader_blocks_a_synchronous_world_and_loses_nothing() {
    let mut fixture = Fixture::stepped(&["--standin-ready-made-frames"]).await;
    let mut stream = fixture.listen(&fixture.spawn(CAMERA, &BIG, at(0.0, 0.0, 2.0)).await).await;
    // The world states arrive while the images, which come after them, are still unread.
    let first = fixture.ticks(2).await.frame - 1;
    fixture.client.apply_batch(&[], true).await.unwrap();
    let short_timeout = fixture.client.with_deadline(SHORT_TIMEOUT);
    let mut last = first + 2;
    while short_timeout.tick_cue().await.is_ok() {
        last += 1;
        assert!(last < first + 50, "the world runs on");
    }
    for frame in first..=last {
        assert_eq!(with_timeout(stream.next()).await.unwrap().unwrap().header.frame, frame);
    }
}

#[tokio::test]
async fn ue5_dev_cuts_off_a_reader_that_stalls_a_synchronous_world() {
    let mut fixture =
        Fixture::stepped(&["--standin-dialect=ue5-dev", "--standin-ready-made-frames"]).await;
    let _stalled = fixture.listen(&fixture.spawn(CAMERA, &BIG, at(0.0, 0.0, 2.0)).await).await;
    fixture.ticks(12).await;
    assert!(fixture.events().iter().any(|event| matches!(event, Event::CutOff { .. })));
}

#[tokio::test]
async fn one_of_two_subscribers_is_muted_if_the_other_leaves_between_fast_frames() {
    for (dialect, others, fast, muted) in [
        ("0.9.16", 1, true, true),
        ("0.9.16", 1, false, false),
        ("0.9.16", 2, true, false),
        ("ue5-dev", 1, true, false),
    ] {
        let mut fixture = Fixture::stepped(&[&format!("--standin-dialect={dialect}")]).await;
        let count =
            |wanted: fn(&Event) -> bool| fixture.events().into_iter().filter(wanted).count();
        let mut streams = Vec::new();
        for _ in 0..others {
            streams.push(fixture.client.world_states().await.unwrap());
        }
        fixture.logged(|_| count(|event| matches!(event, Event::Subscribe { .. })) > others).await;
        streams.pop();
        fixture.logged(|event| matches!(event, Event::Unsubscribe { .. })).await;

        if fast {
            fixture.standin.remote().hold(Stage::Game).unwrap();
            let cue = || fixture.client.tick_cue();
            let is_cue =
                |event: &Event| matches!(event, Event::Call { method, .. } if method == "tick_cue");
            let release = async {
                fixture.logged(|_| count(is_cue) == 3).await;
                fixture.standin.remote().release(Stage::Game).unwrap();
            };
            tokio::join!(cue(), cue(), cue(), release).0.unwrap();
        } else {
            fixture.client.tick_cue().await.unwrap();
        }
        if muted {
            fixture.logged(|event| matches!(event, Event::Muted { actor: 0, .. })).await;
            assert!(tokio::time::timeout(SHORT_TIMEOUT, fixture.next_state()).await.is_err());
        } else {
            fixture.next_state().await;
        }
    }
}

#[tokio::test]
async fn a_slow_reader_loses_frames_of_an_asynchronous_world() {
    let mut fixture = Fixture::stepped(&["--standin-ready-made-frames"]).await;
    let mut stream = fixture.listen(&fixture.spawn(CAMERA, &BIG, at(0.0, 0.0, 2.0)).await).await;
    let start = fixture.client.set_settings(&Settings::default()).await.unwrap();
    while fixture.next_state().await.frame < start + 20 {}

    let mut frames = Vec::new();
    while frames.last().is_none_or(|frame| *frame < start + 20) {
        frames.push(with_timeout(stream.next()).await.unwrap().unwrap().header.frame);
    }
    assert!(frames.len() < 15, "{frames:?}");
}

#[tokio::test]
async fn sensor_tick_skips_frames_and_a_silent_sensor_sends_none() {
    let mut fixture = Fixture::stepped(&["--standin-silent-sensor=sensor.other.gnss"]).await;
    let mut slow = fixture
        .listen(&fixture.spawn(IMU, &[("sensor_tick", "0.15")], at(0.0, 0.0, 0.0)).await)
        .await;
    let gnss = fixture.spawn("sensor.other.gnss", &[], at(0.0, 0.0, 0.0)).await;
    let mut silent = fixture.listen(&gnss).await;
    let last = fixture.ticks(6).await.frame;
    for frame in [last - 3, last] {
        assert_eq!(with_timeout(slow.next()).await.unwrap().unwrap().header.frame, frame);
    }
    fixture.client.destroy(gnss.id).await.unwrap();
    assert!(with_timeout(silent.next()).await.unwrap().is_none());
}

#[tokio::test]
async fn the_log_tells_a_closed_stream_from_one_that_was_cut_off() {
    let fixture = Fixture::stepped(&[]).await;
    let (closed, open) = (
        fixture.spawn(IMU, &[], at(0.0, 0.0, 0.0)).await,
        fixture.spawn(IMU, &[], at(0.0, 0.0, 0.0)).await,
    );
    let _kept = fixture.listen(&open).await;
    drop(fixture.listen(&closed).await);
    fixture
        .client
        .apply_batch(&[Command::Destroy(closed.id), Command::Destroy(open.id)], false)
        .await
        .unwrap();

    let events = fixture.events();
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
    let fixture = Fixture::ready(&["-nullrhi"]).await;
    fixture.spawn("sensor.camera.rgb", &[], at(0.0, 0.0, 2.0)).await;
    with_timeout(fixture.client.closed()).await;
    assert!(matches!(fixture.client.version().await, Err(Error::Closed { .. })));
}
