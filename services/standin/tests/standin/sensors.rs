use carlad_wire::stream::{Bgra, Payload};
use carlad_wire::{Rotation, Transform, Vec3, VehicleControl};

use crate::fixture::*;

const SMALL: [(&str, &str); 2] = [("image_size_x", "64"), ("image_size_y", "48")];
const CENTRE: usize = 24 * 64 + 32;
const CAR_TAG: u8 = 14;

/// The sensors look along +y at the tail of a red car, which is 6 m away.
#[tokio::test]
async fn every_sensor_sees_the_same_car() {
    let mut fixture = Fixture::stepped(&[]).await;
    let facing = |y, z| Transform::new(Vec3::new(3.0, y, z), Rotation::new(0.0, 90.0, 0.0));
    let car = fixture.spawn(CAR, &[("color", "200,0,0")], facing(8.4, 0.0)).await;
    let mut streams = Vec::new();
    for name in ["rgb", "depth", "semantic_segmentation", "instance_segmentation", "normals"] {
        streams.push(
            fixture
                .listen(
                    &fixture
                        .spawn(&format!("sensor.camera.{name}"), &SMALL, facing(0.0, 1.0))
                        .await,
                )
                .await,
        );
    }
    for name in ["sensor.lidar.ray_cast_semantic", "sensor.lidar.ray_cast", "sensor.other.radar"] {
        streams.push(fixture.listen(&fixture.spawn(name, &[], facing(0.0, 1.0)).await).await);
    }
    // A lidar turns half a circle in a step, from behind: the second sweep begins straight ahead.
    fixture.ticks(2).await;
    let mut payloads = Vec::new();
    for stream in &mut streams {
        next(stream).await;
        payloads.push(next(stream).await);
    }
    use Payload::*;
    let [
        Image(rgb),
        Image(depth),
        Image(tags),
        Image(ids),
        Image(normals),
        SemanticLidar(labelled),
        Lidar(plain),
        Radar(radar),
    ] = &payloads[..]
    else {
        panic!("{payloads:?}")
    };

    assert_eq!(ids.pixels[CENTRE], Bgra { r: CAR_TAG, g: car.id as u8, b: 0, a: 255 });
    assert!(normals.pixels[CENTRE].b > 250);
    for (index, tag) in tags.pixels.iter().enumerate() {
        let Bgra { r, g, .. } = rgb.pixels[index];
        assert_eq!(tag.r == CAR_TAG, r > 100 && g < 30, "pixel {index}");
        assert!(
            tag.r != CAR_TAG || (depth.pixels[index].depth() * 1000.0 - 6.0).abs() < 0.01,
            "pixel {index}"
        );
    }

    let on_tail = |point: Vec3| (point.x - 6.0).abs() < 0.01 && point.y.abs() < 1.09;
    let on_car = Vec::from_iter(labelled.points.iter().filter(|point| point.object_id == car.id));
    assert!(on_car.len() > 10 && on_car.iter().all(|point| on_tail(point.point)));
    let above_ground = Vec::from_iter(plain.points.iter().filter(|point| point.point.z > -0.99));
    assert!(above_ground.len() > 10 && above_ground.iter().all(|point| on_tail(point.point)));
    let ahead =
        Vec::from_iter(radar.iter().filter(|echo| echo.azimuth.hypot(echo.altitude) < 0.06));
    assert!(!ahead.is_empty() && ahead.iter().all(|echo| (echo.depth - 6.0).abs() < 0.02));
}

#[tokio::test]
async fn flow_and_events_show_a_car_that_moves_right() {
    let mut fixture = Fixture::stepped(&[]).await;
    let car = fixture.spawn(CAR, &[], at(8.4, 0.0, 0.0)).await;
    let mut flow = fixture
        .listen(&fixture.spawn("sensor.camera.optical_flow", &SMALL, at(0.0, 0.0, 1.0)).await)
        .await;
    let mut dvs =
        fixture.listen(&fixture.spawn("sensor.camera.dvs", &SMALL, at(0.0, 0.0, 1.0)).await).await;
    fixture.tick().await;
    next(&mut flow).await;
    fixture.client.set_transform(car.id, at(8.4, 0.6, 0.0)).await.unwrap();
    fixture.tick().await;

    let Payload::OpticalFlow(image) = next(&mut flow).await else { panic!() };
    assert!((image.pixels[CENTRE].x - 0.1).abs() < 1e-3 && image.pixels[0].x.abs() < 1e-3);
    let Payload::Dvs(seen) = next(&mut dvs).await else { panic!() };
    assert!(!seen.events.is_empty());
    assert!(
        seen.events.iter().all(|event| (event.polarity == 1) == (event.x < 32)),
        "the dark car uncovers the left"
    );
}

#[tokio::test]
async fn imu_and_gnss_follow_from_the_poses() {
    let mut fixture = Fixture::stepped(&[]).await;
    let car = fixture.spawn(CAR, &[], at(0.0, -111.32, 0.0)).await;
    let mut imu = fixture.listen(&fixture.mount("sensor.other.imu", &car).await).await;
    let mut gnss = fixture.listen(&fixture.mount("sensor.other.gnss", &car).await).await;
    fixture.ticks(2).await;
    next(&mut imu).await;
    let Payload::Imu(second) = next(&mut imu).await else { panic!() };
    assert!(second.accelerometer.y > 1000.0, "{second:?}");
    fixture
        .client
        .control_vehicle(car.id, VehicleControl { throttle: 1.0, ..Default::default() })
        .await
        .unwrap();
    let speed = fixture.tick().await.state.actor(car.id).unwrap().velocity.x;

    let Payload::Imu(felt) = next(&mut imu).await else { panic!() };
    assert!(
        speed > 0.1
            && (felt.accelerometer - Vec3::new(speed / STEP as f32, 0.0, 9.81)).length() < 0.01,
        "{felt:?}"
    );
    assert!((felt.compass.to_degrees() - 90.0).abs() < 0.01);
    let Payload::Gnss(fix) = next(&mut gnss).await else { panic!() };
    assert!(
        (fix.latitude - 0.001).abs() < 1e-7 && fix.longitude == 0.0 && fix.altitude == 1.0,
        "{fix:?}"
    );
}
