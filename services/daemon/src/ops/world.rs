//! The reads and changes of a world that need no feature.

use std::collections::{BTreeMap, HashMap};

use carlad_api::v1;
use carlad_dataset::{geometry::pose_view, weather::weather_view};
use carlad_wire::{ActorId, Command, Settings, short_map_name};

use crate::{
    Error, Result, convert, lease::Guard, names::page, selector::Selector, simulator::Simulator,
};

/// CARLA's physics is meant for 0.1 s at the most; far longer steps are surely a slip of units.
const MAX_DELTA_SECONDS: f64 = 10.0;

pub(crate) async fn view(simulator: &Simulator) -> Result<v1::World> {
    let client = simulator.client()?;
    let (episode, map) = tokio::try_join!(client.episode_info(), client.map_info())?;
    let (settings, weather) = tokio::try_join!(client.settings(), client.weather())?;
    Ok(v1::World {
        episode_id: episode.id,
        map: short_map_name(&map.name).into(),
        spawn_points: map.spawn_points.into_iter().map(pose_view).collect(),
        settings: Some(convert::settings_view(&settings)),
        weather: Some(weather_view(weather)),
    })
}

pub(crate) async fn maps(simulator: &Simulator) -> Result<Vec<String>> {
    let available = simulator.client()?.available_maps().await?;
    let mut maps: Vec<_> = available.iter().map(|map| short_map_name(map).to_owned()).collect();
    maps.sort();
    Ok(maps)
}

pub(crate) async fn update_settings(guard: &Guard, update: v1::WorldSettings) -> Result<Settings> {
    let delta = update.fixed_delta_seconds;
    if let Some(delta) = delta.filter(|delta| !(0.0..=MAX_DELTA_SECONDS).contains(delta)) {
        return Err(Error::invalid(format!(
            "fixed_delta_seconds is {delta}; give seconds from 0 to {MAX_DELTA_SECONDS}, such as 0.05"
        )));
    }
    let mut change = guard.change().await?;
    let updating = change.update_settings(|settings| {
        settings.synchronous_mode = update.synchronous.unwrap_or(settings.synchronous_mode);
        settings.no_rendering_mode = update.no_rendering.unwrap_or(settings.no_rendering_mode);
        settings.fixed_delta_seconds =
            delta.or(settings.fixed_delta_seconds).filter(|delta| *delta > 0.0);
    });
    updating.await
}

pub(crate) async fn list_actors(
    simulator: &Simulator,
    blueprint_prefix: &str,
    page_size: u32,
    page_token: &str,
) -> Result<v1::ListActorsResponse> {
    let (mut actors, frame) = simulator.actors().await?;
    actors.retain(|actor| actor.type_id().starts_with(blueprint_prefix));
    let key = |actor: &carlad_wire::Actor| format!("{:010}", actor.id);
    let (actors, next_page_token) = page(actors, key, page_size, page_token);
    let states: HashMap<_, _> = frame
        .iter()
        .flat_map(|frame| frame.state.actors())
        .map(|state| (state.id, state))
        .collect();
    let actors = actors.iter().map(|actor| convert::actor_view(actor, states.get(&actor.id)));
    Ok(v1::ListActorsResponse { actors: actors.collect(), next_page_token })
}

pub(crate) async fn vehicle_physics(
    simulator: &Simulator,
    id: ActorId,
) -> Result<v1::VehiclePhysics> {
    let vehicle = simulator.find_actor(&Selector::Id(id)).await?;
    if !vehicle.type_id().starts_with("vehicle.") {
        return Err(Error::invalid(format!(
            "actor {id} is a {}; name a vehicle",
            vehicle.type_id()
        )));
    }
    let frame = simulator.snapshot().await?;
    let physics = simulator.client()?.vehicle_physics(id).await?;
    let state = frame.and_then(|frame| frame.state.actors().find(|state| state.id == id));
    // Where the engine's origin has moved, a wheel seems far from its vehicle.
    let reach = 2.0 * vehicle.bounding_box.extent.length();
    Ok(convert::physics_view(physics, |in_world| {
        let place = state.as_ref()?.transform.inverse().transform_point(in_world);
        (place.length() < reach).then_some(place)
    }))
}

pub(crate) async fn spawn(
    guard: &Guard,
    blueprint: &str,
    attributes: &BTreeMap<String, String>,
    pose: Option<v1::Pose>,
) -> Result<v1::Actor> {
    if blueprint.starts_with("sensor.") {
        return Err(Error::invalid(
            "sensors are attached with SensorService.AttachRig, or `attach` in Python",
        ));
    }
    let description = guard.simulator().describe(blueprint, attributes).await?;
    let places = match pose {
        Some(pose) => vec![convert::transform(pose)?],
        None => guard.simulator().client()?.map_info().await?.spawn_points,
    };
    let actor = guard.change().await?.spawn(description, &places, None).await?;
    Ok(convert::actor_view(&actor, None))
}

/// Runs the commands that move one actor, in one batch so that no frame comes between them.
pub(crate) async fn move_actor(guard: &Guard, id: ActorId, commands: &[Command]) -> Result<()> {
    let parent = guard.simulator().find_actor(&Selector::Id(id)).await?.parent_id;
    // UE4 would take the pose as relative to the parent, and UE5 as one in the world.
    if parent != 0 {
        return Err(Error::invalid(format!("actor {id} is attached to actor {parent}; move that")));
    }
    guard.apply(&format!("to move actor {id}"), commands).await
}
