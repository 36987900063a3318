//! Calls about what rays can hit.

use carlad_wire::Vec3;
use rmpv::Value;

use super::Method::{self, Does, Returns};
use super::{Outcome, value};
use crate::catalogue::tag;
use crate::dialect::Build;
use crate::game::Game;
use crate::net::call::Call;
use crate::sensors;

pub(super) fn method(_: Build, name: &str) -> Option<(usize, Method)> {
    Some(match name {
        "set_actor_collisions" => (2, Does(set_collision)),
        "project_point" => (3, Returns(project_point)),
        "cast_ray" => (2, Returns(cast_ray)),
        _ => return None,
    })
}

fn set_collision(game: &mut Game, call: &Call) -> Outcome {
    let (actor, enabled) = (game.world.actor(call.arg(0)?)?, call.arg::<bool>(1)?);
    actor.lacks_collision =
        !enabled || (actor.lacks_collision && game.server.switches.collision_stays_off);
    Ok(())
}

fn project_point(game: &mut Game, call: &Call) -> Outcome<Value> {
    let (from, direction): (Vec3, Vec3) = (call.arg(0)?, call.arg(1)?);
    let hit =
        sensors::cast(&game.world, from, direction * direction.length().recip(), call.arg(2)?);
    value((hit.is_some(), hit.unwrap_or((Vec3::default(), tag::NONE))))
}

fn cast_ray(game: &mut Game, call: &Call) -> Outcome<Value> {
    let (from, to): (Vec3, Vec3) = (call.arg(0)?, call.arg(1)?);
    value(sensors::cast_through(&game.world, from, to))
}
