//! Responses that the official clients accepted, against what they read from them.

use carlad_wire::*;
use serde_json::{Value as Json, json};

use crate::fixtures::{self, VERSIONS, actor, assert_reads_back, fields, pose};
use crate::peer::{Build, success};

fn blueprint(dialect: Dialect, definition: &Definition) -> Json {
    let mut tags: Vec<_> = definition.tags.split(',').collect();
    tags.sort();
    let attributes = definition.attributes.iter().map(|a| {
        let kind = format!("{:?}", dialect.attribute_type(a.type_code).unwrap());
        let read = json!({
            "type": kind.replace("Color", "RGBColor"),
            "recommended_values": a.recommended, "is_modifiable": a.is_modifiable,
        });
        (&a.id, read)
    });
    json!({"id": definition.id, "tags": tags, "attributes": Json::from_iter(attributes)})
}

async fn read(client: &Client, method: &str, python: &Json) -> Result<Json> {
    let (any, origin) = (Description::default(), Transform::default());
    Ok(match method {
        "version" => json!(client.version().await?),
        "get_available_maps" => json!(client.available_maps().await?),
        "get_episode_info" => json!({"world_id": client.episode_info().await?.id}),
        "get_map_info" => {
            let MapInfo { name, spawn_points } = client.map_info().await?;
            json!({"name": name, "spawn_points": Json::from_iter(spawn_points.into_iter().map(pose))})
        }
        "get_map_data" => json!({"to_opendrive": client.map_data().await?}),
        "load_new_episode" => {
            client.load_episode("Town01", true, ALL_MAP_LAYERS).await?;
            json!({"returned": true})
        }
        "get_episode_settings" => {
            let settings = client.settings().await?;
            fields! {
                settings, synchronous_mode, no_rendering_mode, fixed_delta_seconds, substepping,
                max_substep_delta_time, max_substeps, max_culling_distance, deterministic_ragdolls,
                tile_stream_distance, actor_active_distance, spectator_as_ego
            }
        }
        "set_episode_settings" => json!(client.set_settings(&Settings::default()).await?),
        "tick_cue" => json!(client.tick_cue().await?),
        "get_weather_parameters" => {
            let weather = client.weather().await?;
            fields! {
                weather, cloudiness, precipitation, precipitation_deposits, wind_intensity,
                sun_azimuth_angle, sun_altitude_angle, fog_density, fog_distance, fog_falloff,
                wetness, scattering_intensity, mie_scattering_scale, rayleigh_scattering_scale,
                dust_storm
            }
        }
        "get_actor_definitions" => {
            let (dialect, all) = (client.dialect().await?, client.definitions().await?);
            let find = |read: &Json| all.iter().find(|d| read["id"] == d.id).unwrap();
            python.as_array().unwrap().iter().map(|read| blueprint(dialect, find(read))).collect()
        }
        "get_spectator" => actor(&client.spectator().await?),
        "get_actors_by_id" => {
            let mut actors = client.actors(&[]).await?;
            actors.sort_by_key(|actor| actor.id);
            actors.iter().map(actor).collect()
        }
        "spawn_actor" => actor(&client.spawn(&any, origin).await?),
        "spawn_actor_with_parent" => {
            actor(&client.spawn_attached(&any, origin, 2, Attachment::Rigid).await?)
        }
        // Python turns this call's refusal into false.
        "destroy_actor" => match client.destroy(2).await {
            Err(Error::Refused { .. }) => json!(false),
            outcome => json!(outcome?),
        },
        "apply_batch" => Json::from_iter(client.apply_batch(&[], false).await?.into_iter().map(|r| {
            json!({"actor_id": r.as_ref().unwrap_or(&0), "error": r.as_ref().err().map_or("", |e| e)})
        })),
        // Python shows no token, but went on to subscribe to this stream.
        "get_sensor_token" => {
            let token = client.sensor_token(1).await?;
            assert_eq!(token, Token::new(1, token.port));
            Json::Null
        }
        "is_sensor_enabled_for_ros" => {
            json!(client.is_ros_enabled(&crate::requests::sensor(1, 2)).await?)
        }
        "start_recorder" => json!(client.start_recorder("a.log", false).await?),
        "show_recorder_file_info" => json!(client.recording_info("a.log", true).await?),
        "show_recorder_collisions" => {
            json!(client.recording_collisions("a.log", CollisionKind::Hero, CollisionKind::Any).await?)
        }
        "show_recorder_actors_blocked" => json!(client.recording_blocked("a.log", 1.0, 1.0).await?),
        "replay_file" => json!(client.replay("a.log", &ReplayOptions::default()).await?.text),
        other => panic!("no call for {other}"),
    })
}

/// Python's list of actors also has those that it knew already and did not ask for.
fn without_cached_actors(row: &Json) -> Json {
    let mut python = row["read_back"].clone();
    if row["method"] == "get_actors_by_id" {
        let response = fixtures::value(&fixtures::bytes(row));
        let sent = response[3][0][1].as_array().unwrap();
        let was_sent =
            |read: &Json| sent.iter().any(|actor| actor[0].as_u64() == read["id"].as_u64());
        python.as_array_mut().unwrap().retain(was_sent);
    }
    python
}

#[tokio::test]
async fn every_accepted_response_reads_back() {
    for version in VERSIONS {
        let rows: Vec<_> = fixtures::accepted(version)
            .into_iter()
            .filter(|row| row["method"].is_string())
            .collect();
        assert!(rows.len() > 35);
        for row in rows {
            let (method, python) = (row["method"].as_str().unwrap(), &without_cached_actors(&row));
            let response = fixtures::value(&fixtures::bytes(&row));
            let answer = move |_: &str| match response[2].as_str() {
                Some(error) => Err(error.to_owned()),
                None => Ok(response[3].clone()),
            };
            let (client, _) = Build::release(version).serve(answer).await;
            match read(&client, method, python).await {
                Ok(ours) => assert_reads_back(&ours, python),
                Err(Error::Refused { message, .. }) => assert_eq!(python["message"], message),
                Err(Error::UnknownMethod { message, .. }) => {
                    assert!(python["message"].as_str().unwrap().starts_with("rpc::rpc_error"));
                    assert!(message.contains(method));
                }
                Err(other) => panic!("{version} {method}: {other}"),
            }
        }
    }
}

#[test]
fn our_encoders_write_what_was_accepted() {
    fn same<T: serde::Serialize + serde::de::DeserializeOwned>(version: &str, method: &str) {
        let accepted = rpc::encode(&fixtures::result(version, method));
        assert_eq!(rpc::encode(&rpc::decode::<T>(&accepted).unwrap()), accepted, "{method}");
    }
    for version in VERSIONS {
        same::<rpc::Reply<EpisodeInfo>>(version, "get_episode_info");
        same::<rpc::Reply<MapInfo>>(version, "get_map_info");
        same::<rpc::Reply<Settings>>(version, "get_episode_settings");
        same::<rpc::Reply<Vec<Definition>>>(version, "get_actor_definitions");
        same::<rpc::Reply<Actor>>(version, "spawn_actor_with_parent");
        same::<rpc::VoidReply>(version, "load_new_episode");
    }
}

async fn answering(text: &'static [u8]) -> Client {
    Build::release("0.9.16").serve(move |_| success(ByteBuf::from(text))).await.0
}

#[tokio::test]
async fn failures_sent_as_text_become_errors() {
    let refused = answering(b"").await.start_recorder("/no/a.log", false).await;
    assert!(matches!(refused, Err(Error::RecorderCannotWrite { name }) if name == "/no/a.log"));

    let client = answering(b"File is not a CARLA recorder\n").await;
    let refused = client.recording_info("a", false).await;
    assert!(matches!(refused, Err(Error::Recording(RecordingFailure::NotARecording))));

    // A file that is no recording yields a map name of arbitrary bytes.
    let client = answering(b"Replaying File: a\nCould not load mapfile \xff\n\x01x\n").await;
    let refused = client.replay("a", &ReplayOptions::default()).await;
    assert!(matches!(refused, Err(Error::Recording(RecordingFailure::MapNotFound { .. }))));
}
