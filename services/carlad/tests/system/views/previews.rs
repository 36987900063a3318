use std::time::{Duration, Instant};

use futures::future::join_all;

use super::*;

async fn preview(
    daemon: &Daemon,
    sensor: &v1::Sensor,
    known_frame: u64,
) -> Result<v1::Preview, Status> {
    let request = v1::GetPreviewRequest { name: sensor.name.clone(), known_frame };
    Ok(soon(daemon.views().get_preview(request)).await?.into_inner())
}

/// Asks until there is one after `known_frame`.
async fn next(daemon: &Daemon, sensor: &v1::Sensor, known_frame: u64) -> v1::Preview {
    let ask = async || {
        Some(preview(daemon, sensor, known_frame).await.unwrap()).filter(|it| it.frame.is_some())
    };
    crate::support::eventually("a preview comes", ask).await
}

fn number(preview: &v1::Preview) -> u64 {
    preview.frame.as_ref().unwrap().number
}

/// From the header of a baseline JPEG's frame.
fn jpeg_size(file: &[u8]) -> Option<[u16; 2]> {
    let at = file.windows(2).position(|marker| marker == [0xff, 0xc0])?;
    Some([7, 5].map(|offset| u16::from_be_bytes([file[at + offset], file[at + offset + 1]])))
}

#[tokio::test]
async fn each_kind_of_sensor_is_previewed_from_its_one_subscription() {
    let (daemon, simulator) = Daemon::with_standin("", &[READY_MADE, "--standin-fps=10"]).await;
    let lease = daemon.try_lease("sim", true).await.unwrap().name;
    daemon.spawn_car(&lease, "hero").await;
    let few_points = [("points_per_second", "2000")];
    let kinds = [
        (spec(RGB, &FULL_HD), Some([640, 360])),
        (spec("sensor.camera.depth", &SMALL), Some([32, 24])),
        (spec("sensor.camera.semantic_segmentation", &SMALL), Some([32, 24])),
        (spec("sensor.camera.optical_flow", &SMALL), Some([32, 24])),
        (spec("sensor.lidar.ray_cast", &few_points), Some([480, 480])),
        (spec("sensor.other.radar", &[]), Some([480, 480])),
        (spec(IMU, &[]), None),
    ];
    let sensors = attach(&daemon, &lease, on_hero(kinds.clone().map(|it| it.0))).await.unwrap();
    let earlier = simulator.calls().len();
    for (sensor, (spec, size)) in sensors.iter().zip(kinds) {
        let v1::Preview { frame, jpeg, .. } = next(&daemon, sensor, 0).await;
        assert_eq!(jpeg_size(&jpeg), size, "{}", spec.blueprint);
        assert!(frame.is_some_and(|frame| frame.data.is_empty() && frame.measurement.is_some()));
        simulator.until_subscribers(sensor.actor_id, 1).await;
    }
    assert_only_read(&simulator, earlier);
}

#[tokio::test]
async fn viewers_share_at_most_ten_previews_a_second() {
    let (daemon, _, lease) = leased(&[]).await;
    let camera = &attach(&daemon, &lease, fixed([spec(RGB, &SMALL)])).await.unwrap()[0];
    let began = Instant::now();
    let viewers = (0..8).map(async |_| {
        let mut seen = vec![0];
        while seen.len() <= 6 {
            seen.push(number(&next(&daemon, camera, seen[seen.len() - 1]).await));
        }
        seen.split_off(1)
    });
    let drawn = BTreeSet::from_iter(join_all(viewers).await.concat()).len() as u32;
    assert!(drawn >= 6 && Duration::from_millis(100) * (drawn - 1) <= began.elapsed(), "{drawn}");
}

#[tokio::test]
async fn a_stepped_job_loses_no_frame_and_its_last_is_shown() {
    let (daemon, _, lease) = leased(&[]).await;
    let camera = &attach(&daemon, &lease, fixed([spec(RGB, &SMALL)])).await.unwrap()[0];
    let (known, last) = (std::cell::Cell::new(0), std::cell::Cell::new(u64::MAX));
    let viewing = async {
        while known.get() != last.get() {
            let shown = preview(&daemon, camera, known.get()).await.unwrap();
            known.set(shown.frame.map_or(known.get(), |frame| frame.number));
        }
    };
    let stepping = async {
        until("the viewer has a picture", async || known.get() > 0).await;
        let bundles = step(&daemon, steps(&lease, 300)).await.unwrap();
        assert!(bundles.iter().all(|(bundle, frames)| frames[0].number == bundle.number));
        last.set(bundles[299].0.number);
    };
    soon(async { tokio::join!(viewing, stepping) }).await;
    assert_eq!(preview(&daemon, camera, last.get()).await.unwrap(), v1::Preview::default());
    assert_eq!(number(&next(&daemon, camera, 0).await), last.get());

    daemon
        .sensors()
        .destroy_sensor(v1::DestroySensorRequest { name: camera.name.clone() })
        .await
        .unwrap();
    refused(preview(&daemon, camera, last.get()).await, ErrorReason::SensorDestroyed);
}

#[tokio::test]
async fn a_job_that_stands_still_is_seen_at_its_last_frame() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let camera = &attach(&daemon, &lease, fixed([spec(RGB, &SMALL)])).await.unwrap()[0];
    let last = step(&daemon, steps(&lease, 3)).await.unwrap()[2].0.number;
    let earlier = simulator.calls().len();
    assert_eq!(number(&next(&daemon, camera, 0).await), last);
    assert_only_read(&simulator, earlier);
}

#[tokio::test]
async fn a_viewer_keeps_no_lease_alive() {
    let (daemon, _) = Daemon::with_standin("", &[]).await;
    let target = Some(v1::acquire_lease_request::Target::Server("sim".into()));
    let request = v1::AcquireLeaseRequest { target, ttl_seconds: 3.0, ..Default::default() };
    let lease = daemon.leases().acquire_lease(request).await.unwrap().into_inner().name;
    let imu = &attach(&daemon, &lease, fixed([spec(IMU, &[])])).await.unwrap()[0];
    let _world = watch_world(&daemon).await.unwrap();
    until("the lease ends", async || preview(&daemon, imu, 0).await.is_err()).await;
    assert_eq!(daemon.lease_ended(&lease).await.end_reason(), v1::lease::EndReason::Expired);
}
