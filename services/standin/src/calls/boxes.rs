//! Calls about the boxes of meshes, which unlike an actor's own box are right, but for a light's.

use carlad_recording::ActorKind;
use carlad_wire::{BoundingBox, Vec3};
use rmpv::Value;

use super::Method::{self, Returns};
use super::{Outcome, value};
use crate::catalogue::tag;
use crate::dialect::Build;
use crate::game::Game;
use crate::net::call::Call;
use crate::world::Actor;

pub(super) fn method(_: Build, name: &str) -> Option<(usize, Method)> {
    Some(match name {
        "get_all_level_BBs" => (1, Returns(level_boxes)),
        "get_light_boxes" => (1, Returns(light_boxes)),
        _ => return None,
    })
}

/// As in CARLA, spawned actors are among them.
fn level_boxes(game: &mut Game, call: &Call) -> Outcome<Value> {
    let (wanted, build): (u8, _) = (call.arg(0)?, game.server.switches.build);
    let tagged = game.world.visible().filter(|it| [it.body.tag, tag::ANY].contains(&wanted));
    value(Vec::from_iter(tagged.map(|it| mesh_box(it, build, Vec3::default()))))
}

/// As in CARLA, a large map's shift is not undone.
fn light_boxes(game: &mut Game, call: &Call) -> Outcome<Value> {
    let (origin, build) = (game.world.origin, game.server.switches.build);
    let light = game.world.actor(call.arg(0)?)?;
    if light.body.kind != ActorKind::TrafficLight {
        return Err(format!("Actor is not a traffic light. Actor Id: {}", light.id).into());
    }
    value([mesh_box(light, build, origin)].as_slice())
}

fn mesh_box(actor: &Actor, build: Build, origin: Vec3) -> BoundingBox {
    let is_merged = actor.body.kind == ActorKind::TrafficLight;
    BoundingBox {
        location: actor.centre() - origin,
        extent: if is_merged { actor.between_turned_corners() } else { actor.body.extent },
        rotation: actor.pose.rotation,
        actor_id: build.follows_0_9_16().then_some(actor.id),
    }
}
