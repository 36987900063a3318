//! Calls on actors, alone or in a batch.

use carlad_recording::ActorKind;
use carlad_wire::stream::WalkerState;
use carlad_wire::{ActorId, BoundingBox, Command, Spawn, Transform, Vec3, VehicleControl};
use rmpv::Value;

use super::Method::{self, Batch, Does, Returns};
use super::{NO_EFFECT, Outcome, carlas_verdict, set, value};
use crate::dialect::Build;
use crate::game::Game;
use crate::net::call::{Call, Refusal, Reply, failure, field, success};
use crate::net::{decode, encode};
use crate::remote::LiveActor;
use crate::world::{Actor, Entry, World};

// The indexes of batch commands.
const VEHICLE_CONTROL: u8 = 2;
const ACKERMANN_CONTROL: u8 = 3;
const WALKER_CONTROL: u8 = 4;
const TRANSFORM: u8 = 6;
const WALKER_STATE: u8 = 7;
const TARGET_VELOCITY: u8 = 8;
const TARGET_ANGULAR_VELOCITY: u8 = 9;
const IMPULSE: u8 = 10;
const SIMULATE_PHYSICS: u8 = 14;
const AUTOPILOT: u8 = 16;
const VEHICLE_LIGHTS: u8 = 18;
const LOCATION: u8 = 19;
const CONSOLE_COMMAND: u8 = 20;
const TRAFFIC_LIGHT_STATE: u8 = 21;

pub(super) fn method(build: Build, name: &str) -> Option<(usize, Method)> {
    let alone = |index| (2, Method::Command(index));
    let (by_stream, by_actor) = (!build.is_development(), build == Build::Dev);
    Some(match name {
        "get_actor_definitions" => (
            0,
            Returns(|game, _| {
                value(Vec::from_iter(game.world.blueprints.iter().map(|one| &one.definition)))
            }),
        ),
        "get_spectator" => (0, Returns(|game, _| describe(game, game.world.spectator))),
        "get_actors_by_id" => (1, Returns(actors_by_id)),
        "get_actor_bounding_box" if build.follows_0_9_16() => (1, Returns(bounding_box)),
        "get_traffic_sign_trigger_volume" if build.is_development() => (1, Returns(bounding_box)),
        "standin_actors" => (0, Returns(live_actors)),
        "spawn_actor" => (2, Returns(spawn_actor)),
        "spawn_actor_with_parent" => (
            4 + usize::from(build.follows_0_9_16()) + usize::from(build == Build::Unknown),
            Returns(spawn_actor),
        ),
        "destroy_actor" => {
            (1, Returns(|game, call| value(game.world.try_destroy(call.arg(0)?).map(|()| true)?)))
        }
        "apply_batch" => (2, Batch),

        "apply_control_to_vehicle" => alone(VEHICLE_CONTROL),
        "apply_ackermann_control_to_vehicle" => alone(ACKERMANN_CONTROL),
        "apply_control_to_walker" => alone(WALKER_CONTROL),
        "set_actor_transform" => alone(TRANSFORM),
        "set_actor_location" => alone(LOCATION),
        "set_actor_target_velocity" => alone(TARGET_VELOCITY),
        "set_actor_target_angular_velocity" => alone(TARGET_ANGULAR_VELOCITY),
        "add_actor_impulse" => alone(IMPULSE),
        "set_actor_simulate_physics" => alone(SIMULATE_PHYSICS),
        "set_actor_autopilot" => alone(AUTOPILOT),
        "set_vehicle_light_state" => alone(VEHICLE_LIGHTS),
        "set_traffic_light_state" => alone(TRAFFIC_LIGHT_STATE),
        "add_actor_force"
        | "add_actor_angular_impulse"
        | "add_actor_torque"
        | "set_actor_enable_gravity"
        | "open_vehicle_door"
        | "close_vehicle_door"
        | "show_vehicle_debug_telemetry" => (2, NO_EFFECT),
        "add_actor_force_at_location" => (3, NO_EFFECT),
        "set_actor_dead" => (1, NO_EFFECT),
        "get_vehicle_light_state" => {
            (1, Returns(|game, call| value((game.world.actor(call.arg(0)?)?.vehicle_lights,))))
        }
        "get_vehicle_light_states" => (0, Returns(vehicle_lights)),

        "enable_sensor_for_ros" if by_stream => {
            (1, Does(|game, call| set(ros_switch(game, call)?, true)))
        }
        "enable_actor_for_ros" if by_actor => {
            (1, Does(|game, call| set(ros_switch(game, call)?, true)))
        }
        "disable_sensor_for_ros" if by_stream => {
            (1, Does(|game, call| set(ros_switch(game, call)?, false)))
        }
        "disable_actor_for_ros" if by_actor => {
            (1, Does(|game, call| set(ros_switch(game, call)?, false)))
        }
        "is_sensor_enabled_for_ros" if by_stream => (1, Returns(is_enabled_for_ros)),
        "is_actor_enabled_for_ros" if by_actor => (1, Returns(is_enabled_for_ros)),
        _ => return None,
    })
}

fn describe(game: &mut Game, id: ActorId) -> Outcome<Value> {
    value(game.world.actor(id)?.describe(&game.server))
}

/// As in CARLA, an unknown actor has an empty box. An error would abort a Traffic Manager's process.
fn bounding_box(game: &mut Game, call: &Call) -> Outcome<Value> {
    let actor = game.world.actors.get(&call.arg(0)?);
    let empty = BoundingBox { actor_id: Some(0), ..BoundingBox::default() };
    value(actor.map_or(empty, |actor| actor.describe(&game.server).bounding_box))
}

fn actors_by_id(game: &mut Game, call: &Call) -> Outcome<Value> {
    let ids = call.args[0].as_array().ok_or(Refusal::BadArgument)?;
    let known = ids.iter().filter_map(|id| game.world.actors.get(&(id.as_u64()? as ActorId)));
    value(Vec::from_iter(known.map(|actor| actor.describe(&game.server))))
}

fn live_actors(game: &mut Game, _: &Call) -> Outcome<Value> {
    let live = |actor: &Actor| LiveActor {
        id: actor.id,
        blueprint: actor.description.id.clone(),
        parent: actor.parent(),
    };
    value(Vec::from_iter(game.world.actors.values().map(live)))
}

fn vehicle_lights(game: &mut Game, _: &Call) -> Outcome<Value> {
    let vehicles = game.world.actors.values().filter(|actor| actor.body.kind == ActorKind::Vehicle);
    value(Vec::from_iter(vehicles.map(|vehicle| (vehicle.id, vehicle.vehicle_lights))))
}

fn ros_switch<'a>(game: &'a mut Game, call: &Call) -> Outcome<&'a mut bool> {
    let (id, by_actor): (u32, _) = (call.arg(0)?, game.server.switches.build.is_development());
    let mut sensors =
        game.world.actors.values_mut().filter_map(|actor| Some((actor.id, actor.sensor.as_mut()?)));
    let found = sensors.find(|(actor, sensor)| id == if by_actor { *actor } else { sensor.stream });
    Ok(&mut found.ok_or_else(|| format!("no sensor with id {id}"))?.1.enabled_for_ros)
}

fn is_enabled_for_ros(game: &mut Game, call: &Call) -> Outcome<Value> {
    value(carlas_verdict(ros_switch(game, call))?.is_ok_and(|enabled| *enabled))
}

fn spawn_actor(game: &mut Game, call: &Call) -> Outcome<Value> {
    let parent = (call.args.len() > 2).then(|| call.arg(2)).transpose()?;
    let spawn =
        Spawn { description: call.arg(0)?, transform: call.arg(1)?, parent, then: Vec::new() };
    let id = execute(&mut game.world, Command::Spawn(spawn), 0)?;
    describe(game, id)
}

pub(super) fn single_command(world: &mut World, index: u8, call: &Call) -> Outcome {
    let command = decode(&encode(((index, &call.args),))).map_err(|_| Refusal::BadArgument)?;
    execute(world, command, 0).map(drop)
}

pub(super) fn batch(game: &mut Game, call: &Call) -> Reply {
    let (commands, cue): (Vec<Command>, bool) = (call.arg(0)?, call.arg(1)?);
    let mut replies = Vec::new();
    for command in commands {
        let outcome = game.require_episode().and_then(|()| execute(&mut game.world, command, 0));
        replies.push(carlas_verdict(outcome)?.map_or_else(failure, success));
    }
    if cue {
        game.cue();
    }
    Ok(Value::Array(replies))
}

/// Runs a command and gives its actor. Actor 0 stands for `spawned`.
fn execute(world: &mut World, command: Command, spawned: ActorId) -> Outcome<ActorId> {
    let target = |id| if id == 0 { spawned } else { id };
    match command {
        Command::Spawn(Spawn { description, transform, parent, then }) => {
            let id = world.spawn(description, transform, Entry::Spawned)?;
            // CARLA looks for the parent only now, and so leaks the actor when there is none.
            parent.map(|parent| world.attach(id, parent)).transpose()?;
            then.into_iter().for_each(|command| drop(execute(world, command, id)));
            Ok(id)
        }
        Command::Destroy(id) => Ok(world.try_destroy(target(id)).map(|()| target(id))?),
        Command::VehicleControl(id, control) => {
            let actor = world.actor(target(id))?;
            require_kind(actor, ActorKind::Vehicle)?;
            actor.control = control;
            Ok(actor.id)
        }
        Command::Transform(id, transform) => {
            world.actor(target(id))?.place(transform);
            Ok(target(id))
        }
        Command::Other { index: CONSOLE_COMMAND, .. } => Ok(0),
        Command::Other { index, fields } => {
            let actor = world.actor(target(field(&fields, 0)?))?;
            adjust(actor, index, &fields)?;
            Ok(actor.id)
        }
    }
}

pub(super) fn require_kind(actor: &Actor, kind: ActorKind) -> Result<(), String> {
    if actor.body.kind == kind {
        return Ok(());
    }
    Err(format!("Actor does not match the expected type. Actor Id: {}", actor.id))
}

/// The commands that are not listed have no effect here. Autopilot is one: its driver runs in a client.
fn adjust(actor: &mut Actor, index: u8, fields: &[Value]) -> Outcome {
    match index {
        ACKERMANN_CONTROL => {
            let [steer, _, speed, _, _]: [f32; 5] = field(fields, 1)?;
            actor.control = VehicleControl { steer, ..VehicleControl::default() };
            actor.velocity = actor.pose.forward() * speed;
        }
        WALKER_CONTROL => {
            require_kind(actor, ActorKind::Walker)?;
            let (direction, speed, jump) = field(fields, 1)?;
            actor.walk = WalkerState { direction, speed, jump };
        }
        WALKER_STATE => actor.place(field(fields, 1)?),
        TARGET_VELOCITY => actor.set_velocity(field(fields, 1)?),
        TARGET_ANGULAR_VELOCITY => actor.kept_spin = Some(field::<Vec3>(fields, 1)?.z),
        IMPULSE => {
            actor.velocity = actor.velocity + field::<Vec3>(fields, 1)? * actor.tuning.mass.recip()
        }
        SIMULATE_PHYSICS => actor.set_physics(field(fields, 1)?),
        // A batch sends the bare mask, and the single call a struct around it.
        VEHICLE_LIGHTS => {
            actor.vehicle_lights =
                field(fields, 1).or_else(|_| field(fields, 1).map(|(mask,)| mask))?
        }
        LOCATION => {
            let rotation = actor.mount.map_or(actor.pose, |(_, relative)| relative).rotation;
            actor.place(Transform::new(field(fields, 1)?, rotation));
        }
        TRAFFIC_LIGHT_STATE => actor.set_signal(field(fields, 1)?),
        _ => {}
    }
    Ok(())
}
