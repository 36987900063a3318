//! The recorder's and the replayer's calls. Their failures are successful replies with text in them.

use std::path::PathBuf;

use carlad_wire::ReplayOptions;
use rmpv::Value;

use super::Method::{self, Does, Returns};
use super::{Outcome, set, value};
use crate::dialect::Build;
use crate::game::Game;
use crate::net::call::Call;
use crate::recorder::{Recorder, queries};

pub(super) fn method(build: Build, name: &str) -> Option<(usize, Method)> {
    let (start_recorder_arguments, replay_file_arguments) = match build {
        Build::V0_9_15 | Build::V0_10_0 => (2, 5),
        Build::V0_9_16 => (2, 6),
        Build::Dev | Build::Ue5Dev | Build::V1_0 => (3, 8),
        Build::Unknown => (4, 10),
    };
    Some(match name {
        "start_recorder" => (start_recorder_arguments, Returns(start_recorder)),
        "stop_recorder" => (0, Does(|game, _| set(&mut game.recorder, None))),
        "replay_file" => (replay_file_arguments, Returns(replay_file)),
        "stop_replayer" => (1, Does(stop_replayer)),
        "set_replayer_time_factor" => {
            (1, Does(|game, call| set(&mut game.replayer.settings.time_factor, call.arg(0)?)))
        }
        "set_replayer_ignore_hero" => {
            (1, Does(|game, call| set(&mut game.replayer.settings.ignore_hero, call.arg(0)?)))
        }
        "set_replayer_ignore_spectator" => {
            (1, Does(|game, call| set(&mut game.replayer.settings.ignore_spectator, call.arg(0)?)))
        }
        "show_recorder_file_info" => {
            (2, Returns(|game, call| value(queries::info(&path(game, call)?, call.arg(1)?))))
        }
        "show_recorder_collisions" => (
            3,
            Returns(|game, call| {
                value(queries::collisions(&path(game, call)?, [call.arg(1)?, call.arg(2)?]))
            }),
        ),
        "show_recorder_actors_blocked" => (
            3,
            Returns(|game, call| {
                value(queries::blocked(&path(game, call)?, call.arg(1)?, call.arg(2)?))
            }),
        ),
        _ => return None,
    })
}

fn path(game: &Game, call: &Call) -> Outcome<PathBuf> {
    Ok(game.server.recording_path(&call.arg::<String>(0)?))
}

fn start_recorder(game: &mut Game, call: &Call) -> Outcome<Value> {
    let (path, additional_data) = (path(game, call)?, call.arg(1)?);
    let build = game.server.switches.build;
    if !(build.is_development() || build.is_ue5_dev()) || call.arg(2)? {
        game.replayer.stop(&mut game.world, false);
    }
    game.recorder = Recorder::start(&game.world, &path, additional_data).ok();
    value(if game.recorder.is_some() { path.display().to_string() } else { String::new() })
}

fn replay_file(game: &mut Game, call: &Call) -> Outcome<Value> {
    let (follow_offset, map_override) = match game.server.switches.build {
        Build::V0_9_15 | Build::V0_10_0 => (None, None),
        Build::V0_9_16 => (Some(call.arg(5)?), None),
        Build::Dev | Build::Ue5Dev | Build::V1_0 | Build::Unknown => {
            (Some(call.arg(6)?), Some(call.arg::<String>(7)?).filter(|map| !map.is_empty()))
        }
    };
    let options = ReplayOptions {
        start: call.arg(1)?,
        duration: call.arg(2)?,
        follow_id: call.arg(3)?,
        replay_sensors: call.arg(4)?,
        follow_offset,
        map_override,
        ..ReplayOptions::default()
    };
    game.recorder = None;
    game.world.replayed.clear();
    let path = path(game, call)?;
    let (text, other_map) = game.replayer.start(&mut game.world, path, options);
    if let Some(map) = other_map {
        game.request_map(map, true);
    }
    value(text)
}

fn stop_replayer(game: &mut Game, call: &Call) -> Outcome {
    let keep_actors = call.arg(0)?;
    game.replayer.stop(&mut game.world, keep_actors);
    if !keep_actors && game.server.switches.build == Build::V1_0 {
        let replayed = std::mem::take(&mut game.world.replayed);
        game.world.destroy_where(|actor| replayed.contains(&actor.id));
    }
    Ok(())
}
