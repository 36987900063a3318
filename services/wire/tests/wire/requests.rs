//! Our requests against the official clients' bytes.

use carlad_wire::*;
use rmpv::Value;

use crate::fixtures::{self, VERSIONS};
use crate::peer::Build;

fn float(value: &Value) -> f32 {
    value.as_f64().unwrap() as f32
}

fn id(value: &Value) -> u32 {
    value.as_u64().unwrap() as u32
}

fn flag(value: &Value) -> bool {
    value.as_bool().unwrap()
}

fn pose(value: &Value) -> Transform {
    let [[x, y, z], [pitch, yaw, roll]] = [0, 1].map(|i| [0, 1, 2].map(|j| float(&value[i][j])));
    Transform { location: Vec3 { x, y, z }, rotation: Rotation { pitch, yaw, roll } }
}

/// For types whose field order the response tests pin by name.
fn typed<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    rpc::decode(&rpc::encode(value)).unwrap()
}

fn control(value: &Value) -> VehicleControl {
    let [throttle, steer, brake] = [0, 1, 2].map(|at| float(&value[at]));
    let [hand_brake, reverse, manual_gear_shift] = [3, 4, 5].map(|at| flag(&value[at]));
    let gear = id(&value[6]) as i32;
    VehicleControl { throttle, steer, brake, hand_brake, reverse, manual_gear_shift, gear }
}

pub fn sensor(id: ActorId, stream_id: u32) -> Actor {
    Actor { id, stream_token: Token::new(stream_id, 2001).to_bytes(), ..Actor::default() }
}

/// Makes the call that should send `params`. Its outcome is of no interest.
async fn make(client: &Client, method: &str, params: &Value) {
    let (a, b, c, d) = (&params[1], &params[2], &params[3], &params[4]);
    let name = a.as_str().unwrap_or_default();
    let double = |value: &Value| value.as_f64().unwrap();
    match method {
        "version" => drop(client.version().await),
        "get_available_maps" => drop(client.available_maps().await),
        "get_episode_info" => drop(client.episode_info().await),
        "get_map_info" => drop(client.map_info().await),
        "get_map_data" => drop(client.map_data().await),
        "load_new_episode" => drop(client.load_episode(name, flag(b), id(c) as u16).await),
        "get_episode_settings" => drop(client.settings().await),
        "set_episode_settings" => drop(client.set_settings(&typed(a)).await),
        "tick_cue" => drop(client.tick_cue().await),
        "get_weather_parameters" => drop(client.weather().await),
        "set_weather_parameters" => drop(client.set_weather(typed(a)).await),
        "get_actor_definitions" => drop(client.definitions().await),
        "get_spectator" => drop(client.spectator().await),
        "get_actors_by_id" => drop(client.actors(&typed::<Vec<_>>(a)).await),
        "spawn_actor" => drop(client.spawn(&typed(a), pose(b)).await),
        "spawn_actor_with_parent" => {
            drop(client.spawn_attached(&typed(a), pose(b), id(c), typed(d)).await)
        }
        "destroy_actor" => drop(client.destroy(id(a)).await),
        "apply_batch" => drop(client.apply_batch(&typed::<Vec<_>>(a), flag(b)).await),
        "set_actor_transform" => drop(client.set_transform(id(a), pose(b)).await),
        "apply_control_to_vehicle" => drop(client.control_vehicle(id(a), control(b)).await),
        "get_sensor_token" => drop(client.sensor_token(id(a)).await),
        "enable_sensor_for_ros" => drop(client.set_ros_enabled(&sensor(99, id(a)), true).await),
        "disable_sensor_for_ros" => drop(client.set_ros_enabled(&sensor(99, id(a)), false).await),
        "is_sensor_enabled_for_ros" => drop(client.is_ros_enabled(&sensor(99, id(a))).await),
        "start_recorder" => drop(client.start_recorder(name, flag(b)).await),
        "stop_recorder" => drop(client.stop_recorder().await),
        "show_recorder_file_info" => drop(client.recording_info(name, flag(b)).await),
        "show_recorder_collisions" => drop(
            client.recording_collisions(name, CollisionKind::Vehicle, CollisionKind::Any).await,
        ),
        "show_recorder_actors_blocked" => {
            drop(client.recording_blocked(name, double(b), double(c)).await)
        }
        "replay_file" => {
            let offset = params[6].is_array().then(|| pose(&params[6]));
            let options = ReplayOptions {
                start: double(b),
                duration: double(c),
                follow_id: id(d),
                replay_sensors: flag(&params[5]),
                // Python's default is left to ours.
                follow_offset: offset.filter(|offset| offset.location.x > 0.0),
                ..ReplayOptions::default()
            };
            drop(client.replay(name, &options).await)
        }
        "stop_replayer" => drop(client.stop_replayer(flag(a)).await),
        "set_replayer_time_factor" => drop(client.set_replayer_time_factor(double(a)).await),
        "set_replayer_ignore_hero" => drop(client.set_replayer_ignore_hero(flag(a)).await),
        "set_replayer_ignore_spectator" => {
            drop(client.set_replayer_ignore_spectator(flag(a)).await)
        }
        other => panic!("no call for {other}"),
    }
}

/// The bytes from the method's name on, since ids depend on the calls made before.
fn after_id(request: &[u8]) -> Vec<u8> {
    let mut rest = request.strip_prefix(&[0x94, 0]).unwrap();
    rmp::decode::read_int::<u32, _>(&mut rest).unwrap();
    rest.to_vec()
}

/// The official bytes, with the two differences that we mean to have.
fn expected(row: &serde_json::Value) -> Vec<u8> {
    let request = fixtures::bytes(row);
    let mut bytes = after_id(&request);
    if row["response_ignored"] == true {
        let meta = bytes.windows(2).position(|pair| pair == [0x91, 0xc3]).unwrap();
        bytes[meta + 1] = 0xc2;
    }
    // A batch spawn's attachment is uninitialised memory, and comes just before an empty socket.
    let attachment = &fixtures::value(&request)[3][1][0][0][1][3];
    if row["method"] == "apply_batch" && attachment.is_number() {
        let garbage = [rpc::encode(attachment), rpc::encode("")].concat();
        let at = bytes.windows(garbage.len()).rposition(|window| window == garbage).unwrap();
        bytes.splice(at..at + garbage.len() - 1, [0]);
    }
    bytes
}

#[tokio::test]
async fn every_request_has_the_official_bytes() {
    for version in VERSIONS.into_iter().chain(["0.10.0"]) {
        let (client, log) = Build::release(version).listen().await;
        client.dialect().await.unwrap();
        let mut methods = std::collections::BTreeSet::new();
        for row in fixtures::rows(&format!("client-{version}-requests")) {
            let Some(method) = row["method"].as_str() else { continue };
            log.take();
            make(&client, method, &fixtures::value(&fixtures::bytes(&row))[3]).await;
            let sent: Vec<_> =
                log.take().iter().map(|bytes| hex::encode(after_id(bytes))).collect();
            assert_eq!(sent, [hex::encode(expected(&row))], "{version}: {}", row["python"]);
            methods.insert(method.to_owned());
        }
        assert_eq!(methods.len(), 34, "{version} covers {methods:?}");
    }
}

#[test]
fn walker_and_velocity_commands_have_the_official_bytes() {
    let vector = Vec3::new(1.0, 2.0, 3.0);
    let walk = stream::WalkerState { direction: vector, speed: 1.5, jump: true };
    for version in VERSIONS.into_iter().chain(["0.10.0"]) {
        let rows = fixtures::rows(&format!("client-{version}-requests"));
        let check = |name: &str, ours: &dyn Fn(ActorId) -> Command| {
            let row = rows.iter().find(|row| row["python"].as_str().unwrap().contains(name));
            let request = fixtures::value(&fixtures::bytes(row.unwrap()));
            let official = &request[3][1][0];
            let actor = id(&official[0][1][0]);
            assert_eq!(rpc::encode(&ours(actor)), rpc::encode(official), "{version}: {name}");
        };
        check("ApplyWalkerControl", &|actor| Command::walker_control(actor, walk));
        check("ApplyTargetVelocity", &|actor| Command::velocity(actor, vector));
        check("ApplyTargetAngularVelocity", &|actor| Command::angular_velocity(actor, vector));
    }
}

#[tokio::test]
async fn the_first_request_is_identical_to_the_last_byte() {
    let (client, log) = Build::release("0.9.16").listen().await;
    client.version().await.unwrap();
    assert_eq!(log.take(), [fixtures::bytes(&fixtures::rows("client-0.9.16-requests")[0])]);
}
