//! Calls on traffic lights. As in CARLA, a time belongs to a light's controller and a freeze to its group.

use carlad_wire::ActorId;
use carlad_wire::stream::TrafficLightState;

use super::Method::{self, Does, Returns};
use super::{Outcome, value};
use crate::dialect::Build;
use crate::game::Game;
use crate::net::call::Call;

pub(super) fn method(_: Build, name: &str) -> Option<(usize, Method)> {
    Some(match name {
        "set_traffic_light_green_time" => {
            (2, Does(|game, call| set_time(game, call, |it| &mut it.green_time)))
        }
        "set_traffic_light_yellow_time" => {
            (2, Does(|game, call| set_time(game, call, |it| &mut it.yellow_time)))
        }
        "set_traffic_light_red_time" => {
            (2, Does(|game, call| set_time(game, call, |it| &mut it.red_time)))
        }
        "get_group_traffic_lights" => (1, Returns(|game, call| value(group(game, call)?))),
        "freeze_traffic_light" => (2, Does(freeze_group)),
        "freeze_all_traffic_lights" => (1, Does(freeze_all)),
        "reset_traffic_light_group" => (1, Does(reset_group)),
        "reset_all_traffic_lights" => (0, Does(reset_all)),
        _ => return None,
    })
}

fn set_time(game: &mut Game, call: &Call, time: fn(&mut TrafficLightState) -> &mut f32) -> Outcome {
    let ((_, lights), seconds) = (game.world.controller_of(call.arg(0)?)?, call.arg(1)?);
    game.world.change_lights(&lights, |light| *time(light) = seconds);
    Ok(())
}

fn group(game: &mut Game, call: &Call) -> Outcome<Vec<ActorId>> {
    let (group, _) = game.world.controller_of(call.arg(0)?)?;
    let lights = game.world.light_groups[group].controllers.concat();
    Ok(lights.into_iter().filter(|id| game.world.actors.contains_key(id)).collect())
}

fn freeze_group(game: &mut Game, call: &Call) -> Outcome {
    let (lights, frozen) = (group(game, call)?, call.arg(1)?);
    game.world.change_lights(&lights, |light| light.frozen = frozen);
    Ok(())
}

fn freeze_all(game: &mut Game, call: &Call) -> Outcome {
    let frozen = call.arg(0)?;
    game.world.actors.values_mut().for_each(|actor| actor.signal.frozen = frozen);
    Ok(())
}

fn reset_group(game: &mut Game, call: &Call) -> Outcome {
    let (group, _) = game.world.controller_of(call.arg(0)?)?;
    game.world.reset_lights(group);
    Ok(())
}

/// Seeding a Traffic Manager does this.
fn reset_all(game: &mut Game, _: &Call) -> Outcome {
    (0..game.world.light_groups.len()).for_each(|group| game.world.reset_lights(group));
    Ok(())
}
