//! Calls about the episode as a whole: map, clock, weather, streams.

use std::sync::atomic::Ordering::SeqCst;

use carlad_wire::{ByteBuf, EpisodeInfo, MapInfo, Token};
use rmpv::Value;

use super::Method::{self, Does, Returns};
use super::{EMPTY_LIST, NO_EFFECT, Outcome, set, value};
use crate::dialect::Build;
use crate::game::Game;
use crate::net::call::Call;
use crate::net::streams::WORLD_STATE;

pub(super) fn method(build: Build, name: &str) -> Option<(usize, Method)> {
    Some(match name {
        "get_episode_info" => (
            0,
            Returns(|game, _| {
                value(EpisodeInfo { id: game.world.episode, token: token(game, WORLD_STATE) })
            }),
        ),
        "get_sensor_token" => (1, Returns(sensor_token)),
        // Only 1.0 leaves this call to the game thread.
        "get_available_maps" => (0, Returns(|game, _| value(game.server.maps.list()))),
        "get_map_info" => (0, Returns(map_info)),
        "get_map_data" => (0, Returns(|game, _| value(&game.world.map.town.open_drive))),
        "load_new_episode" => (3, Does(load_new_episode)),
        "copy_opendrive_to_file" => (2, Does(copy_open_drive)),
        "get_episode_settings" => (0, Returns(|game, _| value(game.settings()))),
        "set_episode_settings" => (1, Returns(set_episode_settings)),
        "tick_cue" => (0, Returns(tick_cue)),
        "get_weather_parameters" => (0, Returns(|game, _| value(game.world.weather))),
        "set_weather_parameters" => (
            1,
            Does(|game, call| match game.server.switches.no_weather {
                true => Err("unable to find weather:: weather is disabled".to_owned().into()),
                false => set(&mut game.world.weather, call.arg(0)?),
            }),
        ),

        "is_traffic_manager_running" => {
            (1, Returns(|game, call| value(game.traffic_managers.contains_key(&call.arg(0)?))))
        }
        "get_traffic_manager_running" => (1, Returns(traffic_manager)),
        "add_traffic_manager_running" => (1, Returns(add_traffic_manager)),
        "destroy_traffic_manager" => {
            (1, Returns(|game, call| value(game.traffic_managers.remove(&call.arg(0)?).is_some())))
        }

        "request_file" => (1, Returns(|_, _| value(ByteBuf::new()))),
        "get_navigation_mesh" => (0, Returns(|_, _| value(ByteBuf::new()))),
        "get_names_of_all_objects" => (0, EMPTY_LIST),
        "get_required_files" | "query_lights_state" | "get_environment_objects" => (1, EMPTY_LIST),
        "load_map_layer" | "unload_map_layer" | "draw_debug_shape" => (1, NO_EFFECT),
        "enable_environment_objects" | "update_day_night_cycle" => (2, NO_EFFECT),
        "clear_debug_shape" | "clear_debug_string" if build.is_development() => (0, NO_EFFECT),
        "update_lights_state" => (3, NO_EFFECT),
        _ => return None,
    })
}

fn token(game: &Game, stream: u32) -> Token {
    game.server.streams.ensure(stream);
    Token::new(stream, game.server.streaming_port)
}

fn sensor_token(game: &mut Game, call: &Call) -> Outcome<Value> {
    let stream = call.arg(0)?;
    let mut sensors = game.world.actors.values().filter_map(|actor| actor.sensor.as_ref());
    if game.server.switches.build == Build::V1_0
        && sensors.any(|sensor| sensor.stream == stream && sensor.lacks_renderer(&game.server))
    {
        return Err("this server cannot render (-nullrhi)".to_owned().into());
    }
    if game.server.switches.subscribe_delay.is_none() {
        game.server.streams.expected.add(stream);
    }
    value(token(game, stream))
}

fn map_info(game: &mut Game, _: &Call) -> Outcome<Value> {
    let map = &game.world.map;
    let spawn_points = map.town.spawn_points.clone();
    value(MapInfo { name: format!("Carla/Maps/{}", map.name), spawn_points })
}

fn load_new_episode(game: &mut Game, call: &Call) -> Outcome {
    let name: String = call.arg(0)?;
    let map =
        if name.is_empty() { game.world.map.clone() } else { game.server.maps.open(&name)? };
    game.request_map(map, call.arg(1)?);
    Ok(())
}

fn copy_open_drive(game: &mut Game, call: &Call) -> Outcome {
    let generated = game.server.maps.generate(call.arg(0)?);
    Ok(generated.map_err(|cause| format!("opendrive could not be correctly parsed: {cause}"))?)
}

fn set_episode_settings(game: &mut Game, call: &Call) -> Outcome<Value> {
    game.apply_settings(call.arg(0)?);
    game.server.streams.lossless.store(game.settings().synchronous_mode, SeqCst);
    value(game.frame)
}

fn tick_cue(game: &mut Game, _: &Call) -> Outcome<Value> {
    game.cue();
    value(game.frame + 1)
}

fn traffic_manager(game: &mut Game, call: &Call) -> Outcome<Value> {
    let port = call.arg(0)?;
    value(game.traffic_managers.get(&port).map_or(("", 0), |host| (host, port)))
}

fn add_traffic_manager(game: &mut Game, call: &Call) -> Outcome<Value> {
    let (host, port) = call.arg(0)?;
    let is_new = !game.traffic_managers.contains_key(&port);
    game.traffic_managers.entry(port).or_insert(host);
    value(is_new)
}
