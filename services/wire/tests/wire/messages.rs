//! Stream messages that the official clients accepted, against what they read from them.

use bytes::Bytes;
use carlad_wire::stream::*;
use carlad_wire::{Vec3, VehicleControl};
use serde_json::{Value as Json, json};

use crate::fixtures::{self, actor, assert_reads_back, fields, pose, vector};

/// Each message with its layout, from the length prefix on.
pub fn accepted() -> Vec<(Layout, Json, Bytes)> {
    let of = |(version, layout)| {
        let rows = fixtures::accepted(version).into_iter().filter(|row| row["sensor"].is_string());
        rows.map(move |row| (layout, row.clone(), fixtures::bytes(&row).into()))
    };
    [("0.9.15", Layout::V0_9_15), ("0.9.16", Layout::V0_9_16)].into_iter().flat_map(of).collect()
}

fn list<T>(items: &[T], each: impl Fn(&T) -> Json) -> Json {
    items.iter().map(each).collect()
}

fn world(state: &WorldState) -> Json {
    let detail = |id| state.actor(id).unwrap().detail;
    let (car, walker, light) = (detail(2).vehicle(), detail(3).walker(), detail(4).traffic_light());
    let control = car.control.unwrap();
    let actors = state.actors().map(|a| {
        json!({
            "id": a.id, "transform": pose(a.transform), "velocity": vector(a.velocity),
            "angular_velocity": vector(a.angular_velocity), "acceleration": vector(a.acceleration),
        })
    });
    let WorldHeader { episode_id, platform_time, delta_seconds, .. } = state.header;
    json!({
        "episode_id": episode_id, "platform_timestamp": platform_time,
        "delta_seconds": delta_seconds, "actors": Json::from_iter(actors),
        "vehicle": {
            "id": 2, "speed_limit": car.speed_limit, "traffic_light_state": car.light_color,
            "actor_state": (["Invalid", "Active"][usize::from(state.actor(2).unwrap().state)]),
            "control": fields!(control, throttle, steer, brake, hand_brake, reverse, manual_gear_shift, gear),
            "is_at_traffic_light": car.traffic_light.is_some(),
            "failure_state": (["None", "Rollover"][usize::from(car.failure)]),
        },
        "walker": {"id": 3, "direction": vector(walker.direction), "speed": walker.speed, "jump": walker.jump},
        "traffic_light": {
            "id": 4, "opendrive_id": light.opendrive_id, "green": light.green_time,
            "yellow": light.yellow_time, "red": light.red_time, "elapsed": light.elapsed_time,
            "pole_index": light.pole_index, "frozen": light.frozen, "state": light.color,
        },
    })
}

fn scan<P: Record>(scan: &Scan<P>, point: impl Fn(&P) -> Json) -> Json {
    json!({
        "horizontal_angle": scan.horizontal_angle, "channels": scan.channel_counts.len(),
        "point_counts": scan.channel_counts, "points": list(&scan.points, point),
    })
}

fn read(message: &Message) -> Json {
    let mut read = match message.decode().unwrap() {
        Payload::Image(Image { width, height, fov, pixels }) => {
            // The official client makes every image opaque but this one.
            let alpha = if message.kind() == Some(SensorKind::Normals) { 0 } else { 255 };
            let raw: Vec<_> = pixels.iter().flat_map(|p| [p.b, p.g, p.r, p.a | alpha]).collect();
            json!({
                "width": width, "height": height, "fov": fov, "raw_data": hex::encode(raw),
                "pixels_rgba": list(&pixels, |p| json!([p.r, p.g, p.b, p.a | alpha])),
            })
        }
        Payload::OpticalFlow(Image { width, height, fov, pixels }) => json!({
            "width": width, "height": height, "fov": fov,
            "pixels_xy": list(&pixels, |&Flow { x, y }| json!([x, y])),
        }),
        Payload::Dvs(DvsEvents { width, height, fov, events }) => json!({
            "width": width, "height": height, "fov": fov,
            "events": list(&events, |&DvsEvent { x, y, t, polarity }| json!({"x": x, "y": y, "t": t, "pol": polarity == 1})),
        }),
        Payload::Lidar(lidar) => scan(
            &lidar,
            |&LidarPoint { point, intensity }| json!({"point": vector(point), "intensity": intensity}),
        ),
        Payload::SemanticLidar(lidar) => scan(
            &lidar,
            |&SemanticPoint { point, cos_incidence, object_id, tag }| json!({"point": vector(point), "cos_inc_angle": cos_incidence, "object_idx": object_id, "object_tag": tag}),
        ),
        Payload::Radar(all) => {
            json!({"detections": list(&all, |d| fields!(d, velocity, azimuth, altitude, depth))})
        }
        Payload::Imu(imu) => fields!(imu, accelerometer, gyroscope, compass),
        Payload::Gnss(gnss) => fields!(gnss, latitude, longitude, altitude),
        Payload::Collision(hit) => json!({
            "actor": actor(&hit.actor), "other_actor": actor(&hit.other),
            "normal_impulse": vector(hit.impulse),
        }),
        Payload::Obstacle(seen) => json!({
            "actor": actor(&seen.actor), "other_actor": actor(&seen.other), "distance": seen.distance,
        }),
        Payload::WorldState(state) => world(&state),
    };
    read["frame"] = json!(message.header.frame);
    read["timestamp"] = json!(message.header.timestamp);
    read["elapsed_seconds"] = json!(message.header.timestamp);
    read["transform"] = pose(message.header.transform);
    read
}

#[test]
fn every_accepted_message_reads_back_and_encodes_to_the_same_bytes() {
    assert_eq!(accepted().len(), 2 * 15);
    for (layout, row, bytes) in accepted() {
        let message = Message::parse(layout, bytes.slice(4..)).unwrap();
        assert_eq!(message.kind(), SensorKind::from_blueprint(row["sensor"].as_str().unwrap()));
        assert_reads_back(&read(&message), &row["read_back"]);

        let payload = message.decode().unwrap().encode();
        assert_eq!([message.header.encode(layout, payload.len()), payload].concat(), bytes);
    }
}

#[test]
fn a_payload_is_decoded_by_its_blueprint_under_any_index() {
    for (layout, row, bytes) in accepted() {
        let Some(kind) = SensorKind::from_blueprint(row["sensor"].as_str().unwrap()) else {
            continue;
        };
        let mut message = Message::parse(layout, bytes.slice(4..)).unwrap();
        let expected = message.decode().unwrap();
        for index in [kind.index() + 1, layout.world_state_index(), 40] {
            message.header.sensor_index = index;
            assert_eq!(message.decode_as(kind).unwrap(), expected);
        }
    }
}

#[test]
fn an_accepted_world_state_can_be_built_from_its_parts() {
    for (layout, _, bytes) in accepted() {
        let message = Message::parse(layout, bytes.slice(4..)).unwrap();
        let Payload::WorldState(state) = message.decode().unwrap() else { continue };
        let actors = state.actors().map(|actor| {
            let detail = match actor.id {
                2 => ActorDetail::from_vehicle(layout, &actor.detail.vehicle()),
                3 => ActorDetail::from_walker(&actor.detail.walker()),
                4 => ActorDetail::from_traffic_light(&actor.detail.traffic_light()),
                _ => ActorDetail::default(),
            };
            ActorState { detail, ..actor }
        });
        assert_eq!(world(&WorldState::new(layout, state.header, actors)), world(&state));
        assert_eq!(Layout::detect(&bytes.slice(4..), state.episode_id()), Some(layout));
        assert_eq!(Layout::detect(&bytes.slice(4..), state.episode_id() + 1), None);
    }
}

/// The offsets follow from the development branch's `ActorDynamicState.h`.
#[test]
fn the_development_layout_has_its_fields_where_the_source_puts_them() {
    let layout = Layout::Development;
    let control = Some(VehicleControl { throttle: 0.5, ..VehicleControl::default() });
    let car = VehicleState { control, speed_limit: 30.0, failure: 3, ..VehicleState::default() };
    let detail = ActorDetail::from_vehicle(layout, &car);
    let actor = ActorState { velocity: Vec3::new(7.0, 0.0, 0.0), detail, ..ActorState::default() };
    let state = WorldState::new(layout, WorldHeader::default(), [actor]);

    let record = &state.encode()[36..];
    let float = |at: usize| f32::from_le_bytes(record[at..at + 4].try_into().unwrap());
    assert_eq!((Header::default().encode(layout, 0).len(), record.len()), (4 + 88, 135));
    assert_eq!([41, 45, 82, 106].map(float), [1.0, 7.0, 0.5, 30.0]);
    assert_eq!((record[81], record[116]), (0, 3));
    assert_eq!(state.actor(0).unwrap().detail.vehicle(), car);

    let ackermann = VehicleState { control: None, ..car };
    assert_eq!(ActorDetail::from_vehicle(layout, &ackermann).vehicle(), ackermann);
}

#[test]
fn red_is_the_low_byte_of_a_depth() {
    let pixel = Bgra { r: 1, g: 2, b: 3, a: 255 };
    assert_eq!(pixel.depth(), (1 + 2 * 256 + 3 * 65_536) as f32 / 16_777_215.0);
    assert_eq!(Bgra::from_depth(pixel.depth()), pixel);
}
