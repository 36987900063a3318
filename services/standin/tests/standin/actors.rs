use carlad_wire::stream::Payload;
use carlad_wire::{Attachment, AttributeValue, VehicleControl};

use crate::fixture::*;

#[tokio::test]
async fn a_taken_place_refuses_a_spawn() {
    let fixture = Fixture::stepped(&[]).await;
    let car = fixture.describe(CAR, &[]).await;
    fixture.client.spawn(&car, at(0.0, 0.0, 0.3)).await.unwrap();
    fixture.client.spawn(&car, at(0.0, 3.5, 0.3)).await.unwrap();
    let refusal = fixture.client.spawn(&car, at(4.0, 0.0, 0.3)).await.unwrap_err();
    assert!(refusal.to_string().contains("collision at spawn position"), "{refusal}");
}

#[tokio::test]
async fn a_missing_parent_leaks_the_actor_with_all_its_attributes() {
    let fixture = Fixture::stepped(&[]).await;
    let mut imu = fixture.describe("sensor.other.imu", &[]).await;
    imu.attributes.push(AttributeValue { id: "mark".into(), type_code: 4, value: "mine".into() });
    fixture
        .client
        .spawn_attached(&imu, at(0.0, 0.0, 0.0), 999, Attachment::Rigid)
        .await
        .unwrap_err();
    let leaked = fixture.client.actors(&fixture.ids_of("sensor.")).await.unwrap();
    assert_eq!(leaked[0].description.attribute("mark"), Some("mine"));
}

#[tokio::test]
async fn a_driven_car_stops_at_the_one_ahead_and_reports_the_hit() {
    let mut fixture = Fixture::stepped(&[]).await;
    let (car, ahead) = (
        fixture.spawn(CAR, &[], at(0.0, 0.0, 0.0)).await,
        fixture.spawn(CAR, &[], at(10.0, 0.0, 0.0)).await,
    );
    let mut hits = fixture.listen(&fixture.mount("sensor.other.collision", &car).await).await;
    let mut obstacles = fixture.listen(&fixture.mount("sensor.other.obstacle", &car).await).await;
    fixture
        .client
        .control_vehicle(car.id, VehicleControl { throttle: 1.0, ..Default::default() })
        .await
        .unwrap();

    let x = fixture.ticks(45).await.state.actor(car.id).unwrap().transform.location.x;
    assert!((4.8..=5.2).contains(&x), "stopped at {x}");
    let Payload::Collision(hit) = next(&mut hits).await else { panic!() };
    assert_eq!((hit.actor.id, hit.other.id), (car.id, ahead.id));
    let Payload::Obstacle(obstacle) = next(&mut obstacles).await else { panic!() };
    assert_eq!(obstacle.other.id, ahead.id);
}
