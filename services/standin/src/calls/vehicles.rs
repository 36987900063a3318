//! Calls on how a vehicle drives.

use carlad_recording::ActorKind;
use carlad_wire::Vec3;
use rmpv::Value;

use super::Method::{self, Does, Returns};
use super::actors::require_kind;
use super::{NO_EFFECT, Outcome, physics, set, value};
use crate::dialect::Build;
use crate::game::Game;
use crate::net::call::Call;
use crate::world::Actor;

/// The front wheels come first, left and right.
const FRONT_WHEELS: u8 = 2;

pub(super) fn method(_: Build, name: &str) -> Option<(usize, Method)> {
    Some(match name {
        "get_physics_control" => (1, Returns(physics_control)),
        "apply_physics_control" => (2, Does(apply_physics_control)),
        "get_wheel_steer_angle" => (2, Returns(steer_angle)),
        "enable_actor_constant_velocity" => (2, Does(hold_speed)),
        "disable_actor_constant_velocity" => {
            (1, Does(|game, call| set(&mut vehicle(game, call)?.constant_speed, None)))
        }
        "apply_ackermann_controller_settings" => (2, NO_EFFECT),
        "set_wheel_steer_direction" => (3, NO_EFFECT),
        _ => return None,
    })
}

fn vehicle<'a>(game: &'a mut Game, call: &Call) -> Outcome<&'a mut Actor> {
    let actor = game.world.actor(call.arg(0)?)?;
    require_kind(actor, ActorKind::Vehicle)?;
    Ok(actor)
}

fn physics_control(game: &mut Game, call: &Call) -> Outcome<Value> {
    let is_ue5 = game.server.switches.build.is_ue5();
    Ok(physics::of(vehicle(game, call)?, is_ue5))
}

fn apply_physics_control(game: &mut Game, call: &Call) -> Outcome {
    let tuning = physics::tuning(&call.args[1], game.server.switches.build.is_ue5())?;
    set(&mut vehicle(game, call)?.tuning, tuning)
}

fn steer_angle(game: &mut Game, call: &Call) -> Outcome<Value> {
    let (vehicle, wheel) = (vehicle(game, call)?, call.arg::<u8>(1)?);
    value(if wheel < FRONT_WHEELS { vehicle.steer_angle().to_degrees() } else { 0.0 })
}

/// The velocity is in the vehicle's frame, and only its forward part counts here.
fn hold_speed(game: &mut Game, call: &Call) -> Outcome {
    set(&mut vehicle(game, call)?.constant_speed, Some(call.arg::<Vec3>(1)?.x))
}
