//! An episode: its map, its clock and its actors.

mod actor;
mod origin;
mod physics;
mod signals;
mod triggers;

use std::collections::BTreeMap;
use std::sync::Arc;

use carlad_recording::ActorKind;
use carlad_wire::{ActorId, Description, Rotation, SensorKind, Transform, Vec3, Weather};

pub(crate) use self::actor::{Actor, Motion};
pub(crate) use self::physics::{
    FULL_LOCK_RADIANS, GRAVITY, MASS, TYRE_FRICTION, Tuning, shorter_turn,
};
use self::signals::LightGroup;
use self::triggers::Trigger;
use crate::catalogue::{self, Blueprint, Body};
use crate::life::Stage;
use crate::maps::{self, Map};
use crate::sensors::Sensor;
use crate::server::Server;

/// A hit in the last frame, from one side.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contact {
    pub actor: ActorId,
    pub other: ActorId,
    pub impulse: Vec3,
}

/// How an actor enters the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    /// For a client: the place must be free.
    Spawned,
    /// For the replayer: anywhere, and under the recorded id if that is free.
    Replayed(ActorId),
}

#[derive(Debug)]
pub(crate) struct World {
    pub server: Arc<Server>,
    pub blueprints: Vec<Blueprint>,
    pub episode: u64,
    pub map: Map,
    /// Where the engine's origin is, in whole metres.
    pub origin: Vec3,
    pub elapsed: f64,
    pub weather: Weather,
    pub actors: BTreeMap<ActorId, Actor>,
    /// What belongs to the map and is no actor. Each has the id 0.
    scenery: Vec<Actor>,
    pub contacts: Vec<Contact>,
    pub light_groups: Vec<LightGroup>,
    pub spectator: ActorId,
    /// What the latest replay spawned.
    pub replayed: Vec<ActorId>,
    /// Ids keep counting across episodes.
    last_id: ActorId,
}

impl World {
    /// A world with no episode yet.
    pub fn new(server: Arc<Server>, map: Map) -> Self {
        let mesh = |&(tag, extent, [x, y, yaw]): &(u8, [f32; 3], [f32; 3])| Actor {
            body: Body::standing(ActorKind::Other, tag, extent, [150, 150, 140]),
            pose: Transform::new(Vec3::new(x, y, 0.0), Rotation::new(0.0, yaw, 0.0)),
            ..Actor::default()
        };
        Self {
            scenery: maps::SCENERY.iter().filter(|_| server.switches.scenery).map(mesh).collect(),
            blueprints: catalogue::blueprints(server.switches.build, server.switches.catalogue),
            server,
            episode: 0,
            map,
            origin: Vec3::default(),
            elapsed: 0.0,
            weather: Weather::default(),
            actors: BTreeMap::new(),
            contacts: Vec::new(),
            light_groups: Vec::new(),
            spectator: 0,
            replayed: Vec::new(),
            last_id: 0,
        }
    }

    pub fn begin_episode(&mut self, map: Map) {
        (self.episode, self.map, self.elapsed) = (fastrand::u64(1..), map, 0.0);
        self.replayed.clear();
        self.origin = Vec3::default();
        let weather = Weather {
            cloudiness: 5.0,
            wind_intensity: 10.0,
            sun_altitude_angle: 45.0,
            ..Weather::default()
        };
        self.weather = if self.server.switches.no_weather { Weather::default() } else { weather };
        self.spectator = self.add_map_actor(Actor {
            description: Description { id: "spectator".into(), ..Description::default() },
            pose: Transform::new(Vec3::new(-20.0, 0.0, 10.0), Rotation::new(-15.0, 0.0, 0.0)),
            ..Actor::default()
        });
        self.add_signs();
    }

    /// The actors and the scenery that have a size.
    pub fn visible(&self) -> impl Iterator<Item = &Actor> {
        self.actors.values().chain(&self.scenery).filter(|actor| actor.body.extent.z > 0.0)
    }

    fn add_map_actor(&mut self, actor: Actor) -> ActorId {
        let id = self.next_id(Entry::Spawned);
        self.actors.insert(id, Actor { id, ..actor });
        id
    }

    fn next_id(&mut self, entry: Entry) -> ActorId {
        let id = match entry {
            Entry::Replayed(id) if id != 0 && !self.actors.contains_key(&id) => id,
            _ => self.last_id.wrapping_add(1),
        };
        self.last_id = self.last_id.max(id);
        id
    }

    /// Spawns by blueprint index alone, as CARLA does: the description's name is only a label.
    pub fn spawn(
        &mut self,
        description: Description,
        pose: Transform,
        entry: Entry,
    ) -> Result<ActorId, String> {
        let blueprint = self.blueprints.get((description.uid as usize).wrapping_sub(1));
        let Blueprint { definition, body } =
            blueprint.ok_or("Spawn failed because of invalid actor description")?;

        // A value with the wrong type code is replaced by the default, with no error.
        let mut settings = Description::from(definition);
        for setting in &mut settings.attributes {
            let mut given = description.attributes.iter();
            if let Some(given) =
                given.find(|given| given.id == setting.id && given.type_code == setting.type_code)
            {
                setting.value.clone_from(&given.value);
            }
        }
        let body = Body {
            colour: settings.attribute("color").and_then(colour).unwrap_or(body.colour),
            ..*body
        };
        let mut actor = Actor { description, body, pose, ..Actor::default() };
        if entry == Entry::Spawned && actor.is_mobile() && self.obstruction(&actor).is_some() {
            return Err("Spawn failed because of collision at spawn position".into());
        }
        let id = self.next_id(entry);
        actor.id = id;
        actor.set_physics(true);
        actor.walk.direction.x = 1.0;
        if settings.id == catalogue::FRICTION_TRIGGER {
            actor.trigger = Some(Trigger::of_friction(&settings, actor.volume()));
        }
        actor.sensor = SensorKind::from_blueprint(&settings.id)
            .map(|kind| Sensor::new(kind, self.server.streams.open(id), settings));
        if let Some(sensor) = &mut actor.sensor {
            sensor.enabled_for_ros =
                self.server.switches.build.is_ue5_dev() && self.server.flags.has("ros2");
        }
        self.replayed.extend((entry != Entry::Spawned).then_some(id));
        self.actors.insert(id, actor);
        Ok(id)
    }

    /// Attaches rigidly. The child's pose so far becomes its pose relative to the parent.
    pub fn attach(&mut self, child: ActorId, parent: ActorId) -> Result<(), String> {
        let base =
            self.actors.get(&parent).ok_or("unable to attach actor: parent actor not found")?.pose;
        let child = self.actor(child)?;
        child.mount = Some((parent, child.pose));
        child.pose = base.compose(child.pose);
        Ok(())
    }

    pub fn actor(&mut self, id: ActorId) -> Result<&mut Actor, String> {
        self.actors
            .get_mut(&id)
            .ok_or_else(|| format!("Actor could not be found in the registry. Actor Id: {id}"))
    }

    /// Children stay where they are, orphaned.
    pub fn destroy(&mut self, id: ActorId) -> Result<(), String> {
        let actor = self.actors.remove(&id).ok_or("unable to destroy actor: not found")?;
        if let Some(sensor) = actor.sensor {
            self.server.streams.close(sensor.stream);
        }
        self.actors
            .values_mut()
            .filter(|child| child.parent() == id)
            .for_each(|child| child.mount = None);
        Ok(())
    }

    /// Destroys an actor for a client, unless a test has the engine fail at that.
    pub fn try_destroy(&mut self, id: ActorId) -> Result<(), String> {
        if self.actors.contains_key(&id) && self.server.life.is_held(Stage::Destroy) {
            return Err("internal error: unable to destroy actor".into());
        }
        self.destroy(id)
    }

    pub fn destroy_where(&mut self, doomed: impl Fn(&Actor) -> bool) {
        for id in
            Vec::from_iter(self.actors.values().filter(|actor| doomed(actor)).map(|actor| actor.id))
        {
            let _ = self.destroy(id);
        }
    }
}

fn colour(text: &str) -> Option<[u8; 3]> {
    text.split(',')
        .map(|channel| channel.trim().parse().ok())
        .collect::<Option<Vec<u8>>>()?
        .try_into()
        .ok()
}
